// Package background runs work beside its caller, who can stop it and know that it has ended.
package background

import (
	"context"
	"sync"
)

// Start runs each task in a goroutine of its own. Calling stop ends their context, and waits for them.
func Start(ctx context.Context, tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Guard returns ctx, which also ends if watch returns an error, with that as its cause.
// Calling stop ends the context, and waits for watch.
func Guard(ctx context.Context, watch func(context.Context) error) (guarded context.Context, stop func()) {
	guarded, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := watch(guarded); err != nil {
			end(err)
		}
	})
	return guarded, func() {
		end(nil)
		watching.Wait()
	}
}
