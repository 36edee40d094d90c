package execute

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/proto"
)

// interview is what a run asks of a person.
type interview struct {
	SchemaVersion int        `json:"schema_version"`
	Plan          string     `json:"plan"`
	Goal          string     `json:"goal,omitempty"`
	Outcome       Outcome    `json:"outcome"`
	Action        Action     `json:"recommended_action"`
	Questions     []Question `json:"questions"`
}

// Question is one thing that a run asks.
type Question struct {
	// ID is what [TakeAnswers] takes. It is empty if only an edit of the plan, or another run, will do.
	ID       string `json:"id,omitempty"`
	Task     string `json:"task,omitempty"`
	Line     int    `json:"line,omitempty"`
	Question string `json:"question"`
	Context  string `json:"context,omitempty"`
	// Choices is empty for a blocker, whose answer is any text.
	Choices []string `json:"choices,omitempty"`

	Problems      []proto.FieldError `json:"problems,omitempty"`
	NeedsApproval bool               `json:"needs_approval,omitempty"`
	PlanPatch     json.RawMessage    `json:"plan_patch,omitempty"`
	// OnHost is all that an approval would let run outside the sandbox.
	OnHost []string `json:"on_host,omitempty"`
}

// questions lists what a closure needs of a person.
func (r *run) questions(ctx context.Context, c *Closure) (questions []Question) {
	for _, found := range c.Errors {
		q := Question{Task: found.Task, Line: found.Problem.Line, Question: "How should the plan be mended?", Context: found.String()}
		if found.Blocker != nil {
			q.ID, q.Question = found.Blocker.ID, found.Blocker.Text
		}
		questions = append(questions, q)
	}
	for _, box := range c.LeftOut {
		if box.BarsGoal() {
			questions = append(questions, Question{Line: box.Line, Question: "Should the box " + box.ID + " be made a task, ticked or removed?", Context: box.Why})
		}
	}
	if c.Gate != nil && !c.Gate.Passed {
		questions = append(questions, Question{Question: "The tasks have passed, but the gate fails on the whole. What should mend it?", Context: c.Gate.Output})
	}
	for _, id := range c.Order {
		if q := r.questionAbout(ctx, c, r.graph.Task(id)); q.Question != "" {
			questions = append(questions, q)
		}
	}
	return questions
}

func choicesFor(t *plan.Task) []string {
	if t.CallsNoModel() {
		return []string{Retry, Skip}
	}
	return []string{Retry, Skip, Note + "TEXT"}
}

func (r *run) questionAbout(ctx context.Context, c *Closure, t *plan.Task) Question {
	e := c.Evidence[t.ID]
	q := r.unwordedQuestion(ctx, t, e)
	asked := r.openRequest(ctx, t)
	if asked != nil && (c.Outcome != WrongPlan || q.NeedsApproval) {
		return asked.question
	}
	rec := r.progress.record(t.ID)
	switch {
	case q.NeedsApproval:
		q.Question = fmt.Sprintf("May task %s be amended by plan_patch? That widens what it may write, or weakens a check.", t.ID)
	case e.Status == Failed && len(rec.PlannerAsks) > 0:
		q.Question = plannerQuestion(t, rec)
	case e.Reason == reasonBranch:
		q.Question = fmt.Sprintf("Task %s no longer holds on the branch. Should it be done again or dropped?", t.ID)
	case c.Outcome == WrongPlan || c.Action == CreateFollowUp || c.Action == NoAction:
	case e.Status == Blocked && c.waitsOnlyForPeople():
	case e.Status == Failed:
		return r.failureQuestion(ctx, t, e)
	case e.Status == Blocked && e.Reason != reasonDependency && e.Reason != reasonStopped:
		q.Question = fmt.Sprintf("Task %s could not be tried. What should it be given?", t.ID)
	case e.Status == Blocked && len(c.Failed) == 0:
		q.Question = fmt.Sprintf("Task %s is held up by another. Should it still wait for that one?", t.ID)
		q.ID, q.Choices = "", nil
	case e.Status == Pending || e.Status == Running:
		q.Question = fmt.Sprintf("Task %s has no recorded end. Should the plan be run again to resume?", t.ID)
		q.ID, q.Choices = "", nil
	}
	return q
}

// unwordedQuestion has all of a question about a task but its sentence. It offers no approval
// of a correction while the task has a request, since that is what an approval would grant.
func (r *run) unwordedQuestion(ctx context.Context, t *plan.Task, e Evidence) Question {
	q := Question{ID: t.ID, Task: t.ID, Line: t.Line, Context: e.Why, Choices: choicesFor(t)}
	if e.Correction != nil {
		q.Context, q.Problems = e.Correction.Rationale, e.Correction.Errors
		q.NeedsApproval, q.PlanPatch = e.Correction.NeedsApproval, e.Correction.PlanPatch
	}
	if q.PlanPatch != nil && orchestrate.Approve(t, e.Correction) != nil && r.requestOf(ctx, t) == nil {
		q.Choices = append([]string{Approve}, q.Choices...)
	}
	return q
}

func (r *run) failureQuestion(ctx context.Context, t *plan.Task, e Evidence) Question {
	q := r.unwordedQuestion(ctx, t, e)
	q.Question = fmt.Sprintf("Task %s failed. Should it be changed, tried again or dropped?", t.ID)
	return q
}

// writeInterview returns the request's path, or "" if nothing is to be asked.
func (r *run) writeInterview(c *Closure) (string, error) {
	path := r.progress.product("interview-request.json")
	if len(c.Questions) == 0 {
		_ = os.Remove(path) // an older one has been answered
		return "", nil
	}
	return path, writeJSON(path, interview{SchemaVersion: formatVersion, Plan: c.Plan, Goal: r.plan.Goal, Outcome: c.Outcome, Action: c.Action, Questions: c.Questions})
}
