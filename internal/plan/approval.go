package plan

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

// HostUser is a recipe that calls [Steps.Host].
type HostUser interface {
	Recipe
	HostChecks() []proto.Check
}

// OnHost lists all that the task would run, or hand to a program, outside the sandbox.
func (t *Task) OnHost() (steps []proto.Check) {
	add := func(text string) {
		if text != "" {
			steps = append(steps, proto.Check{Command: text})
		}
	}
	for _, c := range t.Preconditions {
		if c.Type == CommandSucceeds {
			add(c.Target)
		}
	}
	if user, ok := t.Recipe.(HostUser); ok {
		return append(steps, user.HostChecks()...)
	}
	if t.Recipe != nil || !t.Runner.OnHost() {
		return steps
	}
	if t.Runner == Skill {
		call := "skill"
		for _, word := range append([]string{t.Skill}, t.SkillArgs...) {
			call += " " + shell.Quote(word)
		}
		add(strings.TrimSpace(call + "\n" + t.Job.Prompt))
	} else {
		add(t.Command)
	}
	if done := t.Job.DefinitionOfDone; done != nil && done.Command != "" {
		steps = append(steps, *done)
	}
	return steps
}

// HostText is the text of [Task.OnHost].
func (t *Task) HostText() (texts []string) {
	for _, step := range t.OnHost() {
		texts = append(texts, step.Command)
	}
	return texts
}

// NeedsApproval reports whether a person must answer before the task starts: it asks
// for that, or it would run on the host what a model wrote.
func (t *Task) NeedsApproval() bool {
	return t.AskApproval || slices.ContainsFunc(t.OnHost(), func(step proto.Check) bool {
		return t.Origin == proto.OriginModel || step.Origin == proto.OriginModel
	})
}

// OnlyAsks reports whether a person's approval is all of the task.
func (t *Task) OnlyAsks() bool {
	return t.AskApproval && t.CallsNoModel() && t.Command == "" && t.Job.DefinitionOfDone == nil
}
