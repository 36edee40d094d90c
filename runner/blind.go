package runner

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/coderunner/code-runner/blindtest"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/proto"
)

// deliver puts a green change to the blind tests, and lands it if the job asks.
func (j *job) deliver(ctx context.Context) error {
	if j.spec.ApplyToSource && (len(j.changes) > 0 || j.entry.Candidate != "") {
		return j.land(ctx)
	}
	return j.gate(ctx)
}

// gate runs the blind tests on a change that has not landed.
func (j *job) gate(ctx context.Context) error {
	report, err := j.runBlindTests(ctx)
	if err != nil || report.Summary.Failed == 0 {
		return err
	}
	return j.retryBlind(ctx, report.Hints)
}

func (j *job) runBlindTests(ctx context.Context) (blindtest.Report, error) {
	if len(j.spec.BlindTests) == 0 {
		return blindtest.Report{}, nil
	}
	j.enter(proto.StageBlindTests)
	j.say("running the blind tests")
	report, err := blindtest.Run(ctx, j.task, j.spec.BlindTests, func(n int, text string) error {
		_, err := io.WriteString(j.artifacts.appender(fmt.Sprintf("blind-%d.log", n)), text)
		return err
	})
	if err == nil {
		j.result.BlindTests = report.Summary
		j.say("%d of %d blind tests passed", report.Summary.Passed, report.Summary.Total)
	}
	return report, err
}

// retryBlind starts another attempt after failed blind tests, if one is left.
// Nothing of the failed change may be standing on the branch.
func (j *job) retryBlind(ctx context.Context, hints []string) error {
	failure := j.blindFailure()
	if j.entry.Attempt+1 >= j.spec.BlindAttempts || j.task == nil {
		return failure
	}
	j.entry.Attempt++
	recorded := j.entry.Candidate != ""
	j.forgetCandidate()
	if err := j.endTurn(ctx); err != nil {
		return err
	}
	if recorded { // else a redelivery would take that failure for the last
		if err := j.save(ctx, j.entry); err != nil {
			return err
		}
	}
	note := "Your change passes the definition of done, but fails tests that you cannot see. Make it right in general, not only for the visible check."
	for _, hint := range hints {
		note += "\nHint: " + hint
	}
	rejected := j.task.Snapshot()
	j.roundsLeft, j.redo = j.spec.MaxRounds, &redo{note: note, rejected: &rejected, failure: failure}
	return errAnotherGo
}

func (j *job) blindFailure() error {
	var names []string
	for _, check := range j.result.BlindTests.Checks {
		if !check.Passed {
			names = append(names, check.Name)
		}
	}
	fate := "It was not applied."
	if j.result.SourceRollbackApplied {
		fate = "It was reverted."
	}
	f := fail(proto.StatusFail, proto.ReasonBlindTestsFailed, fmt.Sprintf("The change passed the definition of done but failed %d of %d blind tests (%s). %s",
		len(names), j.result.BlindTests.Total, mirror.Enumerate(names), fate))
	f.correction.Stage = proto.StageBlindTests
	f.correction.Errors = []proto.FieldError{{
		Field: "definition_of_done",
		Error: "it let through a change that fails " + strings.Join(names, ", "),
		Fix:   "say in the prompt what was missed, or strengthen the check; or give each blind test a hint and raise blind_attempts",
	}}
	f.correction.Evidence = proto.Evidence{FailedBlindTests: names, ChangedPaths: few(j.result.ChangedPaths), FixedTests: j.result.FixedTests}
	return f
}
