package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/fleet"
)

func (a *app) fleetCommands() []*cobra.Command {
	return []*cobra.Command{
		a.workerCommand(), a.submitCommand(), a.statusCommand(), a.logsCommand(), a.artifactsCommand(), a.cancelCommand(),
	}
}

// withClient calls do while connected to the fleet's NATS server. A client needs
// no state directory, but settles what killed runs left in one that is there.
func (a *app) withClient(ctx context.Context, do func(*fleet.Client) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if _, err := os.Stat(cfg.StateDir); err == nil {
		if _, err := a.openState(ctx, cfg); errors.Is(err, errInterrupted) {
			return err
		}
	}
	return a.connected(ctx, cfg, do)
}

func (a *app) connected(ctx context.Context, cfg *config.Config, do func(*fleet.Client) error) error {
	client, err := fleet.Connect(ctx, cfg, a.nats, a.logger())
	if err != nil {
		return err
	}
	defer client.Close()
	return do(client)
}
