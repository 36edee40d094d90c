package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// WorkerStatus is what a worker says of itself. It lapses an ack wait after its last word.
type WorkerStatus struct {
	Name     string    `json:"name"`
	Version  string    `json:"version,omitempty"`
	Started  time.Time `json:"started"`
	Queues   []string  `json:"queues"`
	Slots    int       `json:"slots"`
	Jobs     []string  `json:"jobs"`
	Draining bool      `json:"draining"`
}

type presence struct {
	Version int           `json:"version"`
	Worker  *WorkerStatus `json:"worker"` // nil once it has stopped
}

// announce keeps the worker in `status` until stop. It is best effort.
func (w *Worker) announce(ctx context.Context) (stop func()) {
	subject := w.client.state("worker", rand.Text())
	say := func(ctx context.Context, status *WorkerStatus) {
		data, err := json.Marshal(presence{Version: format, Worker: status})
		if err == nil && w.client.nc.IsConnected() {
			err = w.client.once(ctx, w.client.store(subject, data))
		}
		if err != nil {
			w.log.Debug("cannot report this worker's status", "error", err)
		}
	}
	say(ctx, w.status())
	ctx, cancel := context.WithCancel(ctx)
	var saying sync.WaitGroup
	saying.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-w.active.changed:
			case <-time.After(w.fleet.AckWait / 3):
			}
			say(ctx, w.status())
		}
	})
	return func() {
		cancel()
		saying.Wait()
		say(context.WithoutCancel(ctx), nil) // confirmed, so it also flushes any hand-backs
	}
}

func (w *Worker) status() *WorkerStatus {
	jobs := []string{}
	for _, d := range w.active.list() {
		jobs = append(jobs, d.JobID)
	}
	slices.Sort(jobs)
	return &WorkerStatus{
		Name: w.name, Version: w.version, Started: w.started, Queues: w.queues,
		Slots: w.slots.size, Jobs: jobs, Draining: w.draining.Err() != nil,
	}
}
