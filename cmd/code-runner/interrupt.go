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
	signals, release := catchSignals()
	go func() {
		note := "Stopping. Anything unverified is reverted first."
		for range signals {
			cancel(errInterrupted)
			a.notef("%s", note)
			note = "Still stopping: leaving now could strand an unverified commit."
		}
	}()
	return ctx, func() {
		release()
		cancel(nil)
	}
}

// catchSignals delivers each Ctrl-C, SIGTERM and hang-up until release, which
// closes the channel. Meanwhile a closed stdout or stderr does not end the process.
func catchSignals() (_ <-chan os.Signal, release func()) {
	// Catching SIGPIPE, unlike ignoring it, is not inherited by child processes.
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals, func() {
		signal.Stop(signals)
		signal.Stop(pipes)
		close(signals)
	}
}
