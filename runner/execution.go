package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/progress"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// execution is what one delivery of a job has open: where it reports, its journal,
// its clock and its source. It holds no change, base or verdict.
type execution struct {
	runner    *Runner
	request   Request
	spec      proto.Job // as written, with its id
	checkOnly bool

	log       hclog.Logger
	progress  *progress.Reporter
	artifacts *artifact.Folder
	journal   recorder
	clock     clock
	began     time.Time
	disk      *diskspace.Watch // of the state directory
	source    *worktree.Source // nil until opened

	destination *deliver.Destination // nil until a job with pull_request has found its forge
}

// newExecution reads the job's ids. The execution must be closed.
func (r *Runner) newExecution(req Request, spec proto.Job) *execution {
	e := &execution{runner: r, request: req, spec: spec, log: r.log.With("job", spec.JobID), journal: recorder{journal: req.Journal}}
	e.began = time.Now()
	e.disk = diskspace.Start(r.writtenFolders()...)
	taskID := spec.TaskID
	if req.Resume != nil {
		e.journal.last = *req.Resume
	}
	if earlier := e.journal.last.Result; earlier != nil {
		taskID = earlier.TaskID // recovery has no job to read it from
	}
	e.artifacts = artifact.NewFolder(cmp.Or(taskID, spec.JobID))
	e.progress = progress.New(spec.JobID, taskID, e.send)
	if spec.Drafting != nil {
		e.progress.Spend(spec.Drafting.Usage)
		e.progress.Warn(spec.Drafting.Warnings...)
	}
	return e
}

// readSpec returns the job as written, with the request's id or a new one if it has none.
func readSpec(req Request) proto.Job {
	spec := jobfile.Read(req.Job).Job
	spec.JobID = cmp.Or(spec.JobID, req.JobID, jobfile.NewID())
	return spec
}

// close frees what the job holds on this host, and leaves the source as it is.
func (e *execution) close() {
	if e.source != nil {
		e.source.Close()
	}
	e.artifacts.Close()
	e.disk.Stop()
}

func (e *execution) send(event proto.Event) {
	if e.isBlind() {
		event = discreetEvent(event)
	}
	e.log.Debug(event.Message, "stage", event.Stage)
	if line, err := json.Marshal(event); err == nil {
		_, _ = e.artifacts.Appender(artifact.Events).Write(append(line, '\n')) // progress is not worth a job
	}
	if e.request.Events != nil {
		e.request.Events(event)
	}
}

// openSource opens the job's source, once.
func (e *execution) openSource(ctx context.Context, at contract.Location) (err error) {
	if e.source == nil {
		e.source, err = e.runner.store.Open(ctx, worktree.Location{Cwd: at.Cwd, Repo: at.Repo, Permits: e.runner.host.Permits()})
	}
	return err
}

// run takes the job from where its journal stands to a result, or to the error that hands it back.
func (e *execution) run(ctx context.Context) (*proto.Result, error) {
	ctx = hclog.WithContext(ctx, e.log)
	h, err := e.advanceDespiteDamage(ctx)
	if errors.Is(err, journal.ErrOwnershipLost) { // the new owner settles
		return nil, err
	}

	stoppedAt := e.progress.Stage()
	h, settleErr := e.settle(ctx, h)
	if settleErr != nil && !errors.Is(settleErr, journal.ErrOwnershipLost) && e.healed(ctx) {
		h, settleErr = e.settle(ctx, h)
	}
	if e.source != nil && !h.outcome.Passed {
		e.source.Doubt()
	}
	if settleErr != nil {
		return nil, e.unsettled(settleErr)
	}
	end := e.ending(h, err, stoppedAt)
	var lack error
	if !h.final() && !h.failedSoundly(err) && !e.request.Abandon && end.status != proto.StatusCancelled {
		lack = e.hostFault(ctx, h, err)
	}
	switch {
	case lack != nil && e.mayHandBack():
		e.saveSpend(ctx, h.contract)
		return nil, lack
	case lack != nil:
		end = withoutRoom(stoppedAt, lack)
	case !h.final() && (errors.Is(err, ErrShutdown) || errors.Is(err, errJournal)):
		e.saveSpend(ctx, h.contract)
		return nil, err
	}
	result, err := e.conclude(ctx, h, end)
	if err != nil {
		e.saveSpend(ctx, h.contract)
		return nil, err
	}
	e.publish(result)
	return result, nil
}

// advance takes the steps that are left after the journal's phase.
func (e *execution) advance(ctx context.Context, h history) (history, error) {
	switch {
	case e.request.Abandon:
		return h, errWorkerLost
	case e.journal.last.Phase() == journal.Solving:
		return e.timed(ctx, func(ctx context.Context) (history, error) { return e.fulfil(ctx, h, nil) })
	}
	return e.timed(ctx, func(ctx context.Context) (history, error) { return e.resume(ctx, h) })
}

// unsettled is the error for a commit that could not be settled. It names a full disk, if there was one.
func (e *execution) unsettled(err error) error {
	if errors.Is(err, journal.ErrOwnershipLost) || errors.Is(err, ErrCannotWrite) {
		return err
	}
	if lack := e.lackOfRoom(history{}, err); lack != nil {
		return fmt.Errorf("%w: %w", lack, err)
	}
	return err
}

// conclude writes the job's patch, and finishes the job. One whose patch is its whole product
// cannot pass without it, and a worker that has no room for it hands the job back.
func (e *execution) conclude(ctx context.Context, h history, end ending) (*proto.Result, error) {
	patch, err := e.writePatch(context.WithoutCancel(ctx), h)
	if err == nil {
		return e.finish(h, end, patch), nil
	}
	if end.status != proto.StatusPass || e.spec.ApplyToSource {
		e.progress.Warn(fmt.Sprintf("the patch could not be saved: %v", err))
		return e.finish(h, end, patch), nil
	}
	lack := e.hostFault(ctx, h, err)
	switch {
	case lack == nil:
		end = failed(explain(e.progress.Stage(), err))
	case e.mayHandBack():
		return nil, lack
	default:
		end = withoutRoom(e.progress.Stage(), lack)
	}
	return e.finish(h, end, patch), nil
}

// timed runs steps against the job's clock. If the context has ended, its cause is
// the error, whatever a step made of that. A flaky check ends any step, as a failure.
func (e *execution) timed(ctx context.Context, steps func(context.Context) (history, error)) (history, error) {
	ctx, stop := e.clock.start(ctx, e.spec.TimeoutSeconds)
	defer stop()
	h, err := steps(ctx)
	if flaky, ok := errors.AsType[*verify.FlakyError](err); ok {
		return h.flaked(e.progress.Stage(), flaky), nil
	}
	if ctx.Err() == nil || err == nil && !h.refused() {
		return h, err
	}
	if h.refused() { // the refusal may only be a git command that was cut short
		h.failure = nil
	}
	return h, &interruption{cause: context.Cause(ctx)}
}

// survivePanic, when deferred, makes a bug an error, so that the job is still settled and has a result.
func (e *execution) survivePanic(err *error) {
	if bug := recover(); bug != nil {
		e.log.Error("panic", "value", bug, "stack", string(debug.Stack()))
		*err = fmt.Errorf("panic: %v", bug)
	}
}
