package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// start is what the rest of preflight found: a first goal, or a refusal.
type start struct {
	goal      *goal
	refusal   *proto.CourseCorrection
	baseline  *dod.Verdict       // nil if it did not run
	blind     proto.BlindSummary // of a base that is green already
	suspected []lack.Lack        // what a red baseline may have failed of
	replaced  *admission         // set if the job goes on under another contract
}

// check is the part of a job that needs no model.
func (e *execution) check(ctx context.Context) (h history, err error) {
	defer e.survivePanic(&err)
	job, err := e.admit(ctx)
	defer job.close()
	h = h.admitted(job)
	if err != nil || h.failure != nil {
		return h, err
	}
	job, start, err := e.prepare(ctx, job, nil)
	return h.prepared(start), err
}

// prepare ends preflight: it takes a worktree, runs setup, and sees the definition
// of done fail. An earlier delivery has done that for a change that it carried over.
// The admission that it returns takes the place of the one that it was given.
func (e *execution) prepare(ctx context.Context, job admission, carried *goal) (admission, start, error) {
	if carried != nil && carried.change.Exists() {
		return job, start{goal: carried, refusal: job.refusal()}, nil
	}
	s, err := e.inspect(ctx, job)
	e.progress.Warn(job.report.Warnings...)
	s.refusal = job.refusal()
	return *cmp.Or(s.replaced, &job), s, err
}

// inspect adds to the job's report for as long as more can be found.
func (e *execution) inspect(ctx context.Context, job admission) (start, error) {
	report := job.report
	// Someone with no model yet can still check all the rest of a job.
	stopped := func() bool { return report.Blocked() || report.Failed() && !e.checkOnly }

	base, task, err := e.checkOut(ctx, job)
	if err != nil || task == nil {
		return start{}, err
	}
	report.Inspect(e.treeOf(ctx, job, task))
	if stopped() {
		return start{}, nil
	}
	if err := e.setUp(ctx, job, base); err != nil || stopped() {
		return start{}, err
	}
	first, err := e.firstChange(ctx, job, base, task)
	if err != nil || stopped() {
		return start{}, err
	}
	if job.contract.Job.Role.Drafts() {
		refuseIfProposed(job)
		return start{goal: e.firstGoal(job, first)}, nil
	}
	return e.measure(ctx, job, first)
}

// measure runs the baseline, and adds what it shows to the job's report. first is the change to begin with.
func (e *execution) measure(ctx context.Context, job admission, first change.Change) (start, error) {
	e.progress.Enter(proto.StageBaseline)
	base := first.Base()
	baseline, err := job.verifier.Baseline(ctx, base)
	if err != nil {
		return start{}, err
	}
	if baseline.TimedOut {
		other, err := e.tryWithCI(ctx, job, base)
		if err != nil {
			return start{baseline: &baseline}, err
		}
		if other != nil {
			s, err := e.measure(ctx, *other, first)
			s.replaced = other
			return s, err
		}
	}
	task, err := job.verifier.Task(ctx, base)
	if err != nil {
		return start{}, err
	}
	e.progress.Warn(job.contract.DoD.Warnings()...)
	s := start{baseline: &baseline, goal: e.firstGoal(job, first)}
	refuseIfUndone(job, base, baseline)
	switch {
	case !baseline.Passed:
		s.suspected, err = e.judgeRedBase(ctx, job, task, baseline, first)
	case job.contract.Job.Baseline != proto.BaselineAny && !mayHoldEarlierChange(job.contract, first):
		s.blind, err = e.judgeGreenBase(ctx, job, task, base)
	}
	return s, err
}

// checkOut returns no task if the job is at fault for that.
func (e *execution) checkOut(ctx context.Context, job admission) (change.Base, *worktree.Task, error) {
	commit := job.contract.Start.Commit
	e.progress.Enter(proto.StageWorktree)
	e.progress.Say(proto.Event{Kind: proto.EventCheckout, Commit: commit, Message: fmt.Sprintf("taking a worktree at %.12s", commit)})
	base, err := job.verifier.Base(ctx, commit)
	if rejected, ok := errors.AsType[*mirror.PatchError](err); ok {
		field := fmt.Sprintf("base_patches[%d]", rejected.Index)
		if rejected.Index == len(job.contract.BasePatches) {
			field = "new_tests"
		}
		job.report.Add(proto.ReasonInvalidJob, stalePatch(field, rejected))
		return base, nil, nil
	}
	if err != nil {
		return base, nil, err
	}
	task, err := job.verifier.Task(ctx, base)
	if err == nil && base.Commit != base.Parent {
		return base, task, e.inspectBasePatches(ctx, job, base, task)
	}
	return base, task, refuseFor(job.report, sourceField(job.contract.Job), err)
}

// inspectBasePatches refuses those that write what is protected or a file that has not been through its filter, and hidden new tests.
func (e *execution) inspectBasePatches(ctx context.Context, job admission, base change.Base, task *worktree.Task) error {
	patched, err := e.source.Mirror().Objects.Between(base.Parent, base.Commit)
	if err != nil {
		return err
	}
	job.report.BasePatches(git.Paths(patched))
	job.report.NewTests(task.NewTests(), job.contract.Hidden)
	unfiltered, err := task.Unfiltered(ctx, patched)
	for _, denied := range unfiltered {
		job.report.Add(proto.ReasonInvalidJob, proto.FieldError{
			Field: "base_patches", Error: denied.Error(), Fix: "make the patch with git diff --binary --no-textconv, and run it where the filter is set up",
		})
	}
	return err
}

func stalePatch(field string, rejected *mirror.PatchError) proto.FieldError {
	return proto.FieldError{Field: field, Error: "it does not apply: " + rejected.Why, Fix: "make it again from the branch as it is now"}
}

func (e *execution) treeOf(ctx context.Context, job admission, task *worktree.Task) preflight.Tree {
	c, box := job.contract, e.runner.box
	return preflight.Tree{
		Root: e.source.Root(), Dir: c.Source.Dir, Allow: c.Allow, Hidden: c.Hidden, HiddenFiles: task.HiddenFiles(),
		Locked: task.Locked, Stat: task.Tracked, Present: task.Present, HasProgram: box.HasProgram, Sees: box.Sees,
		Lacks:     func(hostPath string) (lack.Lack, bool) { return lack.At(ctx, hostPath, e.sceneOf(job, task)) },
		Submodule: func(file string) string { return lack.SubmoduleOver(e.source.Mirror().Objects, c.Start.Commit, file) },
	}
}

func (e *execution) setUp(ctx context.Context, job admission, base change.Base) error {
	err := job.verifier.SetUp(ctx, base)
	if failed, ok := errors.AsType[*verify.SetupError](err); ok {
		return e.refuseSetup(ctx, job, base, failed)
	}
	return err
}

// judgeGreenBase refuses a job whose check passes already. The blind tests tell
// whether the task is done, or the check too weak.
func (e *execution) judgeGreenBase(ctx context.Context, job admission, task *worktree.Task, base change.Base) (proto.BlindSummary, error) {
	if refused, err := e.missesTests(ctx, job, task); err != nil || refused {
		return proto.BlindSummary{}, err
	}
	unchanged, err := change.New(e.source.Mirror().Objects, base, nil)
	if err != nil {
		return proto.BlindSummary{}, err
	}
	summary, err := job.verifier.BlindTestsOfDraft(ctx, unchanged)
	if err == nil {
		job.report.GreenBaseline(summary.Failed == 0)
	}
	return summary, err
}
