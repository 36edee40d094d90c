package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// DefaultQueue is the queue of workers and jobs that name none.
const DefaultQueue = fleet.DefaultQueue

// ErrNoServer means that no URL was given and no worker embeds a server in the state directory.
var ErrNoServer = fleet.ErrNoServer

// Fleet is the [Service] whose jobs run on workers.
type Fleet struct {
	client *fleet.Client
	finder *fleet.Finder
}

// Connect logs in to the NATS server at url, else to the config's, else to the
// one embedded in the state directory. log may be nil.
func Connect(ctx context.Context, cfg *config.Config, url string, log hclog.Logger) (*Fleet, error) {
	client, err := fleet.Connect(ctx, cfg, url, log)
	if err != nil {
		return nil, err
	}
	return &Fleet{client: client, finder: client.NewFinder()}, nil
}

// HasEmbedded reports whether a worker has ever embedded a server in the state directory.
func HasEmbedded(cfg *config.Config) bool { return hostpath.Exists(cfg.StateDir, fleet.TokenFile) }

// Close ends the connection. The jobs go on.
func (f *Fleet) Close() { f.client.Close() }

// URL names the server, without any login.
func (f *Fleet) URL() string { return f.client.URL() }

// Probe returns the server's version, or why it cannot carry jobs.
func (f *Fleet) Probe(ctx context.Context) (version string, err error) { return f.client.Probe(ctx) }

// Serves reports whether any worker takes jobs from a queue.
func (f *Fleet) Serves(ctx context.Context, queue string) (bool, error) {
	workers, err := f.client.Workers(ctx)
	return IsServed(queue, workers), err
}

// IsServed reports whether one of the workers has the queue, and is neither draining nor unwell.
func IsServed(queue string, workers []WorkerStatus) bool {
	return slices.ContainsFunc(workers, func(w WorkerStatus) bool {
		return !w.Draining && w.Fault == "" && slices.Contains(w.Queues, queue)
	})
}

// Portable returns a job that means to a worker elsewhere what job means here.
// [Fleet.Submit] does this itself. Call it first to find a fault before anything is queued.
func Portable(ctx context.Context, job Job) (Job, error) {
	if job.portable {
		return job, nil
	}
	text, err := contract.Portable(ctx, job.Text, job.Files)
	if err != nil {
		return Job{}, err
	}
	job.Text = text
	job.portable = true
	return job, nil
}

// Untrusted stands in for [Portable] where a job's author may not read this host's files.
// A missing or relative cwd starts at folder. Every other path is left for the worker to judge.
func Untrusted(job Job, folder string) (Job, error) {
	job.portable = true
	file := jobfile.Read(job.Text)
	cwd := file.Job.Cwd
	if file.Unreadable || file.Has("repo") || file.Invalid("cwd") || hostpath.Expand(cwd) != cwd {
		return job, nil
	}
	text, err := jobfile.ToJSON(job.Text, map[string]any{"cwd": hostpath.From(folder, cwd)})
	if err != nil {
		return Job{}, fmt.Errorf("give the job its cwd: %w", err)
	}
	job.Text = text
	return job, nil
}

// Submit implements [Service]. It is the workers that pass over an id that they know.
func (f *Fleet) Submit(ctx context.Context, job Job) (string, error) {
	job, err := Portable(ctx, job)
	if err != nil {
		return "", err
	}
	return f.client.Submit(ctx, job.Queue, job.Text)
}

// Wait implements [Service]. It also waits for an id that is yet to be submitted.
func (f *Fleet) Wait(ctx context.Context, jobID string, watch func(proto.Event)) (*proto.Result, error) {
	return f.client.Wait(ctx, jobID, watch)
}

// Run implements [Service].
func (f *Fleet) Run(ctx context.Context, job Job, watch func(proto.Event)) (*proto.Result, error) {
	job, err := Portable(ctx, job)
	if err != nil {
		return nil, err
	}
	// The id is fixed first, since a submission that ctx cuts short may be stored all the same.
	jobID, known, err := f.identify(ctx, job)
	if err == nil && !known {
		err = f.client.SubmitAs(ctx, job.Queue, jobID, job.Text)
	}
	var result *proto.Result
	if err == nil {
		result, err = f.Wait(ctx, jobID, watch)
	}
	if err == nil || ctx.Err() == nil {
		return result, err
	}
	result, err = CancelAndWait(ctx, f, jobID)
	if errors.Is(err, ErrUnknownJob) {
		return nil, context.Cause(ctx)
	}
	return result, err
}

// identify returns a job's own id or a new one, and whether the fleet has that job.
func (f *Fleet) identify(ctx context.Context, job Job) (jobID string, known bool, err error) {
	jobID = jobfile.Read(job.Text).Job.JobID
	if jobID == "" {
		return jobfile.NewID(), false, nil
	}
	_, err = f.Get(ctx, jobID)
	if errors.Is(err, ErrUnknownJob) {
		return jobID, false, nil
	}
	return jobID, err == nil, err
}

// Cancel implements [Service].
func (f *Fleet) Cancel(ctx context.Context, jobID string) (*JobStatus, error) {
	job, err := f.Get(ctx, jobID)
	if err != nil || job.State == StateEnded {
		return job, err
	}
	return job, f.client.Cancel(ctx, jobID)
}

// Get implements [Service].
func (f *Fleet) Get(ctx context.Context, jobID string) (*JobStatus, error) {
	return f.finder.Job(ctx, jobID)
}

// List implements [Service].
func (f *Fleet) List(ctx context.Context) (*Status, error) { return f.client.Status(ctx) }

// Events implements [Service].
func (f *Fleet) Events(ctx context.Context, jobID string) ([]proto.Event, error) {
	var events []proto.Event
	err := f.client.Events(ctx, jobID, func(e proto.Event) { events = append(events, e) })
	return events, err
}

// Result implements [Service].
func (f *Fleet) Result(ctx context.Context, jobID string) (*proto.Result, error) {
	return f.client.Result(ctx, jobID)
}

// Artifact implements [Service].
func (f *Fleet) Artifact(ctx context.Context, jobID, name string) ([]byte, error) {
	result, err := resultWith(ctx, f, jobID, name)
	if err != nil {
		return nil, err
	}
	return f.client.Artifact(ctx, result, name)
}
