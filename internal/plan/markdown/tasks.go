package markdown

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

// Kind is what a task is for.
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

// Task is one task of a task list.
type Task struct {
	ID, Title string
	Line      int
	Done      bool
	Kind      Kind
	Optional  bool
	// Boxes are the lines, from 1, whose box is ticked when the task passes.
	Boxes []int
	// Section is what the task's own part of the plan says: its parent, its phase's goal or its heading.
	Section string
	// Cites lists the requirements that the task names, such as 1.2 or FR-3.
	Cites []string
	// Skills are those that its Skills line names.
	Skills []string
	// Green says that the task has the [GREEN] marker.
	Green bool
	// GreenAt is, for a Red task, the id of the task by whose end its tests must pass.
	GreenAt string
	// Criteria maps a criterion's id to the command that a Checklist's Verify gives for it.
	Criteria map[string]string
	Parallel bool
	// Joins says that the task may run beside the one before it.
	Joins bool
	// MayChangeNothing says that its commit depends on there being anything to fix.
	MayChangeNothing bool
	// FilesButNoCommit leaves open whether it only reads its files, or was to share another task's commit.
	FilesButNoCommit bool
	// Body is the text under the box, with the boxes in it unticked.
	Body string
	// Files may be written. With none, the task names no limit.
	Files  []string
	Commit string
	Verify Check
	// OnHost says that Verify needs the user's own machine, outside the sandbox.
	OnHost bool
	// Setup is what a VE task runs before Verify.
	Setup []string

	// end is its last line, from 1.
	end int
	// parent is the id of the box that it is a child of.
	parent string
	origin origin
}

var (
	conditional = lazyregexp.New(`(?i)\((?:only )?if\b`)
	gateID      = lazyregexp.New(`^V-?\d`)
	endToEndID  = lazyregexp.New(`^VE-?\d`)
	// These two match the titles that the format gives to those tasks. A clean-up
	// differs from any other VE task only in that it runs after a failure too.
	checklistTitle = lazyregexp.New(`(?i)^\W*(?:final )?(?:AC|acceptance(?: criteria)?) checklist\b`)
	cleanUpTitle   = lazyregexp.New(`(?i)^\W*(?:E2E\W+)?(?:stop\b|shut[ -]?down|tear[ -]?down|clean[ -]?up)|^[^:]*(?:clean-?up|tear-?down|shutdown)\W*(?::|\(|$)`)
)

// task makes a task of a box and its fields.
func (p *page) task(b box) Task {
	t := Task{ID: b.id, Line: b.index + 1, end: b.end, Done: b.ticked, Optional: b.starred, Boxes: []int{b.index + 1}}
	marks, title := cutMarkers(b.rest)
	t.Title = cmp.Or(title, "Task "+t.ID)
	t.Body = blankBoxes(p.text(b.index+1, b.end))
	t.Cites = cites(t.Title + "\n" + t.Body)
	t.Skills = skillsIn(t.Body)
	t.Green = slices.Contains(marks, "GREEN")
	t.Parallel = slices.Contains(marks, "P")

	files := b.fields["files"]
	for _, f := range files.each() {
		t.Files = append(t.Files, readFiles(f)...)
	}
	t.Files = text.Unique(t.Files)
	t.Commit = readCommit(b.fields["commit"])
	commit := b.fields["commit"].text()
	t.MayChangeNothing = len(t.Files) == 0 && (none.MatchString(files.text()) || none.MatchString(commit)) || conditional.MatchString(commit)
	t.FilesButNoCommit = len(t.Files) > 0 && none.MatchString(commit)

	t.Kind = kindOf(t, b, marks)
	t.findCheck(b)
	if t.Kind == Gate {
		criteria := readCriteria(b.fields["verify"])
		if checklistTitle.MatchString(t.Title) || b.typed == "V6" && (t.Verify.Command == "" || len(criteria) > 0) {
			t.Kind, t.Criteria = Checklist, criteria
		}
	}
	return t
}

var skillsLine = lazyregexp.New(`(?m)^\s*[-*+] _Skills: (.+)_\s*$`)

func skillsIn(body string) (names []string) {
	for _, match := range skillsLine.FindAllStringSubmatch(body, -1) {
		for name := range strings.SplitSeq(match[1], ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// cutMarkers parts "[P] [US1] Title" into its markers and its title.
func cutMarkers(rest string) (marks []string, title string) {
	for match := markers.FindStringSubmatch(rest); match != nil; match = markers.FindStringSubmatch(rest) {
		marks = append(marks, match[1])
		rest = strings.TrimSpace(rest[len(match[0]):])
	}
	return marks, rest
}

// kindOf goes by a task's markers and id. An id such as V2 marks a check only
// where the format has such ids, and the task names no files to write.
func kindOf(t Task, b box, marks []string) Kind {
	verifies := slices.Contains(marks, "VERIFY")
	idCounts := verifies || len(t.Files) == 0 && !b.bare && !slices.Contains(marks, "GREEN")
	switch {
	case slices.Contains(marks, "RED"):
		return Red
	case slices.Contains(marks, "YELLOW"):
		return Yellow
	case idCounts && endToEndID.MatchString(t.ID) && cleanUpTitle.MatchString(t.Title):
		return CleanUp
	case idCounts && endToEndID.MatchString(t.ID):
		return EndToEnd
	case b.typed == "VF" && !b.bare, slices.Contains(marks, "VF"):
		return Goal
	case verifies && strings.HasPrefix(t.ID, "0."):
		return Reproduce
	case verifies, idCounts && gateID.MatchString(t.ID):
		return Gate
	}
	return Work
}

// findCheck takes the task's command from Verify. Only a VE task runs its Do.
func (t *Task) findCheck(b box) {
	looksForFailure := t.Kind == Red || t.Kind == Reproduce
	if looksForFailure { // a FAIL that it echoes may be what it hopes for
		t.Verify = readCheckWith(b.fields["verify"], func(command string) string { return command })
	} else {
		t.Verify = readCheck(b.fields["verify"])
	}
	t.Verify.Line = cmp.Or(t.Verify.Line, t.Line)
	if t.isEndToEnd() {
		t.takeSteps(readSteps(b.fields["do"]).commands)
	}
	// In a shell, `tests | tail` exits 0 when they fail, which is what these tasks
	// rely on. A check sees through such a pipe, so here the tests must be seen to fail.
	if command := t.Verify.Command; looksForFailure && closingPipe.MatchString(command) && !expectsToFail(command) {
		t.Verify.Command = shell.Not(command)
	}
	t.OnHost = t.isEndToEnd() || NeedsHost(t.Verify.Command)
}

var invertsStatus = lazyregexp.New(`(?:^|[\s(;])!\s|\|\s*(?:e?grep|rg)\b|\$\?|\|\||PIPESTATUS`)

// expectsToFail reports whether a command could exit 0 because a test failed.
func expectsToFail(command string) bool { return invertsStatus.MatchString(command) }
