package execute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
)

// checkout is a folder of a repository on this host, in which a person may switch branches.
type checkout struct{ dir string }

// current is the branch that is checked out, if any.
func (c checkout) current(ctx context.Context) string {
	return git.Repo{Dir: c.dir}.CurrentBranch(ctx)
}

// tip is the commit of a branch, or of HEAD if branch is empty. It is empty if there is none.
func (c checkout) tip(ctx context.Context, branch string) string {
	ref := "HEAD"
	if branch != "" {
		ref = "refs/heads/" + branch
	}
	commit, _ := git.Repo{Dir: c.dir}.Run(ctx, "rev-parse", "--quiet", "--verify", ref)
	return commit
}

func (c checkout) tracks(ctx context.Context, file string) bool {
	_, err := git.Repo{Dir: c.dir}.Run(ctx, "--literal-pathspecs", "ls-files", "--error-unmatch", "--", file)
	return err == nil
}

// resetsAround identifies the resets that HEAD's reflog has in a file's checkout. A stash makes one too.
func resetsAround(ctx context.Context, file string) string {
	entries, _ := git.Repo{Dir: filepath.Dir(file)}.Run(ctx, "reflog", "--grep-reflog=^reset: ", "--date=unix", "--format=%gd %H") // none, with no reflog
	return statedir.Key(entries)
}

// lastEntry returns the commit and the time of the newest entry of HEAD's reflog that matches a pattern, if any does.
func (c checkout) lastEntry(ctx context.Context, pattern string) (commit string, at int64) {
	entry, _ := git.Repo{Dir: c.dir}.Run(ctx, "reflog", "-1", "--extended-regexp", "--grep-reflog="+pattern, "--date=unix", "--format=%H %gd")
	_, _ = fmt.Sscanf(entry, "%s HEAD@{%d}", &commit, &at) // with no entry, both stay empty
	return commit, at
}

// isAsResetLeftIt reports whether the last reset accounts for a file's ticks. A reset may leave
// files alone, so a later write that changed nothing but ticks was a person's.
func isAsResetLeftIt(ctx context.Context, file string) bool {
	c := checkout{filepath.Dir(file)}
	target, _ := c.lastEntry(ctx, "^reset: ")
	diff, known := c.diff(ctx, target, file)
	info, err := os.Stat(file)
	if !known || err != nil || changedTick.MatchString(diff) {
		return false
	}
	_, gitWrote := c.lastEntry(ctx, "^(reset|checkout|rebase|pull)")
	return diff != "" || info.ModTime().Unix() <= gitWrote
}

// diff returns the lines in which a tracked file differs from a commit's copy.
func (c checkout) diff(ctx context.Context, commit, file string) (diff string, known bool) {
	diff, err := git.Repo{Dir: c.dir}.Run(ctx, "--literal-pathspecs", "diff", "--text", "--no-color", "--no-ext-diff", "--unified=0", commit, "--", file)
	return strings.ReplaceAll(diff, "\x00", ""), err == nil && c.tracks(ctx, file)
}

// marksSince lists the lines of a file that mark a task as done, and that a commit's copy lacks.
func marksSince(ctx context.Context, commit, file string) (lines []int) {
	diff, _ := checkout{filepath.Dir(file)}.diff(ctx, commit, file) // none, if git cannot tell
	next := 0
	for line := range strings.Lines(diff) {
		if hunk := hunkStart.FindStringSubmatch(line); hunk != nil {
			next, _ = strconv.Atoi(hunk[1]) // it is all digits
		} else if next > 0 && line[0] == '+' {
			if doneMark.MatchString(line) {
				lines = append(lines, next)
			}
			next++
		}
	}
	return lines
}

var (
	changedTick = lazyregexp.New(`(?m)^[-+].*\[[xX]\]`)
	doneMark    = lazyregexp.New(`\[[xX]\]|\bdone["']?\s*:`)
	hunkStart   = lazyregexp.New(`^@@ \S+ \+(\d+)`)
)

// checkoutOf returns false for a task whose repository is a URL.
func (r *run) checkoutOf(t *plan.Task) (checkout, bool) {
	dir := cmp.Or(r.repo(t), r.cwd(t))
	return checkout{dir}, filepath.IsAbs(dir)
}

// checkouts maps each source to its checkout, if some task leaves its branch to the plan.
func (r *run) checkouts(ctx context.Context) map[string]checkout {
	found := map[string]checkout{}
	for _, t := range r.plan.Tasks {
		if c, local := r.checkoutOf(t); local && t.Job.Branch == "" {
			found[r.source(ctx, t)] = c
		}
	}
	return found
}

// pinBranches decides the branch that the plan stays on in each checkout. Until it
// has work that could be split, a run takes the one that is checked out.
func (r *run) pinBranches(ctx context.Context) error {
	earlier := r.earlierBranches(ctx)
	pinned := map[string]string{}
	for source, c := range r.checkouts(ctx) {
		name := c.current(ctx)
		kept := earlier[source]
		switch {
		case r.options.Branch != "":
			name = r.options.Branch
			if c.tip(ctx, name) == "" {
				return fmt.Errorf("--branch: %s has no branch %q; make it first, or name another", source, name)
			}
		case kept != "" && c.tip(ctx, kept) != "":
			name = kept
		case kept != "":
			r.warnf("the branch %s, which the plan began on, has gone, so it goes on with what is checked out in %s", kept, source)
		}
		if name != "" && c.tip(ctx, name) != "" {
			pinned[source] = name
		}
	}
	return r.progress.edit(func(h *header) { h.Branches, h.Chosen = pinned, h.Chosen || r.options.Branch != "" })
}

// earlierBranches returns the branches of the last run, if they were chosen, or anything has landed or may have.
func (r *run) earlierBranches(ctx context.Context) map[string]string {
	stored := r.progress.branches()
	if r.progress.header.Chosen {
		return stored
	}
	branches := map[string]string{}
	targets := slices.ContainsFunc(r.plan.Tasks, hasTarget)
	for id, rec := range r.progress.all() {
		if len(rec.work().Commits) == 0 && len(rec.Steps) == 0 && rec.Moved == nil {
			continue
		}
		if len(stored) > 0 {
			return stored
		}
		// Progress with no branches in its header has them in its commits.
		if t := r.graph.Task(id); t != nil && t.Job.Branch == "" && rec.Branch != "" && !targets {
			branches[r.source(ctx, t)] = rec.Branch
		}
	}
	return branches
}

// strayCheckouts says which checkouts are on another branch than the plan.
func (r *run) strayCheckouts(ctx context.Context) (warnings []string) {
	checkouts := r.checkouts(ctx)
	pinned := r.progress.branches()
	for _, source := range slices.Sorted(maps.Keys(pinned)) {
		c, used := checkouts[source]
		if !used {
			continue
		}
		if current := c.current(ctx); current != pinned[source] {
			warnings = append(warnings, fmt.Sprintf("the plan stays on %s, where it began, though %s has %s checked out; --branch moves it",
				pinned[source], source, cmp.Or(current, "a detached HEAD")))
		}
	}
	return warnings
}

// branchLeft returns the plan's branch if the plan's file is tracked in a checkout that is on
// another, or else "". The file's boxes may then be that other branch's, and no person's word.
func (r *run) branchLeft(ctx context.Context) string {
	checkouts := r.checkouts(ctx)
	for source, branch := range r.progress.branches() {
		c, used := checkouts[source]
		if used && c.current(ctx) != branch && c.tracks(ctx, r.plan.Path) {
			return branch
		}
	}
	return ""
}
