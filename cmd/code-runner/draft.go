package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) draftCommand() *cobra.Command {
	var f requestFlags
	var file string
	cmd := &cobra.Command{
		Use:   "draft TEXT",
		Short: `Write the job that "do" would run, for you to read first`,
		Long: `Write the job that "do" would run, and stop. The file has comments, the test that
was seen to fail, and the blind tests. "run" takes it as it is. Nothing else in
the repository changes. TEXT may be - for stdin, or an issue's URL.`,
		Example: `  code-runner draft "add(2, 3) gives -1" -o job.yaml --apply
  code-runner run job.yaml`,
		Args: oneText,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := canCreate(file, newJob); err != nil {
				return err
			}
			return a.withRequest(cmd, args[0], f, func(ctx context.Context, as assignment) error { return a.draft(ctx, as, file) })
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "job.yaml", "the `JOB` file to write, which must not exist")
	f.declare(cmd)
	f.declareDrafting(cmd)
	return cmd
}

func (a *app) draft(ctx context.Context, as assignment, file string) error {
	draft, err := as.contract(ctx)
	if err != nil {
		return err
	}
	if draft.Stopped != nil {
		return outcome(draft.Stopped, a.printStopped(draft.Stopped, as))
	}
	text, err := request.JobText(draft.Job)
	if err != nil {
		return err
	}
	if err := newJob.create(file, text); err != nil {
		return fmt.Errorf("%w. The drafted tests are kept for the same task", err)
	}
	as.execution.Forget()

	result := draftResult(draft)
	if a.json {
		return outcome(result, a.printJSON(result))
	}
	return outcome(result, a.stdout.SummaryThen(result, "Read "+file+", which has the whole contract. Then:", a.stdout.Command("run", file)))
}

// draftResult is the result of the job that wrote the visible tests, with all that drafting has spent and noticed.
func draftResult(draft drafting.Draft) *proto.Result {
	result := proto.Result{
		SchemaVersion: proto.SchemaVersion, TaskID: draft.Job.TaskID, Title: draft.Job.Title, Status: proto.StatusPass, NotProved: true,
		FixedTests: []string{}, RoundDetails: []proto.Round{}, ChangedPaths: []string{}, BlindTests: proto.BlindSummary{Checks: []proto.BlindCheck{}},
	}
	if draft.Tests != nil {
		result = *draft.Tests
	}
	result.Usage, result.Warnings = draft.Job.Drafting.Usage, append([]string{}, draft.Job.Drafting.Warnings...)
	return &result
}
