package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
)

// Kind is what a task of a tasks.md is for.
type Kind int

// The kinds of task.
const (
	Work      Kind = iota // changes files; [GREEN] and [FIX] too
	Red                   // writes a test that fails
	Yellow                // refactors, if there is anything to refactor
	Gate                  // only checks
	Reproduce             // a gate that passes while the bug is there
	Checklist             // the gate that checks each criterion of requirements.md
	Goal                  // VF: the gate that shows the bug to be gone
	EndToEnd              // a VE task
	CleanUp               // the VE task that undoes the others
)

// ChangesFiles reports whether a task of this kind is work for a model, and not only a check.
func (k Kind) ChangesFiles() bool { return k == Work || k == Red || k == Yellow }

// Task is one box of a tasks.md.
type Task struct {
	ID, Title string
	Line      int
	Done      bool
	Kind      Kind
	Optional  bool
	// Boxes are the lines, from 1, whose first box is ticked when the task passes.
	Boxes []int
	// Section is what the task's own part of the plan says: its parent, its phase's goal or its heading.
	Section string
	// Cites lists the requirements that the task names, such as 1.2 or FR-3.
	Cites []string
	// GreenAt is, for a Red task, the id of the task by whose end its tests must pass.
	GreenAt string
	// Criteria maps a criterion's id to the command that a Checklist's Verify gives for it.
	Criteria map[string]string
	Parallel bool
	// Joins says that the task may run beside the one before it.
	Joins bool
	// MayChangeNothing says that its commit depends on there being anything to fix.
	MayChangeNothing bool
	// Body is the text under the box.
	Body string
	// Files may be written. With none, the task names no limit.
	Files  []string
	Commit string
	Verify Check
	// OnHost says that Verify needs the user's own machine, outside the sandbox.
	OnHost bool
	// Setup is what a VE task runs before Verify.
	Setup string
}

var (
	none        = regexp.MustCompile(`(?i)^[\W_]*(?:none|n/a|no (?:files?|changes?|commit)|nothing)(?:[\s_*)` + "`" + `,;:]|\.?$)|^[-–—]$`)
	checkpoint  = regexp.MustCompile(`(?i)\b(?:checkpoint|quality (?:check|gate))|^(?:run|verify|confirm)\b`)
	conditional = regexp.MustCompile(`(?i)\((?:only )?if\b`)
	cleansUp    = regexp.MustCompile(`(?i)clean[ -]?up|tear[ -]?down|shut[ -]?down|\bstop\b`)
	reproduces  = regexp.MustCompile(`(?i)\brepro|\bbug\b`)
	writesRed   = regexp.MustCompile(`(?i)^(?:write|add) (?:a |the )?failing test`)
	endToEndID  = regexp.MustCompile(`^VE-?\d`)
	annotation  = regexp.MustCompile(`(?:^|\s)(?:\([^)]*\)|\[[^\]]*\])(?:[\s,;.]|$)|\s(?:[-–—]|--)\s.*|:\s.*`)
	lineRange   = regexp.MustCompile(`(?::|#L)\d+(?:-L?\d+)?$`)
	link        = regexp.MustCompile(`\[([^\]]+)\]\([^)\s]*\)`)
)

func (p *Plan) readTasks(page *page, boxes []box) {
	hasGoal := slices.ContainsFunc(boxes, func(b box) bool { return b.typed == "VF" })
	if len(boxes) > 0 {
		p.Context = page.text(0, boxes[0].index)
	}
	for _, b := range boxes {
		t := newTask(page, b, hasGoal)
		if n := len(p.Tasks); n > 0 && t.mayRunInParallel() && p.Tasks[n-1].mayRunInParallel() {
			t.Joins = !page.hasHeading(boxes[n-1].index, b.index)
		}
		p.Tasks = append(p.Tasks, t)
	}
	p.lintTasks(page, boxes)
}

// newTask reads a task's markers and fields.
func newTask(page *page, b box, hasGoal bool) Task {
	t := Task{ID: b.id, Title: b.rest, Line: b.index + 1, Done: b.ticked, Boxes: []int{b.index + 1}, Body: page.text(b.index+1, b.end)}
	var marks []string
	for match := markers.FindStringSubmatch(t.Title); match != nil; match = markers.FindStringSubmatch(t.Title) {
		marks = append(marks, match[1])
		t.Title = strings.TrimSpace(t.Title[len(match[0]):])
	}
	if t.Title == "" {
		t.Title = "Task " + t.ID
	}
	if _, ok := b.fields["files"]; !ok {
		b.fields["files"] = b.fields["file"]
	}
	t.Files = readFiles(b.fields["files"])
	t.Commit = readCommit(b.fields["commit"])
	t.Kind = kindOf(t, b, marks, hasGoal)
	t.Parallel = slices.Contains(marks, "P")
	t.findCheck(b)
	commit := b.fields["commit"].text()
	t.MayChangeNothing = none.MatchString(commit) || conditional.MatchString(commit)
	return t
}

func (t Task) mayRunInParallel() bool { return t.Parallel && t.Kind.ChangesFiles() && !t.OnHost }

func kindOf(t Task, b box, marks []string, hasGoal bool) Kind {
	commit := b.fields["commit"].text()
	// Plans often leave [VERIFY] off a task that plainly changes nothing.
	onlyChecks := len(t.Files) == 0 && (none.MatchString(b.fields["files"].text()) || none.MatchString(commit) ||
		conditional.MatchString(commit) || checkpoint.MatchString(t.Title) || strings.HasPrefix(t.ID, "V"))
	switch {
	case endToEndID.MatchString(t.ID) && (len(t.Files) == 0 || slices.Contains(marks, "VERIFY")):
		if cleansUp.MatchString(t.Title) {
			return CleanUp
		}
		return EndToEnd
	case b.typed == "VF":
		return Goal
	case slices.Contains(marks, "RED"), len(marks) == 0 && writesRed.MatchString(t.Title):
		return Red
	case slices.Contains(marks, "YELLOW"):
		return Yellow
	case !slices.Contains(marks, "VERIFY") && (!onlyChecks || slices.Contains(marks, "GREEN")):
		return Work
	case strings.HasPrefix(t.ID, "0.") && (hasGoal || reproduces.MatchString(t.Title)):
		return Reproduce
	}
	return Gate
}

// findCheck takes the task's command from Verify, else from Do, else from its title.
func (t *Task) findCheck(b box) {
	t.Verify = readCheck(b.fields["verify"])
	if t.Verify.Line == 0 {
		t.Verify.Line = t.Line
	}
	steps := mentioned(b.fields["do"])
	switch {
	case t.Kind == CleanUp && t.Verify.Command == "" && len(steps) > 0:
		// A step that fails must not keep the rest from cleaning up.
		t.Setup, t.Verify.Command = strings.Join(steps[:len(steps)-1], "\n"), steps[len(steps)-1]
	case (t.Kind == EndToEnd || t.Kind == CleanUp) && t.Verify.Command != "":
		t.Setup = strings.Join(slices.DeleteFunc(steps, func(step string) bool {
			return step == t.Verify.Command || strings.HasPrefix(t.Verify.Command, step+" ") && !isBackground(step)
		}), "\n")
	case t.Kind == EndToEnd && len(steps) > 0:
		t.Verify.Command = shell.Sequence(steps)
	case t.Verify.Command == "":
		steps = slices.DeleteFunc(steps, editors.MatchString)
		if len(steps) == 0 {
			steps = inTitle(t.Title)
		}
		t.Verify.Command = shell.All(steps...)
		// Do names the failing command itself, where a Verify would wrap it.
		if (t.Kind == Red || t.Kind == Reproduce) && len(steps) > 0 && !expectsToFail(t.Verify.Command) {
			t.Verify.Command = shell.Not(t.Verify.Command)
		}
	}
	// In a shell, `tests | tail` exits 0 when they fail, which is what these tasks
	// rely on. A check sees through such a pipe, so that must be undone.
	if command := t.Verify.Command; closingPipe.MatchString(command) && !expectsToFail(command) {
		switch t.Kind {
		case Red:
			t.Verify.Command = shell.Not(command)
		case Reproduce:
			t.Verify.Command = shell.Subshell(command) + " || true"
		}
	}
	t.OnHost = t.Kind == EndToEnd || t.Kind == CleanUp || needsHost(t.Verify.Command)
}

var invertsStatus = regexp.MustCompile(`(?:^|[\s(;])!\s|\|\s*(?:e?grep|rg)\b|\$\?|\|\||PIPESTATUS`)

// expectsToFail reports whether a command could exit 0 because a test failed.
func expectsToFail(command string) bool { return invertsStatus.MatchString(command) }

// readFiles returns the paths and globs of a Files field, without their notes.
func readFiles(f field) []string {
	var files []string
	add := func(name string) {
		name = lineRange.ReplaceAllString(strings.TrimSpace(name), "")
		if name != "" && !none.MatchString(name) && !slices.Contains(files, name) {
			files = append(files, name)
		}
	}
	if none.MatchString(f.text()) {
		return nil
	}
	for _, item := range f.items {
		item = link.ReplaceAllString(item, "$1")
		// Backticked names are set aside, so that brackets inside them are not notes.
		var quoted []string
		var outline strings.Builder
		found := spans(item)
		for i, s := range found {
			quoted = append(quoted, s.code)
			outline.WriteString(s.before + string(firstQuoted+rune(i)))
		}
		if len(found) > 0 {
			item = outline.String() + found[len(found)-1].after
		}
		item = verbFirst.ReplaceAllString(item, "")
		for _, entry := range splitEntries(annotation.ReplaceAllString(item, ",")) {
			words := strings.Fields(entry)
			for _, r := range entry {
				if i := int(r - firstQuoted); i >= 0 && i < len(quoted) {
					add(quoted[i])
					words = nil
				}
			}
			for _, word := range words {
				word = strings.TrimSuffix(word, ".")
				if len(words) == 1 || strings.ContainsAny(word, "./") {
					add(word)
				}
			}
		}
	}
	return files
}

// firstQuoted starts a private-use plane, whose characters stand in for code spans.
const firstQuoted = '\U000F0000'

var verbFirst = regexp.MustCompile(`^\W*(?i:create|modify|delete|edit|update|new|test|add|remove)\W*:\W*?\s`)

// splitEntries cuts at the commas, semicolons and line ends that are not in a glob's braces.
func splitEntries(list string) []string {
	depth := 0
	return strings.FieldsFunc(list, func(r rune) bool {
		switch r {
		case '{':
			depth++
		case '}':
			depth = max(depth-1, 0)
		}
		return depth == 0 && (r == ',' || r == ';' || r == '\n')
	})
}

var closingNote = regexp.MustCompile(`\s+\((?i:only|if|when|optional)[^)]*\)$`)

func readCommit(f field) string {
	text := f.text()
	if none.MatchString(text) {
		return ""
	}
	if found := spans(text); len(found) > 0 && found[0].before == "" {
		return found[0].code
	}
	line, _, _ := strings.Cut(text, "\n")
	line = closingNote.ReplaceAllString(line, "")
	if len(line) > 1 && line[0] == '"' && line[len(line)-1] == '"' {
		return line[1 : len(line)-1]
	}
	return line
}
