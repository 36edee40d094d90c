package view

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

// Question puts a question to a person, with all that an approval would change.
func Question(screen *terminal.Screen, q execute.Question) string {
	s := &summary{screen: screen}
	s.out.WriteString("\n" + screen.Paint(terminal.Bold, terminal.Line(q.ID+": "+q.Question)) + "\n")
	if len(q.Choices) > 0 {
		s.rows(terminal.Dim, "why", q.Context)
	}
	if q.PlanPatch != nil {
		s.out.WriteString("  plan_patch " + patchOf(q) + "\n")
	}
	s.out.WriteString(onHost(q.OnHost))
	return s.out.String()
}

func patchOf(q execute.Question) string { return terminal.Line(text.OneLine(string(q.PlanPatch))) }

// ExactLines shows every character of what is to be approved: nothing is cut, and what would not show is escaped.
func ExactLines(command string) (lines []string) {
	for line := range strings.SplitSeq(command, "\n") {
		if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) && r != '\t' }) {
			line = strconv.Quote(line)
		}
		lines = append(lines, line)
	}
	return lines
}

func onHost(texts []string) string {
	var out strings.Builder
	for _, command := range texts {
		label := "    on host  "
		for _, line := range ExactLines(command) {
			out.WriteString(label + line + "\n")
			label = strings.Repeat(" ", len(label))
		}
	}
	return out.String()
}

// Questions lists questions, each with what completes answerCommand, the `plan answer` for their plan.
func Questions(screen *terminal.Screen, answerCommand string, questions []execute.Question) string {
	s := &summary{screen: screen}
	for _, q := range questions {
		s.question(answerCommand, q)
	}
	return s.out.String()
}

// Prompt lists what may be typed.
func Prompt(q execute.Question) string {
	if len(q.Choices) == 0 {
		return "Your answer, or Enter to leave it: "
	}
	return strings.Join(q.Choices, ", ") + ", or Enter to leave it: "
}

// Answers says what each answer will do.
func Answers(answers []execute.Answer) string {
	var out strings.Builder
	for _, a := range answers {
		out.WriteString(terminal.Line(a.ID+": "+a.Effect) + ".\n" + onHost(a.OnHost))
	}
	return out.String()
}

// question adds a question that takes an answer, and the command that gives one.
func (s *summary) question(answerCommand string, q execute.Question) {
	choice := "ANSWER"
	if len(q.Choices) > 0 {
		choice = q.Choices[0]
	}
	answer := answerCommand + " " + q.ID + "=" + choice
	if len(q.Choices) > 1 {
		answer += "  # or " + strings.Join(q.Choices[1:], ", ")
	}
	s.rows(terminal.Yellow, "question", q.Question)
	s.rows(terminal.Dim, "  patch", patchOf(q))
	s.out.WriteString(onHost(q.OnHost))
	s.rows(terminal.Cyan, "  answer", answer)
}
