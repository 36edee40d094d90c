package runner

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lack"
	"github.com/coderunner/code-runner/proto"
)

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
	if sealed, _ := task.SealedWarning(ctx); sealed != "" {
		e.progress.Warn(sealed)
	}
	who, run := theDoD, lack.RunOf(w.verdict)
	if w.failure.Reason == proto.ReasonRegression {
		who, run = "regression_check", lack.Run{Output: w.failure.Evidence.Output}
	}
	var causes, doubts []proto.FieldError
	for _, l := range lack.Find(ctx, run, e.sceneOf(job, task)) {
		found := l.Problem(who).FieldError()
		// If the prompt names the thing, to need it still may be the very fault that the change was to mend.
		notTheChanges := slices.ContainsFunc(suspected, l.Same) && !l.Prompted || !l.Mendable && !e.bringsIn(w.change, l)
		if l.Weight > lack.Incidental && notTheChanges && slices.Contains(outOfRounds, w.failure.Reason) {
			causes = append(causes, found)
		} else {
			found.Error = "it may be that " + found.Error
			doubts = append(doubts, found)
		}
	}
	var refused []proto.FieldError
	denials, _ := task.Unstorable(ctx) // without an answer, the failure stands as it is
	for _, denied := range denials {
		found := proto.FieldError{Field: sourceField(job.contract.Job), Error: "the change needs " + denied.Path + ", but " + denied.Why, Fix: filterFix}
		if asksFor(job.contract.Job, run.Output, denied.Path) && slices.Contains(outOfRounds, w.failure.Reason) {
			causes = append(causes, found)
		} else {
			found.Error = "it may be that " + found.Error
			refused = append(refused, found)
		}
	}
	failure := *w.failure
	if len(causes) > 0 {
		failure = *correction.Environment(proto.StageRounds, causes...)
		failure.Evidence = w.failure.Evidence
		doubts = append(doubts, refused...)
	} else { // no stronger backend could write those files, so they go first
		failure.Errors = slices.Concat(refused, failure.Errors)
	}
	failure.Errors = slices.Concat(failure.Errors, doubts)
	w.failure = &failure
	return w
}

const filterFix = "set that filter up on this host, and run the job with cwd in a checkout whose git config has it"

// asksFor reports whether a job's words, or the output of its check, name a file.
func asksFor(job proto.Job, output, file string) bool {
	said := strings.Join(slices.Concat([]string{job.Prompt, job.DefinitionOfDone.Command, output}, job.Allowlist), "\n")
	return strings.Contains(said, path.Base(file))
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
	for _, l := range lack.Find(ctx, lack.RunOf(verdict), e.sceneOf(job, task)) {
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
		lacks := job.verifier.BlindLacks(ctx, i, e.sceneOf(job, task))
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

// noteHiddenFromSetup adds to a failure of the blind tests that nothing which setup built has the hidden files.
func noteHiddenFromSetup(c *contract.Contract, failure *proto.CourseCorrection) *proto.CourseCorrection {
	if failure.Reason != proto.ReasonBlindTestsFailed || c == nil || c.Job.Setup == "" || len(c.Job.Hidden) == 0 {
		return failure
	}
	noted := *failure
	noted.Errors = append(slices.Clone(failure.Errors), proto.FieldError{
		Field: "setup", Error: "it may be that a blind test needs what setup builds, and setup ran without the hidden files",
		Fix: "build whatever comes from hidden files in the blind test's own command",
	})
	return &noted
}
