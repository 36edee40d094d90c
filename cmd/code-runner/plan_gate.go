package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/starter"
	"github.com/coderunner/code-runner/proto"
)

// findTests adds to o what the plan's folder says about how it is tested. A folder
// that is in no repository says less, which is no fault: a plan can be read anywhere.
func findTests(cmd *cobra.Command, o *planfile.Options) {
	cwd, _ := cmd.Flags().GetString("cwd")        // not every command has it
	dir, err := execute.Root(new(plan.Plan), cwd) // only Markdown needs this, and that names no folder
	if err != nil {
		return
	}
	o.Regression = regressionCheck(cmd.Context(), dir)
	o.TestCommand = starter.TestCommand(dir)
}

// regressionCheck returns the repository's check as a job in dir would run it, or nil.
// If the repository's file is at fault, each job says so.
func regressionCheck(ctx context.Context, dir string) *proto.Check {
	repo := git.Repo{Dir: dir}
	data, err := repo.Feed(ctx, nil, "cat-file", "blob", "HEAD:"+repofile.Name)
	if err != nil {
		return nil
	}
	file, err := repofile.Parse(data)
	if err != nil {
		return nil
	}
	prefix, err := repo.Run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return nil
	}
	var job proto.Job
	file.Apply(&job, strings.TrimSuffix(prefix, "/"))
	if job.RegressionCheck == nil {
		return nil
	}
	return &job.RegressionCheck.Check
}
