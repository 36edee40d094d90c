package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/fleet"
)

// Board keeps every job of a state directory and of a fleet in view, for a program that
// shows them for hours. The fleet may come and go meanwhile. It is safe for concurrent use.
type Board struct {
	local *Local
	fleet *fleetLink

	mu    sync.Mutex
	index localIndex
}

// Snapshot is a [Board] at one moment. Callers share its jobs, and must not change them.
type Snapshot struct {
	// Jobs are as [fleet.JobStatus.Brief] leaves them, the last to begin first.
	Jobs []*JobStatus
	FleetView
}

// FleetView is what is known of the fleet.
type FleetView struct {
	URL        string // "" until it has been reached
	IsEmbedded bool
	Workers    []WorkerStatus
	Queues     []QueueStatus
	Lines      []LineStatus

	// Fault says why the fleet cannot be read. The rest is then as it was last seen.
	Fault error
}

// The parts of a fleet.
type (
	// WorkerStatus is what a worker says of itself.
	WorkerStatus = fleet.WorkerStatus
	// QueueStatus counts one queue's jobs and workers.
	QueueStatus = fleet.QueueStatus
	// LineStatus is the line for one branch.
	LineStatus = fleet.LineStatus
)

// NewBoard returns a board that calls connect whenever it lacks a connection to the fleet.
func NewBoard(local *Local, connect func(context.Context) (*Fleet, error)) *Board {
	return &Board{local: local, fleet: newFleetLink(connect), index: localIndex{local: local}}
}

// Close ends the connection to the fleet.
func (b *Board) Close() { b.fleet.close() }

// Snapshot reads what has changed. It waits for the fleet only so long, and then takes what it last saw.
func (b *Board) Snapshot(ctx context.Context, waitForFleet time.Duration) (*Snapshot, error) {
	readFleet := b.fleet.startReading()
	b.mu.Lock()
	here, err := b.index.read()
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	view, there := readFleet(ctx, waitForFleet)
	jobs := merged(here, there, view.Fault == nil)
	slices.SortFunc(jobs, func(a, b *JobStatus) int { return cmp.Or(b.Began().Compare(a.Began()), cmp.Compare(b.JobID, a.JobID)) })
	return &Snapshot{Jobs: jobs, FleetView: view}, nil
}

// merged has each id once. A worker's job is in its state directory too, where the fleet's word
// on it counts, unless that word is out of date and the job has ended or stopped since.
func merged(here map[string]*JobStatus, there []JobStatus, fleetIsCurrent bool) []*JobStatus {
	jobs := make([]*JobStatus, 0, len(here)+len(there))
	onFleet := make(map[string]bool, len(there))
	for i := range there {
		job, own := &there[i], here[there[i].JobID]
		ranHereSince := own != nil && !own.ByWorker && own.Started.After(job.Queued)
		endedUnseen := own != nil && !fleetIsCurrent && own.State != StateRunning && job.State != StateEnded
		if !ranHereSince && !endedUnseen {
			jobs = append(jobs, job)
			onFleet[job.JobID] = true
		}
	}
	for id, own := range here {
		if !onFleet[id] {
			jobs = append(jobs, own)
		}
	}
	return jobs
}

// Find is [Lookup.Find] on the sides that can be reached.
func (b *Board) Find(ctx context.Context, typed string) (Service, string, error) {
	if jobID, own := b.local.Own(typed); own {
		return b.local, jobID, nil
	}
	workers, fault := b.fleet.current()
	side, jobID, err := Lookup{Local: b.local, Fleet: workers}.Find(ctx, typed)
	if errors.Is(err, ErrUnknownJob) && fault != nil && (!errors.Is(fault, ErrNoServer) || b.fleet.hasSeen(typed)) {
		return nil, "", fmt.Errorf("job %s did not run here, and the fleet is out of reach: %w", typed, fault)
	}
	return side, jobID, err
}
