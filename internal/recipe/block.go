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
func (r *Block) Explain(t *plan.Task) (steps []string, problems []plan.Problem) {
	if len(r.Tests) > 0 {
		steps = append(steps, fmt.Sprintf("RED: see the new tests (%d) fail on an assertion, and lock them", len(r.Tests)))
	}
	steps = append(steps, "GREEN and VERIFY: "+checkOf(t).Command)
	if claims := r.claims(); len(claims) > 0 {
		steps = append(steps, fmt.Sprintf("model-judged: criteria (%d) and listed tests (%d)", len(r.Criteria), len(r.Tests)))
	}
	if r.Sweep != nil {
		steps = append(steps, "final sweep, with requirements.md if there is one: "+r.fullCheck(t).Command)
	}
	return append(steps, fmt.Sprintf("up to %d FIX attempts", maxFixes)), faults(t, jobWith(t, r.fullCheck(t)))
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
	d := &draft{Block: r, task: t, steps: steps, outcome: plan.Outcome{Facts: map[string]string{}}}
	for _, stage := range []func(context.Context) (*plan.Outcome, error){d.red, d.green, d.land} {
		if failure, err := stage(ctx); err != nil {
			return plan.Outcome{}, err
		} else if failure != nil {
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
	*Block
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
	job.Prompt, job.ApplyToSource, job.CommitOnSuccess = prompt, false, nil
	job.BasePatches, job.Allowlist = slices.Concat(job.BasePatches, d.patches), slices.Clone(job.Allowlist)
	for _, name := range d.locked {
		job.Allowlist = append(job.Allowlist, "!"+allowlist.Literal(name))
	}
	return job
}

func (d *draft) keep(result *proto.Result) {
	d.patches, d.changed = append(d.patches, result.PatchArtifact), append(d.changed, result.ChangedPaths...)
}

// green makes the check pass, and then satisfies the reviews.
func (d *draft) green(ctx context.Context) (*plan.Outcome, error) {
	prompt := render("green", map[string]any{"Task": d.task.Job.Prompt, "Locked": d.locked, "Tested": len(d.Tests) > 0})
	var last setback
	var pending string
	for attempt := 0; attempt <= maxFixes; attempt++ {
		name, job := "green", d.job(prompt, d.fullCheck(d.task))
		if attempt > 0 {
			name, job.Patch = fmt.Sprintf("fix-%d", attempt), pending
			job.Prompt = render("fix", map[string]any{"Task": prompt, "Attempt": attempt, "Of": maxFixes, "Last": last})
		}
		result, err := d.steps.Job(ctx, name, job)
		switch {
		case err != nil:
			return nil, err
		case mendable(result) && result.Baseline != nil && result.Baseline.Passed && len(d.outcome.ModelJudged) > 0 && result.PatchArtifact == "":
			continue // nothing was done about the review, so it stands
		case mendable(result):
			pending, last = unfinished(result), setbackOf(result)
			continue
		case result.Status != proto.StatusPass:
			return new(stopped(result, name)), nil
		}
		d.keep(result)
		objections, failure, err := d.reviews(ctx, attempt)
		if err != nil || failure != nil || len(objections) == 0 {
			return failure, err
		}
		pending, last = "", setback{"a review found that " + objections[0].summary(), objections.String()}
	}
	return new(last.outcome("the block still fails after %d FIX attempts", maxFixes)), nil
}

// land commits the draft, if it passes on the branch as that is now.
func (d *draft) land(ctx context.Context) (*plan.Outcome, error) {
	job := jobWith(d.task, d.fullCheck(d.task))
	var err error
	if job.Patch, err = joinPatches(d.patches); err != nil {
		return &plan.Outcome{Why: fmt.Sprintf("its patches cannot be joined: %v; check the run directory, and run the plan again", err)}, nil
	}
	// No budget for a model, whose changes would have had no review.
	job.MaxTokens, job.Allowlist = 1, nil
	slices.Sort(d.changed)
	for _, name := range slices.Compact(d.changed) {
		job.Allowlist = append(job.Allowlist, allowlist.Literal(name))
	}
	switch result, err := d.steps.Job(ctx, "land", job); {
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
