package tasklist

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// A model's text must stay text: it may open no box, field, marker, fence or comment of its own.

var (
	listMarker = lazyregexp.New(`^\s*(?:[-*+]|\d+[.)])\s+`)
	// plainLine matches a line that is safe as a list item.
	plainLine     = lazyregexp.New("^(?:\\pL|`[^`])")
	requirementID = lazyregexp.New(`^[\w.-]+$`)
	conditional   = lazyregexp.New(`(?i)\(((?:only )?if\b)`)
	backticks     = lazyregexp.New("`+")
	inLine        = strings.NewReplacer("<!--", "<\\!--")
)

// stepsOf makes at most that many steps of a unit's prompt. One that is more than plain lines is quoted whole.
func stepsOf(u proto.ProposedTask, most int) (steps []string) {
	prompt := cmp.Or(u.Prompt, u.Title)
	for line := range strings.Lines(prompt) {
		step := strings.TrimSpace(listMarker.ReplaceAllString(line, ""))
		switch {
		case step == "":
		case !plainLine.MatchString(step) || strings.Contains(step, "<!--") || strings.HasPrefix(line, "    ") || strings.Count(step, "`")%2 == 1:
			return []string{"Do as follows:\n" + text.Fenced("text", prompt)}
		case len(steps) == most:
			steps[most-1] = text.Sentence(steps[most-1]) + " " + step
		default:
			steps = append(steps, step)
		}
	}
	return steps
}

// runStep is a step of a VE task that is a command.
func runStep(command string) string {
	if strings.Contains(command, "\n") {
		return "Run:\n" + text.Fenced("sh", command)
	}
	return "Run " + code(command)
}

// code makes a code span of any one line.
func code(line string) string {
	longest := 0
	for _, run := range backticks.FindAllString(line, -1) {
		longest = max(longest, len(run))
	}
	if longest == 0 {
		return "`" + line + "`"
	}
	fence := strings.Repeat("`", longest+1)
	return fence + " " + line + " " + fence
}

func (w *writer) render(phases []phase, questions []string) []byte {
	var out strings.Builder
	if len(questions) > 0 {
		out.WriteString("---\nquestions_blockers:\n")
		for _, question := range questions {
			quoted, _ := json.Marshal(question) // which is YAML too
			fmt.Fprintf(&out, "  - %s\n", quoted)
		}
		out.WriteString("---\n\n")
	}
	fmt.Fprintf(&out, "# Tasks: %s\n\n", inLine.Replace(w.spec.Title))
	out.WriteString(markdown.ModelMark + ". While this line is here, what a task would run on the host waits for `code-runner plan answer`. -->\n")
	for _, p := range phases {
		fmt.Fprintf(&out, "\n## Phase %d: %s\n", p.number, p.title)
		for _, t := range p.tasks {
			out.WriteString("\n" + t.render())
		}
	}
	return []byte(out.String())
}

func (t task) render() string {
	var out strings.Builder
	field := func(name, value string) { fmt.Fprintf(&out, "  - **%s**:%s\n", name, value) }
	title := inLine.Replace(t.Title)
	if !plainLine.MatchString(title) {
		title = "Task: " + title
	}
	fmt.Fprintf(&out, "- [ ] %s %s%s\n", t.ID, t.markers(), title)
	field("Do", "")
	for i, step := range t.Do {
		number := fmt.Sprintf("    %d. ", i+1)
		out.WriteString(number + indented(step, len(number)) + "\n")
	}
	if len(t.Files) > 0 {
		field("Files", " "+strings.Join(mapped(t.Files, code), ", "))
	}
	field("Done when", " "+t.DoneWhen)
	if len(t.Verify) == 1 && !strings.Contains(t.Verify[0], "\n") {
		field("Verify", " "+code(t.Verify[0]))
	} else {
		field("Verify", "")
		for _, command := range t.Verify {
			out.WriteString("    - " + indented(strings.TrimPrefix(runStep(command), "Run "), 6) + "\n")
		}
	}
	switch {
	case t.Commit == "":
		field("Commit", " None")
	case t.Kind == markdown.Yellow:
		field("Commit", " "+code(t.Commit)+" (if needed)")
	default:
		field("Commit", " "+code(conditional.ReplaceAllString(t.Commit, "$1"))) // those words would let it change nothing
	}
	if ids := cites(t.unit); len(ids) > 0 {
		out.WriteString("  - _Requirements: " + strings.Join(ids, ", ") + "_\n")
	} else {
		out.WriteString("  - _Design: design.md_\n")
	}
	if t.unit.Skill != "" && t.Kind.ChangesFiles() {
		out.WriteString("  - _Skills: " + t.unit.Skill + "_\n")
	}
	return out.String()
}

func (t task) markers() string {
	switch {
	case t.Parallel:
		return "[P] "
	case t.Green:
		return "[GREEN] "
	case t.Kind == markdown.Red:
		return "[RED] "
	case t.Kind == markdown.Yellow:
		return "[YELLOW] "
	case t.Kind == markdown.Work:
		return ""
	}
	return "[VERIFY] "
}

func indented(lines string, by int) string {
	return strings.ReplaceAll(lines, "\n", "\n"+strings.Repeat(" ", by))
}

func mapped(items []string, change func(string) string) []string {
	changed := slices.Clone(items)
	for i, item := range changed {
		changed[i] = change(item)
	}
	return changed
}
