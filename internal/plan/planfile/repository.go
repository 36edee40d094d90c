package planfile

import (
	"context"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/starter"
	"github.com/coderunner/code-runner/proto"
)

// WithTestsOf adds what the folder that a plan works in says about how it is tested. A folder
// that is in no repository says less, which is no fault: a plan can be read anywhere.
func (o Options) WithTestsOf(ctx context.Context, dir string) Options {
	o.Regression = RegressionCheck(ctx, dir)
	o.TestCommand = starter.TestCommand(dir)
	return o
}

// RegressionCheck returns the repository's check as a job in dir would run it, or nil.
// If the repository's file is at fault, each job says so.
func RegressionCheck(ctx context.Context, dir string) *proto.Check {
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
