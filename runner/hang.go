package runner

import (
	"context"
	"errors"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

const assumedCI = "the definition of done hung before any change, but ended with CI=true, as a test runner that watches for changes does, " +
	"so all the job's commands have CI=true; set that in env to save the wait"

// tryWithCI measures a baseline that hung once more, with CI=true. If it then ends, job is
// closed, and the admission that takes its place is returned. Otherwise that is nil.
func (e *execution) tryWithCI(ctx context.Context, job admission, base change.Base) (*admission, error) {
	if _, set := job.contract.Job.Env["CI"]; set {
		return nil, nil
	}
	// A job whose task is to mend the hang must keep all its time.
	resume := e.clock.pause()
	defer resume()
	e.progress.Say(proto.Event{Kind: proto.EventCheck, Message: "the definition of done hangs, so it is tried with CI=true"})
	other := job
	other.contract = job.contract.WithCI()
	other = e.equip(ctx, other)
	baseline, err := other.verifier.Baseline(ctx, base)
	if err == nil && !baseline.TimedOut {
		job.close()
		e.progress.Warn(assumedCI)
		return &other, nil
	}
	other.close()
	if _, failed := errors.AsType[*verify.SetupError](err); failed {
		e.progress.Enter(proto.StageBaseline)
		return nil, nil
	}
	return nil, err
}
