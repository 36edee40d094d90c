package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

var errWorkerLost = errors.New("the process that ran the job was lost, and no attempt is left")

// interruption is the end of a job's context.
type interruption struct{ cause error }

func (i *interruption) Error() string { return i.cause.Error() }
func (i *interruption) Unwrap() error { return i.cause }

// ending is how a job ended.
type ending struct {
	status     proto.Status
	reason     proto.Reason
	sentence   string
	correction *proto.CourseCorrection
}

// ending is how a job with that history ends.
func (e *execution) ending(h history, err error, stoppedAt proto.Stage) ending {
	return e.withWayToFinish(h, e.decide(h, err, stoppedAt))
}

// decide gives a job its status. There is one way to pass, and a failure that a
// step has decided on counts for more than an error beside it.
func (e *execution) decide(h history, err error, stoppedAt proto.Stage) ending {
	_, interrupted := errors.AsType[*interruption](err)
	switch {
	case h.outcome.Passed:
		return ending{status: proto.StatusPass}
	case h.failure != nil:
		return failed(noteHiddenFromSetup(h.contract, h.failure))
	case interrupted && errors.Is(err, context.DeadlineExceeded):
		return failed(correction.New(stoppedAt, proto.ReasonTimeout,
			fmt.Sprintf("The job's %d s (timeout_seconds) ran out at the stage %s.", e.spec.TimeoutSeconds, stoppedAt)))
	case interrupted, errors.Is(err, journal.ErrCancelled):
		return ending{status: proto.StatusCancelled, reason: proto.ReasonCancelled, sentence: "The job was cancelled."}
	case err == nil:
		err = errors.New("the job ended with no verdict")
	}
	return failed(explain(stoppedAt, err))
}

// machineryReasons are those for which the task is not at fault.
var machineryReasons = []proto.Reason{
	proto.ReasonBackendUnavailable, proto.ReasonSandboxUnavailable, proto.ReasonSourceUnavailable, proto.ReasonPushRejected,
	proto.ReasonForgeUnavailable, proto.ReasonRevertFailed, proto.ReasonWorkerLost, proto.ReasonInternal,
}

func failed(c *proto.CourseCorrection) ending {
	end := ending{status: proto.StatusFail, reason: c.Reason, sentence: c.Rationale, correction: c}
	switch {
	case slices.Contains(machineryReasons, c.Reason):
		end.status = proto.StatusError
	case c.Stage == proto.StagePreflight && c.Reason != proto.ReasonTimeout:
		end.status = proto.StatusPreflightFail
	case c.Reason == proto.ReasonEnvironment:
		end.status = proto.StatusError
	}
	return end
}

// explain says whose fault an error is, in the closed set of reasons.
func explain(stage proto.Stage, err error) *proto.CourseCorrection {
	because := func(reason proto.Reason, cause error) *proto.CourseCorrection {
		return correction.New(stage, reason, text.Sentence(cause.Error()))
	}
	found := problem.From(err)
	switch found.Code {
	case problem.Code(proto.ReasonEnvironment):
		return correction.Environment(stage, found.FieldError())
	case mirror.Rejected:
		c := because(proto.ReasonPushRejected, found)
		c.Errors = []proto.FieldError{{Field: "target_branch", Error: found.Cause, Fix: found.Fix}}
		return c
	case forge.Unavailable, forge.Unusable:
		return because(proto.ReasonForgeUnavailable, found)
	case mirror.Unavailable, mirror.Declined, mirror.Busy, mirror.Locked, mirror.Full, mirror.Unusable, mirror.NotAllowed:
		return because(proto.ReasonSourceUnavailable, found)
	}
	if outage, ok := errors.AsType[*model.Error](err); ok {
		c := because(proto.ReasonBackendUnavailable, err)
		c.Retryable = outage.Temporary()
		return c
	}
	switch {
	case errors.Is(err, sandbox.ErrUnavailable):
		return because(proto.ReasonSandboxUnavailable, err)
	case errors.Is(err, errWorkerLost):
		return because(proto.ReasonWorkerLost, err)
	}
	return because(proto.ReasonInternal, err)
}
