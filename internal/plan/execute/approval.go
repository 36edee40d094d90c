package execute

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
)

// An approval is for one task and one text. The scheduler starts no task that lacks one which it needs.

// approvalKey identifies all that a person approves of a task. One that asks for approval is
// about the work before it too, so it asks again when any of that has been done again.
func (r *run) approvalKey(t *plan.Task) string {
	parts := append([]string{t.ID, r.cwd(t)}, t.HostText()...)
	if t.AskApproval {
		parts = append(parts, t.Title, t.Digest())
		for _, earlier := range r.graph.Ancestors(t) {
			if sequence := r.progress.record(earlier.ID).Sequence; sequence > 0 {
				parts = append(parts, strconv.Itoa(sequence))
			}
		}
	}
	return statedir.Key(parts...)
}

func (r *run) awaitsApproval(t *plan.Task) bool {
	return t.NeedsApproval() && !r.progress.isApproved(r.approvalKey(t))
}

// waiting is the evidence of a task whose turn has come without its approval.
func waiting(t *plan.Task) Evidence {
	why := "a model wrote what it would run on the host, so it waits for a person's approval"
	if t.AskApproval {
		why = "it waits for a person's approval"
	}
	return Evidence{Status: Blocked, Reason: reasonApproval, Why: why}
}

// unfinishedAncestor returns a task that t follows and that is still to pass, or nil.
func (r *run) unfinishedAncestor(ctx context.Context, t *plan.Task) *plan.Task {
	for _, earlier := range r.graph.Ancestors(t) {
		if !r.isDone(ctx, earlier) && r.progress.record(earlier.ID).Status != Skipped {
			return earlier
		}
	}
	return nil
}

// approvalQuestion asks for a task's approval, if that can be given now. Text for the host can be
// approved before its turn, so that a person need not come back for each task.
func (r *run) approvalQuestion(ctx context.Context, t *plan.Task) (Question, bool) {
	if !r.awaitsApproval(t) || r.isDone(ctx, t) || r.progress.record(t.ID).Dropped || t.AskApproval && r.unfinishedAncestor(ctx, t) != nil {
		return Question{}, false
	}
	q := Question{
		ID: t.ID, Task: t.ID, Line: t.Line, Choices: []string{Approve, Skip}, NeedsApproval: true, OnHost: t.HostText(),
		Question: fmt.Sprintf("May task %s run this on the host, with no sandbox? A model wrote it.", t.ID), Context: t.Title,
	}
	if t.AskApproval {
		q.Question, q.Context = fmt.Sprintf("Task %s asks for your approval: %s", t.ID, t.Title), t.Job.Prompt
	}
	return q, true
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
		if q, asks := r.approvalQuestion(ctx, t); asks {
			questions = append(questions, q)
		}
	}
	return questions, nil
}

// allow is the answer approve for a task that waits for it.
func (r *run) allow(ctx context.Context, t *plan.Task) (effect string, write func() error, err error) {
	if earlier := r.unfinishedAncestor(ctx, t); t.AskApproval && earlier != nil {
		return "", nil, fmt.Errorf("it asks about the work before it, and task %s has yet to pass; run the plan first", earlier.ID)
	}
	effect = "it is approved"
	if len(t.OnHost()) > 0 {
		effect = "it may run this on the host, for as long as the text stays the same"
	}
	return effect, func() error { return r.noteApproved(t) }, nil
}

func (r *run) noteApproved(t *plan.Task) error {
	key := r.approvalKey(t)
	if err := r.progress.edit(func(h *header) { h.Approved = append(h.Approved, key) }); err != nil {
		return err
	}
	if r.progress.record(t.ID).Dropped {
		return r.redo(t)
	}
	return nil
}

func (p *progress) isApproved(key string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.header.Approved, key)
}

// waitsOnlyForPeople reports whether approvals are all that holds up a closure's tasks.
func (c *Closure) waitsOnlyForPeople() bool {
	var reasons []string
	for _, id := range c.Blocked {
		reasons = append(reasons, c.Evidence[id].Reason)
	}
	isWait := func(reason string) bool {
		return reason == reasonApproval || reason == reasonDependency || reason == reasonStopped
	}
	return slices.Contains(reasons, reasonApproval) && !slices.ContainsFunc(reasons, func(reason string) bool { return !isWait(reason) })
}
