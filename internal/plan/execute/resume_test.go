package execute

import (
	"fmt"
	"os"
	"strings"
	"testing"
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

func TestTheClosureIsForTheBranchAsItIs(t *testing.T) {
	t.Parallel()
	const landed = "goal_achieved: passed passed passed"
	for name, test := range map[string]struct {
		person          func(f *fixture)
		assessed, rerun string
		newCommits      string
	}{
		"a reset": {
			func(f *fixture) { f.repo.Git("reset", "--hard", "HEAD~2") },
			"insufficient_evidence: passed pending pending", landed, "2",
		},
		"a reset and other work": {
			func(f *fixture) {
				f.repo.Git("reset", "--hard", "HEAD~1")
				f.repo.Commit(map[string]string{"other": "other\n"})
			},
			"insufficient_evidence: passed passed pending", landed, "1",
		},
		"a squash": {
			func(f *fixture) {
				f.repo.Git("reset", "--soft", "HEAD~3")
				f.repo.Git("commit", "-m", "all")
			},
			landed, landed, "0",
		},
		"a revert": {
			func(f *fixture) { f.repo.Git("revert", "--no-edit", "HEAD") },
			"partially_achieved: passed passed failed(branch_changed)", "partially_achieved: passed passed failed(branch_changed)", "0",
		},
		"an edit that breaks an earlier task": {
			func(f *fixture) { f.repo.Commit(map[string]string{"x": "broken\n"}) },
			landed, "partially_achieved: passed failed(branch_changed) passed", "0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.options.Apply = true
			f.wantEnd(f.run("", "id: a, "+creates("x"), "id: b, depends_on: a, "+changes("x", "x", "new"), "id: c, depends_on: b, "+creates("y")), landed)
			test.person(f)
			tip := f.repo.Git("rev-parse", "HEAD")
			f.wantEnd(f.assess(), test.assessed)
			f.wantEnd(f.resume(), test.rerun)
			f.wantEnd(f.assess(), test.rerun)
			f.equal("the new commits", f.repo.Git("rev-list", "--count", tip+"..HEAD"), test.newCommits)
		})
	}
}

func TestACommandsOwnCommitsAreThePlans(t *testing.T) {
	f := newFixture(t)
	f.options.Apply = true
	const commits = "id: b, depends_on: a, command: RAN; git mv x y; git -c user.name=u -c user.email=u@localhost commit -m move"
	f.wantEnd(f.run("", "id: a, "+creates("x"), commits), "goal_achieved: passed passed")
	f.repo.Git("reset", "--hard", "HEAD~1")
	f.wantEnd(f.resume(), "goal_achieved: passed passed")
	f.equal("the runs of the command", f.ran(), "b b")
}

func TestAPatchThatAPersonCommittedIsNotLandedAgain(t *testing.T) {
	f := newFixture(t)
	c := f.run("", "id: a, "+creates("x"), "id: b, depends_on: a, "+changes("x", "x", "new"))
	f.repo.Git("apply", c.CombinedPatch)
	f.repo.Git("add", "x")
	tip := f.repo.Commit(nil)
	f.options.Apply = true
	c = f.resume()
	f.wantEnd(c, "goal_achieved: passed passed")
	f.equal("the combined patch", c.CombinedPatch, "")
	f.equal("the tip", f.repo.Git("rev-parse", "HEAD"), tip)

	f.repo.Git("reset", "--hard", "HEAD~1")
	f.wantEnd(f.resume(), "goal_achieved: passed passed")
	f.equal("the file after a reset", f.repo.Read("x"), "new\n")
}

func TestTheFinalGateJudgesAllPatchesTogether(t *testing.T) {
	f := newFixture(t)
	c := f.runText(fmt.Sprintf("final_gate: test ! -e x -o ! -e y\ntasks:\n- {id: a, %s}\n- {id: b, %s}\n", creates("x"), creates("y")))
	f.wantEnd(c, "partially_achieved: passed passed")
	f.wantEnd(f.assess(), "partially_achieved: passed passed")
}

func TestAResumedPlanStaysOnItsBranch(t *testing.T) {
	f := newFixture(t)
	f.options.Apply = true
	f.run("", "id: a, "+creates("x"))
	f.repo.Git("switch", "--create", "hotfix", "HEAD~1")
	tasks := []string{"id: a, " + creates("x"), "id: b, depends_on: a, " + creates("y"), "id: c, depends_on: b, command: test -s x -a -s y"}
	c := f.run("", tasks...)
	f.wantEnd(c, "goal_achieved: passed passed passed")
	f.wantWarning(c, "has hotfix checked out")
	f.equal("the files of hotfix", f.repo.Git("ls-tree", "--name-only", "hotfix", "x", "y"), "")

	f.options.Branch = "hotfix"
	f.wantEnd(f.resume(), "goal_achieved: passed passed passed")
	f.equal("the files of hotfix after --branch", f.repo.Git("ls-tree", "--name-only", "hotfix", "x", "y"), "x\ny")
}

func TestOnlyThePlansOwnCommandMovesItToAnotherBranch(t *testing.T) {
	t.Parallel()
	for command, end := range map[string]string{
		"git switch --create topic":         "goal_achieved: passed passed",
		"sh $CODE_RUNNER_RUN_DIR/../person": "blocked: failed(command_failed) blocked(dependency_failed)",
	} {
		t.Run(command, func(t *testing.T) {
			f := newFixture(t)
			f.options.Apply, f.options.RunDir = true, f.dir+"/run"
			f.check(os.WriteFile(f.dir+"/person", []byte("git switch --create topic\n"), 0o600))
			f.wantEnd(f.run("", "id: a, command: "+command, "id: b, depends_on: a, "+creates("x")), end)
			f.equal("the files of main", f.repo.Git("ls-tree", "--name-only", "main", "x"), "")
		})
	}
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
