package worker

import (
	"context"
	"sync"

	"github.com/coderunner/code-runner/internal/fleet"
)

// cancelsAtOnce bounds the work when a whole plan is cancelled.
const cancelsAtOnce = 8

// obeyCancels stops the cancelled jobs that run here, and ends the queued ones at
// once, with no need of a slot. stop waits for the jobs that it is ending.
func (w *Worker) obeyCancels(cancels *fleet.Cancels) (stop func()) {
	ctx, cancel := context.WithCancel(w.lifetime)
	var ending sync.WaitGroup
	room := make(chan struct{}, cancelsAtOnce)

	stopRunning := func(cancelled map[string]bool) {
		for _, d := range w.active.list() {
			if cancelled[d.jobID] {
				ending.Go(d.cancel) // which may wait for a journal write
			}
		}
	}
	endQueued := func(msg *fleet.Message) error {
		if w.isDraining() {
			return nil
		}
		select {
		case room <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		ending.Go(func() {
			defer func() { <-room }()
			w.handle(msg, nil)
		})
		return nil
	}
	ending.Go(func() { cancels.Follow(ctx, fleet.CancelHandler{Cancelled: stopRunning, Unowned: endQueued}) })
	return func() {
		cancel()
		ending.Wait()
	}
}
