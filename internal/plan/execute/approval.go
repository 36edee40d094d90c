package execute

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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

// startRequest is that of a task which awaits approval.
func (r *run) startRequest(t *plan.Task) request {
	asked := request{
		question: Question{
			Question: fmt.Sprintf("May task %s run this on the host, with no sandbox? A model wrote it.", t.ID), Context: t.Title,
			Choices: []string{Skip}, OnHost: t.HostText(),
		},
		effect: "it may run this on the host, for as long as the text stays the same",
		grant:  func() error { return r.noteApproved(t) },
	}
	if t.AskApproval {
		asked.question.Question, asked.question.Context = strings.TrimSuffix(fmt.Sprintf("Task %s asks for your approval: %s", t.ID, t.Title), ": "), t.Job.Prompt
	}
	if len(t.OnHost()) == 0 {
		asked.effect = "it is approved"
	}
	return asked
}

// withdrawApproval has a task that asks for approval do so again.
func (r *run) withdrawApproval(t *plan.Task) error {
	if !t.AskApproval {
		return nil
	}
	key := r.approvalKey(t)
	return r.progress.edit(func(h *header) {
		h.Approved = slices.DeleteFunc(h.Approved, func(other string) bool { return other == key })
	})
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
