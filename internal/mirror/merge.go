package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
)

// Merged is a change that has been carried over to another base.
type Merged struct {
	Change    change.Change // with conflicts, only the files that could be carried alone
	Conflicts []string      // from the repository's root
	Revivals  []string      // those of Conflicts in which merge=union would bring back removed lines
}

// Merge carries a change from its own base to another, as git merge would on that
// other base: it follows renames, and obeys the merge attributes and the source's settings.
// Unlike git, it finds a conflict where merge=union would bring back a removed line,
// and where the other base has given a file another filter.
func (m *Mirror) Merge(ctx context.Context, c change.Change, onto change.Base) (Merged, error) {
	merged, err := m.merge(ctx, c, onto, withDrivers)
	if err == nil {
		merged, err = m.refuseRevivals(ctx, c, merged)
	}
	if err == nil {
		merged, err = m.refuseRefiltered(ctx, c, merged)
	}
	if err != nil {
		return Merged{}, fmt.Errorf("merge onto %.12s: %w", onto.Commit, err)
	}
	return merged, nil
}

// Undo returns the change that takes what a commit did out of tip, whose history
// need not hold that commit. It is empty if tip has none of it.
func (m *Mirror) Undo(ctx context.Context, commit, tip string) (Merged, error) {
	undone, err := m.undo(ctx, commit, tip)
	if err != nil {
		return Merged{}, fmt.Errorf("undo %.12s in %.12s: %w", commit, tip, err)
	}
	return undone, nil
}

// undo uses no merge driver, since one such as union would report success and keep
// the very lines that must go.
func (m *Mirror) undo(ctx context.Context, hash, tip string) (Merged, error) {
	commit, err := m.Objects.Commit(hash)
	if err != nil {
		return Merged{}, err
	}
	parent, err := m.Objects.Commit(commit.Parent)
	if err != nil {
		return Merged{}, err
	}
	reverse, err := change.ToTree(m.Objects, change.At(hash), parent.Tree)
	if err != nil {
		return Merged{}, err
	}
	plain, err := m.merge(ctx, reverse, change.At(tip), withoutDrivers)
	if err != nil || len(plain.Conflicts) == 0 {
		return plain, err
	}
	driven, err := m.merge(ctx, reverse, change.At(tip), withDrivers)
	if err != nil || len(driven.Conflicts) > 0 {
		return plain, err
	}
	return m.applyLines(ctx, reverse, plain)
}

// applyLines finishes a merge whose only conflicts are in files that have a driver,
// such as a changelog to which both sides added. There, what stands beside a line
// does not matter, so each of c's lines is looked for by itself.
func (m *Mirror) applyLines(ctx context.Context, c change.Change, partial Merged) (Merged, error) {
	rest := slices.DeleteFunc(c.Paths(), func(path string) bool { return slices.Contains(partial.Change.Paths(), path) })
	patch, err := m.Git().With("GIT_LITERAL_PATHSPECS=1").Feed(ctx, nil,
		append([]string{"diff-tree", "-r", "--unified=0", "--binary", c.Base().Commit, c.Tree(), "--"}, rest...)...)
	if err != nil {
		return Merged{}, err
	}
	tree, err := m.editTree(ctx, partial.Change.Tree(), func(index git.Repo) error {
		_, err := index.Feed(ctx, patch, "apply", "--cached", "--unidiff-zero", "--whitespace=nowarn")
		return err
	})
	if git.ExitCode(err) == 1 { // a line is not there any more
		return partial, nil
	}
	if err != nil {
		return Merged{}, err
	}
	whole, err := change.ToTree(m.Objects, partial.Change.Base(), tree)
	return Merged{Change: whole}, err
}

func (m *Mirror) merge(ctx context.Context, c change.Change, onto change.Base, drivers drivers) (Merged, error) {
	base, err := m.Objects.Commit(c.Base().Commit)
	if err != nil {
		return Merged{}, err
	}
	tip, err := m.Objects.Commit(onto.Commit)
	if err != nil {
		return Merged{}, err
	}
	tree, conflicts := c.Tree(), []string(nil)
	if tip.Tree != base.Tree {
		tree, conflicts, err = m.mergeTrees(ctx, sides{base: base.Tree, tip: tip.Tree, change: c.Tree()}, drivers)
		if err != nil {
			return Merged{}, err
		}
	}
	merged, err := change.ToTree(m.Objects, onto, tree)
	if err != nil || len(conflicts) == 0 {
		return Merged{Change: merged}, err
	}
	partial, err := m.salvage(c, merged, conflicts)
	return Merged{Change: partial, Conflicts: conflicts}, err
}

// salvage keeps those of a change's own files that merged, and that stand alone. A
// deletion does not, as it may be half of a rename whose other half has a conflict.
func (m *Mirror) salvage(original, merged change.Change, conflicts []string) (change.Change, error) {
	ours := original.Paths()
	files := slices.DeleteFunc(merged.Files(), func(file git.Change) bool {
		return !file.New.Exists() || !slices.Contains(ours, file.Path) || slices.Contains(conflicts, file.Path)
	})
	partial, err := change.New(m.Objects, merged.Base(), files)
	if errors.Is(err, git.ErrNotItsBase) { // a file needs the place of one that stays
		return change.New(m.Objects, merged.Base(), nil)
	}
	return partial, err
}
