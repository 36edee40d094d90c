package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

const excerptBytes = 4000

// prepare ends preflight: it takes a worktree, unless the job has one, runs
// setup, and sees the definition of done fail.
func (j *job) prepare(ctx context.Context) error {
	if j.task != nil {
		return nil
	}
	for _, step := range []func(context.Context) error{j.takeWorktree, j.runSetup, j.takeReadyPatch, j.seeRed} {
		if err := step(ctx); err != nil {
			return err
		}
		// Someone with no model yet can still check all the rest of a job.
		if j.report.Blocked() || j.report.Failed() && !j.checkOnly {
			break
		}
	}
	return j.refusal()
}

func (j *job) takeWorktree(ctx context.Context) error {
	j.enter(proto.StageWorktree)
	j.say("taking a worktree at %.12s", j.origin)
	err := j.checkOut(ctx, j.origin)
	if rejected, ok := errors.AsType[*mirror.PatchError](err); ok {
		j.invalid(fmt.Sprintf("base_patches[%d]", rejected.Index), "make it again from the branch as it is now", "it does not apply: %s", rejected.Why)
		return nil
	} else if err != nil && j.report.Failed() && ctx.Err() == nil {
		return j.refusal()
	} else if err != nil {
		return j.refuseFor(j.sourceField(), err)
	}
	j.report.Inspect(j.tree())
	return nil
}

// checkOut replaces the job's task with a fresh one on origin plus the base patches.
func (j *job) checkOut(ctx context.Context, origin string) error {
	base, err := j.source.Mirror().Patched(ctx, origin, j.basePatches)
	if err != nil {
		return err
	}
	if j.task != nil {
		j.task.Close() // first, so that its checkout can be moved and not made anew
	}
	private := slices.Clone(j.request.Files)
	for i, file := range private {
		private[i] = realPath(file)
	}
	if j.artifacts.dir != "" {
		private = append(private, j.artifacts.dir)
	}
	j.origin, j.base, j.baseline = origin, base, nil
	j.task, err = j.source.NewTask(ctx, worktree.TaskSpec{
		Base: base, Allow: j.allow, Hidden: j.hidden, Env: j.spec.Env,
		Network: j.spec.Network == proto.NetworkAll, Private: private, Unverified: base != origin,
	})
	return err
}

func (j *job) tree() preflight.Tree {
	return preflight.Tree{
		Root: j.source.Root(), Dir: j.source.Mirror().Dir, Allow: j.allow, Hidden: j.hidden, HiddenFiles: j.task.HiddenFiles(),
		Stat: j.task.Tracked, Present: j.task.Present, HasProgram: j.box.HasProgram, Sees: j.box.Sees,
	}
}

func (j *job) runSetup(ctx context.Context) error {
	problem, err := j.setUp(ctx)
	if problem != nil {
		j.report.Add(proto.ReasonSetupFailed, *problem)
	}
	return err
}

// setUp runs the job's setup command, if it has one, and says why it failed.
func (j *job) setUp(ctx context.Context) (*proto.FieldError, error) {
	if j.spec.Setup == "" {
		return nil, nil
	}
	j.enter(proto.StageSetup)
	j.say("running setup")
	out, err := j.task.Setup(ctx, sandbox.Command{
		Script: j.spec.Setup, Network: j.spec.Network != proto.NetworkNone, Timeout: time.Duration(j.spec.TimeoutSeconds) * time.Second,
	})
	if err != nil || out.ExitCode == 0 {
		return nil, err
	}
	problem := &proto.FieldError{
		Field: "setup", Fix: "mend the command",
		Error: fmt.Sprintf("it exited with status %d: %s", out.ExitCode, dod.Verdict{Output: out.Combined}.Excerpt(excerptBytes/4)),
	}
	if cause := j.sandboxCause(out.Combined); cause != "" {
		problem.Fix = cause
	}
	return problem, nil
}

func (j *job) sandboxCause(output string) string {
	if !j.box.Isolated() {
		return ""
	}
	return preflight.SandboxCause(output, func(path string) bool { return inside(path, j.source.Root()) || j.box.Sees(path, false) })
}

// takeReadyPatch makes the job's own patch the task's change.
func (j *job) takeReadyPatch(ctx context.Context) error {
	if j.readyPatch == nil {
		return nil
	}
	patched, err := j.source.Mirror().Patched(ctx, j.base, [][]byte{j.readyPatch})
	if err == nil {
		err = j.adopt(ctx, patched)
	}
	if rejected, ok := errors.AsType[*mirror.PatchError](err); ok {
		j.invalid("patch", "make it again from the branch as it is now", "it does not apply: %s", rejected.Why)
	} else if denied, ok := errors.AsType[*worktree.DeniedError](err); ok {
		j.invalid("patch", "take that file out of the patch, or let the job write it", "%v", denied)
	} else {
		return err
	}
	return nil
}

// adopt makes the difference from the base to a commit the task's change.
func (j *job) adopt(ctx context.Context, commit string) error {
	changes, err := j.source.Mirror().Between(j.base, commit)
	if err != nil {
		return err
	}
	return j.task.Apply(ctx, changes)
}

func (j *job) seeRed(ctx context.Context) error {
	if err := j.measureBaseline(ctx); err != nil {
		return err
	}
	v := *j.baseline
	j.result.Baseline = &proto.CheckRun{Passed: v.Passed, ExitCode: v.ExitCode, Runner: v.Runner, FailingTests: few(v.Failing), OutputTail: v.Excerpt(excerptBytes)}
	j.warn(j.dod.Warnings()...)
	if !v.Passed {
		j.report.Baseline(v, j.tree())
		return nil
	}
	if j.spec.Baseline == proto.BaselineAny {
		return nil
	}
	j.task.Restore(worktree.Snapshot{})
	blind, err := j.runBlindTests(ctx)
	if err == nil {
		j.report.GreenBaseline(blind.Summary.Failed == 0)
	}
	return err
}

func (j *job) measureBaseline(ctx context.Context) error {
	if j.baseline != nil {
		return nil
	}
	j.enter(proto.StageBaseline)
	j.say("running the definition of done before any change")
	verdict, err := j.task.Baseline(ctx, j.dod)
	if err == nil {
		j.baseline, j.redAt = &verdict, &verdict
	}
	return err
}
