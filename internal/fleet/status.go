package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Status is the fleet at one moment.
type Status struct {
	SchemaVersion int            `json:"schema_version"`
	Workers       []WorkerStatus `json:"workers"`
	Queues        []QueueStatus  `json:"queues"`
	Jobs          []JobStatus    `json:"jobs"` // without their results, the last to change first
	Lines         []LineStatus   `json:"lines,omitempty"`

	Here *Total `json:"here,omitempty"` // of all the jobs in a state directory, listed or not
}

// Total counts jobs, and what those that have ended spent.
type Total struct {
	Jobs  int         `json:"jobs"`
	Usage proto.Usage `json:"usage"`
}

// QueueStatus counts one queue's jobs, and the workers that serve it.
type QueueStatus struct {
	Name    string `json:"name"`
	Waiting int    `json:"waiting"`
	Running int    `json:"running"`
	Workers int    `json:"workers"`
}

// countRunning takes the jobs that are listed as running out of those that wait. The server's
// own count of deliveries would not do, since it includes those that were handed back.
func (q *QueueStatus) countRunning(jobs []JobStatus) {
	for _, job := range jobs {
		if job.Queue == q.Name && job.State == StateRunning && q.Workers > 0 && q.Waiting > 0 {
			q.Waiting--
			q.Running++
		}
	}
}

// The states of a job.
const (
	StateQueued  = "queued"
	StateRunning = "running"
	StateEnded   = "ended"

	// StateStopped is a job in a state directory whose process has gone and left no result.
	StateStopped = "stopped"
)

// JobStatus is where one job stands.
type JobStatus struct {
	SchemaVersion int           `json:"schema_version"`
	JobID         string        `json:"job_id"`
	TaskID        string        `json:"task_id"`
	Title         string        `json:"title"`
	Role          proto.Role    `json:"model_role,omitempty"`
	Source        string        `json:"source,omitempty"` // its repository; until it has ended, its cwd or repo
	Queue         string        `json:"queue"`
	State         string        `json:"state"`
	Status        proto.Status  `json:"status,omitempty"`
	Reason        proto.Reason  `json:"reason,omitempty"`
	Worker        string        `json:"worker,omitempty"`
	LostAttempts  int           `json:"lost_attempts"`
	Queued        time.Time     `json:"queued,omitzero"`
	Started       time.Time     `json:"started,omitzero"`
	Usage         proto.Usage   `json:"usage,omitzero"` // once it has ended, without that of the jobs that drafted it
	LastEvent     *proto.Event  `json:"last_event,omitempty"`
	Result        *proto.Result `json:"result,omitempty"`

	// ByWorker says of a job in a state directory that a worker took it from a queue.
	ByWorker bool `json:"-"`
	// IsCancelling says of a job that has not ended that a cancel is on record.
	IsCancelling bool `json:"-"`
	// Unverified is set for a stopped job that may have left a commit which has not passed its blind tests.
	Unverified struct{ Commit, Branch string } `json:"-"`
	// Changed is when it was last written of. Only a list of all the jobs has it.
	Changed time.Time `json:"-"`
}

// Brief keeps only as much of the job's result as a line in a list needs, so that thousands fit in memory.
func (j JobStatus) Brief() JobStatus {
	const longestError = 400
	if r := j.Result; r != nil {
		j.Result = &proto.Result{
			JobID: r.JobID, Status: r.Status, Reason: r.Reason, Error: text.Fit(r.Error, longestError), RetryOf: r.RetryOf,
			Branch: r.Branch, SourceCommit: r.SourceCommit, SourceRollbackApplied: r.SourceRollbackApplied,
			Diffstat: r.Diffstat, NotProved: r.NotProved, PullRequest: r.PullRequest,
		}
	}
	return j
}

// NoteLostWorker marks a running job as queued if its worker is not among those that are up. It waits to be taken over.
func (j *JobStatus) NoteLostWorker(up []WorkerStatus) {
	if j.State == StateRunning && !slices.ContainsFunc(up, func(w WorkerStatus) bool { return w.Name == j.Worker }) {
		j.State = StateQueued
	}
}

// Began is when a job was queued, or else when it started.
func (j *JobStatus) Began() time.Time {
	if j.Queued.IsZero() {
		return j.Started
	}
	return j.Queued
}

// Status describes the workers, the queues, the lines and the recent jobs.
func (c *Client) Status(ctx context.Context) (*Status, error) { return c.statusWith(ctx, c.listJobs) }

// jobLister is given how many jobs workers have taken from each queue.
type jobLister func(ctx context.Context, delivered map[string]int, workers []WorkerStatus) ([]JobStatus, error)

func (c *Client) statusWith(ctx context.Context, listJobs jobLister) (*Status, error) {
	workers, err := c.Workers(ctx)
	if err != nil {
		return nil, err
	}
	queues, delivered, err := c.queues(ctx, workers)
	if err != nil {
		return nil, fmt.Errorf("count the queues: %w", err)
	}
	jobs, err := listJobs(ctx, delivered, workers)
	if err != nil {
		return nil, fmt.Errorf("list the jobs: %w", err)
	}
	c.noteCancels(ctx, jobs)
	for i := range queues {
		queues[i].countRunning(jobs)
	}
	lines, err := c.listLines(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the lines: %w", err)
	}
	return &Status{SchemaVersion: proto.SchemaVersion, Workers: workers, Queues: queues, Jobs: jobs, Lines: lines}, nil
}

// queues counts every job as waiting. It also returns, for each queue that holds any job, how
// many of its jobs workers have taken and not ended, whether or not those workers are still up.
func (c *Client) queues(ctx context.Context, workers []WorkerStatus) (queues []QueueStatus, delivered map[string]int, err error) {
	state, err := c.subjectsOf(ctx, c.streams.tasks, c.subjects.Tasks("*"))
	if err != nil {
		return nil, nil, err
	}
	byName := map[string]QueueStatus{}
	for subject, count := range state.Subjects {
		byName[strings.TrimPrefix(subject, c.subjects.Tasks(""))] = QueueStatus{Waiting: int(count)}
	}
	for _, w := range workers {
		for _, name := range w.Queues {
			q := byName[name]
			q.Workers++
			byName[name] = q
		}
	}
	queues = []QueueStatus{}
	delivered = map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		q := byName[name]
		q.Name = name
		if q.Waiting > 0 {
			delivered[name], err = c.delivered(ctx, name)
			if err != nil {
				return nil, nil, err
			}
		}
		queues = append(queues, q)
	}
	return queues, delivered, nil
}

func (c *Client) delivered(ctx context.Context, queue string) (count int, err error) {
	if CheckQueue(queue) != nil { // a plain publish can name a queue that no worker can serve
		return 0, nil //nolint:nilerr // such a queue has delivered nothing
	}
	err = c.try(ctx, func(ctx context.Context) error {
		consumer, err := c.consumer(ctx, queue)
		switch {
		case err == nil:
			count = consumer.CachedInfo().NumAckPending
		case errors.Is(err, jetstream.ErrConsumerNotFound), errors.Is(err, jetstream.ErrStreamNotFound):
			return nil
		}
		return err
	})
	return count, err
}

func (r record) status() JobStatus {
	job := JobStatus{
		SchemaVersion: proto.SchemaVersion, JobID: r.JobID, TaskID: r.TaskID, Title: r.Title, Source: r.Source, Queue: r.Queue,
		State: StateQueued, LostAttempts: r.Lost, Queued: r.Queued,
	}
	if r.Owner != "" {
		job.State = StateRunning
		job.Worker = r.Worker
		job.Started = r.Claimed
	}
	if result, err := decodeResult(r.Result); err == nil {
		job.State = StateEnded
		job.Status = result.Status
		job.Reason = result.Reason
		job.Role = result.Role
		job.Source = cmp.Or(result.Source, job.Source)
		job.Usage = result.OwnUsage()
		job.Result = result
	}
	return job
}

// EndedAs describes a job that is known only by its result.
func EndedAs(r *proto.Result) *JobStatus {
	return &JobStatus{
		SchemaVersion: proto.SchemaVersion, JobID: r.JobID, TaskID: r.TaskID, Title: r.Title,
		State: StateEnded, Status: r.Status, Reason: r.Reason, Worker: r.Worker, Result: r,
		Role: r.Role, Source: r.Source, Usage: r.OwnUsage(),
	}
}
