package execute

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
)

// changes returns the fields of a job that passes by a patch, which replaces a file's one line.
func changes(name, from, to string) string {
	patch := fmt.Sprintf("diff --git a/%[1]s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n@@ -1 +1 @@\n-%s\n+%s\n", name, from, to)
	return fmt.Sprintf("prompt: p, allowlist: [%s], definition_of_done: grep -qx %s %[1]s, patch: %[3]q", name, to, patch)
}

func (f *fixture) wantWarning(c *Closure, part string) {
	f.t.Helper()
	if !strings.Contains(strings.Join(c.Warnings, "\n"), part) {
		f.t.Errorf("no warning has %q: %q", part, c.Warnings)
	}
}

func TestACommandRunsAgainAfterWhatItFollows(t *testing.T) {
	t.Parallel()
	const a, c = "id: a, command: RAN", "id: c, command: RAN, depends_on: [a, b]"
	first := []string{a, "id: b, command: RAN", c}
	for name, test := range map[string]struct {
		first, second, redo []string
		ran                 string
	}{
		"a new task before it":    {second: []string{a + ", depends_on: n", first[1], c, "id: n, command: RAN"}, ran: "n a c"},
		"a new task after it":     {second: append(first[:3:3], "id: n, command: RAN, depends_on: c"), ran: "n"},
		"a new task that is done": {second: []string{a, first[1] + ", depends_on: n", c, "id: n, command: RAN, done: true"}, ran: "b c"},
		"a task that has gone":    {second: []string{a, "id: c, command: RAN, depends_on: a"}},
		"--redo":                  {second: first, redo: []string{"b"}, ran: "b c"},
		"a check that is once":    {second: []string{a, first[1], c + ", once: true"}, redo: []string{"b"}, ran: "b"},
		"--redo of a done task":   {second: []string{a, first[1], c + ", done: true"}, redo: []string{"c"}, ran: "c"},
		"done is taken off":       {first: []string{a + ", done: true"}, second: []string{a}, ran: "a"},
		"a server that is started for a later task": {
			first:  []string{a + ", keep_running: true", "id: b, command: RAN, depends_on: a"},
			second: []string{a + ", keep_running: true", "id: b, command: RAN, depends_on: a", c}, ran: "a c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if test.first == nil {
				test.first = first
			}
			f.run("", test.first...)
			f.ran()
			f.options.Redo = test.redo
			f.equal("the outcome", f.run("", test.second...).Outcome, GoalAchieved)
			f.equal("the tasks that ran", f.ran(), test.ran)
			f.options.Redo = nil
			f.resume()
			f.equal("the tasks of a third run", f.ran(), "")
		})
	}
}

func TestAMarkDoesNotOutliveAFailure(t *testing.T) {
	f := newFixture(t)
	f.wantEnd(f.run("", "id: a, command: RAN", "id: b, command: RAN; false, depends_on: a, done: true"), "partially_achieved: passed failed(command_failed)")
	f.wantEnd(f.resume(), "partially_achieved: passed failed(command_failed)")
	f.equal("the tasks that ran", f.ran(), "a b b")
}

func TestBoxesFollowTheirTasks(t *testing.T) {
	f := newFixture(t)
	const boxes = "- [%s] VE1 [VERIFY] One\n  - **Verify**: `RAN`\n- [%s] VE2 [VERIFY] Two\n  - **Verify**: `RAN; test ! -e broken`\n"
	ticks := func() (marks string) {
		for _, task := range f.load().Tasks {
			marks += fmt.Sprint(task.Done, " ")
		}
		return marks
	}
	f.wantEnd(f.runText(fmt.Sprintf(boxes, " ", " ")), "goal_achieved: passed passed")
	f.equal("the ticks", ticks(), "true true ")
	f.ran()

	f.repo.Write("broken", "")
	f.wantEnd(f.runText(fmt.Sprintf(boxes, " ", "x")), "partially_achieved: passed failed(dod_failed)")
	f.equal("the tasks that ran once the first was unticked", f.ran(), "VE1 VE2")
	f.equal("the ticks after a failure", ticks(), "true false ")

	c := f.runText(fmt.Sprintf(boxes, "x", "x"))
	f.wantEnd(c, "goal_achieved: passed passed")
	f.equal("the tasks that ran once a person had ticked the second", f.ran(), "")
	f.equal("its ground", fmt.Sprint(c.Evidence["VE2"].RestsOn), "[person]")
}

func TestWorkThatIsAddedDuringARunIsNotAchieved(t *testing.T) {
	f := newFixture(t)
	c := f.run("", fmt.Sprintf(`id: a, command: "echo '- {id: b, command: pwd}' >>%s"`, f.file()))
	f.wantEnd(c, "insufficient_evidence: passed pending")
	f.wantEnd(f.resume(), "goal_achieved: passed passed")
}

func TestAnswers(t *testing.T) {
	f := newFixture(t)
	tasks := []string{"id: a, command: RAN; false", "id: b, command: RAN, depends_on: a"}
	f.wantEnd(f.run("", tasks...), "blocked: failed(command_failed) blocked(dependency_failed)")
	for _, refused := range []struct{ id, choice, why string }{
		{"a", "approve", "no correction"}, {"a", "yes", "not a choice"}, {"a", "note:try harder", "calls no model"}, {"q1", "x", "no task or open blocker"},
	} {
		if err := f.answer(refused.id, refused.choice); err == nil || !strings.Contains(err.Error(), refused.why) {
			t.Errorf("%+v gave %v", refused, err)
		}
	}
	if _, err := TakeAnswers(t.Context(), f.load(), f.options, []Answer{{ID: "a", Choice: Skip}, {ID: "b", Choice: "yes"}}); err == nil {
		t.Error("a bad answer was taken")
	}
	f.wantEnd(f.assess(), "blocked: failed(command_failed) blocked(dependency_failed)")

	f.check(f.answer("a", Skip))
	f.wantEnd(f.resume(), "goal_achieved: skipped passed")
	f.check(f.answer("a", Retry))
	f.wantEnd(f.resume(), "partially_achieved: failed(command_failed) passed")
	f.equal("the tasks that ran", f.ran(), "a b a")
}

func TestAPlanOfWhichNothingPassedIsNotAchieved(t *testing.T) {
	f := newFixture(t)
	f.wantEnd(f.run("", "id: a, command: 'false', optional: true"), "blocked: failed(command_failed)")
}

func TestAServerThatFailsToStartAgainIsNoNews(t *testing.T) {
	f := newFixture(t)
	tasks := []string{"id: a, keep_running: true, command: RAN; test ! -e busy", "id: b, depends_on: a, command: RAN"}
	f.run("", tasks...)
	f.repo.Write("busy", "")
	f.run("", append(tasks, "id: c, depends_on: b, command: RAN")...)
	f.repo.Git("clean", "--force")
	f.ran()
	f.resume()
	f.equal("the tasks that ran", f.ran(), "a c")
}

func TestARecordFollowsItsTaskThroughEdits(t *testing.T) {
	f := newFixture(t)
	box := func(mark, id, title, check string) string {
		return fmt.Sprintf("- [%s] %s [VERIFY] %s\n  - **Verify**: `RAN%s`\n", mark, id, title, check)
	}
	f.runText(box(" ", "VE1", "Oen", "") + box(" ", "VE2", "Two", "") + box(" ", "VE3", "Deploy", "; false"))
	f.check(f.answer("VE3", Skip))
	f.ran()
	c := f.runText(box("x", "VE1", "One", "") + box("x", "VE2", "Two", "") + box(" ", "VE3", "New", "") + box(" ", "VE4", "Deploy", "; false"))
	f.wantEnd(c, "goal_achieved: passed passed passed skipped")
	f.equal("the tasks that ran", f.ran(), "VE3")
}

func TestAFileThatIsBrokenDuringARunIsNotAchieved(t *testing.T) {
	f := newFixture(t)
	f.wantEnd(f.run("", fmt.Sprintf(`id: a, command: "echo '- {id: b, command: pwd' >>%s"`, f.file())), "wrong_plan:")
}

func TestATaskThatIsRemovedDuringARunDoesNotStart(t *testing.T) {
	f := newFixture(t)
	c := f.run("", fmt.Sprintf(`id: a, command: "grep -v 'id: [b]' %[1]s >%[1]s.new; mv %[1]s.new %[1]s"`, f.file()), "id: b, depends_on: a, command: RAN")
	f.wantEnd(c, "goal_achieved: passed")
	f.equal("the tasks that ran", f.ran(), "")
}

func TestOpenBoxesThatAreNoTask(t *testing.T) {
	f := newFixture(t)
	const task = "- [ ] VE1 [VERIFY] One\n  - **Verify**: `RAN`\n\n## Later\n\n"
	c := f.runText(task + "- [ ] Tell the team\n")
	f.wantEnd(c, "goal_achieved: passed")
	f.wantWarning(c, "on these lines: 6")
	f.wantEnd(f.runText(task+"- [ ] TASK-2 Tell the team\n"), "partially_achieved: passed")
}

func TestATaskThatIsMarkedDoneDuringARunDoesNotStart(t *testing.T) {
	f := newFixture(t)
	c := f.run("", fmt.Sprintf(`id: a, command: "sed -i.old 's/done: [f]alse/done: true/' %s"`, f.file()), "id: b, depends_on: a, done: false, command: RAN")
	f.wantEnd(c, "goal_achieved: passed passed")
	f.equal("the tasks that ran", f.ran(), "")
}

// onUpdate is an observer that stands for a person who acts at one moment of a run.
type onUpdate func(Update)

func (onUpdate) Begin(*plan.Plan, string) {}
func (act onUpdate) Update(u Update)      { act(u) }

func TestWorkThatIsAddedDuringTheLastChecksIsNotAchieved(t *testing.T) {
	f := newFixture(t)
	f.run("", "id: a, "+creates("x"))
	f.repo.Commit(map[string]string{"other": "other\n"})
	f.options.Observer = onUpdate(func(u Update) {
		if strings.HasPrefix(u.Message, "checking it on") {
			f.check(os.WriteFile(f.file(), []byte("tasks: [{id: b, command: pwd}]\n"), 0o600))
		}
	})
	f.wantEnd(f.resume(), "insufficient_evidence: pending")
}

func TestACriterionThatIsAddedDuringARunIsNotAchieved(t *testing.T) {
	f := newFixture(t)
	requirements := filepath.Join(f.dir, "requirements.md")
	f.check(os.WriteFile(requirements, []byte("- AC-1: It starts\n"), 0o600))
	c := f.runText("- [ ] VE1 [VERIFY] Edit\n  - **Verify**: `echo '- AC-2: It stops' >>" + requirements + "`\n" +
		"- [ ] V6 [VERIFY] AC checklist\n  - **Verify**: AC-1: `test -s README`\n")
	f.wantEnd(c, "insufficient_evidence: passed pending")
}
