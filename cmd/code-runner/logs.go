package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs [JOB_ID]",
		Short: "Print a job's events",
		Long:  "Print a job's events: each step, tool call and verdict.\n\n" + aboutJobIDs,
		Example: `  code-runner logs -f
  code-runner logs b2pd --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJobIn(cmd.Context(), args, func(jobs service.Service, jobID string) error {
				return a.logs(cmd.Context(), jobs, jobID, follow)
			})
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the job ends")
	return cmd
}

func (a *app) logs(ctx context.Context, jobs service.Service, jobID string, follow bool) error {
	events, err := jobs.Events(ctx, jobID)
	if err != nil {
		return err
	}
	if len(events) == 0 { // only then are the permissions to look in the queues needed
		job, err := jobs.Get(ctx, jobID)
		switch {
		case err == nil:
			a.notef("Job %s is %s, and has no events stored.", jobID, job.State)
		case !follow || errors.Is(err, service.ErrUnknownJob):
			return err
		}
	}
	var printErr error
	show := func(e proto.Event) {
		if printErr == nil {
			printErr = a.printEvent(e)
		}
	}
	if follow {
		_, err := jobs.Wait(ctx, jobID, show)
		return errors.Join(err, printErr)
	}
	for _, e := range events {
		show(e)
	}
	return printErr
}

func (a *app) printEvent(e proto.Event) error {
	if a.json {
		return a.printJSON(e)
	}
	_, err := fmt.Fprintln(a.stdout, a.stdout.Paint(terminal.Dim, e.Time.Local().Format(time.TimeOnly)), terminal.EventLine(e))
	return err
}
