package execute

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lineage"
)

// presence is how much of a task's work a branch has.
type presence int

const (
	lost   presence = iota // its commit has left the history, as after a reset
	undone                 // a later commit, not the plan's, took it out
	edited                 // it is there, but a person may have changed its files since
	whole
)

// wasBackedOut reports whether the files of one of a task's commits are as they were
// before it, or before an earlier task. Taking out several tasks at once looks to git
// like an edit of the last one's lines, and a like file of another task like a rename.
func (r *run) wasBackedOut(ctx context.Context, b *branch, rec record, later []record) bool {
	var earlier []work
	var made []string
	for _, t := range b.tasks {
		other := r.progress.record(t.ID)
		made = append(made, other.work().Paths...)
		if other.Sequence <= rec.Sequence && len(other.work().Commits) > 0 {
			earlier = append(earlier, other.work())
		}
	}
	commits := rec.work().Commits
	last := commits[len(commits)-1]
	return slices.ContainsFunc(commits, func(commit string) bool {
		own, unknown := change.In(b.mirror.Objects, commit)
		paths := own.Paths()
		// The task's own later commit may have taken this one out, as in a redo.
		if unknown != nil || len(ownPaths(paths, later)) == 0 || !b.othersTouched(ctx, last, paths) || overlap(b.renamedSince(ctx, commit, made), paths) {
			return false
		}
		return b.isAsBefore(ctx, commit, paths) ||
			slices.ContainsFunc(earlier, func(w work) bool { return overlap(w.Paths, paths) && b.isAsBefore(ctx, w.Commits[0], paths) })
	})
}

// isAsBefore reports whether the tip has these files just as a commit's parent has.
func (b *branch) isAsBefore(ctx context.Context, hash string, paths []string) bool {
	commit, err := b.mirror.Objects.Commit(hash)
	if err != nil {
		return false
	}
	changed, err := b.differences(ctx, commit.Parent)
	return err == nil && !overlap(changed, paths)
}

// renamedSince lists the files of a commit that the tip has under another name, which is not one of these.
func (b *branch) renamedSince(ctx context.Context, commit string, except []string) (old []string) {
	out, _ := b.mirror.Git().Feed(ctx, nil, "diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status", commit, b.Commit) // none, if git cannot tell
	for rename := range slices.Chunk(git.SplitZ(out), 3) {                                                                                   // the status, the old name and the new
		if len(rename) == 3 && !slices.Contains(except, rename[2]) {
			old = append(old, rename[1])
		}
	}
	return old
}

// presenceOf is the least that the branch has of any of the commits. What a later
// task of the plan took out on purpose is not missing.
func (b *branch) presenceOf(ctx context.Context, rec record, later []record) (presence, error) {
	landed := rec.work()
	itself := record{Evidence: Evidence{Commits: landed.Commits, ChangedPaths: landed.Paths}} // a redo may replace its own work
	found := whole
	for _, commit := range landed.Commits {
		fate, err := b.fate(ctx, rec, commit)
		if err != nil {
			return lost, err
		}
		switch {
		case fate.OnBranch():
		case fate.State != lineage.Reverted && b.wasReplaced(ctx, commit, landed.Paths, append(slices.Clip(later), itself)):
		case fate.Commit != "":
			found = min(found, undone)
		default:
			return lost, nil
		}
	}
	if found == whole && b.othersTouched(ctx, landed.Commits[len(landed.Commits)-1], ownPaths(landed.Paths, later)) {
		return edited, nil
	}
	return found, nil
}

// presenceOfMove judges the commits of a host command, which bear no job's mark. They
// are undone if every file that they changed is as it was before them, and lost if they
// have left the history and any file is.
func (b *branch) presenceOfMove(ctx context.Context, m move, later []record) (presence, error) {
	paths := ownPaths(m.Paths, later)
	changed, unknown := b.differences(ctx, m.From)
	asBefore := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return unknown != nil || slices.Contains(changed, path) })
	if len(asBefore) == 0 {
		return edited, nil
	}
	inHistory, err := b.mirror.Contains(ctx, b.Commit, m.To)
	switch {
	case err != nil || !inHistory:
		return lost, err
	case len(asBefore) == len(paths):
		return undone, nil
	}
	return edited, nil
}

// wasReplaced reports whether one of the later tasks left nothing of a commit's change as it was.
func (b *branch) wasReplaced(ctx context.Context, commit string, paths []string, later []record) bool {
	return slices.ContainsFunc(later, func(other record) bool {
		if !overlap(other.ChangedPaths, paths) {
			return false
		}
		follows, err := b.mirror.Contains(ctx, other.lastCommit(), commit)
		if err != nil || !follows {
			return false
		}
		undo, err := b.mirror.Undo(ctx, commit, other.lastCommit())
		return err == nil && undo.Change.Empty()
	})
}

// othersTouched reports whether someone else has changed one of the paths since a commit.
func (b *branch) othersTouched(ctx context.Context, since string, paths []string) bool {
	changed, known := b.changedSince(ctx, since)
	return !known || overlap(changed, paths)
}

// ownPaths lists those of a task's files that none of the later tasks changed.
func ownPaths(paths []string, later []record) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(later, func(other record) bool { return slices.Contains(other.ChangedPaths, path) })
	})
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
