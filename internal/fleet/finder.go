package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/proto"
)

// CheckJobID says why a text cannot be a job's id.
func CheckJobID(jobID string) error { return checkToken("job id", jobID) }

// IsDenied reports whether an error is the server's refusal of a permission.
func IsDenied(err error) bool { return errors.Is(err, nats.ErrPermissionViolation) }

// ErrUnknownJob means that no queue, record or result has a job id.
var ErrUnknownJob = errors.New("no such job")

// Finder looks jobs up by id. It remembers what it has read of the queues, so any
// number of lookups read each queued message at most once. It is safe for concurrent use.
//
// A job has its record before its result, and both before it leaves its queue. So whatever
// looks in the queues first and at the others afterwards cannot miss a job that is moving on.
type Finder struct {
	client *Client
	queued queueIndex
}

// NewFinder returns a Finder that has read nothing yet.
func (c *Client) NewFinder() *Finder { return &Finder{client: c, queued: queueIndex{client: c}} }

// Job is [Finder.Job] for a single lookup.
func (c *Client) Job(ctx context.Context, jobID string) (*JobStatus, error) {
	return c.NewFinder().Job(ctx, jobID)
}

// Job describes one job, or returns [ErrUnknownJob].
func (f *Finder) Job(ctx context.Context, jobID string) (*JobStatus, error) {
	c := f.client
	if err := CheckJobID(jobID); err != nil {
		return nil, err
	}
	job, err := c.started(ctx, jobID)
	if job == nil && err == nil {
		job, err = f.unrecorded(ctx, jobID)
	}
	if err == nil && job.State == StateRunning {
		job.LastEvent, err = c.lastEvent(ctx, jobID)
	}
	if err == nil && job.State != StateEnded {
		cancel, _ := c.tryLast(ctx, c.streams.cancels, c.subjects.Cancel(jobID)) // as in noteCancels
		job.IsCancelling = cancel != nil
	}
	return job, err
}

// started describes a job from its record, or from its result if the record has been
// pushed out or deleted. It returns nil if there is neither.
func (c *Client) started(ctx context.Context, jobID string) (*JobStatus, error) {
	var r record
	err := c.try(ctx, func(ctx context.Context) (err error) {
		r, _, err = c.readRecord(ctx, jobID)
		return err
	})
	if err != nil {
		return nil, err
	}
	if r.JobID != "" {
		return new(r.status()), nil
	}
	var outcome []byte
	err = c.try(ctx, func(ctx context.Context) (err error) {
		outcome, err = c.pastOutcome(ctx, jobID)
		return err
	})
	if outcome == nil {
		return nil, err
	}
	result, err := decodeResult(outcome)
	if err != nil {
		return nil, err
	}
	return EndedAs(result), nil
}

// unrecorded describes a job that had no record and no result a moment ago.
func (f *Finder) unrecorded(ctx context.Context, jobID string) (*JobStatus, error) {
	c := f.client
	ticket, queued, err := f.queued.find(ctx, jobID)
	if err != nil {
		return nil, err
	}
	if !queued {
		job, err := c.started(ctx, jobID)
		if job == nil && err == nil {
			err = fmt.Errorf("%w as %s at %s: `code-runner status` lists the recent ones", ErrUnknownJob, jobID, c.url)
		}
		return job, err
	}
	job := record{Ticket: ticket}.status()
	event, err := c.lastEvent(ctx, jobID)
	if event == nil {
		return &job, err
	}
	workers, err := c.Workers(ctx)
	job.noteWorker(workers)
	return &job, err
}

// noteWorker marks a job that has lost its record as running, if a worker says that it has the job.
func (j *JobStatus) noteWorker(workers []WorkerStatus) {
	if name, found := workerWith(workers, j.JobID); found {
		j.State = StateRunning
		j.Worker = name
	}
}

// workerWith names a worker that says that it has the job.
func workerWith(workers []WorkerStatus, jobID string) (name string, found bool) {
	for _, w := range workers {
		if slices.Contains(w.Jobs, jobID) {
			return w.Name, true
		}
	}
	return "", false
}

// Knows returns nil if the fleet has a job, [ErrUnknownJob] if it has not, and any other
// error if it cannot tell. Only a job that has not started needs more than a planner may read.
func (f *Finder) Knows(ctx context.Context, jobID string) error {
	c := f.client
	var found *jetstream.RawStreamMsg
	err := c.try(ctx, func(ctx context.Context) (err error) {
		found, err = c.last(ctx, c.streams.events, c.subjects.Events(jobID))
		if found == nil && err == nil {
			found, err = c.last(ctx, c.streams.results, c.subjects.Results(jobID))
		}
		return err
	})
	if found != nil || err != nil {
		return err
	}
	_, err = f.Job(ctx, jobID)
	return err
}

// JobIDs lists the jobs that this user can see, in no order and some of them twice.
func (f *Finder) JobIDs(ctx context.Context) []string {
	c := f.client
	var ids []string
	if c.denial.Load() == nil { // each request that is denied costs a timeout
		_ = f.queued.readAll(ctx)
		ids = append(f.queued.jobIDs(), c.lastTokens(ctx, c.streams.jobs, c.state("job", "*"))...)
	}
	ids = append(ids, c.lastTokens(ctx, c.streams.events, c.subjects.Events("*"))...)
	return append(ids, c.lastTokens(ctx, c.streams.results, c.subjects.Results("*"))...)
}

// lastTokens returns what the * at the end of filter stands for in each of a stream's subjects.
func (c *Client) lastTokens(ctx context.Context, s *stream, filter string) []string {
	state, _ := c.subjectsOf(ctx, s, filter)
	var tokens []string
	for subject := range state.Subjects {
		tokens = append(tokens, strings.TrimPrefix(subject, strings.TrimSuffix(filter, "*")))
	}
	return tokens
}

// lastEvent returns nil for a job that has had none.
func (c *Client) lastEvent(ctx context.Context, jobID string) (event *proto.Event, err error) {
	msg, err := c.tryLast(ctx, c.streams.events, c.subjects.Events(jobID))
	if msg != nil && json.Unmarshal(msg.Data, &event) != nil {
		event = nil
	}
	return event, err
}
