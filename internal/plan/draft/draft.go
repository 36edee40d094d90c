// Package draft turns a goal into a reviewed YAML plan. The plan role proposes the tasks. This
// package tells it what exists already, gives them their structure, and has the plan reviewed.
package draft

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/plan/review"
	"github.com/coderunner/code-runner/internal/recall"
	"github.com/coderunner/code-runner/internal/recipe/planning"
	"github.com/coderunner/code-runner/internal/skill"
	"github.com/coderunner/code-runner/proto"
)

// Request is what any plan is written from, in whichever format.
type Request struct {
	// Task has the goal as its prompt, the folder and branch to work on, and the budget.
	Task proto.Job
	// File is where the plan is to go. Nothing here writes it.
	File string
	// Suite is the command that runs the project's tests, or "".
	Suite string
	Steps planning.Steps
	// Run has the config, the task's folder, and the service that tries checks.
	Run execute.Options
	// Say tells a person what is being done.
	Say func(format string, args ...any)
}

// Draft is a plan's text, and what is known of it.
type Draft struct {
	// Text is nil if no proposal could be made a plan of, and so are Plan and Review.
	Text   []byte
	Plan   *plan.Plan
	Review *review.Report
	// Faults are what went back to the model, or would have, and is not mended.
	Faults []string
	planning.Outcome
}

// Writer makes a plan's text of a proposal, and says what is wrong that a review would not see.
type Writer func(ctx context.Context, p proto.PlanProposal) (text []byte, faults []string, err error)

// Propose has the plan role propose until write makes a plan with no fault. However
// that ends, the Draft is of the best proposal that there is.
func (r Request) Propose(ctx context.Context, prompt string, rules proto.PlanRules, write Writer) (Draft, error) {
	var last Draft
	examined := ""
	outcome, err := planning.Write(ctx, r.Steps, planning.Job(r.Task, prompt, rules), func(ctx context.Context, p proto.PlanProposal) ([]string, error) {
		r.Say("Reviewing the plan.")
		d, err := r.examine(ctx, p, write, r.Run)
		if err != nil {
			return nil, err
		}
		last, examined = d, planning.AsJSON(p)
		for _, fault := range d.Faults {
			r.Say("  %s", fault)
		}
		return d.Faults, nil
	})
	if p := outcome.Proposal; p != nil && planning.AsJSON(p) != examined {
		unrun := r.Run
		unrun.Local = nil
		var keepErr error
		last, keepErr = r.examine(context.WithoutCancel(ctx), *p, write, unrun)
		if keepErr != nil {
			return Draft{Outcome: outcome}, keepErr
		}
	}
	last.Outcome = outcome
	return last, err
}

// examine reviews the text that would be saved, as it reads back.
func (r Request) examine(ctx context.Context, p proto.PlanProposal, write Writer, o execute.Options) (Draft, error) {
	text, faults, err := write(ctx, p)
	if err != nil || text == nil {
		return Draft{Faults: faults}, err
	}
	d := Draft{Text: text, Plan: planfile.Parse(r.File, text, planfile.Options{})}
	d.Review, err = review.Review(ctx, d.Plan, o)
	if err != nil {
		return Draft{}, fmt.Errorf("review the plan: %w", err)
	}
	d.Faults = append(faults, d.Review.Faults()...)
	return d, nil
}

// Context is what exists already.
type Context struct {
	Memory *recall.Memory
	Skills skill.Set
}

// LookAround recalls the repository's earlier results, and finds its skills.
func (r Request) LookAround(ctx context.Context) (Context, error) {
	memory, err := recall.Load(ctx, r.Run.Config.StateDir, r.Task.Cwd)
	if err != nil {
		return Context{}, err
	}
	c := Context{Memory: memory, Skills: skill.In(ctx, r.Task.Cwd, r.Run.Config.Skills)}
	for _, warning := range c.Skills.Warnings {
		r.Say("Warning: %s.", warning)
	}
	return c, nil
}

// Briefing tells a planner of the results that bear on a goal, and of the skills.
func (c Context) Briefing(goal string) string {
	const mostSkills = 200
	var out strings.Builder
	if recalled := c.Memory.About(goal, nil); len(recalled) > 0 {
		out.WriteString("\n# Earlier work in this repository\n\nDo not plan again what has landed, and learn from what failed.\n\n- " + strings.Join(recalled, "\n- ") + "\n")
	}
	if len(c.Skills.Skills) > 0 {
		out.WriteString("\n# Skills\n\nPlan no new code for what one of these does.\n\n")
	}
	for _, s := range c.Skills.Skills[:min(len(c.Skills.Skills), mostSkills)] {
		out.WriteString("- " + s.Name + ": " + s.Description + "\n")
	}
	return out.String()
}

//go:embed prompt.txt
var promptText string

// FromGoal drafts a YAML plan. persona says who the work is for, and may be "".
func (r Request) FromGoal(ctx context.Context, persona string) (Draft, error) {
	around, err := r.LookAround(ctx)
	if err != nil {
		return Draft{}, err
	}
	b := &builder{Request: r, around: around, persona: persona}
	return r.Propose(ctx, planning.Prompt(promptText, map[string]any{
		"Goal": r.Task.Prompt, "Persona": persona, "Around": around.Briefing(r.Task.Prompt), "Suite": r.Suite,
		"HasSkills": len(around.Skills.Skills) > 0, "CallsSkills": r.Run.Config.SkillCommand != "",
	}), proto.PlanRules{MustRead: true}, b.write)
}
