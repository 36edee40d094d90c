package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/internal/service"
)

func (a *app) retryCommand() *cobra.Command {
	var f requestFlags
	cmd := &cobra.Command{
		Use:   "retry [JOB_ID] [TEXT]",
		Short: "Go on from a job's change, with its contract and your feedback",
		Long: `Start a new job from an earlier one's change, with its contract and your feedback.
It gives one whole change, and updates the same pull request. Without TEXT, the
change is first tried as it is, which may need no model. TEXT may be - for stdin.

` + aboutJobIDs,
		Example: `  code-runner retry "Handle negative numbers too"
  code-runner retry k3x9 "The parser needs it as well" --allow parser.py
  code-runner retry k3x9 --pr`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(); err != nil {
				return usageError(cmd, err)
			}
			return a.retry(cmd.Context(), args, f)
		},
	}
	f.declare(cmd)
	return cmd
}

// splitRetryArguments tells feedback from an id, which has no space.
func splitRetryArguments(args []string) (id, feedback []string) {
	if len(args) == 1 && (args[0] == "-" || strings.ContainsFunc(args[0], unicode.IsSpace)) {
		return nil, args
	}
	n := min(len(args), 1)
	return args[:n], args[n:]
}

func (a *app) retry(ctx context.Context, args []string, f requestFlags) (err error) {
	id, typed := splitRetryArguments(args)
	feedback := ""
	if len(typed) > 0 {
		feedback, err = a.readText(typed[0])
		if err != nil {
			return err
		}
	}
	a.modelFromKey = true
	var retried request.Retried
	err = a.withJobIn(ctx, id, func(jobs service.Service, jobID string) (err error) {
		_, isOnFleet := jobs.(*service.Fleet)
		f.fleet = f.fleet || isOnFleet
		retried, err = request.Retry(ctx, jobs, request.Earlier{JobID: jobID, IsDefault: len(id) == 0}, feedback, ".", f.Options)
		return err
	})
	if errors.Is(err, service.ErrUnknownJob) && len(args) == 1 && len(id) == 1 {
		return fmt.Errorf("%w\nIf that word is your feedback, put the job's id before it", err)
	}
	if err != nil {
		return err
	}
	a.warn(retried.Warnings)

	cfg, err := a.configFor(f)
	if err != nil {
		return err
	}
	return a.withService(ctx, cfg, f, func(ctx context.Context, jobs service.Service) error {
		show, stop := a.progress()
		result, err := jobs.Run(ctx, service.Job{Text: retried.Text, Queue: f.queue}, show)
		stop()
		if err != nil {
			return fmt.Errorf("the job has no result yet: %w", err)
		}
		return outcome(result, a.printResult(result))
	})
}
