package view

import (
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

// summary collects a closure's lines.
type summary struct {
	warned map[string][]string // the tasks that have each warning, until it is shown
	screen *terminal.Screen
	out    strings.Builder
}

// Summary says how each task and the whole plan ended, and what to do next. file
// is the plan as the user named it.
func Summary(screen *terminal.Screen, file string, c *execute.Closure) string {
	s := &summary{screen: screen, warned: map[string][]string{}}
	counts := map[execute.Status]int{}
	s.out.WriteString(Findings(screen, file, c.Errors))
	if c.Outcome != execute.WrongPlan {
		width := 0
		for _, id := range c.Order {
			if e := c.Evidence[id]; !e.Earlier {
				for _, warning := range e.Warnings {
					s.warned[warning] = append(s.warned[warning], id)
				}
			}
			width = max(width, len(id))
		}
		for _, id := range c.Order {
			e := c.Evidence[id]
			if e.Status == execute.Running { // in a process that has gone
				e.Status = execute.Pending
			}
			counts[e.Status]++
			s.task(terminal.Pad(id, width), e)
		}
	}

	verdict := screen.Paint(terminal.Red, "✗ "+string(c.Outcome))
	if c.Outcome == execute.GoalAchieved {
		verdict = screen.Paint(terminal.Green, "✓ "+string(c.Outcome))
	}
	s.out.WriteString("\n" + strings.TrimSpace(verdict+"  "+joined(tally(counts), terminal.Spend(c.Usage))) + "\n")
	s.rows(terminal.Dim, "note", c.Notes...)
	s.origins(c)
	s.rows(terminal.Yellow, "warning", c.Warnings...)
	if c.Gate != nil && !c.Gate.Passed {
		s.rows(terminal.Red, "gate", "it fails on the branch with all of the plan's work: "+c.Gate.Command)
		s.output(c.Gate.Output)
	}
	for _, box := range c.LeftOut {
		if box.BarsGoal() {
			s.rows(terminal.Red, "left out", fmt.Sprintf("%s:%d: the box %s is open, but no task: %s", file, box.Line, box.ID, box.Why))
		}
	}
	s.rows(terminal.Dim, "replanned", c.Replans...)
	for _, patch := range c.Patches {
		s.rows(terminal.Cyan, "patch", fmt.Sprintf("git -C %s apply %s", terminal.Quote(patch.Source), terminal.Quote(patch.Path)))
	}
	s.rows(terminal.Cyan, "follow-up", c.FollowUp)
	for _, q := range c.Questions {
		if q.ID != "" {
			s.question(screen.PlanCommand("answer", file), q)
		}
	}
	s.rows(terminal.Cyan, "questions", c.Interview)
	s.rows(terminal.Dim, "evidence", c.RunDir)
	switch c.Outcome {
	case execute.GoalAchieved:
	case execute.InsufficientEvidence:
		s.rows(terminal.Cyan, "next", string(c.Action)+": running the plan again resumes it")
	default:
		s.rows(terminal.Cyan, "next", string(c.Action)+": once the cause is mended, running the plan again skips what passed")
	}
	return s.out.String()
}

// origins names the passes that rest on checks which a model wrote, or on none that shows the work to be done.
func (s *summary) origins(c *execute.Closure) {
	var written, unproved []string
	for _, id := range c.Order {
		e := c.Evidence[id]
		if e.Status == execute.Passed && len(e.ModelWritten) > 0 {
			written = append(written, id)
		}
		if e.Status == execute.Passed && e.NotProved {
			unproved = append(unproved, id)
		}
	}
	if len(written) > 0 {
		s.rows(terminal.Yellow, "origin", "a model wrote checks of these tasks, and no person has confirmed them: "+text.List(written))
	}
	if len(unproved) > 0 {
		s.rows(terminal.Yellow, "unproved", "no check shows that these tasks are done, only that nothing broke: "+text.List(unproved))
	}
}

func (s *summary) task(id string, e execute.Evidence) {
	var facts []string
	add := func(when bool, fact string) {
		if when {
			facts = append(facts, fact)
		}
	}
	add(e.Earlier, "earlier")
	add(e.Optional, "optional")
	for _, commit := range e.Commits {
		add(true, fmt.Sprintf("%.12s on %s", commit, e.Branch))
	}
	if e.PullRequest != nil {
		add(true, e.PullRequest.URL)
	}
	add(e.Patch != "", "patch")
	add(e.Rounds > 0, text.Count(e.Rounds, "round"))
	add(e.Usage.TotalTokens > 0, terminal.Spend(e.Usage))
	line := fmt.Sprintf("%s %s  %s  %s  %s", mark(s.screen, e.Status), id, terminal.Pad(string(e.Status), 7),
		terminal.Fit(terminal.Line(e.Title), 60), s.screen.Paint(terminal.Dim, terminal.Line(joined(facts...))))
	s.out.WriteString(strings.TrimRight(line, " ") + "\n")
	if e.Earlier {
		return
	}
	s.rows(terminal.Red, "  why", strings.TrimPrefix(strings.TrimSuffix(e.Reason+": "+e.Why, ": "), ": "))
	if e.Status == execute.Failed {
		s.output(e.Output)
	}
	if e.Correction != nil {
		for _, problem := range e.Correction.Errors {
			s.rows(terminal.Cyan, "  fix", problem.Field+": "+problem.Fix)
		}
	}
	s.rows(terminal.Dim, "  answer", terminal.Fit(terminal.Line(e.Answer), 200))
	s.verdicts(e)
	s.rows(terminal.Dim, "  note", e.Notes...)
	s.warnings(e.Warnings)
	if e.Status == execute.Failed {
		s.rows(terminal.Dim, "  files", e.Artifacts)
	}
}

// warnings adds those of a task's warnings that no task above has, and names the other tasks that have them.
func (s *summary) warnings(warnings []string) {
	for _, warning := range warnings {
		tasks := s.warned[warning]
		delete(s.warned, warning)
		switch {
		case len(tasks) == 1:
			s.rows(terminal.Yellow, "  warning", warning)
		case len(tasks) > 1:
			s.rows(terminal.Yellow, "  warning", warning+" (also for "+text.List(tasks[1:])+")")
		}
	}
}

// output adds the end of a failed command's output.
func (s *summary) output(output string) {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	s.rows(terminal.Dim, "  output", strings.Join(lines[max(0, len(lines)-6):], "\n"))
}

// verdicts says what each of a checklist's verdicts rests on, or else which are a model's word.
func (s *summary) verdicts(e execute.Evidence) {
	for _, c := range e.Criteria {
		style, label, ground := terminal.Green, "  holds", "by a command"
		if !c.Passed {
			style, label = terminal.Red, "  fails"
		}
		if c.RestsOn == plan.OnModel {
			ground = "model-judged"
		}
		s.rows(style, label, terminal.Line(fmt.Sprintf("%s (%s): %s", c.ID, ground, c.Evidence)))
	}
	if len(e.Criteria) > 0 {
		return
	}
	for _, verdict := range e.ModelJudged {
		s.rows(terminal.Yellow, "  note", "model-judged: "+verdict)
	}
}

// rows adds each text that is not empty under a label.
func (s *summary) rows(style terminal.Style, label string, texts ...string) {
	for _, text := range texts {
		head := s.screen.Paint(style, label)
		for line := range strings.Lines(terminal.Clean(text)) {
			s.out.WriteString("  " + terminal.Pad(head, 11) + terminal.Fit(strings.TrimRight(line, "\n"), 1000) + "\n")
			head = ""
		}
	}
}
