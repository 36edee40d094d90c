package service

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/proto"
)

// localJob is a job that this process started, as those who watch it see it.
type localJob struct {
	spec    proto.Job
	started time.Time
	cancel  context.CancelCauseFunc
	queued  atomic.Bool // it waits for a slot

	cancelled atomic.Bool // somebody has asked for that

	stopped chan struct{} // closed once result and err are set
	result  *proto.Result
	err     error // why it has no outcome

	mu     sync.Mutex
	events []proto.Event
	more   chan struct{} // closed and replaced at each event
}

func newLocalJob(spec proto.Job, cancel context.CancelCauseFunc) *localJob {
	return &localJob{spec: spec, started: time.Now().UTC(), cancel: cancel, stopped: make(chan struct{}), more: make(chan struct{})}
}

func (j *localJob) record(e proto.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, e)
	close(j.more)
	j.more = make(chan struct{})
}

// eventsFrom returns the events after the first n, and a channel that closes at the next one.
func (j *localJob) eventsFrom(n int) ([]proto.Event, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.events[n:]), j.more
}

func (j *localJob) stop(result *proto.Result, err error) {
	j.result = result
	j.err = err
	close(j.stopped)
}

func (j *localJob) hasStopped() bool {
	select {
	case <-j.stopped:
		return true
	default:
		return false
	}
}

// lacksOutcome reports whether the job stopped short of a result, and must be run again.
func (j *localJob) lacksOutcome() bool { return j.hasStopped() && j.err != nil }

func (j *localJob) wait(ctx context.Context, watch func(proto.Event)) (*proto.Result, error) {
	seen := 0
	for {
		stopped := j.hasStopped() // read first, so that no event comes after it
		events, more := j.eventsFrom(seen)
		seen += len(events)
		if watch != nil {
			for _, e := range events {
				watch(e)
			}
		}
		if stopped {
			return j.result, j.err
		}
		select {
		case <-more:
		case <-j.stopped:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// waitOrCancel is wait, but the end of ctx cancels the job and the wait goes on.
func (j *localJob) waitOrCancel(ctx context.Context, watch func(proto.Event)) (*proto.Result, error) {
	detach := context.AfterFunc(ctx, func() { j.cancel(errCancelled) })
	defer detach()
	return j.wait(context.WithoutCancel(ctx), watch)
}

// status is nil for a job that lacks an outcome, since nothing is running it.
func (j *localJob) status() *JobStatus {
	if j.hasStopped() {
		if j.err != nil {
			return nil
		}
		status := fleet.EndedAs(j.result)
		status.Started = j.started
		return status
	}
	status := &JobStatus{
		SchemaVersion: proto.SchemaVersion, JobID: j.spec.JobID, TaskID: j.spec.TaskID, Title: j.spec.Title, Role: j.spec.Role,
		State: StateRunning, Queued: j.started, Started: j.started, IsCancelling: j.cancelled.Load(),
	}
	if j.queued.Load() {
		status.State = StateQueued
	}
	events, _ := j.eventsFrom(0)
	noteLastEvent(status, events)
	return status
}
