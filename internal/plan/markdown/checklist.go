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

var traced = regexp.MustCompile(`(?i)(?:\b|_)(?:requirements?|design)[*_]*:`)

// placeOf is where a task's findings go. A ticked task does not run, so it has only warnings.
func (p *Plan) placeOf(t Task) place {
	return place{plan: p, line: t.Line, task: t.ID, harmless: t.Done}
}

// lintCheck reports what keeps a task's check from judging it, in any format.
func (t Task) lintCheck(at place, b box) {
	if b.id != b.typed {
		at.warn("give each task an id of its own", "duplicate id %s: this task is called %s here", b.typed, b.id)
	}
	if inProse := t.Kind == Checklist || t.Kind == Goal; !inProse || t.Verify.Command != "" {
		t.Verify.lint(at, b.fields["verify"])
	}
	if t.isEndToEnd() {
		lintSteps(at, b.fields["do"])
	}
	t.Verify.lintStrength(at, t.Kind.ChangesFiles() && !t.OnHost)
	if t.Kind == Red && t.Verify.Command != "" && !expectsToFail(t.Verify.Command) {
		at.on(t.Verify.Line).warn("put `!` before the command, or grep its output for the failure",
			"a [RED] Verify must exit 0 when the new test fails, and this one looks as if it would fail with it")
	}
	if t.OnHost && !t.isEndToEnd() {
		for _, step := range mentioned(b.fields["do"]) {
			if needsHost(step) && !strings.Contains(t.Verify.Command, step) {
				at.warn("run it yourself first, or put it in Verify", "only Verify runs on the host, so `%s` in Do does not run", step)
				break
			}
		}
	}
}

// lintSize applies the checklist of tasks.md to one task.
func (t Task) lintSize(at place, b box) {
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
		at(p.Tasks[i]).warn(`add a VE task with the title "E2E cleanup"`, "this starts a process that no task stops; it is ended when the run is")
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
