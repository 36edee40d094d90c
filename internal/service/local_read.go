package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/proto"
)

// resultsFolder, in the state directory, has a folder for each job, named by its id.
const resultsFolder = "results"

// Get implements [Service].
func (l *Local) Get(_ context.Context, jobID string) (*JobStatus, error) {
	status := l.status(jobID)
	if status == nil {
		return nil, l.unknown(jobID)
	}
	return status, nil
}

// status is nil for an unknown job.
func (l *Local) status(jobID string) *JobStatus {
	j := l.find(jobID)
	if j != nil {
		return j.status()
	}
	if result, ended := l.runner.Finished(jobID); ended {
		return fleet.EndedAs(result)
	}
	return nil
}

// Result implements [Service].
func (l *Local) Result(_ context.Context, jobID string) (*proto.Result, error) {
	status := l.status(jobID)
	if status != nil {
		return status.Result, nil
	}
	return nil, nil
}

// List implements [Service]. It has no workers and no queues.
func (l *Local) List(context.Context) (*Status, error) {
	ids, err := l.newestFirst()
	if err != nil {
		return nil, fmt.Errorf("list the jobs: %w", err)
	}
	list := &Status{SchemaVersion: proto.SchemaVersion, Workers: []fleet.WorkerStatus{}, Queues: []fleet.QueueStatus{}, Jobs: []JobStatus{}}
	for _, id := range ids {
		if len(list.Jobs) == fleet.RecentJobs {
			break
		}
		job := l.status(id)
		if job != nil {
			job.Result = nil
			list.Jobs = append(list.Jobs, *job)
		}
	}
	return list, nil
}

// newestFirst orders the job ids by when each job started, or last changed its folder.
func (l *Local) newestFirst() ([]string, error) {
	changed := map[string]time.Time{}
	for _, j := range l.inMemory() {
		changed[j.spec.JobID] = j.started
	}
	folders, err := os.ReadDir(filepath.Join(l.stateDir, resultsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, folder := range folders {
		if info, err := folder.Info(); err == nil { // else it has just been trimmed
			changed[folder.Name()] = info.ModTime()
		}
	}
	return slices.SortedFunc(maps.Keys(changed), func(a, b string) int { return changed[b].Compare(changed[a]) }), nil
}

// Events implements [Service].
func (l *Local) Events(_ context.Context, jobID string) ([]proto.Event, error) {
	j := l.find(jobID)
	if j != nil {
		events, _ := j.eventsFrom(0)
		return events, nil
	}
	if result, ended := l.runner.Finished(jobID); ended {
		return storedEvents(result), nil
	}
	return nil, nil
}

// storedEvents returns as many of an ended job's events as are left on disk.
func storedEvents(r *proto.Result) []proto.Event {
	var events []proto.Event
	data, _ := os.ReadFile(pathOf(r, artifact.Events))
	for line := range bytes.Lines(data) {
		var e proto.Event
		if json.Unmarshal(line, &e) == nil && e.JobID == r.JobID {
			events = append(events, e)
		}
	}
	return events
}

// Artifact implements [Service].
func (l *Local) Artifact(ctx context.Context, jobID, name string) ([]byte, error) {
	result, err := resultWith(ctx, l, jobID, name)
	if err != nil {
		return nil, err
	}
	later := replacedBy(result)
	if later != "" {
		return nil, fmt.Errorf("job %s has since written over the artifacts of job %s: give each job its own output_dir or task_id", later, jobID)
	}
	data, err := os.ReadFile(result.Artifacts[name])
	if err != nil {
		return nil, fmt.Errorf("read the artifact %s: %w", name, err)
	}
	return data, nil
}

// replacedBy names the job, if any, that has used r's output_dir and task_id after it.
func replacedBy(r *proto.Result) (jobID string) {
	var there proto.Result
	data, _ := os.ReadFile(pathOf(r, artifact.Result))
	if json.Unmarshal(data, &there) != nil || there.JobID == r.JobID {
		return ""
	}
	return there.JobID
}

// pathOf is "" if r does not have the artifact.
func pathOf(r *proto.Result, a artifact.Artifact) string {
	for name, path := range r.Artifacts {
		if artifact.Named(name) == a {
			return path
		}
	}
	return ""
}
