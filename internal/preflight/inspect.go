package preflight

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Tree is a job's base commit, and the sandbox's view of the host.
type Tree struct {
	Root string // where commands find the repository: an absolute path
	Dir  string // the job's cwd, from Root

	Allow, Hidden *allowlist.List
	HiddenFiles   []string // what Hidden covers at the base, from Root

	// Stat finds what is tracked at the base, hidden files included.
	Stat func(pathFromRoot string) (exists, isDir bool)
	// Present also finds what is in dependency folders.
	Present func(pathFromRoot string) bool

	HasProgram func(name string) bool
	Sees       func(hostPath string, blind bool) bool

	// These three may be nil. Locked finds what the job itself rules out, whatever Allow says.
	Locked func(pathFromRoot string) bool
	// Lacks says why the sandbox is without a path that the host has.
	Lacks func(hostPath string) (lack.Lack, bool)
	// Submodule returns the submodule that a path is or lies in, or "".
	Submodule func(pathFromRoot string) string
}

func (t Tree) cwd() string { return path.Join(t.Root, t.Dir) }

// locate returns the path from the root of a name that is absolute or relative to cwd.
func (t Tree) locate(name string) (fromRoot string, inside bool) {
	if path.IsAbs(name) {
		return hostpath.Below(t.Root, name)
	}
	fromRoot = path.Join(cmp.Or(t.Dir, "."), name)
	return fromRoot, !hostpath.Within(fromRoot, "..")
}

func (t Tree) has(fromRoot string) bool {
	if fromRoot == "." {
		return true
	}
	tracked, _ := t.Stat(fromRoot)
	return tracked || t.Present(fromRoot)
}

// NewTests refuses new tests in hidden files, since the job's patch would show those to all who read it. paths is from the root.
func (r *Report) NewTests(paths []string, hidden *allowlist.List) {
	shown := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !hidden.Allows(name) })
	if len(shown) > 0 {
		r.refuse(proto.ReasonInvalidJob, "new_tests",
			fmt.Sprintf("they write %s, which is hidden, and new tests are part of the patch that anyone may read", text.List(shown)),
			"give that to a blind test as one of its files, or commit it first")
	}
}

// Inspect makes the checks that need the base commit and the sandbox's view.
func (r *Report) Inspect(t Tree) {
	r.inspectContext(t)
	r.inspectAllowlist(t)
	r.inspectProtected(t)
	r.inspectSubmodules(t)
	r.warnHidesNothing(t)
	for _, check := range r.checks() {
		if check.blind != nil {
			r.inspectBlindFiles(check, t)
		}
	}
	if r.done != nil {
		r.inspectNeeds(r.done, t)
		r.warnOwnTests(t)
	}
	for _, c := range r.blind {
		r.inspectNeeds(c, t)
		r.warnUnhidden(c, t)
	}
	for _, c := range r.others {
		r.inspectNeeds(c, t)
	}
}

func (r *Report) inspectContext(t Tree) {
	var refusals []refusal
	var readable []proto.Excerpt
	for i, excerpt := range r.job.ReadContext {
		var what, fix string
		name, inside := t.locate(excerpt.Path)
		switch {
		case jobfile.InGitDir(excerpt.Path):
			continue // refused already
		case !inside:
			what, fix = "lies outside the repository", "put its text in the prompt instead"
		case t.Hidden.Allows(name):
			what, fix = "is hidden from the model", "take it out of read_context, or out of hidden"
		case !t.has(name):
			what, fix = "is not in the commit that the job starts from: it is missing or untracked", "commit it, correct the path, or take it out of read_context"
		default:
			readable = append(readable, excerpt)
			continue
		}
		refusals = append(refusals, r.refusalAt(proto.ReasonInvalidJob, fmt.Sprintf("read_context[%d]", i), excerpt.Path+" "+what, fix))
	}
	for _, f := range refusals {
		r.mend(f, "read_context", readable)
	}
}

// inspectAllowlist finds entries that can never be written, as hidden wins.
func (r *Report) inspectAllowlist(t Tree) {
	var hidden []string
	writable := false
	for _, pattern := range r.job.Allowlist {
		name, _ := t.locate(pattern)
		switch {
		case strings.HasPrefix(pattern, "!"):
		case t.Hidden.Allows(name) && (t.isFile(name) || !hasExclusions(r.job.Hidden)) && !strings.ContainsAny(pattern, "*?{"):
			hidden = append(hidden, pattern)
		default:
			writable = true
		}
	}
	names := strings.Join(hidden, ", ")
	switch {
	case hidden == nil:
	case writable:
		r.warn("allowlist", "", "the allowlist names what is hidden, and so is never writable: %s", names)
	default:
		r.refuse(proto.ReasonInvalidJob, "allowlist", "all that it names is hidden, so nothing can be written: "+names,
			"take those paths out of hidden, or list the files that the task should change")
	}
}

// inspectSubmodules finds entries of the allowlist that lie in a submodule, whose files no commit of this repository holds.
func (r *Report) inspectSubmodules(t Tree) {
	if t.Submodule == nil || !t.isFile(".gitmodules") {
		return
	}
	module := ""
	inside, all := r.allowlistEntries(func(pattern string) bool {
		root, _ := t.rootOf(pattern)
		over := t.Submodule(root)
		module = cmp.Or(module, over)
		return over != ""
	})
	fix := fmt.Sprintf("give that change a job of its own, with cwd pointing at the submodule (%s) and its paths written from there", module)
	switch {
	case all:
		r.refuse(proto.ReasonEnvironment, "cwd", "all that the allowlist names lies in a submodule, which a commit of this repository cannot change: "+text.List(inside), fix)
	case len(inside) > 0:
		r.warn("allowlist", fix, "the allowlist names what lies in a submodule, and so is never writable: %s", text.List(inside))
	}
}

func hasExclusions(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasPrefix(pattern, "!") })
}

func (t Tree) isFile(fromRoot string) bool {
	exists, isDir := t.Stat(fromRoot)
	return exists && !isDir
}

func (r *Report) inspectBlindFiles(check *command, t Tree) {
	for file := range check.blind.Files {
		name, inside := t.locate(file)
		if !inside {
			r.refuse(proto.ReasonInvalidJob, check.field+".files", "a path leads out of the repository", "write each path from cwd, and keep it inside")
		} else if _, isDir := t.Stat(name); isDir {
			r.refuse(proto.ReasonInvalidJob, check.field+".files", "a path names a folder of the repository", "name a file inside it")
		}
	}
}
