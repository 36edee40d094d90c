package execute

import (
	"context"
	"fmt"

	"github.com/coderunner/code-runner/internal/plan"
)

// request is what a task asks a person to approve, and what approving it does.
type request struct {
	question Question
	effect   string
	grant    func() error
}

// requestOf returns the one thing that `approve` would answer for a task, or nil. A closure asks
// the same, so that no answer is taken for another question than the one that was shown.
func (r *run) requestOf(ctx context.Context, t *plan.Task) *request {
	rec := r.progress.record(t.ID)
	hasFailed := rec.Status == Failed && rec.Digest == r.digest(t)
	var asked request
	switch {
	case r.isDone(ctx, t):
		return nil
	case r.awaitsApproval(t):
		asked = r.startRequest(t)
	case hasFailed && rec.Proposed != nil:
		asked = r.revisionRequest(t, rec)
	case hasFailed && mayGoOnWithoutTests(t, rec):
		asked = r.withoutTestsRequest(t, rec)
	default:
		return nil
	}
	q := &asked.question
	q.ID, q.Task, q.Line = t.ID, t.ID, t.Line
	q.NeedsApproval, q.Choices = true, append([]string{Approve}, q.Choices...)
	return &asked
}

// isDue reports whether a task's request can be put to a person now. Text for the host can be approved
// before its turn, so that nobody need come back for each task. Work cannot be approved before it is done.
func (r *run) isDue(ctx context.Context, t *plan.Task) error {
	if !t.AskApproval {
		return nil
	}
	for _, earlier := range r.graph.Ancestors(t) {
		if !r.isDone(ctx, earlier) && r.progress.record(earlier.ID).Status != Skipped {
			return fmt.Errorf("it asks about the work before it, and task %s has yet to pass; run the plan first", earlier.ID)
		}
	}
	return nil
}

// openRequest is requestOf, if that is due and nobody has skipped the task.
func (r *run) openRequest(ctx context.Context, t *plan.Task) *request {
	asked := r.requestOf(ctx, t)
	if asked == nil || r.isDue(ctx, t) != nil || r.currentEvidence(ctx, t).Status == Skipped {
		return nil
	}
	return asked
}

// OpenQuestions returns what a plan asks before it has run: its blockers, and the approvals that can be given now.
func OpenQuestions(ctx context.Context, p *plan.Plan, o Options) (questions []Question, err error) {
	r, err := inspect(p, o)
	if err != nil {
		return nil, err
	}
	for _, b := range r.plan.Blockers {
		if b.Answer == "" {
			questions = append(questions, Question{ID: b.ID, Line: b.Line, Question: b.Text})
		}
	}
	for _, t := range r.plan.Tasks {
		if asked := r.openRequest(ctx, t); asked != nil {
			questions = append(questions, asked.question)
		}
	}
	return questions, nil
}
