package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/runlog"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

var errCancelled = errors.New("cancelled")

// Local is the [Service] whose jobs run in this process, each as soon as it is
// submitted. It also knows the other jobs of its state directory, and can cancel those
// that another process is running there. Callers that wait for one job at the same time
// share its result.
type Local struct {
	runner   *runner.Runner
	stateDir string
	slots    chan struct{} // holds one value for each job that runs; nil for no limit

	mu sync.Mutex
	// jobs holds what the state directory cannot tell: the jobs that are running,
	// and those that stopped without leaving a result there.
	jobs map[string]*localJob
}

// OpenLocal creates the state directory if need be. Call [Local.Recover] before
// any job runs. log may be nil.
func OpenLocal(cfg *config.Config, log hclog.Logger) (*Local, error) {
	r, err := runner.New(runner.Options{Config: cfg, Logger: log})
	if err != nil {
		return nil, err
	}
	return &Local{runner: r, stateDir: cfg.StateDir, jobs: map[string]*localJob{}}, nil
}

// Close cancels the jobs that are running, and waits until they have reverted
// whatever is unverified. Only a caller of Submit can have any left.
func (l *Local) Close() {
	jobs := l.inMemory()
	for _, j := range jobs {
		j.cancel(errCancelled)
	}
	for _, j := range jobs {
		<-j.stopped
	}
}

// Recover ends the jobs of processes that were killed while they used the state
// directory. It returns their results, and an error for those that it could not end.
func (l *Local) Recover(ctx context.Context) ([]*proto.Result, error) { return l.runner.Recover(ctx) }

// Trim holds the state directory to the config's disk caps.
func (l *Local) Trim(ctx context.Context) error { return l.runner.Trim(ctx) }

// Check takes a job as far as its baseline, with no model, and keeps no record of
// it. The status is pass if the job could start. watch may be nil.
func (l *Local) Check(ctx context.Context, job Job, watch func(proto.Event)) *proto.Result {
	return l.runner.Check(ctx, runner.Request{Job: job.Text, Files: job.Files, Events: watch})
}

// Submit implements [Service].
func (l *Local) Submit(ctx context.Context, job Job) (string, error) {
	jobID, _ := l.submit(ctx, job)
	return jobID, nil
}

// Run implements [Service]. It waits as long as a cancelled job takes to revert its commit.
func (l *Local) Run(ctx context.Context, job Job, watch func(proto.Event)) (*proto.Result, error) {
	jobID, j := l.submit(ctx, job)
	if j == nil {
		return l.Wait(ctx, jobID, watch)
	}
	return j.waitOrCancel(ctx, watch)
}

// Rerun is Run for a person who runs a job file again: an id that has ended runs anew.
func (l *Local) Rerun(ctx context.Context, job Job, watch func(proto.Event)) (*proto.Result, error) {
	spec := identified(job)
	l.mu.Lock()
	j := l.jobs[spec.JobID]
	if j == nil || j.hasStopped() {
		j = l.start(ctx, job, spec)
	}
	l.mu.Unlock()
	return j.waitOrCancel(ctx, watch)
}

// submit starts a job unless its id is known. It returns a nil job for one whose
// result is in the state directory.
func (l *Local) submit(ctx context.Context, job Job) (jobID string, j *localJob) {
	spec := identified(job)
	l.mu.Lock()
	defer l.mu.Unlock()
	j = l.jobs[spec.JobID]
	if j != nil && !j.lacksOutcome() {
		return spec.JobID, j
	}
	if _, ended := l.runner.Finished(spec.JobID); ended {
		return spec.JobID, nil
	}
	return spec.JobID, l.start(ctx, job, spec)
}

// identified reads what it can of a job, and gives it an id if it has none.
func identified(job Job) proto.Job {
	spec := jobfile.Read(job.Text).Job
	spec.JobID = cmp.Or(spec.JobID, jobfile.NewID())
	return spec
}

// start runs a job in the background, from its journal if it has one. The caller holds l.mu.
func (l *Local) start(ctx context.Context, job Job, spec proto.Job) *localJob {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	j := newLocalJob(spec, cancel)
	l.jobs[spec.JobID] = j
	go func() {
		defer cancel(nil)
		release := l.takeSlot(ctx, j)
		defer release()
		result, err := l.runner.Run(ctx, runner.Request{Job: job.Text, JobID: spec.JobID, Files: job.Files, Events: j.record})
		_, saved := l.runner.Finished(spec.JobID)
		l.mu.Lock()
		defer l.mu.Unlock()
		if saved && err == nil {
			delete(l.jobs, spec.JobID)
		}
		j.stop(result, err)
	}()
	return j
}

// takeSlot returns once a job may run. One that is cancelled meanwhile needs no slot to get its result.
func (l *Local) takeSlot(ctx context.Context, j *localJob) (release func()) {
	if l.slots == nil {
		return func() {}
	}
	j.queued.Store(true)
	defer j.queued.Store(false)
	select {
	case l.slots <- struct{}{}:
		return func() { <-l.slots }
	case <-ctx.Done():
		return func() {}
	}
}

// Wait implements [Service].
func (l *Local) Wait(ctx context.Context, jobID string, watch func(proto.Event)) (*proto.Result, error) {
	j := l.find(jobID)
	if j != nil {
		return j.wait(ctx, watch)
	}
	return l.follow(ctx, jobID, watch)
}

// Cancel implements [Service].
func (l *Local) Cancel(ctx context.Context, jobID string) (*JobStatus, error) {
	status, err := l.Get(ctx, jobID)
	j := l.find(jobID)
	if j != nil {
		j.cancelled.Store(true)
		j.cancel(errCancelled)
		return status, err
	}
	switch {
	case err != nil || status.State == StateEnded:
		return status, err
	case status.ByWorker: // only the fleet's record holds if the job is taken over
		return nil, fmt.Errorf("job %s is a worker's: cancel it once the fleet is within reach", jobID)
	case status.State == StateStopped:
		return nil, stopped(jobID)
	}
	return status, runlog.Cancel(l.folder(jobID))
}

func (l *Local) find(jobID string) *localJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.jobs[jobID]
}

func (l *Local) inMemory() []*localJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.jobs))
}

func (l *Local) unknown(jobID string) error {
	return fmt.Errorf("%w as %s in %s: `code-runner status` lists the recent ones; check --state-dir too", ErrUnknownJob, jobID, l.stateDir)
}
