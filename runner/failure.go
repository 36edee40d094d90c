package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/landing"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

var errWorkerLost = errors.New("the process that ran the job was lost, and no attempt is left")

// failure is a step's own account of why the job ends.
type failure struct {
	status     proto.Status
	correction *proto.CourseCorrection
}

func (f *failure) Error() string { return f.correction.Rationale }

func fail(status proto.Status, reason proto.Reason, rationale string) *failure {
	return &failure{status: status, correction: correction.New("", reason, rationale)}
}

// interruption is the end of a job's context.
type interruption struct{ cause error }

func (i *interruption) Error() string { return i.cause.Error() }
func (i *interruption) Unwrap() error { return i.cause }

// refusal returns the failure that preflight has found, if any.
func (j *job) refusal() error {
	if !j.report.Failed() {
		return nil
	}
	correction := j.report.Correction()
	correction.Evidence.DirtyPaths = few(j.dirtyPaths)
	return &failure{status: proto.StatusPreflightFail, correction: correction}
}

// conclude turns the error that ended the job, or nil, into its status.
func (j *job) conclude(err error) {
	r := j.result
	_, interrupted := errors.AsType[*interruption](err)
	switch timedOut := interrupted && errors.Is(err, context.DeadlineExceeded); {
	case err == nil:
		r.Status = proto.StatusPass
	case timedOut:
		j.correct(fail(proto.StatusFail, proto.ReasonTimeout,
			fmt.Sprintf("The job's %d s (timeout_seconds) ran out at the stage %s.", j.spec.TimeoutSeconds, j.stage)))
	case interrupted, errors.Is(err, journal.ErrCancelled):
		r.Status, r.Reason, r.Error = proto.StatusCancelled, proto.ReasonCancelled, "The job was cancelled."
	default:
		j.correct(j.explain(err))
	}
}

func (j *job) correct(f *failure) {
	r, c := j.result, f.correction
	c.JobID, c.TaskID = r.JobID, r.TaskID
	if c.Stage == "" {
		c.Stage = j.stage
	}
	r.Status, r.Reason, r.Error, r.CourseCorrection = f.status, c.Reason, c.Rationale, c
}

// explain says whose fault an error is, in the closed set of reasons.
func (j *job) explain(err error) *failure {
	broken := func(reason proto.Reason) *failure { return fail(proto.StatusError, reason, sentence(err.Error())) }
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if dirty, ok := errors.AsType[*mirror.DirtyError](err); ok {
		f := fail(proto.StatusFail, proto.ReasonSourceDirty, dirty.Error()+". They were left alone, and nothing landed.")
		f.correction.Errors = []proto.FieldError{dirtyProblem(dirty)}
		f.correction.Evidence.DirtyPaths = few(j.source.Relative(dirty.Paths))
		return f
	}
	if stuck, ok := errors.AsType[*landing.RevertError](err); ok {
		f := broken(proto.ReasonRevertFailed)
		f.correction.Evidence.Commit = stuck.Commit
		f.correction.Errors = []proto.FieldError{{Field: "branch", Error: "it holds a commit whose blind tests did not pass", Fix: "run git revert " + stuck.Commit}}
		return f
	}
	if problem, ok := errors.AsType[*mirror.Error](err); ok {
		if problem.Kind == mirror.Rejected {
			return broken(proto.ReasonPushRejected)
		}
		return broken(proto.ReasonSourceUnavailable)
	}
	if outage, ok := errors.AsType[*model.Error](err); ok {
		f := broken(proto.ReasonBackendUnavailable)
		f.correction.Retryable = outage.Temporary()
		return f
	}
	switch {
	case errors.Is(err, sandbox.ErrUnavailable):
		return broken(proto.ReasonSandboxUnavailable)
	case errors.Is(err, errWorkerLost):
		return broken(proto.ReasonWorkerLost)
	}
	return broken(proto.ReasonInternal)
}

// sentence capitalises an error's text, unless it starts with a name, and ends it.
func sentence(text string) string {
	if word, _, _ := strings.Cut(text, " "); !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }) {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
