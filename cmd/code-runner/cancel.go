package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel JOB_ID...",
		Short: "Cancel jobs, queued or running",
		Long: `Cancel jobs, queued or running, here or on the fleet. A commit whose blind tests
have not yet passed is reverted. This returns once the request is stored; the job's
result says whether it came in time, and "code-runner logs JOB_ID -f" waits for that.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return a.cancelAll(cmd.Context(), ids)
		},
	}
}

// cancelAll goes on after a job that it cannot cancel.
func (a *app) cancelAll(ctx context.Context, typedIDs []string) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	local, err := a.localIfAny(ctx, cfg)
	if errors.Is(err, errInterrupted) {
		return err
	}
	fleet, fleetErr := service.Connect(ctx, cfg, a.nats, a.logger())
	if fleetErr == nil {
		defer fleet.Close()
	} else if local == nil {
		return fleetErr
	}
	var problems []error
	for _, typedID := range typedIDs {
		problems = append(problems, a.cancel(ctx, service.Lookup{Local: local, Fleet: fleet}, typedID))
	}
	if err := errors.Join(problems...); err != nil {
		return errors.Join(err, fleetErr)
	}
	return nil
}

func (a *app) cancel(ctx context.Context, sides service.Lookup, typedID string) error {
	jobs, id, err := sides.Find(ctx, typedID)
	if err != nil {
		return err
	}
	job, err := jobs.Cancel(ctx, id)
	if err != nil {
		return err
	}
	requested := job.State != service.StateEnded
	if a.json {
		return a.printJSON(proto.CancelOutput{SchemaVersion: proto.SchemaVersion, JobID: id, State: job.State, CancelRequested: requested})
	}
	line := fmt.Sprintf("Job %s had ended as %s, so nothing was cancelled.", id, job.Status)
	if requested {
		line = fmt.Sprintf("Asked to cancel job %s, which was %s.", id, job.State)
	}
	_, err = fmt.Fprintln(a.stdout, terminal.Line(line))
	return err
}
