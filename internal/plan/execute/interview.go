package execute

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/coderunner/code-runner/proto"
)

// interview is what a run asks of a person.
type interview struct {
	SchemaVersion int        `json:"schema_version"`
	Plan          string     `json:"plan"`
	Goal          string     `json:"goal,omitempty"`
	Outcome       Outcome    `json:"outcome"`
	Action        Action     `json:"recommended_action"`
	Questions     []question `json:"questions"`
}

type question struct {
	Task          string             `json:"task,omitempty"`
	Line          int                `json:"line,omitempty"`
	Question      string             `json:"question"`
	Context       string             `json:"context,omitempty"`
	Problems      []proto.FieldError `json:"problems,omitempty"`
	NeedsApproval bool               `json:"needs_approval,omitempty"`
	PlanPatch     json.RawMessage    `json:"plan_patch,omitempty"`
}

// writeInterview returns the request's path, or "" if nothing is to be asked.
func (r *run) writeInterview(c *Closure) (string, error) {
	request := interview{SchemaVersion: formatVersion, Plan: c.Plan, Goal: r.plan.Goal, Outcome: c.Outcome, Action: c.Action}
	for _, found := range c.Errors {
		request.Questions = append(request.Questions, question{Task: found.Task, Line: found.Problem.Line,
			Question: "How should the plan be mended?", Context: found.String()})
	}
	for _, id := range c.Order {
		if q := questionAbout(c, id); q.Question != "" {
			q.Task = id
			q.Line = r.graph.Task(id).Line
			request.Questions = append(request.Questions, q)
		}
	}
	path := r.progress.product("interview-request.json")
	if len(request.Questions) == 0 {
		_ = os.Remove(path) // an older one has been answered
		return "", nil
	}
	return path, writeJSON(path, request)
}

func questionAbout(c *Closure, id string) question {
	e := c.Evidence[id]
	q := question{Context: e.Why}
	if e.Correction != nil {
		q = question{Context: e.Correction.Rationale, Problems: e.Correction.Errors, NeedsApproval: e.Correction.NeedsApproval, PlanPatch: e.Correction.PlanPatch}
	}
	switch {
	case q.NeedsApproval:
		q.Question = fmt.Sprintf("May task %s be amended by plan_patch? That widens what it may write, or weakens a check.", id)
	case c.Outcome == WrongPlan || c.Action == CreateFollowUp || c.Action == NoAction:
	case e.Status == Failed:
		q.Question = fmt.Sprintf("Task %s failed. Should it be changed, tried again or dropped?", id)
	case e.Status == Blocked && e.Reason != reasonDependency && e.Reason != reasonStopped:
		q.Question = fmt.Sprintf("Task %s could not be tried. What should it be given?", id)
	case e.Status == Blocked && len(c.Failed) == 0:
		q.Question = fmt.Sprintf("Task %s is held up by another. Should it still wait for that one?", id)
	case e.Status == Pending || e.Status == Running:
		q.Question = fmt.Sprintf("Task %s has no recorded end. Should the plan be run again to resume?", id)
	}
	return q
}
