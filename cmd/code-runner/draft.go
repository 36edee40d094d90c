package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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
		Short: "Write the job that do would run, with its tests, for you to read first",
		Long: `Write the job that do would run, and stop. The file has comments, the test that
was seen to fail, and the blind tests, and run takes it as it is. Nothing else in
the repository changes. TEXT may be - for stdin, or an issue's URL.`,
		Example: `  code-runner draft "add(2, 3) gives -1" -o job.yaml --apply
  code-runner run job.yaml`,
		Args: oneText,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := canCreate(file); err != nil {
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

// canCreate finds out before any model is paid.
func canCreate(file string) error {
	if err := createFile(file, nil); err != nil {
		return err
	}
	return os.Remove(file)
}

// createFile never overwrites. Only its owner can read the file, since that may hold blind tests.
func createFile(path string, content []byte) error {
	if path == "" || path == "-" {
		return errors.New("a job with blind tests goes into a file: name one with -o")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("cannot write the job: %w; name another file with -o", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write the job: %w; name another file with -o", err)
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
		return fmt.Errorf("cannot write the job: %w", err)
	}
	return nil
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
	if err := createFile(file, text); err != nil {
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
