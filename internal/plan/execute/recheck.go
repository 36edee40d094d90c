package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// A verdict is for the tree that it was given on. Once people have changed the branch,
// the plan's last checks are made again. Earlier ones are not, since a later task may
// rightly have ended what they looked for.

// reopenClosingGates has the gates after the last change run again, if the branch has moved under them.
func (r *run) reopenClosingGates(ctx context.Context, b *branch) error {
	if r.progress.readOnly {
		return nil
	}
	for _, t := range b.tasks {
		if isGate(t) && r.isOutdated(ctx, b, t) {
			if err := r.takeBack(t, r.nextRecord(t)); err != nil {
				return err
			}
		}
	}
	return nil
}

// isGate reports whether a task is a gate's recipe, or has a check on the host and no command besides.
func isGate(t *plan.Task) bool {
	_, isRecipe := t.Recipe.(plan.Gate)
	return isRecipe || t.CallsNoModel() && t.Command == "" && !t.OnlyAsks()
}

// recheck runs the outdated checks on the branch as it is, and names those that it may not run unasked.
func (r *run) recheck(stoppable context.Context, b *branch, strict bool) error {
	ctx := context.WithoutCancel(stoppable)
	var unchecked []string
	for _, t := range b.tasks {
		switch {
		case t.OnlyAsks() || !r.isOutdated(ctx, b, t):
		case r.progress.readOnly && !strict || t.Runner.OnHost() || t.Review:
			unchecked = append(unchecked, t.ID)
		case r.checkOf(t) == nil: // it has only the plan's gate
		case r.progress.readOnly:
			return errUnchecked
		default:
			if err := r.checkAgain(stoppable, b, t); err != nil {
				return err
			}
		}
	}
	if len(unchecked) > 0 {
		r.warnf("%s has changed since these tasks passed, and they were not checked again: %s; `plan run --redo ID` runs one", b.label(), text.List(unchecked))
	}
	return nil
}

// checkOf returns a task's own check, or the one that was written for it, or nil.
func (r *run) checkOf(t *plan.Task) *proto.Check {
	return cmp.Or(t.Job.DefinitionOfDone, r.progress.record(t.ID).WrittenCheck)
}

// isOutdated reports whether t's pass is for another tree than the branch has now.
func (r *run) isOutdated(ctx context.Context, b *branch, t *plan.Task) bool {
	rec := r.progress.record(t.ID)
	if t.Once || t.Always || t.KeepRunning || rec.judgedOn() == "" || b.ours[rec.judgedOn()] || r.currentEvidence(ctx, t).Status != Passed {
		return false
	}
	var later []record
	for _, other := range b.tasks {
		if changed := r.progress.record(other.ID); len(changed.ChangedPaths) > 0 && !other.Optional && r.graph.Follows(other, t) {
			later = append(later, changed)
		}
	}
	if len(later) > 0 {
		since := rec.judgedOn()
		if len(rec.Commits) == 0 {
			since = r.progress.commitWith(rec.Patch)
		}
		return b.othersTouched(ctx, since, ownPaths(rec.ChangedPaths, later))
	}
	changed, known := b.changedSince(ctx, rec.judgedOn())
	return !known || len(changed) > 0
}

// checkAgain calls no model. It leaves the task's pass on record, since mending the branch restores it.
func (r *run) checkAgain(ctx context.Context, b *branch, t *plan.Task) error {
	rec := r.progress.record(t.ID)
	start := r.baseOf(ctx, t)
	start.branch = b.Name
	start.patches = r.unlanded(text.Unique(slices.Concat(start.patches, r.patchesOf(t))))
	tr := r.newTaskRunner(t, &start, rec)
	tr.say("checking it on " + b.label() + " as that is now")
	ran, err := tr.runCheck(ctx, "recheck", *r.checkOf(t))
	if err != nil {
		return err
	}
	if ran.Passed {
		rec.Tip = b.Commit
	} else {
		rec.Broken = &breakage{Output: ran.OutputTail, Why: fmt.Sprintf(
			"it passed earlier, but its check fails on %s as that is now; mend the branch, do it again with --redo %s, or answer skip", b.label(), t.ID)}
	}
	if err := r.progress.save(rec); err != nil {
		return err
	}
	now := r.currentEvidence(ctx, t)
	r.observer.Update(Update{Task: t.ID, Status: now.Status, Message: now.Why})
	return nil
}
