package service

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/fleet"
)

// stalledAfter is how long a reading may take before what was last seen counts as out of date.
const stalledAfter = 3 * time.Second

var (
	errStalled = errors.New("its NATS server is slow to answer")
	errLost    = errors.New("the connection to its NATS server is lost")
)

// fleetLink reads a fleet in the background, one reading at a time, so that no caller need wait out an outage.
type fleetLink struct {
	connect func(context.Context) (*Fleet, error)
	ctx     context.Context // of every reading
	cancel  context.CancelFunc
	ledger  *fleet.Ledger // only a reading uses it

	mu      sync.Mutex
	fleet   *Fleet        // nil while there is no connection
	reading chan struct{} // closed when the current one ends; nil between readings
	began   time.Time     // of that reading
	view    FleetView
	jobs    []JobStatus
}

func newFleetLink(connect func(context.Context) (*Fleet, error)) *fleetLink {
	ctx, cancel := context.WithCancel(context.Background())
	return &fleetLink{connect: connect, ctx: ctx, cancel: cancel}
}

func (l *fleetLink) close() {
	l.cancel()
	l.mu.Lock()
	reading := l.reading
	l.mu.Unlock()
	if reading != nil {
		<-reading
	}
	l.disconnect()
}

// current returns the fleet, or nil and why it is out of reach.
func (l *fleetLink) current() (*Fleet, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fleet != nil && !l.fleet.client.IsConnected() {
		return nil, errLost
	}
	return l.fleet, l.view.Fault
}

// hasSeen reports whether the fleet had a job when it was last read.
func (l *fleetLink) hasSeen(jobID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.jobs, func(job JobStatus) bool { return job.JobID == jobID })
}

// startReading begins a reading unless one is under way, and returns the function that waits for it.
func (l *fleetLink) startReading() (await func(ctx context.Context, longest time.Duration) (FleetView, []JobStatus)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reading == nil {
		l.reading = make(chan struct{})
		l.began = time.Now()
		go l.read()
	}
	reading, began := l.reading, l.began
	return func(ctx context.Context, longest time.Duration) (FleetView, []JobStatus) {
		ctx, cancel := context.WithDeadline(ctx, began.Add(longest))
		defer cancel()
		select {
		case <-reading:
		case <-ctx.Done():
		}
		return l.lastSeen()
	}
}

func (l *fleetLink) lastSeen() (FleetView, []JobStatus) {
	_, lost := l.current()
	l.mu.Lock()
	defer l.mu.Unlock()
	view := l.view
	view.Fault = lost
	if view.Fault == nil && l.reading != nil && time.Since(l.began) > stalledAfter {
		view.Fault = errStalled
	}
	return view, l.jobs
}

func (l *fleetLink) read() {
	status, err := l.status()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.view.Fault = err
	if err == nil {
		l.view = FleetView{URL: l.fleet.URL(), IsEmbedded: l.fleet.client.IsEmbedded(), Workers: status.Workers, Queues: status.Queues, Lines: status.Lines}
		l.jobs = status.Jobs
	}
	close(l.reading)
	l.reading = nil
}

// status connects afresh after a loss, since an embedded server may come back at another address.
func (l *fleetLink) status() (_ *Status, err error) {
	workers, _ := l.current()
	if workers == nil {
		l.disconnect()
		workers, err = l.connect(l.ctx)
		if err != nil {
			return nil, err
		}
		l.ledger = workers.finder.NewLedger()
		l.mu.Lock()
		l.fleet = workers
		l.mu.Unlock()
	}
	return l.ledger.Status(l.ctx)
}

func (l *fleetLink) disconnect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fleet != nil {
		l.fleet.Close()
		l.fleet = nil
		l.view.Fault = errLost
	}
}
