package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/proto"
)

// List implements [Service]. It has no workers and no queues.
func (l *Local) List(context.Context) (*Status, error) {
	jobs, err := l.newestFirst()
	if err != nil {
		return nil, err
	}
	here := &fleet.Total{Jobs: len(jobs)}
	listed := []JobStatus{}
	for i, job := range jobs {
		here.Usage = here.Usage.Add(job.Usage)
		if i < fleet.RecentJobs || job.State == StateRunning {
			listed = append(listed, job)
		}
	}
	return &Status{
		SchemaVersion: proto.SchemaVersion, Workers: []fleet.WorkerStatus{}, Queues: []fleet.QueueStatus{},
		Jobs: listed, Here: here,
	}, nil
}

// Last returns the id of the job that started last, but never of one that writes blind tests.
func (l *Local) Last() (jobID string, err error) {
	jobs, err := l.newestFirst()
	if err != nil {
		return "", err
	}
	for _, job := range jobs {
		if job.Role != proto.RoleBlindTests {
			return job.JobID, nil
		}
	}
	return "", NoLastJob(l.stateDir)
}

// NoLastJob is the error for a state directory in which no job can be the default one.
func NoLastJob(stateDir string) error {
	return fmt.Errorf("no job has run in %s: name a job by its id, or check --state-dir", stateDir)
}

// newestFirst describes every job, without its result, in the order in which they started.
func (l *Local) newestFirst() ([]JobStatus, error) {
	ids, err := l.ids()
	if err != nil {
		return nil, err
	}
	jobs := []JobStatus{}
	for _, id := range ids {
		job := l.status(id)
		if job != nil {
			job.Result = nil
			jobs = append(jobs, *job)
		}
	}
	slices.SortFunc(jobs, func(a, b JobStatus) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.JobID, a.JobID)) })
	return jobs, nil
}

// ids lists the jobs that are in memory or have a folder.
func (l *Local) ids() ([]string, error) {
	folders, err := os.ReadDir(filepath.Join(l.stateDir, resultsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the jobs: %w", err)
	}
	var ids []string
	for _, folder := range folders {
		ids = append(ids, folder.Name())
	}
	for _, j := range l.inMemory() {
		ids = append(ids, j.spec.JobID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// WithLocal returns a fleet's status with the jobs of a state directory that it does
// not list. Each list keeps its order.
func WithLocal(status, local *Status) *Status {
	listed := map[string]bool{}
	for _, job := range status.Jobs {
		listed[job.JobID] = true
	}
	rest := slices.DeleteFunc(slices.Clone(local.Jobs), func(job JobStatus) bool { return listed[job.JobID] })
	both := *status
	both.Here = local.Here
	both.Jobs = []JobStatus{}
	for _, job := range status.Jobs {
		for len(rest) > 0 && rest[0].Started.After(job.Began()) {
			both.Jobs = append(both.Jobs, rest[0])
			rest = rest[1:]
		}
		both.Jobs = append(both.Jobs, job)
	}
	both.Jobs = append(both.Jobs, rest...)
	return &both
}
