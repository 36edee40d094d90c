package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/fleet"
)

func (a *app) fleetCommands() []*cobra.Command {
	return []*cobra.Command{
		a.workerCommand(), a.submitCommand(), a.statusCommand(), a.logsCommand(), a.artifactsCommand(), a.cancelCommand(),
	}
}

// withClient calls do while connected to the fleet's NATS server.
func (a *app) withClient(ctx context.Context, do func(*fleet.Client) error) error {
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
}

// withKnownJob is withClient for a command about one job, which must exist.
func (a *app) withKnownJob(ctx context.Context, jobID string, do func(*fleet.Client, *fleet.JobStatus) error) error {
	return a.withClient(ctx, func(client *fleet.Client) error {
		job, err := client.Job(ctx, jobID)
		if err != nil {
			return err
		}
		return do(client, job)
	})
}
