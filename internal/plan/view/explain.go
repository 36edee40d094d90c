package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

// Steps says what running a task would do, and what of that is outside the sandbox.
func Steps(t *plan.Task, apply bool) (steps []string) {
	for _, c := range t.Preconditions {
		steps = append(steps, fmt.Sprintf("on the host, requires %s: %s", c.Type, c.Target))
	}
	steps = append(steps, preparations(t)...)
	if t.Recipe != nil {
		return append(steps, t.Recipe.Explain(t)...)
	}
	job := t.Contract()
	where := "in the sandbox"
	if t.Runner.OnHost() {
		where = "on the host"
	}
	switch {
	case t.Runner == plan.Skill:
		steps = append(steps, "on the host, runs the skill: "+strings.Join(append([]string{t.Skill}, t.SkillArgs...), " "))
	case t.Runner == plan.Local && t.Command != "":
		steps = append(steps, "on the host, runs: "+t.Command)
	case t.Review:
		steps = append(steps, "asks the model, which edits nothing, and fails on its verdict of FAIL")
	case !t.Runner.OnHost():
		product := "as a patch"
		if apply || job.ApplyToSource {
			product = "and lands a commit"
		}
		if job.PullRequest != nil {
			product = "and opens a pull request"
		}
		steps = append(steps, fmt.Sprintf("has the model edit %s, %s", cmp.Or(strings.Join(t.FirstJob().Allowlist, ", "), "no file"), product))
	}
	if done := t.Job.DefinitionOfDone; done != nil && done.Command != "" {
		steps = append(steps, where+", checks: "+done.Command)
	}
	if n := len(job.BlindTests); n > 0 && !t.Runner.OnHost() {
		steps = append(steps, "in the sandbox, runs "+text.Count(n, "blind test"))
	}
	return steps
}

// preparations says what comes before a task's own work.
func preparations(t *plan.Task) (steps []string) {
	switch {
	case t.AskApproval:
		steps = append(steps, "waits for a person's approval")
	case t.NeedsApproval():
		steps = append(steps, "needs a person's approval, since a model wrote what it runs on the host")
	}
	visible, blind := t.LacksTests()
	if t.WriteTests && visible {
		steps = append(steps, "has a model write a test that fails, which becomes its check")
	}
	if t.WriteTests && blind {
		steps = append(steps, "has a model write blind tests")
	}
	if len(t.Skills) > 0 {
		steps = append(steps, "tells its models the skills "+strings.Join(t.Skills, ", "))
	}
	return steps
}

// Findings lists findings as a compiler would, so that an editor can jump to each.
func Findings(s *terminal.Screen, file string, findings []plan.Finding) string {
	var out strings.Builder
	for _, f := range findings {
		kind := s.Paint(terminal.Red, "error:")
		if f.Warning {
			kind = s.Paint(terminal.Yellow, "warning:")
		}
		task := ""
		if f.Task != "" {
			task = "task " + terminal.Fit(terminal.Line(f.Task), 40) + ": "
		}
		fmt.Fprintf(&out, "%s:%d: %s %s%s\n", terminal.Line(file), max(f.Problem.Line, 1), kind, task, terminal.Line(f.Message()))
		if f.Problem.Fix != "" {
			fmt.Fprintf(&out, "    %s %s\n", s.Paint(terminal.Cyan, "fix:"), terminal.Line(f.Problem.Fix))
		}
	}
	return out.String()
}

// Markdown writes a plan for people to review. It counts blind tests, and quotes none.
func Markdown(p *plan.Plan) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n\n", titleOf(p))
	for _, paragraph := range append([]string{p.Goal}, p.Notes...) {
		if paragraph != "" {
			out.WriteString(terminal.Line(paragraph) + "\n\n")
		}
	}
	out.WriteString(text.Fenced("mermaid", Mermaid(p)) + "\n")
	for _, t := range p.Tasks {
		fmt.Fprintf(&out, "\n## Task %s: %s\n\nRunner: %s%s\n\n", terminal.Line(t.ID), terminal.Line(t.Title), t.Runner, strings.TrimPrefix(remarks(t), " "))
		if prompt := strings.TrimSpace(terminal.Clean(t.Job.Prompt)); prompt != "" {
			out.WriteString("> " + strings.ReplaceAll(prompt, "\n", "\n> ") + "\n\n")
		}
		steps := Steps(t, false)
		if done := t.Job.DefinitionOfDone; done != nil && len(done.Assertion) > 0 {
			steps = append(steps, "expects: "+strings.Join(done.Assertion, "; "))
		}
		out.WriteString(text.Fenced("text", terminal.Clean(strings.Join(steps, "\n"))) + "\n")
	}
	return out.String()
}

func titleOf(p *plan.Plan) string { return terminal.Line(cmp.Or(p.Title, filepath.Base(p.Path))) }
