package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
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

// surveyCommits reopens the tasks whose commits are lost, and fails those that a person has undone.
func (r *run) surveyCommits(ctx context.Context, b *branch) error {
	newestFirst := slices.Clone(b.tasks)
	slices.Reverse(newestFirst)
	slices.SortStableFunc(newestFirst, func(x, y *plan.Task) int {
		return cmp.Compare(r.progress.record(y.ID).Sequence, r.progress.record(x.ID).Sequence)
	})
	var later []record // whose work is on the branch
	var gone []string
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
			next := r.nextRecord(t)
			next.Moved = nil
			err = r.takeBack(t, next)
		case found == undone:
			rec.Broken = b.undoing(t)
			err = r.progress.save(rec)
		default:
			later = append(later, rec)
			err = r.noteSeen(b, rec)
		}
		if err != nil {
			return err
		}
	}
	if len(gone) > 0 {
		slices.Reverse(gone)
		r.warnf("%s no longer had the work of these tasks, so their passes did not count: %s", b.label(), text.List(gone))
	}
	return nil
}

func (b *branch) undoing(t *plan.Task) *breakage {
	return &breakage{Why: fmt.Sprintf("a later commit on %s has undone its work; do it again with --redo %s, or answer skip", b.label(), t.ID)}
}

// noteSeen spares later runs the search for a task's work. Older progress does not say which
// commits its host commands made, so its verdicts are taken to be for the first tip that is seen.
func (r *run) noteSeen(b *branch, rec record) error {
	switch {
	case rec.Sequence == 0 && rec.Tip == "":
		rec.Tip = b.Commit
	case b.ours[rec.lastCommit()] || b.ours[rec.Seen]:
		return nil
	}
	rec.Seen = b.Commit
	return r.progress.save(rec)
}

// findWork asks git, unless the work was found before and only the plan has committed since.
func (r *run) findWork(ctx context.Context, b *branch, rec record, later []record) (presence, error) {
	switch {
	case b.ours[rec.Seen]:
		return edited, nil
	case rec.Moved != nil:
		return b.presenceOfMove(ctx, *rec.Moved, later)
	}
	found, err := b.presenceOf(ctx, rec, later)
	if err == nil && found == edited && r.wasBackedOut(ctx, b, rec, later) {
		return undone, nil
	}
	return found, err
}
