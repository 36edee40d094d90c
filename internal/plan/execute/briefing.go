package execute

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// These bound what a task is told of earlier tasks' findings.
const (
	findingBytes  = 16 << 10
	findingsBytes = 48 << 10
)

// briefing is what a task's model is told besides the plan's own text: what people
// have answered, and what the tasks before it have found.
func (r *run) briefing(t *plan.Task) string {
	var parts []string
	for _, blocker := range r.plan.Blockers {
		if blocker.Answer != "" {
			parts = append(parts, fmt.Sprintf("The plan left this open: %s\nA person answered: %s", blocker.Text, blocker.Answer))
		}
	}
	return strings.Join(slices.Concat(parts, r.findingsFor(t), r.notesOn(t)), "\n\n")
}

// hostBriefing is what a skill is told of its task's briefing. One that needs approval is told nothing more that a model wrote.
func (r *run) hostBriefing(t *plan.Task, whole string) string {
	if t.NeedsApproval() {
		return strings.Join(r.notesOn(t), "\n\n")
	}
	return whole
}

func (r *run) notesOn(t *plan.Task) (notes []string) {
	for _, note := range r.progress.record(t.ID).Guidance {
		notes = append(notes, "A person's note on this task: "+note)
	}
	return notes
}

// findingsFor quotes the answers of the tasks that t follows. The nearest are kept if there is no room for all.
func (r *run) findingsFor(t *plan.Task) (findings []string) {
	room := findingsBytes
	for _, earlier := range slices.Backward(r.graph.Ancestors(t)) {
		rec := r.progress.record(earlier.ID)
		if rec.Answer == "" || rec.Digest != r.digest(earlier) {
			continue
		}
		finding := fmt.Sprintf("What task %s (%s) found:\n%s", earlier.ID, text.OneLine(earlier.Title), text.Fenced("", text.Clip(rec.Answer, findingBytes)))
		room -= len(finding)
		if room < 0 {
			findings = append(findings, "There is no room for what the tasks up to "+earlier.ID+" found.")
			break
		}
		findings = append(findings, finding)
	}
	slices.Reverse(findings)
	return findings
}

// briefed adds a briefing to a prompt.
func briefed(prompt, briefing string) string {
	if briefing == "" {
		return prompt
	}
	return strings.TrimSpace(prompt + "\n\n" + briefing)
}
