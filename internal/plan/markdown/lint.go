package markdown

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
)

// The bounds that tasks.md sets for coarse tasks.
const (
	maxSteps    = 10
	maxFiles    = 6
	maxUnproved = 5 // tasks in a row with no gate among them
)

var traced = lazyregexp.New(`(?i)(?:\b|_)(?:requirements?|design)[*_]*:`)

// placeOf is where a task's findings go. A ticked task does not run, so it has only warnings.
func (p *Plan) placeOf(t Task) place {
	return place{plan: p, line: t.Line, task: t.ID, harmless: t.Done}
}

// lintCheck reports what keeps a task's check from judging it, in any format.
func (t Task) lintCheck(at place, b box) {
	if b.id != b.typed {
		at.warn("give each task an id of its own", "duplicate id %s: this task is called %s here", b.typed, b.id)
	}
	t.lintVerify(at, b.fields["verify"])
	for _, again := range b.fields["commit"].repeats {
		if readCommit(again) != t.Commit {
			at.on(again.line).warn("keep one Commit, or split the task", "a task makes one commit, so only its first Commit counts")
		}
	}
	if t.isEndToEnd() {
		readSteps(b.fields["do"]).warn(at.on(b.fields["do"].line), "Do")
	}
	if t.Kind == Red && t.Verify.Command != "" && !expectsToFail(t.Verify.Command) {
		at.on(t.Verify.Line).warn("put `!` before the command, or grep its output for the failure",
			"a [RED] Verify must exit 0 when the new test fails, and this one looks as if it would fail with it")
	}
	if t.OnHost && !t.isEndToEnd() {
		for _, step := range readSteps(b.fields["do"]).commands {
			if NeedsHost(step) && !strings.Contains(t.Verify.Command, step) {
				at.warn("run it yourself first, or put it in Verify", "only Verify runs on the host, so `%s` in Do does not run", step)
				break
			}
		}
	}
}

// lintVerify reports the faults of each Verify of a task.
func (t Task) lintVerify(at place, verify field) {
	if len(verify.repeats) == 0 { // the task's check may then come from its Do, or be turned round
		t.lintPart(at, t.Verify, verify)
		return
	}
	var onHost, inSandbox int // the line of such a Verify
	for _, f := range verify.each() {
		check := readCheck(f)
		t.lintPart(at, check, f)
		if NeedsHost(check.Command) {
			onHost = f.line
		} else if check.Command != "" {
			inSandbox = f.line
		}
	}
	if onHost > 0 && inSandbox > 0 && !t.isEndToEnd() {
		at.on(onHost).fail("give it a task of its own", "one Verify of this task needs the host, and would take that of line %d out of the sandbox", inSandbox)
	}
}

func (t Task) lintPart(at place, check Check, f field) {
	if inProse := t.Kind == Checklist || t.Kind == Goal; !inProse || check.Command != "" {
		check.lint(at, f)
	}
	check.lintStrength(at)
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

// lint reports a Verify that no machine can judge, or that gives less than it seems to.
func (c Check) lint(at place, f field) {
	at = at.on(c.Line)
	name := "Verify"
	if f.label == "test" {
		name = "Test"
	}
	var prose string
	for _, item := range f.items {
		found := spans(item)
		for _, s := range found {
			prose += s.before + " "
		}
		if len(found) == 0 && !isBareCommand(item) {
			prose += item + " "
		} else if len(found) > 0 {
			prose += found[len(found)-1].after + " "
		}
		if len(found) == 1 && found[0].before == "" && found[0].after == "" && !shell.IsProse(found[0].code) {
			if _, err := shell.Parse(found[0].code); err != nil {
				at.fail("mend the command", "%s is not valid shell: %v", name, err)
				return
			}
		}
	}
	if word := manual.FindString(prose); word != "" {
		at.add(c.Command != "", "write a command that exits 0 only when the work is done", "%s asks for a manual check (%q), which nobody is there to make", name, word)
		return
	}
	r := readCommands(f)
	if r.zeroCount != "" {
		refuseZeroCount(at, r.zeroCount)
	}
	if !r.warn(at, name) && c.Command == "" && f.line > 0 {
		at.warn("start it with a command in backticks", "%s names no command, so it checks nothing", name)
	}
}

// lintStrength reports a Verify whose exit status says nothing. Preflight cannot, once a gate has joined it.
func (c Check) lintStrength(at place) {
	at = at.on(c.Line)
	switch {
	case len(c.Prints) > 0:
	case CannotFail(c.Command):
		at.code = plan.CannotFail
		at.warn("drop the `|| true`, `|| echo` or closing `| wc`, or test what it prints", "Verify cannot fail: it exits 0 whatever the code does")
	case closingPipe.MatchString(c.Command):
		at.warn("drop the pipe", "Verify ends in a pipe to tail or head, so in a shell it cannot fail; here the command before the pipe must pass")
	}
}
