// Package service is how commands and plans reach jobs. A [Service] has two sides:
// [Local] runs jobs in this process and reads this state directory, and [Fleet]
// hands them to workers through NATS.
package service

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/proto"
)

// Service starts jobs and tells of them. It is safe for concurrent use. A job id
// runs once: a job whose id is queued, running or ended is not started again.
//
// A job that fails is a result. An error means that there is no result to give.
// Wherever a method takes a watch function, it may be nil.
type Service interface {
	// Submit starts or queues a job and returns its id. The job outlives ctx. A
	// malformed job is accepted too, and its result says what is wrong.
	Submit(ctx context.Context, job Job) (jobID string, err error)

	// Wait passes watch the events of a submitted job, from its first one, and
	// returns its result. The end of ctx stops the waiting and not the job.
	Wait(ctx context.Context, jobID string, watch func(proto.Event)) (*proto.Result, error)

	// Run is Submit and then Wait, but the end of ctx cancels the job, and Run
	// still returns its result. A caller that records a job_id beforehand can call
	// Run again after a crash, whether or not the job had started or ended.
	Run(ctx context.Context, job Job, watch func(proto.Event)) (*proto.Result, error)

	// Cancel asks a job to stop unless it has ended, and returns where it stood.
	// Its result says whether the request came in time.
	Cancel(ctx context.Context, jobID string) (*JobStatus, error)

	// Get says where a job stands, or returns [ErrUnknownJob].
	Get(ctx context.Context, jobID string) (*JobStatus, error)

	// List describes the running jobs and the recent ones, with any workers and queues.
	List(ctx context.Context) (*Status, error)

	// Events returns the events that a job has had so far. An unknown job has none.
	Events(ctx context.Context, jobID string) ([]proto.Event, error)

	// Result returns a job's result, or nil if it has none or is unknown.
	Result(ctx context.Context, jobID string) (*proto.Result, error)

	// Artifact returns one file of an ended job, by its key in the result's
	// Artifacts. That may be a secret one: see artifact.Named.
	Artifact(ctx context.Context, jobID, name string) ([]byte, error)
}

// Job is a job as its author wrote it. Its relative paths start at this process's folder.
type Job struct {
	Text  []byte   // JSON or YAML; without a job_id, the job is given one
	Files []string // the job or plan files that it came from, which no command may see
	Queue string   // on a fleet; "" for DefaultQueue

	portable bool // Text is what [Portable] made
}

// Both sides describe jobs in the fleet's terms, which are what `status --json` prints.
type (
	// Status is a service at one moment.
	Status = fleet.Status
	// JobStatus is where one job stands.
	JobStatus = fleet.JobStatus
)

// The states of a job.
const (
	StateQueued  = fleet.StateQueued
	StateRunning = fleet.StateRunning
	StateEnded   = fleet.StateEnded
	StateStopped = fleet.StateStopped
)

// ErrUnknownJob means that the service has no job with some id.
var ErrUnknownJob = fleet.ErrUnknownJob

// CheckJobID says why a text cannot be a job's id.
func CheckJobID(jobID string) error { return fleet.CheckJobID(jobID) }

// cancelTimeout bounds the wait for a cancelled job, since a fleet may have no worker to end it.
const cancelTimeout = 15 * time.Second

// CancelAndWait cancels a job and returns its result, which may be a pass all the
// same. It works even if ctx has ended, and gives up after some seconds.
func CancelAndWait(ctx context.Context, s Service, jobID string) (*proto.Result, error) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	if _, err := s.Cancel(ctx, jobID); err != nil {
		return nil, err
	}
	return s.Wait(ctx, jobID, nil)
}

// WaitAll is [Service.Wait] for several jobs at once, so watch must be safe for
// concurrent use. It yields their results in the order of jobIDs.
func WaitAll(ctx context.Context, s Service, jobIDs []string, watch func(proto.Event)) iter.Seq2[*proto.Result, error] {
	return func(yield func(*proto.Result, error) bool) {
		var waiting sync.WaitGroup
		defer waiting.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		results := map[string]func() (*proto.Result, error){}
		for _, id := range jobIDs {
			if results[id] == nil {
				wait := sync.OnceValues(func() (*proto.Result, error) { return s.Wait(ctx, id, watch) })
				results[id] = wait
				waiting.Go(func() { _, _ = wait() })
			}
		}
		for _, id := range jobIDs {
			if !yield(results[id]()) {
				return
			}
		}
	}
}

// ArtifactNames lists a result's artifacts in order.
func ArtifactNames(r *proto.Result) []string { return slices.Sorted(maps.Keys(r.Artifacts)) }

// NameOf is an artifact's file name, or "" if r does not have it.
func NameOf(r *proto.Result, a artifact.Artifact) string {
	for name := range artifact.Of(r) {
		if artifact.Named(name) == a {
			return name
		}
	}
	return ""
}

// Ended returns a job's result, or an error that says why it has none.
func Ended(ctx context.Context, s Service, jobID string) (*proto.Result, error) {
	result, err := s.Result(ctx, jobID)
	if result != nil || err != nil {
		return result, err
	}
	job, err := s.Get(ctx, jobID)
	switch {
	case err != nil:
		return nil, err
	case job.Result != nil:
		return job.Result, nil
	case job.State == StateStopped:
		return nil, stopped(jobID)
	}
	return nil, fmt.Errorf("job %s is %s and has no result: `code-runner logs %[1]s -f` waits for one", jobID, job.State)
}

func stopped(jobID string) error {
	return fmt.Errorf("job %s has no result, since its process stopped first: run it again, or start its worker", jobID)
}

// resultWith returns a job's result, provided that it has the named artifact.
func resultWith(ctx context.Context, s Service, jobID, name string) (*proto.Result, error) {
	result, err := s.Result(ctx, jobID)
	if err != nil {
		return nil, err
	}
	if result == nil {
		return nil, fmt.Errorf("job %s has no result, and so no artifacts: see `code-runner status %[1]s`", jobID)
	}
	if _, ok := artifact.Of(result)[name]; !ok {
		return nil, fmt.Errorf("job %s has no artifact %q: it has %s", jobID, name, strings.Join(ArtifactNames(result), ", "))
	}
	return result, nil
}
