package main

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/runner"
)

// These serve a plan that takes a runner and a client. One that takes a service
// has openLocal, withFleet, warnIfUnserved and trim, and no need of this file.

func (a *app) openState(ctx context.Context, cfg *config.Config) (*runner.Runner, error) {
	if _, err := a.openLocal(ctx, cfg); err != nil {
		return nil, err
	}
	return runner.New(runner.Options{Config: cfg, Logger: a.logger()})
}

func (a *app) withClient(ctx context.Context, do func(*fleet.Client) error) error {
	return a.withFleet(ctx, func(*service.Fleet) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		client, err := fleet.Connect(ctx, cfg, a.nats, a.logger())
		if err != nil {
			return err
		}
		defer client.Close()
		return do(client)
	})
}

func (a *app) noteUnserved(ctx context.Context, client *fleet.Client, queue string) {
	serves := func(w fleet.WorkerStatus) bool { return !w.Draining && slices.Contains(w.Queues, queue) }
	if workers, err := client.Workers(ctx); err == nil && !slices.ContainsFunc(workers, serves) {
		a.notef("No worker serves the queue %s yet. Its jobs wait for `code-runner worker --queue %[1]s`.", queue)
	}
}
