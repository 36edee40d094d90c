package execute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// presence is how much of a task's work a branch has.
type presence int

const (
	lost   presence = iota // its commit has left the history, as after a reset
	undone                 // a later commit, not the plan's, took it out
	edited                 // it is there, but a person may have changed its files since
	whole
)

// survey finds out what people have done to the branches since the tasks passed.
func (r *run) survey(ctx context.Context) error {
	return r.eachBranch(ctx, func(ctx context.Context, b *branch) error {
		if err := r.surveyCommits(ctx, b); err != nil {
			return err
		}
		if err := r.surveyPatches(ctx, b); err != nil {
			return err
		}
		return r.reopenClosingGates(ctx, b)
	})
}

// surveyMark says that a branch had, at Tip, the work of every pass up to Sequence.
type surveyMark struct {
	Tip      string `json:"tip"`
	Sequence int    `json:"sequence"`
}

// surveyCommits reopens the tasks whose commits are lost, and fails those that a person has undone.
func (r *run) surveyCommits(ctx context.Context, b *branch) error {
	newestFirst := slices.Clone(b.tasks)
	slices.Reverse(newestFirst)
	slices.SortStableFunc(newestFirst, func(x, y *plan.Task) int {
		return cmp.Compare(r.progress.record(y.ID).Sequence, r.progress.record(x.ID).Sequence)
	})
	var later []record // whose work is on the branch
	var gone []string
	anyUndone := false
	for _, t := range newestFirst {
		rec := r.progress.record(t.ID)
		landed := rec.Status == Passed && rec.lastCommit() != ""
		if rec.Digest != r.digest(t) || !landed && (rec.Status == Passed || len(rec.Prior.Commits) == 0) {
			continue
		}
		found, err := r.findWork(ctx, b, rec, later)
		if err != nil {
			return err
		}
		r.earlierWork[t.ID] = found
		switch {
		case !landed:
		case found == lost:
			gone = append(gone, t.ID)
			err = r.takeBack(t, r.nextRecord(t))
		case found == undone:
			anyUndone = true
			rec.Broken = &breakage{Why: fmt.Sprintf("a later commit on %s has undone its work; do it again with --redo %s, or answer skip", b.label(), t.ID)}
			err = r.progress.save(rec)
		default:
			later = append(later, rec)
		}
		if err != nil {
			return err
		}
	}
	if len(gone) > 0 {
		slices.Reverse(gone)
		r.warnf("%s no longer had the work of these tasks, so their passes did not count: %s", b.label(), text.List(gone))
	}
	if anyUndone || len(later) == 0 {
		return nil
	}
	return r.progress.edit(func(h *header) {
		h.Surveyed = maps.Collect(maps.All(h.Surveyed))
		h.Surveyed[b.key] = surveyMark{Tip: b.Commit, Sequence: later[0].Sequence}
	})
}

// findWork asks git, unless an earlier survey found a pass's work and only the plan has committed since.
func (r *run) findWork(ctx context.Context, b *branch, rec record, later []record) (presence, error) {
	seen, surveyed := r.progress.header.Surveyed[b.key]
	switch {
	case rec.Status == Passed && surveyed && b.ours[seen.Tip] && rec.Sequence <= seen.Sequence:
		return edited, nil
	case rec.Moved != nil:
		return b.presenceOfMove(ctx, rec, later)
	}
	found, err := b.presenceOf(ctx, rec, later)
	if err == nil && found == edited && r.wasBackedOut(ctx, b, rec, later) {
		return undone, nil
	}
	return found, err
}

// wasBackedOut reports whether a task's files are as they were before some earlier task.
// Taking out several tasks at once looks like an edit of the last one's lines.
func (r *run) wasBackedOut(ctx context.Context, b *branch, rec record, later []record) bool {
	paths := ownPaths(rec.work().Paths, later)
	return slices.ContainsFunc(b.tasks, func(t *plan.Task) bool {
		earlier := r.progress.record(t.ID)
		if earlier.Sequence > rec.Sequence || len(earlier.work().Commits) == 0 || !overlap(earlier.work().Paths, paths) {
			return false
		}
		first, err := b.mirror.Objects.Commit(earlier.work().Commits[0])
		if err != nil {
			return false
		}
		changed, err := b.differences(ctx, first.Parent)
		return err == nil && !overlap(changed, paths)
	})
}

// presenceOf is the least that the branch has of any of the commits. What a later
// task of the plan took out on purpose is not missing.
func (b *branch) presenceOf(ctx context.Context, rec record, later []record) (presence, error) {
	landed := rec.work()
	found := whole
	for _, commit := range landed.Commits {
		fate, err := b.fate(ctx, rec, commit, b.Commit)
		if err != nil {
			return lost, err
		}
		switch {
		case fate.OnBranch():
		case fate.State != lineage.Reverted && b.wasReplaced(ctx, commit, landed.Paths, later):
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
// are missing if every file that they changed is as it was before them.
func (b *branch) presenceOfMove(ctx context.Context, rec record, later []record) (presence, error) {
	paths := ownPaths(rec.ChangedPaths, later)
	changed, err := b.differences(ctx, rec.Moved.From)
	if err != nil || len(paths) == 0 || overlap(changed, paths) {
		return edited, nil //nolint:nilerr // a commit that the mirror never saw shows nothing
	}
	inHistory, err := b.mirror.Contains(ctx, b.Commit, rec.Moved.To)
	if inHistory {
		return undone, err
	}
	return lost, err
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
