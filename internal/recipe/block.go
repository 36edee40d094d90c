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

// Block is a TDDAB block, or a Step block, which has no Tests. Its jobs make
// patches, and only a block that passes lands, as one commit.
type Block struct {
	Tests []string `json:"tests,omitempty"`
	// Criteria are the success criteria that only a model can judge.
	Criteria []string `json:"criteria,omitempty"`
	// Sweep is set on the plan's last block.
	Sweep *Sweep `json:"sweep,omitempty"`
}

// Sweep is the final check of a whole plan.
type Sweep struct {
	// Command runs the whole suite. It is empty if the block's own check does.
	Command string `json:"command,omitempty"`
	// Requirements is the text of requirements.md. If it is empty, the task's folder may have one.
	Requirements string `json:"requirements,omitempty"`
}

// Name is the recipe's name in YAML.
func (*Block) Name() string { return "block" }

// Explain lists the block's stages.
func (r *Block) Explain(t *plan.Task) (steps []string) {
	if len(r.Tests) > 0 {
		steps = append(steps, fmt.Sprintf("RED: see the new tests (%d) fail on an assertion, and lock them", len(r.Tests)))
	}
	steps = append(steps, "GREEN and VERIFY: "+checkOf(t).Command)
	if len(r.claims()) > 0 {
		steps = append(steps, fmt.Sprintf("model-judged: criteria (%d) and listed tests (%d)", len(r.Criteria), len(r.Tests)))
	}
	if r.Sweep != nil {
		steps = append(steps, "final sweep, with requirements.md if there is one: "+r.fullCheck(t).Command)
	}
	return append(steps, fmt.Sprintf("up to %d FIX attempts", maxFixes))
}

// Validate checks the job that the recipe would run.
func (r *Block) Validate(t *plan.Task, host plan.Host) []plan.Finding {
	return t.Refusals(jobWith(t, r.fullCheck(t)), host)
}

// fullCheck is all that must pass before the block lands.
func (r *Block) fullCheck(t *plan.Task) proto.Check {
	check := checkOf(t)
	if r.Sweep != nil && r.Sweep.Command != "" {
		check.Command = r.Sweep.Command
	}
	return check
}

// Run takes the block through RED, GREEN, VERIFY and FIX, and lands it.
func (r *Block) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	d := &draft{block: r, task: t, steps: steps, outcome: plan.Outcome{Facts: map[string]string{}}}
	for _, stage := range []func(context.Context) (*plan.Outcome, error){d.red, d.green, d.land} {
		failure, err := stage(ctx)
		if err != nil {
			return plan.Outcome{}, err
		}
		if failure != nil {
			d.outcome.Why, d.outcome.Output, d.outcome.Blocked = failure.Why, failure.Output, failure.Blocked
			return d.outcome, nil
		}
	}
	d.outcome.Passed = true
	return d.outcome, nil
}

// draft is a block's change on its way to the branch. Each of its stages returns
// nil, or how the block failed.
type draft struct {
	block   *Block
	task    *plan.Task
	steps   plan.Steps
	outcome plan.Outcome

	patches []string // each rests on those before it
	changed []string
	locked  []string
}

// job is a patch-only job on the draft as it stands.
func (d *draft) job(prompt string, check proto.Check) proto.Job {
	job := jobWith(d.task, check)
	job.Prompt = prompt
	job.ApplyToSource, job.CommitOnSuccess = false, nil
	job.BasePatches = slices.Concat(job.BasePatches, d.patches)
	job.Allowlist = slices.Clone(job.Allowlist)
	for _, name := range d.locked {
		job.Allowlist = append(job.Allowlist, "!"+allowlist.Literal(name))
	}
	return job
}

func (d *draft) keep(result *proto.Result) {
	d.patches = append(d.patches, result.PatchArtifact)
	d.changed = append(d.changed, result.ChangedPaths...)
}

// green makes the check pass, and then satisfies the reviews.
func (d *draft) green(ctx context.Context) (*plan.Outcome, error) {
	prompt := render("green", map[string]any{"Task": d.task.Job.Prompt, "Locked": d.locked, "Tested": len(d.block.Tests) > 0})
	var last setback
	var pending string // a change that has yet to pass
	for fixes := 0; fixes <= maxFixes; fixes++ {
		name := "green"
		job := d.job(prompt, d.block.fullCheck(d.task))
		if fixes > 0 {
			name = fmt.Sprintf("fix-%d", fixes)
			job.Patch = pending
			job.Prompt = fixPrompt(prompt, fixes, last)
		}
		result, err := d.steps.Job(ctx, name, job)
		switch {
		case err != nil:
			return nil, err
		case mendable(result) && result.Baseline != nil && result.Baseline.Passed && len(d.outcome.ModelJudged) > 0 && result.PatchArtifact == "":
			continue // nothing was done about the review, so it stands
		case mendable(result):
			pending = unfinished(result)
			last = setbackOf(result)
			continue
		case result.Status != proto.StatusPass:
			return new(stopped(result, name)), nil
		}
		d.keep(result)
		objections, failure, err := d.reviews(ctx, fixes+1)
		if err != nil || failure != nil || len(objections) == 0 {
			return failure, err
		}
		pending = ""
		last = setback{"a review found that " + objections[0].summary(), objections.String()}
	}
	return new(last.outcome("the block still fails after %d FIX attempts", maxFixes)), nil
}

// land commits the draft, if it passes on the branch as that is now.
func (d *draft) land(ctx context.Context) (*plan.Outcome, error) {
	job := jobWith(d.task, d.block.fullCheck(d.task))
	patch, err := joinPatches(d.patches)
	if err != nil {
		return &plan.Outcome{Why: fmt.Sprintf("its patches cannot be joined: %v; check the run directory, and run the plan again", err)}, nil
	}
	job.Patch = patch
	job.MaxTokens = 1 // no model may run, since its changes would have had no review
	job.Allowlist = nil
	slices.Sort(d.changed)
	for _, name := range slices.Compact(d.changed) {
		job.Allowlist = append(job.Allowlist, allowlist.Literal(name))
	}
	result, err := d.steps.Job(ctx, "land", job)
	switch {
	case err != nil || result.Status == proto.StatusPass:
		return nil, err
	case result.Reason == proto.ReasonBudgetExhausted:
		return &plan.Outcome{Why: "its check passed, but not again on the branch's tip: the branch moved, or the check is flaky; run the plan again"}, nil
	default:
		return new(stopped(result, "its landing")), nil
	}
}

// joinPatches writes, beside the last patch, one that does what all do in turn.
func joinPatches(paths []string) (string, error) {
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
