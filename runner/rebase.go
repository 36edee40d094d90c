package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// rebase carries the change over to a tip that has moved, and runs the
// definition of done there. If either fails, the model gets the remaining rounds.
func (j *job) rebase(ctx context.Context, tip string) error {
	j.say("%s has moved to %.12s; merging onto it", j.entry.Branch, tip)
	conflicts, err := j.moveTo(ctx, tip)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		f := j.conflict("the change no longer merges in " + mirror.Enumerate(conflicts))
		f.correction.Evidence.ConflictPaths = few(conflicts)
		return j.rework(ctx, f, fmt.Sprintf("The branch moved while you worked. Your changes to %s clashed with it and were dropped; any others were kept. "+
			"Read those files again and finish the task.", mirror.Enumerate(conflicts)))
	}

	verdict, err := j.judgeMerged(ctx)
	if err != nil {
		return err
	}
	if !verdict.Passed {
		f := j.conflict("the merged change no longer passes the definition of done")
		f.correction.Evidence.FailingTests, f.correction.Evidence.Output = few(verdict.Failing), verdict.Excerpt(excerptBytes)
		return j.rework(ctx, f, "The branch moved while you worked. Your change was merged onto it, and no longer passes.")
	}
	j.enter(proto.StageLanding)
	if len(j.task.Changed()) == 0 {
		j.changes = nil
		return nil
	}
	return j.record(ctx, verdict)
}

// moveTo gives the job a task on tip with as much of its change as merges.
func (j *job) moveTo(ctx context.Context, tip string) (conflicts []string, err error) {
	if err := j.restart(ctx, tip); err != nil {
		return nil, err
	}
	merged, conflicts, err := j.source.Mirror().Merge(ctx, j.changes, j.base)
	if err != nil {
		return nil, err
	}
	err = j.task.Apply(ctx, merged)
	if denied, ok := errors.AsType[*worktree.DeniedError](err); ok {
		return nil, j.conflict(denied.Error())
	}
	return j.source.Relative(conflicts), err
}

// restart gives the job a fresh task on a commit, with setup done.
func (j *job) restart(ctx context.Context, origin string) error {
	err := j.checkOut(ctx, origin)
	if rejected, ok := errors.AsType[*mirror.PatchError](err); ok {
		return j.conflict("base " + rejected.Error())
	} else if err != nil {
		return err
	}
	problem, err := j.setUp(ctx)
	if problem != nil {
		return j.conflict("setup no longer works: " + problem.Error)
	}
	return err
}

// judgeMerged holds the merged change to the tests that failed when the job
// began. Only if it falls short is the new base measured: they may have changed.
func (j *job) judgeMerged(ctx context.Context) (dod.Verdict, error) {
	if j.redAt != nil {
		if verdict, err := j.task.Judge(ctx, j.dod, j.redAt); err != nil || verdict.Passed {
			return verdict, err
		}
	}
	if err := j.measureBaseline(ctx); err != nil {
		return dod.Verdict{}, err
	}
	return j.task.Judge(ctx, j.dod, j.baseline)
}

// rework gives up the turn and sends the job back to the model, or fails it with f.
func (j *job) rework(ctx context.Context, f *failure, note string) error {
	if err := j.endTurn(ctx); err != nil {
		return err
	}
	if _, _, err := j.config.Backend(j.spec.Backend); err != nil || j.roundsLeft <= 0 {
		return f
	}
	j.redo = &redo{note: note, failure: f}
	return errAnotherGo
}

func (j *job) conflict(what string) *failure {
	f := fail(proto.StatusFail, proto.ReasonConflict, fmt.Sprintf("The branch %s moved during the job, and %s.", j.entry.Branch, what))
	f.correction.Stage, f.correction.Evidence.ChangedPaths = proto.StageLanding, few(j.result.ChangedPaths)
	return f
}
