package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/fleet"
)

// reportStatus keeps the worker in `status` until stop.
func (w *Worker) reportStatus() (stop func()) {
	presence := w.client.NewPresence()
	presence.Report(w.lifetime, w.status())
	stopReporting := background.Start(w.lifetime, func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-w.active.changed:
			case <-time.After(w.settings.AckWait / 3):
			}
			presence.Report(ctx, w.status())
		}
	})
	return func() {
		stopReporting()
		presence.Report(context.WithoutCancel(w.lifetime), nil) // confirmed, so it also flushes any hand-backs
	}
}

func (w *Worker) status() *fleet.WorkerStatus {
	jobs := []string{}
	for _, d := range w.active.list() {
		jobs = append(jobs, d.jobID)
	}
	slices.Sort(jobs)
	status := &fleet.WorkerStatus{
		Name: w.name, Version: w.version, Started: w.started, Queues: w.queues,
		Slots: w.slots.size, Jobs: jobs, Waiting: w.slots.waiting(), Draining: w.isDraining(),
	}
	if fault := w.health.fault(); fault != nil {
		status.Fault = fault.Error()
	}
	return status
}

// activeJobs is the set of deliveries that own their jobs.
type activeJobs struct {
	set     sync.Map
	changed chan struct{} // holds a value when the worker's status is due to be reported
}

func newActiveJobs() *activeJobs { return &activeJobs{changed: make(chan struct{}, 1)} }

func (a *activeJobs) add(d *delivery) {
	a.set.Store(d, nil)
	a.notify()
}

func (a *activeJobs) remove(d *delivery) {
	a.set.Delete(d)
	a.notify()
}

func (a *activeJobs) notify() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

func (a *activeJobs) list() (all []*delivery) {
	for d := range a.set.Range {
		all = append(all, d.(*delivery))
	}
	return all
}
