package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

var errInterrupted = errors.New("interrupted")

// interruptible returns a context that Ctrl-C, SIGTERM or a hang-up cancels.
// Until stop is called, neither a further signal nor a closed stdout or stderr
// ends the process: it may have a commit to revert.
func (a *app) interruptible(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	// Catching SIGPIPE, unlike ignoring it, is not inherited by child processes.
	pipes, signals := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	done := make(chan struct{})
	go func() {
		note := "Stopping. Anything unverified is reverted first."
		for {
			select {
			case <-signals:
				cancel(errInterrupted)
				a.notef("%s", note)
				note = "Still stopping: leaving now could strand an unverified commit."
			case <-done:
				return
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		signal.Stop(pipes)
		cancel(nil)
		close(done)
	}
}
