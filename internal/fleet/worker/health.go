package worker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/retry"
)

// checkTimeout bounds one look at NATS, so that /readyz answers before most probes give up.
const checkTimeout = 3 * time.Second

// health is what the latest checks found.
type health struct {
	checkingDisk sync.Mutex // so that an older finding cannot replace a newer one

	checkingHost sync.Mutex // likewise, and it guards hostChecked
	hostChecked  time.Time

	mu               sync.Mutex
	disk, host, nats error
	restUntil        time.Time // disk stands until then, whatever a check finds
}

func (h *health) lacksRoom() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.disk != nil
}

func (h *health) lacksStreams() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.nats != nil
}

// fault puts the disk first, since that may be why an embedded server fails.
func (h *health) fault() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.disk, h.host, h.nats)
}

// keepChecking looks at the disk, the streams and a host that has failed, until stop. It goes on while the
// worker drains, since the jobs that it is finishing need their streams too.
func (w *Worker) keepChecking() (stop func()) {
	return background.Start(w.lifetime,
		func(ctx context.Context) { repeat(ctx, w.heartbeat, w.checkDisk) },
		func(ctx context.Context) { repeat(ctx, selfTestEvery, w.recheckHost) },
		func(ctx context.Context) {
			repeat(ctx, min(w.settings.AckWait/2, 30*time.Second), func() error { return w.checkNATS(ctx) })
		})
}

// repeat runs check until ctx ends. It rests for at most a second after a failure.
func repeat(ctx context.Context, rest time.Duration, check func() error) {
	for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; {
		pause = rest
		if check() != nil {
			pause = min(rest, time.Second)
		}
	}
}

// checkDisk returns why the worker may take no job, and makes that known.
func (w *Worker) checkDisk() error {
	h := &w.health
	h.checkingDisk.Lock()
	defer h.checkingDisk.Unlock()
	fault := w.runner.CheckRoom()
	h.mu.Lock()
	defer h.mu.Unlock()
	if fault != nil || time.Now().After(h.restUntil) {
		w.setDisk(fault)
	}
	return h.disk
}

// rest takes the worker out for a moment after a job found no room, even if a check
// finds some. Otherwise it would be the first to ask for that job again.
func (w *Worker) rest(why error) {
	w.health.mu.Lock()
	defer w.health.mu.Unlock()
	w.health.restUntil = time.Now().Add(w.heartbeat)
	w.setDisk(why)
}

// setDisk needs the health's lock.
func (w *Worker) setDisk(fault error) {
	before := w.health.disk
	w.health.disk = fault
	switch {
	case before == nil && fault != nil:
		w.log.Error("taking no jobs until there is room", "why", fault)
		w.active.notify()
	case before != nil && fault == nil:
		w.log.Info("there is room again; taking jobs")
		w.active.notify()
	}
}

// checkNATS makes deleted streams again, and returns why no job could end now.
func (w *Worker) checkNATS(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	fault := w.client.CheckQueues(bounded, w.queues...)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	w.health.mu.Lock()
	defer w.health.mu.Unlock()
	before := w.health.nats
	w.health.nats = fault
	switch {
	case before == nil && fault != nil:
		w.log.Warn("no job can end until NATS works again", "why", fault)
		w.active.notify()
	case before != nil && fault == nil:
		w.log.Info("NATS works again")
		w.active.notify()
	}
	return fault
}
