package replan

import (
	"cmp"
	_ "embed"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/recipe/planning"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Closure is what a planner may know of a run. None of it may quote a blind test or a hidden file.
type Closure struct {
	Outcome string
	// Tasks says in a line each how the plan's tasks stand.
	Tasks []string

	// These are of the task that failed.
	Reason, Why, Output string
	Tried               []string
}

//go:embed prompt.txt
var promptText string

// Job returns the job that asks about a failed task.
func Job(p *plan.Plan, failed *plan.Task, c Closure) proto.Job {
	const mostTasks = 200
	c.Tasks = c.Tasks[:min(len(c.Tasks), mostTasks)]
	shown := proto.ProposedTask{
		ID: failed.ID, Title: failed.Title, Prompt: text.Fit(failed.Job.Prompt, 24<<10), Files: failed.Job.Allowlist,
		Check: cmp.Or(failed.Job.DefinitionOfDone, &proto.Check{}).Command, Command: failed.Command, Skill: failed.Skill,
	}
	data := map[string]any{"Goal": text.Fit(cmp.Or(p.Goal, p.Title), 8<<10), "Closure": c, "Task": shown, "Advice": failed.Advice, "Parts": failed.Parts}
	var rules proto.PlanRules
	for _, t := range p.Tasks {
		rules.KnownTasks = append(rules.KnownTasks, t.ID)
	}
	job := planning.Job(p.SettingsFor(failed), planning.Prompt(promptText, data), rules)
	job.Title = "Replan task " + failed.ID
	return job
}
