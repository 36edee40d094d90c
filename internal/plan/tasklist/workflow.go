package tasklist

import (
	"fmt"
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/draft"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// mostUnchecked is how many tasks may follow one another with no checkpoint.
const mostUnchecked = 3

// task is one box of a tasks.md.
type task struct {
	ID, Title       string
	Kind            markdown.Kind
	Green, Parallel bool
	Do              []string
	Files           []string
	DoneWhen        string
	Verify          []string
	Commit          string // "" for none

	unit proto.ProposedTask // the one that it is a part of, if any
}

type phase struct {
	number int
	title  string
	tasks  []task
}

func (w *writer) phases(u units) (phases []phase) {
	if w.Intent == BugFix {
		phases = append(phases, w.reproduce(u))
	}
	if w.Intent == Greenfield {
		phases = append(phases, w.proofFirst(u)...)
	} else {
		phases = append(phases, w.testFirst(u))
	}
	for _, p := range phases {
		for i := range p.tasks {
			p.tasks[i].ID = fmt.Sprintf("%d.%d", p.number, i+1)
		}
	}
	return append(phases, phase{phases[len(phases)-1].number + 1, "Quality gates", w.finalTasks(u)})
}

func splitFiles(files []string) (code, tests []string) {
	for _, name := range files {
		if testfile.Surely(name) {
			tests = append(tests, name)
		} else {
			code = append(code, name)
		}
	}
	return code, tests
}

// isTestFirst reports whether a unit becomes a triplet. No test can fail first for a refactoring, a document or other tests.
func (w *writer) isTestFirst(u proto.ProposedTask) bool {
	return w.Intent != Greenfield && u.Kind == "" && len(u.Files) > 0 && plan.MayHoldCode(u.Files)
}

// anyTests stands for the files of a task that writes tests, if its unit names none.
var anyTests = []string{"**/*[tT]est*", "**/{test,tests,spec,__tests__}/**", "**/*[sS]pec.*"}

func (w *writer) testFirst(u units) phase {
	var blocks [][]task
	for _, unit := range u.work {
		if w.isTestFirst(unit) {
			blocks = append(blocks, w.triplet(unit))
		} else {
			blocks = append(blocks, []task{w.whole(unit)})
		}
	}
	return phase{1, "Red, green, yellow", w.withCheckpoints(u, blocks)}
}

// triplet leaves out the refactoring where tasks are coarse.
func (w *writer) triplet(u proto.ProposedTask) []task {
	code, tests := splitFiles(u.Files)
	if len(tests) == 0 {
		tests = anyTests
	}
	check := w.checkOf(u)
	steps := stepsOf(u, w.Size.Steps-1)
	red := task{
		Kind: markdown.Red, Title: "Failing test: " + u.Title, Files: tests, unit: u,
		Do:       append([]string{"Write only the tests, and none of the code. They must fail until the next task has done this:"}, steps...),
		DoneWhen: "The tests are there, and fail for want of that behaviour", Verify: []string{failing(check)}, Commit: w.commit("test", "red - "+u.Title),
	}
	green := task{
		Green: true, Title: "Pass test: " + u.Title, Files: code, unit: u, Do: steps,
		DoneWhen: "The tests of the task before it pass", Verify: []string{check}, Commit: w.commit("feat", "green - "+u.Title),
	}
	if w.Intent == BugFix {
		green.Commit = w.commit("fix", "green - "+u.Title)
	}
	if w.Size != fine {
		return []task{red, green}
	}
	return []task{red, green, w.cleanUp(u, code, []string{check})}
}

// failing passes when a command fails.
func failing(command string) string { return "! " + shell.Subshell(command) }

func (w *writer) cleanUp(u proto.ProposedTask, files, checks []string) task {
	return task{
		Kind: markdown.Yellow, Title: "Refactor: " + u.Title, Files: files, unit: u,
		Do:       []string{"Remove what is doubled or unclear in the new code, and follow the project's patterns"},
		DoneWhen: "The code is clean, and behaves as before", Verify: checks, Commit: w.commit("refactor", "yellow - "+u.Title),
	}
}

// whole makes one task of a unit. One that is only a check, or a command for the host, is a gate. A gate keeps no file.
func (w *writer) whole(u proto.ProposedTask) task {
	t := task{Title: u.Title, Files: u.Files, unit: u, Do: stepsOf(u, w.Size.Steps), DoneWhen: "Its steps are done, and Verify passes", Verify: []string{w.checkOf(u)}}
	code, _ := splitFiles(u.Files)
	switch {
	case u.Command != "" && !markdown.NeedsHost(u.Command):
		t.Do = []string{runStep(u.Command) + ", and keep the files that it writes"}
		t.Commit = w.commit("chore", u.Title)
	case u.Command != "" || len(u.Files) == 0 && u.Prompt == "":
		t.Kind, t.Title = markdown.Gate, "Check: "+u.Title
		t.Verify = text.Unique(slices.DeleteFunc([]string{u.Command, w.checkOf(u)}, func(command string) bool { return command == "" }))
	case u.Kind == proto.KindRefactor && len(code) > 0:
		t.Files = code // the tests are what shows that the behaviour is kept
		t.Commit = w.commit("refactor", u.Title)
	case plan.MayHoldCode(u.Files):
		t.Commit = w.commit("feat", u.Title)
	case len(code) == 0:
		t.Commit = w.commit("test", u.Title)
	default:
		t.Commit = w.commit("docs", u.Title)
	}
	return t
}

var notInScope = lazyregexp.New(`[^\pL\pN._-]+`)

func (w *writer) commit(kind, subject string) string {
	return fmt.Sprintf("%s(%s): %s", kind, notInScope.ReplaceAllString(w.spec.Name, "-"), subject)
}

// withCheckpoints puts one after every two or three tasks, and never inside a block. Each runs the checks
// of the units since the last, and the project's own.
func (w *writer) withCheckpoints(u units, blocks [][]task) (tasks []task) {
	var group []task
	for i, block := range blocks {
		group = append(group, block...)
		rest := slices.Concat(blocks[i+1:]...)
		leavesOneAlone := len(group) == 2 && len(rest) == 2 // two groups of two are better
		if len(rest) > 0 && len(group)+len(blocks[i+1]) <= mostUnchecked && !leavesOneAlone {
			continue
		}
		markParallel(u, group)
		tasks = append(append(tasks, group...), w.checkpoint("Quality checkpoint", group))
		group = nil
	}
	return tasks
}

func (w *writer) checkpoint(title string, after []task) task {
	var checks []string
	for _, t := range after {
		if t.Kind != markdown.Red && t.Kind != markdown.Gate {
			checks = append(checks, t.Verify...)
		}
	}
	checks = text.Unique(append(checks, w.passing...))
	if len(checks) == 0 {
		checks = after[len(after)-1].Verify
	}
	return gate("", title, "Run these checks, and mend what fails", checks)
}

func gate(id, title, do string, checks []string) task {
	return task{ID: id, Kind: markdown.Gate, Title: title, Do: []string{do}, DoneWhen: "Each command of Verify passes", Verify: checks}
}

var sharedSettings = lazyregexp.New(`^(go\.(mod|sum)|tsconfig.*\.json|requirements.*\.txt|setup\.py|Gemfile|.*[.-]lock(\.\w+)?)$`)

// markParallel marks the first stretch of a group whose tasks share no file, no dependency and no settings.
func markParallel(u units, group []task) {
	mayJoin := func(t task, others []task) bool {
		editsSettings := slices.ContainsFunc(t.Files, func(name string) bool {
			return testfile.MayDirectTests(name) || sharedSettings.MatchString(path.Base(name))
		})
		return t.Kind == markdown.Work && !t.Green && !editsSettings && !slices.ContainsFunc(others, func(other task) bool {
			return draft.ShareFiles(t.Files, other.Files) || u.follows(t.unit.ID, other.unit.ID)
		})
	}
	for first := range group {
		end := first
		for end < len(group) && mayJoin(group[end], group[first:end]) {
			end++
		}
		if end-first > 1 {
			for i := first; i < end; i++ {
				group[i].Parallel = true
			}
			return
		}
	}
}
