package runner

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

const (
	theDoD        = "the definition of done"
	evidenceBytes = 2000
)

// sceneOf describes the sandbox of a job's checks.
func (e *execution) sceneOf(job admission, task *worktree.Task) lack.Scene {
	c, box := job.contract, e.runner.box
	return lack.Scene{
		Source: c.Source, Root: e.source.Root(), Objects: e.source.Mirror().Objects, Commit: c.Start.Commit,
		Isolated: box.Isolated(), Online: c.Job.Network == proto.NetworkAll,
		Hidden: c.Hidden, Present: task.Present, Stranded: job.verifier.Stranded(),
		Sees: func(hostPath string) bool { return box.Sees(hostPath, true) }, // blind_paths are withheld on purpose
		HasVariable: func(name string) bool {
			_, given := c.Job.Env[name]
			return given || slices.Contains(e.runner.host.Config.Sandbox.PassEnv, name)
		},
		Settings: settingsOf(c.Job), Prompt: c.Job.Prompt, Allow: c.Allow, Writable: writableTexts(task, c.Source.Dir),
	}
}

func settingsOf(job proto.Job) string {
	texts := append(slices.Sorted(maps.Values(job.Env)), job.Setup)
	if done := job.DefinitionOfDone; done != nil {
		texts = append(texts, done.Command)
	}
	return strings.Join(texts, "\n")
}

// writableTexts yields the first of the files that a task may write. dir is its folder.
func writableTexts(task *worktree.Task, dir string) iter.Seq2[string, string] {
	const mostFiles = 2000
	return func(yield func(name, content string) bool) {
		read := 0
		for name := range task.Writable() {
			content, err := task.Read(name)
			read++
			if read > mostFiles || err == nil && !yield(path.Join(dir, name), string(content)) {
				return
			}
		}
	}
}

func runOf(v dod.Verdict) lack.Run {
	return lack.Run{Output: v.Output, ExitCode: v.ExitCode, Failing: len(v.Failing)}
}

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
	lacks := lack.Find(ctx, runOf(baseline), scene)
	blocking := slices.DeleteFunc(slices.Clone(lacks), func(l lack.Lack) bool { return !l.Conclusive() })
	if len(blocking) > 0 && !first.Empty() { // trying the job's own patch costs no model
		verdict, err := job.verifier.Judge(ctx, first)
		if err != nil || verdict.Passed {
			return nil, err
		}
		remaining := lack.Find(ctx, runOf(verdict), scene)
		blocking = slices.DeleteFunc(blocking, func(l lack.Lack) bool { return !slices.ContainsFunc(remaining, l.Same) })
	}
	for _, l := range blocking {
		job.report.Refuse(proto.ReasonEnvironment, *l.Problem(theDoD))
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

// outOfRounds holds the reasons that say only that the model did not get there.
var outOfRounds = []proto.Reason{proto.ReasonRoundsExhausted, proto.ReasonGaveUp, proto.ReasonBudgetExhausted, proto.ReasonTimeout}

// diagnose returns work that failed, with the reason environment if the sandbox and not the
// change is at fault. A lack that proves less is listed as an error. suspected is what the baseline lacked.
func (e *execution) diagnose(ctx context.Context, job admission, w work, suspected []lack.Lack) work {
	if job.contract.Regression != nil && w.change.Exists() {
		e.warnOfRegressionLacks(ctx, job, w.change.Base())
	}
	if w.failure == nil || w.failure.Stage != proto.StageRounds || !w.change.Exists() {
		return w
	}
	task, err := job.verifier.Task(ctx, w.change.Base())
	if err != nil {
		return w // the failure stands as it is
	}
	who, run := theDoD, runOf(w.verdict)
	if w.failure.Reason == proto.ReasonRegression {
		who, run = "regression_check", lack.Run{Output: w.failure.Evidence.Output}
	}
	var causes, doubts []proto.FieldError
	for _, l := range lack.Find(ctx, run, e.sceneOf(job, task)) {
		found := l.Problem(who).FieldError()
		notTheChanges := slices.ContainsFunc(suspected, l.Same) || !l.Mendable && !e.bringsIn(w.change, l)
		if l.Weight > lack.Incidental && notTheChanges && slices.Contains(outOfRounds, w.failure.Reason) {
			causes = append(causes, found)
		} else {
			found.Error = "it may be that " + found.Error
			doubts = append(doubts, found)
		}
	}
	failure := *w.failure
	if len(causes) > 0 {
		failure = *correction.Environment(proto.StageRounds, causes...)
		failure.Evidence = w.failure.Evidence
	}
	failure.Errors = slices.Concat(failure.Errors, doubts)
	w.failure = &failure
	return w
}

// warnOfRegressionLacks names what keeps the regression check red without the change, since
// the tests that need it cannot show what the change breaks.
func (e *execution) warnOfRegressionLacks(ctx context.Context, job admission, base change.Base) {
	verdict, ran := job.verifier.RegressionOnBase(base)
	if !ran || verdict.Passed {
		return
	}
	task, err := job.verifier.Task(ctx, base)
	if err != nil {
		return // a warning is not worth a job
	}
	for _, l := range lack.Find(ctx, runOf(verdict), e.sceneOf(job, task)) {
		e.progress.Warn(l.Problem("regression_check fails without the change too, and so checks less than it could; it seems that it").Warning())
	}
}

// bringsIn reports whether a change is what asks for the thing that is lacking.
func (e *execution) bringsIn(c change.Change, l lack.Lack) bool {
	asks := func(entry git.Entry) bool {
		if !entry.Exists() {
			return false
		}
		content, err := e.source.Mirror().Objects.Blob(entry.Hash)
		return err == nil && l.AskedForIn(string(content))
	}
	return slices.ContainsFunc(c.Files(), func(file git.Change) bool { return asks(file.New) && !asks(file.Old) })
}

// diagnoseBlind returns a correction to take the place of failed blind tests, if each failed
// only for what the sandbox lacks, and else nil. It tells the kind of thing, and never which.
func (e *execution) diagnoseBlind(ctx context.Context, job admission, h history) *proto.CourseCorrection {
	if h.failure == nil || h.failure.Reason != proto.ReasonBlindTestsFailed || !h.best.Exists() {
		return nil
	}
	var causes []proto.FieldError
	for i, check := range h.blind.Checks {
		if check.Passed {
			continue
		}
		task, err := job.verifier.Task(ctx, h.best.Base())
		if err != nil {
			return nil
		}
		// A log gives the test's command, then its verdict, and only then its output.
		_, output, _ := strings.Cut(job.blindLogs[i+1], "\nverdict: ")
		_, output, _ = strings.Cut(output, "\n\n")
		lacks := lack.Find(ctx, lack.Run{Output: output}, e.sceneOf(job, task))
		if len(lacks) == 0 || !lacks[0].Conclusive() || e.bringsIn(h.best, lacks[0]) {
			return nil
		}
		cause := lacks[0].Unnamed().Problem(fmt.Sprintf("blind_tests[%d]", i)).FieldError()
		cause.Fix += "; the test's log has the details"
		causes = append(causes, cause)
	}
	if len(causes) == 0 {
		return nil
	}
	failure := correction.Environment(h.failure.Stage, causes...)
	failure.Evidence.FailedBlindTests = h.failure.Evidence.FailedBlindTests
	return failure
}
