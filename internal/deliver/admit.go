package deliver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/retry"
)

// CheckLanding looks for what would stop a job's landing, before any model is paid.
// It returns a problem or a [mirror.DirtyError].
func CheckLanding(ctx context.Context, m *mirror.Mirror, c *contract.Contract) error {
	switch {
	case c.Start.Target == "":
		if err := m.Idle(ctx, mirror.Branch{}); err != nil {
			return err
		}
		return problem.New(mirror.Unusable, "check out a branch there, or set branch or target_branch",
			"%s has a detached HEAD, so there is no branch to land on", c.Source.Name)
	case !c.Start.TargetExisted:
		return m.CanCreate(ctx, c.Start.Target)
	case c.Source.Common == "":
		return nil
	}
	// Another job's landing makes the checkout look dirty for a moment, so that
	// finding counts only once the branch is at rest.
	var before mirror.Branch
	return retry.Policy{First: 20 * time.Millisecond, Within: 5 * time.Second}.Do(ctx, func() error {
		branch, err := m.Branch(ctx, c.Start.Target)
		if err == nil {
			err = m.Idle(ctx, branch)
		}
		if err == nil {
			err = uncommitted(ctx, c, branch)
		}
		atRest := branch == before && branch.Turn.JobID == ""
		before = branch
		if _, dirty := errors.AsType[*mirror.DirtyError](err); dirty && !atRest {
			return err
		}
		return retry.Final(err)
	})
}

// uncommitted returns a [mirror.DirtyError] if the user is at work where the job would be.
func uncommitted(ctx context.Context, c *contract.Contract, branch mirror.Branch) error {
	if c.Allow == nil {
		return nil
	}
	// To a job that may write anywhere, a stray file matters only if the change
	// comes to have its name, which the landing finds out.
	untracked := !slices.Contains(c.Job.Allowlist, ".")
	writable := func(path string) bool { return c.Allow.Allows(path) && !c.Hidden.Allows(path) }
	return mirror.Uncommitted(ctx, branch, c.Allow.Roots(), untracked, writable)
}
