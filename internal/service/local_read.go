package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/runlog"
	"github.com/coderunner/code-runner/internal/versioned"
	"github.com/coderunner/code-runner/proto"
)

const (
	// resultsFolder, in the state directory, has a folder for each job, named by its id.
	resultsFolder = "results"
	// followInterval is how often the log of another process's job is read again.
	followInterval = 100 * time.Millisecond
)

// folder is a job's own folder, which it has whatever its output_dir.
func (l *Local) folder(jobID string) string {
	return filepath.Join(l.stateDir, resultsFolder, filepath.Base(jobID))
}

// Get implements [Service].
func (l *Local) Get(_ context.Context, jobID string) (*JobStatus, error) {
	status := l.status(jobID)
	if status == nil {
		return nil, l.unknown(jobID)
	}
	if err := checkFormat(status.Result); err != nil {
		return nil, err
	}
	return status, nil
}

// checkFormat refuses a result that a later release has stored. r may be nil.
func checkFormat(r *proto.Result) error {
	if r == nil || r.SchemaVersion <= proto.SchemaVersion {
		return nil
	}
	return fmt.Errorf("read the result of job %s: %w", r.JobID, versioned.FormatError{Found: r.SchemaVersion, Known: proto.SchemaVersion})
}

// status is nil for an unknown job.
func (l *Local) status(jobID string) *JobStatus {
	j := l.find(jobID)
	if j != nil {
		return j.status()
	}
	log, logErr := runlog.Peek(l.folder(jobID))
	result, ended := l.runner.Finished(jobID)
	if ended {
		status := fleet.EndedAs(result)
		status.Started = log.Started
		status.Role = cmp.Or(status.Role, log.Role)
		status.Source = cmp.Or(status.Source, log.Source)
		status.ByWorker = log.Fleet
		if logErr != nil {
			status.Started = l.startOfUnlogged(result)
		}
		return status
	}
	log, logErr = runlog.Read(l.folder(jobID))
	if logErr != nil {
		return nil
	}
	status := &JobStatus{
		SchemaVersion: proto.SchemaVersion, JobID: jobID, TaskID: log.TaskID, Title: log.Title, Role: log.Role,
		Source: log.Source, State: StateRunning, Started: log.Started, ByWorker: log.Fleet,
	}
	noteLastEvent(status, log.Events)
	if log.Running {
		status.IsCancelling = runlog.IsCancelled(l.folder(jobID))
		return status
	}
	if _, ended := l.runner.Finished(jobID); ended { // just now
		return l.status(jobID)
	}
	status.State = StateStopped
	status.Unverified.Commit, status.Unverified.Branch = l.runner.Unverified(jobID)
	return status
}

func noteLastEvent(status *JobStatus, events []proto.Event) {
	if len(events) > 0 {
		status.LastEvent = &events[len(events)-1]
	}
}

// startOfUnlogged dates a job of a release that kept no log of its runs.
func (l *Local) startOfUnlogged(r *proto.Result) time.Time {
	events := l.storedEvents(r)
	if len(events) > 0 {
		return events[0].Time
	}
	info, err := os.Stat(l.folder(r.JobID))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime().UTC()
}

// Result implements [Service].
func (l *Local) Result(_ context.Context, jobID string) (*proto.Result, error) {
	status := l.status(jobID)
	if status == nil {
		return nil, nil
	}
	if err := checkFormat(status.Result); err != nil {
		return nil, err
	}
	return status.Result, nil
}

// Events implements [Service].
func (l *Local) Events(_ context.Context, jobID string) ([]proto.Event, error) {
	j := l.find(jobID)
	if j != nil {
		events, _ := j.eventsFrom(0)
		return events, nil
	}
	if log, err := runlog.Read(l.folder(jobID)); err == nil {
		return log.Events, nil
	}
	if result, ended := l.runner.Finished(jobID); ended {
		return l.storedEvents(result), nil
	}
	return nil, nil
}

// storedEvents returns as many of an ended job's events as are left among its artifacts.
func (l *Local) storedEvents(r *proto.Result) []proto.Event {
	name := NameOf(r, artifact.Events)
	file, err := os.Open(filepath.Join(l.folder(r.JobID), name))
	if err != nil {
		file, err = os.Open(r.Artifacts[name])
	}
	if err != nil {
		return nil
	}
	defer file.Close()
	return slices.DeleteFunc(runlog.Events(file), func(e proto.Event) bool { return e.JobID != r.JobID })
}

// follow is Wait for a job that this process is not running.
func (l *Local) follow(ctx context.Context, jobID string, watch func(proto.Event)) (*proto.Result, error) {
	seen := 0
	for {
		log, logErr := runlog.Peek(l.folder(jobID))
		events, _ := l.Events(ctx, jobID)
		if watch != nil {
			for _, e := range events[min(seen, len(events)):] {
				watch(e)
			}
		}
		seen = len(events)
		if !log.Running {
			return l.resultAfter(jobID, logErr == nil)
		}
		if err := retry.Sleep(ctx, followInterval); err != nil {
			return nil, err
		}
	}
}

// resultAfter returns the result of a job that nothing runs any more, or why it has none.
func (l *Local) resultAfter(jobID string, started bool) (*proto.Result, error) {
	result, ended := l.runner.Finished(jobID)
	if err := checkFormat(result); err != nil {
		return nil, err
	}
	switch {
	case ended:
		return result, nil
	case started:
		return nil, stopped(jobID)
	}
	return nil, l.unknown(jobID)
}

// Artifact implements [Service]. What lies in the job's own folder is taken from
// there, since a later job may have used the same output_dir.
func (l *Local) Artifact(ctx context.Context, jobID, name string) ([]byte, error) {
	result, err := resultWith(ctx, l, jobID, name)
	if err != nil {
		return nil, err
	}
	own := filepath.Join(l.folder(jobID), filepath.Base(name))
	if artifact.Named(name) == artifact.Job {
		own = result.JobArtifact
	}
	data, err := os.ReadFile(own)
	if err == nil {
		return data, nil
	}
	data, err = os.ReadFile(artifact.Of(result)[name])
	// A job removes the earlier result before it writes anything, so this check comes after the read.
	if lost := checkOutputDir(result); lost != nil {
		return nil, lost
	}
	if err != nil {
		return nil, fmt.Errorf("read the artifact %s: %w", name, err)
	}
	return data, nil
}

// checkOutputDir says why the files in r's output_dir may not be r's any more.
func checkOutputDir(r *proto.Result) error {
	const fix = "give each job its own output_dir or task_id"
	path := r.Artifacts[NameOf(r, artifact.Result)]
	var there proto.Result
	data, _ := os.ReadFile(path)
	if json.Unmarshal(data, &there) != nil {
		return fmt.Errorf("the artifacts of job %s are gone from %s, or another job is writing over them: %s", r.JobID, filepath.Dir(path), fix)
	}
	if there.JobID != r.JobID {
		return fmt.Errorf("job %s has since written over the artifacts of job %s: %s", there.JobID, r.JobID, fix)
	}
	return nil
}
