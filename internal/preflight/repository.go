package preflight

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Adopt gives the job the defaults of its repository, and checks them as it does the
// job's own commands. dir is the job's folder, from the repository's root.
func (r *Report) Adopt(repository *repofile.File, dir string) {
	r.repository = repository
	taken, warnings := repository.Apply(r.job, dir)
	for _, warning := range warnings {
		r.warn("regression_check", "", "%s", warning)
	}
	for _, c := range r.supporting() {
		if slices.Contains(taken, c.field) {
			c.inherited = true
			r.readSupporting(c)
		}
	}
}

// BasePatches refuses base patches and new tests that write what the repository protects. paths is all that they change, from the root.
func (r *Report) BasePatches(paths []string) {
	field := "base_patches"
	if len(r.job.BasePatches) == 0 && r.job.NewTests != "" {
		field = "new_tests"
	}
	protected := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !r.repository.Protected.Allows(name) })
	if len(protected) > 0 {
		r.refuse(proto.ReasonInvalidJob, field,
			fmt.Sprintf("they write %s, which no job may write: %s protects itself and what it lists under protect", text.List(protected), repofile.Name),
			"take that out of the patches, and commit it by hand")
	}
}

// inspectProtected finds entries of the allowlist that protect blocks.
func (r *Report) inspectProtected(t Tree) {
	blocked, all := r.allowlistEntries(func(pattern string) bool { return r.protects(pattern, t) })
	switch {
	case all:
		r.refuse(proto.ReasonInvalidJob, "allowlist", fmt.Sprintf("all that it names is protected by %s, so nothing can be written: %s", repofile.Name, text.List(blocked)),
			"list other files, or make this change by hand; only a person's commit can change protect")
	case len(blocked) > 0:
		r.warn("allowlist", "", "the allowlist names what %s protects, and so is never writable: %s", repofile.Name, text.List(blocked))
	}
}

// allowlistEntries returns the entries that match, and whether those are all that let anything be written.
func (r *Report) allowlistEntries(matches func(pattern string) bool) (found []string, all bool) {
	all = true
	for _, pattern := range r.job.Allowlist {
		switch {
		case strings.HasPrefix(pattern, "!"):
		case matches(pattern):
			found = append(found, pattern)
		default:
			all = false
		}
	}
	return found, all && len(found) > 0
}

// rootOf returns the file or folder outside which an entry of the allowlist covers nothing.
func (t Tree) rootOf(pattern string) (root string, ok bool) {
	list, err := allowlist.New(t.Dir, []string{pattern})
	if err != nil {
		return "", false
	}
	return list.Roots()[0], true
}

// anyName stands for a name that no glob spells out. A list that covers it in a folder covers every name there.
const anyName = "\x01\x02\x03\x04\x05"

// protects reports whether protect is sure to cover all that an entry of the allowlist does.
func (r *Report) protects(pattern string, t Tree) bool {
	root, ok := t.rootOf(pattern)
	if !ok {
		return false
	}
	covers := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !r.repository.Protected.Allows(name) })
	}
	exists, isDir := t.Stat(root)
	isGlob := strings.ContainsAny(pattern, "*?[{")
	switch {
	case exists && !isDir:
		return covers(root)
	case r.repository.HasExclusions():
		return false
	case !isGlob && !exists:
		return covers(root)
	case covers(path.Join(root, anyName), path.Join(root, anyName, anyName, anyName)):
		return true
	case !isGlob || strings.ContainsAny(pattern, `?[{\`) || strings.HasSuffix(pattern, "/"):
		return false
	}
	shallow := strings.NewReplacer("**/", "", "**", anyName, "*", anyName).Replace(pattern)
	deep := strings.NewReplacer("**", anyName+"/"+anyName+"/"+anyName, "*", anyName).Replace(pattern)
	return covers(path.Join(t.Dir, shallow), path.Join(t.Dir, deep))
}
