package recipe

import (
	"context"
	"fmt"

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

// TakesWholeJob implements [plan.Worker]. A block makes its own tests and patches.
func (*Block) TakesWholeJob() bool { return false }

// WritesTests implements [plan.TestWriter].
func (*Block) WritesTests() {}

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
	d := &blockRun{draft: draft{steps: steps}, block: r, task: t, outcome: plan.Outcome{Facts: map[string]string{}}}
	land := func(ctx context.Context) (*plan.Outcome, error) { return d.land(ctx, jobWith(t, r.fullCheck(t))) }
	for _, stage := range []func(context.Context) (*plan.Outcome, error){d.red, d.green, land} {
		failure, err := stage(ctx)
		if err != nil {
			return plan.Outcome{}, err
		}
		if failure != nil {
			return failedAs(d.outcome, *failure), nil
		}
	}
	d.outcome.Passed = true
	return d.outcome, nil
}

// blockRun is a block on its way to the branch. Each of its stages returns nil, or
// how the block failed.
type blockRun struct {
	draft
	block   *Block
	task    *plan.Task
	outcome plan.Outcome
	locked  []string
}

// job is a patch-only job on the draft as it stands.
func (d *blockRun) job(prompt string, check proto.Check) proto.Job {
	job := d.extending(jobWith(d.task, check))
	job.Prompt = prompt
	return Without(job, d.locked)
}

// green makes the check pass, and then satisfies the reviews.
func (d *blockRun) green(ctx context.Context) (*plan.Outcome, error) {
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
		last = setback{"a review found that " + objections[0].summary(), objections.inFull()}
	}
	return new(last.outcome("the block still fails after %d FIX attempts", maxFixes)), nil
}

func (r *Block) claims() (cs claims) {
	for i, criterion := range r.Criteria {
		cs = append(cs, claim{ID: fmt.Sprintf("C%d", i+1), Text: criterion})
	}
	for i, test := range r.Tests {
		cs = append(cs, claim{ID: fmt.Sprintf("T%d", i+1), Text: "a test exists for: " + test})
	}
	return cs
}

func sweepClaims(requirements string) (cs claims) {
	for _, entry := range Criteria(requirements) {
		cs = append(cs, claim{ID: entry.ID, Text: entry.Text})
	}
	if len(cs) == 0 && requirements != "" {
		cs = claims{{ID: "R1", Text: "all of requirements.md\n" + requirements}}
	}
	return cs
}

// reviews has the draft judged, and then the whole plan if this is its last
// block. It returns the claims that were found false. n counts the reviews from 1.
func (d *blockRun) reviews(ctx context.Context, n int) (claims, *plan.Outcome, error) {
	d.outcome.ModelJudged = nil
	objections, failure, err := d.review(ctx, fmt.Sprintf("review-%d", n), review{Task: d.task.Job.Prompt, Changed: d.changed, Claims: d.block.claims()})
	if err != nil || failure != nil || len(objections) > 0 || d.block.Sweep == nil {
		return objections, failure, err
	}
	requirements, err := requirementsOr(d.block.Sweep.Requirements, d.steps.Dir())
	if err != nil {
		return nil, &plan.Outcome{Why: err.Error()}, nil
	}
	return d.review(ctx, fmt.Sprintf("sweep-%d", n), review{Heading: "Final sweep", Requirements: requirements, Claims: sweepClaims(requirements)})
}

func (d *blockRun) review(ctx context.Context, name string, r review) (objections claims, _ *plan.Outcome, _ error) {
	judged, failure, err := r.ask(ctx, d.steps, name, d.job("", d.block.fullCheck(d.task)))
	if len(judged) > 0 {
		d.outcome.ModelJudged = append(d.outcome.ModelJudged, judged.summaries()...)
		d.outcome.Facts[name] = judged.String()
	}
	return judged.objections(), failure, err
}
