package request

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/versioned"
	"github.com/coderunner/code-runner/proto"
)

const recordVersion = 1

// record names the jobs of a request that has not come to its end.
type record struct {
	Version int             `json:"version"`
	Steps   map[string]step `json:"steps"`
}

type step struct {
	Digest string `json:"digest"` // of the job, and of the commit that it started from
	JobID  string `json:"job_id"`
}

// Execution runs the jobs of one request, and is the drafting recipe's Steps. It notes each job's id
// beforehand, so that the same command goes on after a kill, and pays for no job that has passed.
type Execution struct {
	Jobs  service.Service
	Queue string
	// Show may be nil. It hears what each job is for, and its watch gets that job's events until stop is called.
	Show func(doing string) (watch func(proto.Event), stop func())

	head   string
	file   string
	record record
	unlock func()
}

// Begin opens the request's record in the state directory. The Execution must be closed.
func (r *Request) Begin(stateDir string, jobs service.Service) (*Execution, error) {
	file := filepath.Join(stateDir, "requests", statedir.Key(r.Task.Cwd, r.Task.TaskID)+".json")
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return nil, fmt.Errorf("note the request: %w", err)
	}
	unlock, ok := statedir.TryLock(file + ".lock")
	if !ok {
		return nil, errors.New("another process is at work on this very task: wait for it, and see `code-runner status`")
	}
	saved, err := readRecord(file)
	if err != nil {
		unlock()
		return nil, err
	}
	return &Execution{Jobs: jobs, head: r.head, file: file, record: saved, unlock: unlock}, nil
}

func readRecord(file string) (record, error) {
	saved := record{Version: recordVersion, Steps: map[string]step{}}
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err == nil {
		err = versioned.Decode(data, recordVersion, &saved)
	}
	if err != nil {
		return saved, fmt.Errorf("read the record of an earlier try: %w; delete %s to start afresh", err, file)
	}
	return saved, nil
}

// Close lets another process take up the request.
func (e *Execution) Close() { e.unlock() }

// Forget makes the next request for this task start afresh.
func (e *Execution) Forget() { _ = os.Remove(e.file) } // if it stays, those jobs are merely used again

// Job runs a step, or returns the result of an earlier try at it that need not be repeated.
func (e *Execution) Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error) {
	last := e.record.Steps[name]
	next := step{Digest: e.digest(job), JobID: jobfile.NewID()}
	var earlier *proto.Result
	if last.Digest == next.Digest {
		var err error
		earlier, err = e.Jobs.Result(ctx, last.JobID)
		switch {
		case err != nil:
			return nil, err
		case earlier == nil: // it may still be queued or running
			next = last
		case earlier.Status == proto.StatusPass:
			return earlier, nil
		}
	}
	text, err := e.textOf(ctx, job, earlier)
	if err == nil {
		text, err = jobfile.ToJSON(text, map[string]any{"job_id": next.JobID})
	}
	if err != nil {
		return nil, err
	}

	e.record.Steps[name] = next
	data, _ := json.Marshal(e.record) // strings always encode
	if err := statedir.WriteDurably(e.file, data); err != nil {
		return nil, fmt.Errorf("note the request's job: %w", err)
	}
	return e.run(ctx, job.Role, text)
}

// textOf returns a job's text. If an earlier try was stopped with a change that had passed, that is a
// retry of it: the change needs no second model, and its commit may even have reached the forge.
func (e *Execution) textOf(ctx context.Context, job proto.Job, earlier *proto.Result) ([]byte, error) {
	if earlier == nil || !earlier.DoDPassed || earlier.Status == proto.StatusFail || earlier.JobArtifact == "" {
		return json.Marshal(job)
	}
	retried, err := Retry(ctx, e.Jobs, Earlier{JobID: earlier.JobID}, "", job.Cwd, Options{MaxTokens: job.MaxTokens, MaxCostUSD: job.MaxCostUSD})
	if err != nil {
		return nil, err
	}
	return jobfile.ToJSON(retried.Text, map[string]any{"drafting": handedOn(earlier)})
}

var purposes = map[proto.Role]string{
	proto.RoleTests: "Writing a test that fails.", proto.RoleBlindTests: "Writing blind tests.", proto.RolePlan: "Planning.", "": "Making the change.",
}

func (e *Execution) run(ctx context.Context, role proto.Role, text []byte) (*proto.Result, error) {
	var watch func(proto.Event)
	if e.Show != nil {
		var stop func()
		watch, stop = e.Show(purposes[role])
		defer stop()
	}
	result, err := e.Jobs.Run(ctx, service.Job{Text: text, Queue: e.Queue}, watch)
	if err != nil {
		return nil, fmt.Errorf("the job has no result yet, and the same command will go on from here: %w", err)
	}
	return result, nil
}

// digest leaves out what has no bearing on a job's product.
func (e *Execution) digest(job proto.Job) string {
	job.Drafting, job.MaxTokens, job.MaxCostUSD = nil, 0, 0
	text, _ := json.Marshal(job) // a fault shows when the job itself is encoded
	return statedir.Key(e.head, string(text))
}

// Artifact returns a file of one of the request's jobs.
func (e *Execution) Artifact(ctx context.Context, result *proto.Result, a artifact.Artifact) ([]byte, error) {
	return e.Jobs.Artifact(ctx, result.JobID, a.FileName(result.TaskID))
}
