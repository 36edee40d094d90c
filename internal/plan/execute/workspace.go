package execute

import (
	"context"
	"fmt"
	"os"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/worktree"
)

// workspace is where a task's host commands run: the user's checkout, or a scratch
// one if the task's base is not what that holds.
type workspace struct {
	dir string // the task's folder

	// Both are nil in the user's checkout.
	scratch *worktree.Scratch
	series  *worktree.Series
}

// needsScratch reports whether a base differs from what the user has checked out.
func (b base) needsScratch(ctx context.Context) (bool, error) {
	if b.repo != "" {
		return true, nil
	}
	if info, err := os.Stat(b.cwd); err != nil || !info.IsDir() {
		return false, fmt.Errorf("there is no folder %s; mend the task's cwd or the plan's repo_root, or pass --cwd", b.cwd)
	}
	if len(b.patches) > 0 || b.branch == "" {
		return len(b.patches) > 0, nil
	}
	return checkout{b.cwd}.current(ctx) != b.branch, nil
}

// newScratch checks a base out in root.
func newScratch(ctx context.Context, b base, stateDir, root string) (*workspace, error) {
	series, err := b.open(ctx, stateDir)
	if err != nil {
		return nil, fmt.Errorf("stack the changes of earlier tasks: %w", err)
	}
	scratch, err := series.CheckOut(ctx, root)
	if err != nil {
		series.Close()
		return nil, fmt.Errorf("make a scratch checkout: %w", err)
	}
	return &workspace{dir: scratch.Dir, scratch: scratch, series: series}, nil
}

// relocate points a text's mentions of the user's checkout at the workspace.
func (w *workspace) relocate(text string) string {
	if w.scratch == nil {
		return text
	}
	return w.scratch.Relocate(text)
}

// uncommitted lists the files that differ from HEAD. Outside a repository there are none.
func (w *workspace) uncommitted(ctx context.Context) []string {
	out, _ := git.Repo{Dir: w.dir}.Feed(ctx, nil, "ls-files", "-z", "--modified", "--others", "--directory", "--no-empty-directory", "--exclude-standard")
	return text.Unique(git.SplitZ(out))
}

func (w *workspace) remove() {
	if w.scratch != nil {
		_ = w.scratch.Remove() // the task's next run removes what is left
		w.series.Close()
	}
}
