package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// refuseSetup refuses a job whose setup failed, for what the sandbox lacks if that is the cause.
func (e *execution) refuseSetup(ctx context.Context, job admission, base change.Base, failed *verify.SetupError) error {
	task, err := job.verifier.Task(ctx, base)
	if err != nil {
		return err
	}
	scene := e.sceneOf(job, task)
	scene.Online = job.contract.Job.Network != proto.NetworkNone
	scene.Prompt, scene.Allow, scene.Writable = "", nil, nil
	lacks := lack.Find(ctx, lack.Run{Output: failed.Output, ExitCode: failed.ExitCode}, scene)

	// The job ends here either way, so the only question is which cause to name.
	fix := "mend the command"
	for i, l := range lacks {
		p := l.Problem("setup")
		if l.Weight > lack.Incidental {
			job.report.Refuse(proto.ReasonEnvironment, *p)
		} else if i == 0 {
			fix += "; it may be that " + p.Warning()
		}
	}
	if len(lacks) > 0 && lacks[0].Weight > lack.Incidental {
		job.report.Quote(text.Excerpt(failed.Output, evidenceBytes))
		return nil
	}
	job.report.Add(proto.ReasonSetupFailed, proto.FieldError{Field: "setup", Error: failed.Error(), Fix: fix})
	return nil
}

// judgeRedBase refuses a job whose baseline shows that no change could pass. It warns of
// whatever else the baseline lacked, and returns that.
func (e *execution) judgeRedBase(ctx context.Context, job admission, task *worktree.Task, baseline dod.Verdict, first change.Change) ([]lack.Lack, error) {
	scene := e.sceneOf(job, task)
	lacks, err := baselineLacks(ctx, job, task, baseline, scene)
	if err != nil {
		return nil, err
	}
	blocking := slices.DeleteFunc(slices.Clone(lacks), func(l lack.Lack) bool { return !l.Conclusive() })
	if len(blocking) > 0 && !first.Empty() { // trying the job's own patch costs no model
		verdict, err := job.verifier.Judge(ctx, first)
		if err != nil || verdict.Passed {
			return nil, err
		}
		remaining := lack.Find(ctx, lack.RunOf(verdict), scene)
		blocking = slices.DeleteFunc(blocking, func(l lack.Lack) bool { return !slices.ContainsFunc(remaining, l.Same) })
	}
	for _, l := range blocking {
		job.report.Refuse(proto.ReasonEnvironment, *l.Refusal(theDoD))
	}
	if len(blocking) > 0 {
		job.report.Quote(baseline.Excerpt(evidenceBytes))
		return nil, nil
	}
	for _, l := range lacks {
		e.progress.Warn("it may be that " + l.Problem(theDoD).Warning())
	}
	job.report.Baseline(baseline, e.treeOf(ctx, job, task))
	return lacks, nil
}

// baselineLacks returns what a red baseline lacked. It may run the command again, to see how it ended.
func baselineLacks(ctx context.Context, job admission, task *worktree.Task, baseline dod.Verdict, scene lack.Scene) ([]lack.Lack, error) {
	if baseline.TimedOut || baseline.ExitCode == 0 {
		return lack.Find(ctx, lack.RunOf(baseline), scene), nil
	}
	done := job.contract.Job.DefinitionOfDone
	return lack.FindByRerun(ctx, baseline, done.Command, scene, func(command string) (dod.Verdict, error) {
		check, err := dod.New(proto.Check{Command: command, TimeoutSeconds: done.TimeoutSeconds, TestResults: proto.TestResultsOff})
		if err != nil {
			return dod.Verdict{}, err
		}
		return task.Judge(ctx, check, nil)
	})
}

// missesTests refuses a job whose base is green only because its failing test is not
// committed. It finds that out by running the check with the checkout's tests in place.
func (e *execution) missesTests(ctx context.Context, job admission, task *worktree.Task) (bool, error) {
	scene := e.sceneOf(job, task)
	tests := lack.UncommittedTests(ctx, scene)
	if len(tests) == 0 {
		return false, nil
	}
	names := slices.Sorted(maps.Keys(tests))
	e.progress.Warn(fmt.Sprintf("the checkout has tests that are not committed (%s), and a job sees only what is; commit them if the definition of done needs them", text.List(names)))
	if scene.Online { // no file that its owner has yet to commit is shown to a command that could send it away
		return false, nil
	}
	files := map[string]string{}
	for name, content := range tests {
		files[job.contract.Source.Relative([]string{name})[0]] = content
	}
	with, err := task.JudgeUnmasked(ctx, job.contract.DoD, files)
	if err != nil || with.Passed {
		return false, err
	}
	if len(task.HiddenFiles()) > 0 { // that run had those too
		without, err := task.JudgeUnmasked(ctx, job.contract.DoD, nil)
		if err != nil || !without.Passed {
			return false, err
		}
	}
	missed := lack.Lack{Kind: lack.Uncommitted, Subject: text.List(names)}
	job.report.Refuse(proto.ReasonEnvironment, *missed.Problem("the definition of done passes already; to fail, it"))
	return true, nil
}
