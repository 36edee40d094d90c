package recipe

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// draft is a change that is kept as patches until all that judges it has passed.
type draft struct {
	steps   plan.Steps
	patches []string // each rests on those before it
	changed []string
}

// extending returns a job that starts from the draft, and makes only a patch.
func (d *draft) extending(job proto.Job) proto.Job {
	job.ApplyToSource, job.CommitOnSuccess = false, nil
	job.BasePatches = slices.Concat(job.BasePatches, d.patches)
	return job
}

func (d *draft) keep(result *proto.Result) {
	d.patches = append(d.patches, result.PatchArtifact)
	d.changed = append(d.changed, result.ChangedPaths...)
}

const notAgain = "its check passed, but not again on the branch's tip: the branch moved, or the check is flaky; run the plan again"

// land commits the draft, if it passes the job's checks on the branch as that is
// now. It returns nil, or how that failed.
func (d *draft) land(ctx context.Context, job proto.Job) (*plan.Outcome, error) {
	patch, err := JoinPatches(d.patches)
	if err != nil {
		return &plan.Outcome{Why: fmt.Sprintf("its patches cannot be joined: %v; check the run directory, and run the plan again", err)}, nil
	}
	result, err := d.steps.Job(ctx, "land", landing(job, patch, d.changed))
	switch {
	case err != nil || result.Status == proto.StatusPass:
		return nil, err
	case result.Reason == proto.ReasonBudgetExhausted:
		return &plan.Outcome{Why: notAgain}, nil
	default:
		return new(stopped(result, "its landing")), nil
	}
}

// landing returns a job that tries one patch. If that does not pass, the job ends as out of budget.
func landing(job proto.Job, patch string, changed []string) proto.Job {
	job.Patch = patch
	job.MaxTokens = 1 // no model may run, since nothing would have judged its changes
	job.Allowlist = nil
	for _, name := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		job.Allowlist = append(job.Allowlist, allowlist.Literal(name))
	}
	return job
}

// JoinPatches writes, beside the last patch, one that does what all do in turn.
func JoinPatches(paths []string) (string, error) {
	var all []byte
	for _, path := range paths {
		patch, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		all = append(all, patch...)
	}
	path := strings.TrimSuffix(paths[len(paths)-1], ".patch") + ".whole.patch"
	return path, os.WriteFile(path, all, 0o600)
}
