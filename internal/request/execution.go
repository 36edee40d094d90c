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
		err = json.Unmarshal(data, &saved)
	}
	switch {
	case err != nil:
		return saved, fmt.Errorf("read the record of an earlier try: %w; delete %s to start afresh", err, file)
	case saved.Version > recordVersion:
		return saved, fmt.Errorf("%s has version %d, and this code-runner reads up to %d: upgrade it, or delete the file", file, saved.Version, recordVersion)
	}
	return saved, nil
}

// Close lets another process take up the request.
func (e *Execution) Close() { e.unlock() }

// Forget makes the next request for this task start afresh.
func (e *Execution) Forget() { _ = os.Remove(e.file) } // if it stays, those jobs are merely used again

// Job runs a step, or returns the result of an earlier try at it that need not be repeated.
func (e *Execution) Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error) {
	next := step{Digest: e.digest(job), JobID: jobfile.NewID()}
	if last := e.record.Steps[name]; last.Digest == next.Digest {
		earlier, err := e.Jobs.Result(ctx, last.JobID)
		switch {
		case err != nil:
			return nil, err
		case earlier == nil: // it may still be queued or running
			next = last
		case earlier.Status == proto.StatusPass, commitStands(earlier):
			return earlier, nil
		}
	}
	e.record.Steps[name] = next
	data, _ := json.Marshal(e.record) // strings always encode
	if err := statedir.WriteDurably(e.file, data); err != nil {
		return nil, fmt.Errorf("note the request's job: %w", err)
	}

	job.JobID = next.JobID
	return e.run(ctx, job)
}

var purposes = map[proto.Role]string{proto.RoleTests: "Writing a test that fails.", proto.RoleBlindTests: "Writing blind tests.", "": "Making the change."}

func (e *Execution) run(ctx context.Context, job proto.Job) (*proto.Result, error) {
	text, err := json.Marshal(job)
	if err != nil {
		return nil, fmt.Errorf("encode the job: %w", err)
	}
	var watch func(proto.Event)
	if e.Show != nil {
		var stop func()
		watch, stop = e.Show(purposes[job.Role])
		defer stop()
	}
	result, err := e.Jobs.Run(ctx, service.Job{Text: text, Queue: e.Queue}, watch)
	if err != nil {
		return nil, fmt.Errorf("job %s has no result yet, and the same command will go on from here: %w", job.JobID, err)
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
