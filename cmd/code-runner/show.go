package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/service"
)

func (a *app) showCommand() *cobra.Command {
	var transcript bool
	cmd := &cobra.Command{
		Use:   "show [JOB_ID]",
		Short: "Show a job's verdicts, the model's closing words and the diff",
		Long: `Show a job's verdicts, the model's closing words and the diff. Nothing of a blind
test is shown.

` + aboutJobIDs,
		Example: `  code-runner show
  code-runner show b2pd --transcript | less`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withJobIn(cmd.Context(), args, func(jobs service.Service, jobID string) error {
				return a.show(cmd.Context(), jobs, jobID, transcript)
			})
		},
	}
	cmd.Flags().BoolVar(&transcript, "transcript", false, "also show all that the model was told, said and did")
	return cmd
}

func (a *app) show(ctx context.Context, jobs service.Service, jobID string, transcript bool) error {
	result, err := service.Ended(ctx, jobs, jobID)
	if err != nil {
		return err
	}
	shown, readErr := service.Show(ctx, jobs, result, transcript)
	if a.json {
		return errors.Join(readErr, a.printJSON(shown))
	}
	return errors.Join(readErr, a.stdout.Show(shown))
}
