package runner

import (
	"context"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/proto"
)

// All that the blind_tests role writes or says goes into two secret artifacts. Nothing of it
// enters the job's history, from which the result and the journal are made, or its events or log.

func (e *execution) isBlind() bool { return e.spec.Role == proto.RoleBlindTests }

// writeBlindTests is [execution.writeTests] for that role.
func (e *execution) writeBlindTests(ctx context.Context, job admission, h history, g goal) (history, error) {
	before := job.agent.Usage()
	unmute := e.progress.HoldWarnings()
	w, err := e.askForTests(hclog.WithContext(ctx, hclog.NewNullLogger()), job, g)
	unmute()
	if err == nil && w.outcome.Passed {
		err = e.keepBlindTest(job, w)
	}
	done := work{rounds: discreetRounds(w.outcome.Rounds), backend: w.outcome.Backend}
	hasSpoken := job.agent.Usage() != before
	switch {
	case err != nil && (!hasSpoken || ctx.Err() != nil):
		return h.worked(done), err
	case err != nil:
		done.failure = e.discreetFailure(job, explain(proto.StageRounds, err))
		return h.worked(done), nil
	case !w.outcome.Passed:
		done.failure = e.discreetFailure(job, w.outcome.Correction)
		return h.worked(done), nil
	}
	e.progress.Warn(w.finding.Warnings...)
	return h.worked(done).delivered(deliver.Outcome{Passed: true}), nil
}

// keepBlindTest saves the tests in the form that a job takes.
func (e *execution) keepBlindTest(job admission, w written) error {
	proposal := w.finding.Proposal
	test := proto.BlindTest{Check: proto.Check{Command: proposal.Command, Origin: proto.OriginModel}, Hint: proposal.Hint, Files: map[string]string{}}
	for _, name := range job.contract.Source.Relative(w.tests.Paths()) {
		content, err := w.task.Read(name)
		if err != nil {
			return fmt.Errorf("read a blind test: %w", err)
		}
		test.Files[name] = string(content)
	}
	return e.artifacts.WriteJSON(artifact.BlindTest, test)
}

// discreetFailure keeps only a correction's reason, and adds its words to the secret transcript.
func (e *execution) discreetFailure(job admission, c *proto.CourseCorrection) *proto.CourseCorrection {
	if c.Reason == proto.ReasonBudgetExhausted || c.Reason == proto.ReasonTimeout { // their words are our own
		plain := correction.New(c.Stage, c.Reason, c.Rationale)
		plain.Errors = c.Errors
		return plain
	}
	job.agent.Note(c.Rationale)
	plain := correction.New(c.Stage, c.Reason, fmt.Sprintf(
		"No blind test was accepted. The cause is as secret as the tests, and a person can read it with: code-runner artifacts %s %s",
		e.spec.JobID, artifact.BlindTranscript.Suffix))
	plain.Retryable = c.Retryable
	return plain
}

func discreetRounds(rounds []proto.Round) (plain []proto.Round) {
	for _, r := range rounds {
		plain = append(plain, proto.Round{
			Round: r.Round, Status: r.Status, Strategy: r.Strategy, Backend: r.Backend, ExitCode: -1, ChangedPaths: []string{}, DeniedPaths: []string{},
		})
	}
	return plain
}

// discreetEvent replaces the words of an event from the rounds, which may quote the model or its tests.
func discreetEvent(event proto.Event) proto.Event {
	if event.Round == 0 && event.Stage != proto.StageRounds || event.Kind == proto.EventRoundStart {
		return event
	}
	event.Tool = ""
	switch event.Kind {
	case proto.EventRoundEnd:
		event.Message = event.Outcome
	case proto.EventToolCall:
		event.Message = "a tool call, which is secret"
	case proto.EventCheck:
		event.Message = "trying the blind tests on the code as it is"
	default:
		event.Message = "a note, which is secret"
	}
	return event
}
