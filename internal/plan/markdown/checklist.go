package markdown

import (
	"regexp"
	"slices"
	"strings"
)

// The format's own bounds, for coarse tasks.
const (
	maxSteps    = 10
	maxFiles    = 6
	maxUnproved = 5 // tasks in a row with no gate among them
)

var (
	referenceBox = regexp.MustCompile(`^[-*][ \t]+\[[ xX]\][ \t]+\**((?:AC|FR|NFR|US)-[\w.]*\w)`)
	strayBox     = regexp.MustCompile(`^(?:[ \t]+[-*]|[ \t]*(?:\+|\d+[.)]))[ \t]+\[[ xX]\][ \t]+(\d+\.\d+|VE?\d+|VF)\s|^[-*][ \t]+\[[^ xX]?\][ \t]+(\d+\.\d+|VE?\d+|VF)\s`)
	traced       = regexp.MustCompile(`(?i)(?:\b|_)(?:requirements?|design)[*_]*:`)
)

// lintTasks applies the checklist of tasks.md.
func (p *Plan) lintTasks(page *page, boxes []box) {
	for _, h := range page.headings {
		if taskHeading.MatchString(h.text) {
			place{plan: p, line: h.index + 1}.add(len(boxes) > 0, "write each as a list item, such as `- [ ] 1.1 Title`",
				"this file uses `### Task` headings, and headings are not tasks")
			break
		}
	}
	for i, line := range page.lines {
		at := place{plan: p, line: i + 1}
		if page.kinds[i] != proseLine {
			continue
		}
		if match := referenceBox.FindStringSubmatch(line); match != nil {
			at.warn("make it a plain bullet", "%s is a requirement's id, so this box is not a task", match[1])
		} else if match := strayBox.FindStringSubmatch(line); match != nil {
			at.warn("start the line with `- [ ]`, at the margin", "%s is not read as a task", match[1]+match[2])
		}
	}
	for i, t := range p.Tasks {
		t.lint(place{plan: p, line: t.Line, task: t.ID, harmless: t.Done}, boxes[i]) // a ticked task does not run
	}
	p.lintWhole()
}

func (t Task) lint(at place, b box) {
	if b.id != b.typed {
		at.warn("give each task an id of its own", "duplicate id %s: this task is called %s here", b.typed, b.id)
	}
	verify := b.fields["verify"]
	t.Verify.lint(at, verify)
	t.Verify.lintStrength(at, t.Kind.ChangesFiles() && !t.OnHost)
	if t.Kind == Red && t.Verify.Command != "" && !expectsToFail(t.Verify.Command) {
		at.on(t.Verify.Line).warn("put `!` before the command, or grep its output for the failure",
			"a [RED] Verify must exit 0 when the new test fails, and this one looks as if it would fail with it")
	}
	if t.OnHost && t.Kind != EndToEnd && t.Kind != CleanUp {
		for _, step := range mentioned(b.fields["do"]) {
			if needsHost(step) && !strings.Contains(t.Verify.Command, step) {
				at.warn("run it yourself first, or put it in Verify", "only Verify runs on the host, so `%s` in Do does not run", step)
				break
			}
		}
	}
	if steps := len(b.fields["do"].items) - 1; steps > maxSteps {
		at.warn("split the task", "Do has %d steps, and the format allows %d", steps, maxSteps)
	}
	if len(t.Files) > maxFiles {
		at.warn("split the task", "Files has %d entries, and the format allows %d", len(t.Files), maxFiles)
	}
	if t.Parallel && !t.mayRunInParallel() {
		at.warn("remove [P]", "a task that verifies never runs beside another")
	}
}

// lintWhole checks what the format asks of the list as a whole.
func (p *Plan) lintWhole() {
	at := func(t Task) place { return place{plan: p, line: t.Line, task: t.ID} }
	find := func(kind Kind) int { return slices.IndexFunc(p.Tasks, func(t Task) bool { return t.Kind == kind }) }

	if i := find(Reproduce); i >= 0 && find(Goal) < 0 {
		at(p.Tasks[i]).warn("end the plan with a VF task", "the bug is reproduced, but no task checks that it is gone")
	}
	if i := slices.IndexFunc(p.Tasks, Task.StartsServer); i >= 0 && find(CleanUp) < 0 {
		at(p.Tasks[i]).warn(`add a VE task with "cleanup" in its title`, "this starts a process that no task stops; it is ended when the run is")
	}
	var untraced []Task
	unproved := 0
	for _, t := range p.Tasks {
		if !t.Kind.ChangesFiles() {
			unproved = 0
			continue
		}
		unproved++
		if unproved == maxUnproved+1 {
			at(t).warn("add a [VERIFY] task every two or three tasks", "more than %d tasks in a row have no checkpoint", maxUnproved)
		}
		if !traced.MatchString(t.Body) {
			untraced = append(untraced, t)
		}
	}
	if len(untraced) > 0 {
		at(untraced[0]).warn("add a `_Requirements: ..._` or `_Design: ..._` line", "tasks that name no requirement or design: %d, of which this is the first", len(untraced))
	}
}

// StartsServer reports whether a VE task leaves something running for later ones.
func (t Task) StartsServer() bool {
	return t.Kind == EndToEnd && (startsUp.MatchString(t.Title) || inBackground.MatchString(t.Setup+"\n"+t.Verify.Command))
}

var (
	startsUp     = regexp.MustCompile(`(?i)\b(?:start(?:[ -]?up)?|boot|launch)\b`)
	inBackground = regexp.MustCompile(`(?m)[^&>|]&(?:\s|$)|\bup\b.* (?:-d|--detach)\b`)
)
