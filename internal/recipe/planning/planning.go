// Package planning is the recipe that has a model write a plan. A job of the plan role proposes
// tasks, the caller makes a plan of them and looks for faults, and those go back in another job.
package planning

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	// DefaultTokens is the budget of planning for which none is given.
	DefaultTokens = 2_000_000
	// sendBacks is how often a proposal's faults go back to the model, within a job and between jobs.
	sendBacks = 3
	// mostReshown bounds the files that a later job starts with.
	mostReshown = 30
)

// Steps runs the recipe's jobs.
type Steps interface {
	// Job runs a job to its end. name is the same each time that the recipe reaches this step.
	Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error)
}

// Examine makes a plan of a proposal, and returns the faults that the model could mend.
type Examine func(context.Context, proto.PlanProposal) (faults []string, err error)

// Outcome is what the recipe came to.
type Outcome struct {
	// Proposal is the best that there is, or nil. It was not accepted if it has Faults.
	Proposal *proto.PlanProposal
	// Last is the result of the last job. Its usage covers them all.
	Last *proto.Result
}

// Job returns a job of the plan role. It keeps where task works, its settings and its budget.
func Job(task proto.Job, prompt string, rules proto.PlanRules) proto.Job {
	job := task
	job.Role, job.Prompt, job.PlanRules = proto.RolePlan, prompt, &rules
	job.MaxRounds = 1 + sendBacks
	job.ApplyToSource, job.TargetBranch, job.PullRequest = false, "", nil
	job.RegressionCheck, job.Format = nil, ""
	if job.MaxTokens == 0 && job.MaxCostUSD == 0 {
		job.MaxTokens = DefaultTokens
	}
	return job
}

// Write runs a job that [Job] made until its proposal has no fault, or may not go back again.
// The Outcome is valid even with an error, and when ctx has ended.
func Write(ctx context.Context, steps Steps, first proto.Job, examine Examine) (Outcome, error) {
	var o Outcome
	job := first
	for n := 0; ; n++ {
		result, err := steps.Job(ctx, fmt.Sprintf("plan-%d", n+1), job)
		if err != nil {
			return o, err
		}
		o.Last = result
		if result.Status != proto.StatusPass {
			if o.Proposal == nil { // else the earlier one is better, as its job accepted it
				o.Proposal = result.PlanProposal
			}
			return o, nil
		}
		if result.PlanProposal == nil {
			return o, fmt.Errorf("job %s passed, but its result has no plan: it was too large for a NATS message, so plan less at once, or else upgrade the worker %s", result.JobID, result.Worker)
		}
		o.Proposal = withEarlierReading(*result.PlanProposal, o.Proposal)
		faults, err := examine(ctx, *o.Proposal)
		if err != nil || len(faults) == 0 || n == sendBacks || ctx.Err() != nil {
			return o, err
		}
		job = again(first, *o.Proposal, faults, result.Usage)
	}
}

func withEarlierReading(p proto.PlanProposal, earlier *proto.PlanProposal) *proto.PlanProposal {
	if earlier != nil {
		p.Read = slices.Concat(p.Read, earlier.Read)
		slices.SortStableFunc(p.Read, func(a, b proto.ReadFile) int { return strings.Compare(a.Path, b.Path) })
		p.Read = slices.CompactFunc(p.Read, func(a, b proto.ReadFile) bool { return a.Path == b.Path })
	}
	return &p
}

// again returns the job that mends a proposal. It starts with the files that were read, those that are to be edited first.
func again(job proto.Job, last proto.PlanProposal, faults []string, spent proto.Usage) proto.Job {
	const mostFaults = 30
	var edited, others []proto.Excerpt
	for _, file := range last.Read {
		if slices.ContainsFunc(last.Tasks, func(t proto.ProposedTask) bool { return slices.Contains(t.Files, file.Path) }) {
			edited = append(edited, proto.Excerpt{Path: file.Path})
		} else {
			others = append(others, proto.Excerpt{Path: file.Path})
		}
	}
	shown := append(edited, others...)
	job.ReadContext = shown[:min(len(shown), mostReshown)]
	job.Drafting = &proto.Drafting{Usage: spent}
	last.Head, last.Read = "", nil
	job.Prompt += "\n\n# Your last proposal\n\n" + AsJSON(last) +
		"\n\nA review found these faults. Mend them, and hand in the whole plan again.\n\n- " + strings.Join(faults[:min(len(faults), mostFaults)], "\n- ")
	return job
}

// Prompt fills in a template. The templates are ours, so a failure is a bug.
func Prompt(form string, data any) string {
	var out strings.Builder
	parsed := template.Must(template.New("").Funcs(template.FuncMap{"fenced": text.Fenced, "json": AsJSON}).Parse(form))
	if err := parsed.Execute(&out, data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(out.String())
}

// AsJSON quotes a value in a prompt.
func AsJSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // callers pass plain data
	return text.Fenced("json", strings.TrimSpace(out.String()))
}
