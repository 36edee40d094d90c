package execute

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/retry"
)

const (
	commit = "git -c user.name=u -c user.email=u@localhost commit -m made"
	lands  = "apply_to_source: true, allow_no_blind_tests: true, "
)

// meanwhile returns a command that waits while a person does something.
func (f *fixture) meanwhile(gitArgs ...string) string {
	began, ended := filepath.Join(f.dir, "began"), filepath.Join(f.dir, "ended")
	go func() {
		err := retry.Policy{First: 20 * time.Millisecond, Within: 5 * time.Minute}.Do(f.t.Context(), func() error { return os.Remove(began) })
		if err == nil {
			f.repo.Git(gitArgs...)
			_ = os.WriteFile(ended, nil, 0o600) // without it the command times out
		}
	}()
	return fmt.Sprintf("timeout_seconds: 120, command: 'touch %s; until test -e %s; do sleep 0.1; done'", began, ended)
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
	const commits = "id: b, depends_on: a, command: RAN; git mv x y; " + commit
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

func TestAResetDuringACommandIsNotThatCommands(t *testing.T) {
	f := newFixture(t)
	c := f.run("", "id: a, "+lands+creates("x"), "id: b, depends_on: a, "+f.meanwhile("reset", "--hard", "HEAD~1"))
	f.wantEnd(c, "insufficient_evidence: pending passed")
}

func TestASwitchDuringACommandFailsIt(t *testing.T) {
	f := newFixture(t)
	onlyNamesIt := strings.Replace(f.meanwhile("switch", "--create", "hotfix"), "touch", "git branch --list hotfix; touch", 1)
	f.wantEnd(f.run("", "id: a, "+onlyNamesIt), "blocked: failed(command_failed)")
}

func TestThePlanFollowsItsOwnCommandToAnotherBranch(t *testing.T) {
	f := newFixture(t)
	f.repo.Commit(map[string]string{"start.sh": "git checkout topic --\n"})
	f.repo.Git("branch", "topic")
	const first = "id: a, command: sh start.sh"
	f.run("", first)
	f.repo.Git("switch", "main")
	f.wantEnd(f.run("", first, "id: b, depends_on: a, "+lands+creates("x")), "goal_achieved: passed passed")
	f.equal("the branches with the file", f.repo.Git("log", "--all", "--format=%D", "--", "x"), "topic")
}

func TestACommandsCommitThatIsRevertedDoesNotCount(t *testing.T) {
	f := newFixture(t)
	f.run("", "id: a, command: echo x >x; git add x; "+commit)
	f.repo.Git("revert", "--no-edit", "HEAD")
	f.wantEnd(f.resume(), "blocked: failed(branch_changed)")
}

func TestAPatchIsLostWithTheCommitThatCarriedIt(t *testing.T) {
	f := newFixture(t)
	f.run("", "id: a, "+creates("x"), "id: b, depends_on: a, "+lands+creates("y"))
	f.repo.Git("reset", "--hard", "HEAD~1")
	f.options.Redo = []string{"b"}
	f.wantEnd(f.resume(), "goal_achieved: passed passed")
	f.equal("the files", f.repo.Git("ls-tree", "--name-only", "HEAD", "x", "y"), "x\ny")
}

func TestTheLastHostCheckRunsAgainOnAChangedBranch(t *testing.T) {
	f := newFixture(t)
	f.run("", "id: a, command: RAN", "id: b, depends_on: a, definition_of_done: test ! -e bad")
	f.repo.Commit(map[string]string{"bad": "bad\n"})
	f.wantEnd(f.resume(), "partially_achieved: passed failed(dod_failed)")
	f.equal("the commands that ran", f.ran(), "a")
}

func TestWhereTheFinalGateRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ gate, task, end string }{
		"after host tasks only": {"'false'", "command: pwd", "partially_achieved: passed"},
		"on a target branch":    {"test ! -e x", "target_branch: topic, " + lands + creates("x"), "partially_achieved: passed"},
		"not where no work is":  {"test -e x", "command: pwd}\n- {id: b, target_branch: topic, " + lands + creates("x"), "goal_achieved: passed passed"},
		"with hidden files":     {"test ! -e README", "hidden: [README], blind_tests: [test -s x], " + creates("x"), "partially_achieved: passed"},
		"in the plan's folder":  {"test -s README", "cwd: sub, done: true, " + creates("x"), "goal_achieved: passed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.repo.Commit(map[string]string{"sub/keep": "keep\n"})
			f.wantEnd(f.runText(fmt.Sprintf("final_gate: %s\ntasks:\n- {id: a, %s}\n", c.gate, c.task)), c.end)
		})
	}
}

func TestAGateThatHasNotRunIsNoEvidence(t *testing.T) {
	f := newFixture(t)
	const tasks = "tasks: [{id: a, command: pwd}]\n"
	for _, earlier := range []string{"", "final_gate: test -s README\n"} {
		f.runText(tasks + earlier)
		f.check(os.WriteFile(f.file(), []byte(tasks+"final_gate: 'false'\n"), 0o600))
		f.wantEnd(f.assess(), "insufficient_evidence: passed")
	}
}

func TestAnEditOfThePlanExcusesNoCheckOfTheBranch(t *testing.T) {
	f := newFixture(t)
	a := "id: a, " + lands + changes("README", "start", "one")
	f.options.Observer = onUpdate(func(u Update) {
		if u.Status == Passed {
			f.repo.Commit(map[string]string{"README": "broken\n"})
			f.check(os.WriteFile(f.file(), []byte("tasks: [{"+a+"}]\n"), 0o600))
		}
	})
	f.wantEnd(f.run("", a, "id: b, depends_on: a, command: pwd"), "insufficient_evidence: passed")
}

func TestTasksThatAreBackedOutTogetherDoNotCount(t *testing.T) {
	f := newFixture(t)
	f.options.Apply = true
	weak := func(fields string) string {
		return "baseline: any, " + strings.Replace(fields, "grep -qx", "grep -q -e t -e", 1)
	}
	f.wantEnd(f.run("", "id: a, "+weak(changes("README", "start", "one")), "id: b, depends_on: a, "+weak(changes("README", "one", "two"))), "goal_achieved: passed passed")
	f.repo.Commit(map[string]string{"README": "start\n"})
	f.wantEnd(f.resume(), "blocked: failed(branch_changed) failed(branch_changed)")
}

func TestAHandCommittedPatchThatIsRevertedDoesNotLandAgain(t *testing.T) {
	f := newFixture(t)
	f.repo.Git("apply", "--index", f.run("", "id: a, "+creates("x")).CombinedPatch)
	f.repo.Commit(nil)
	f.options.Apply = true
	f.wantEnd(f.resume(), "goal_achieved: passed")
	f.repo.Git("revert", "--no-edit", "HEAD")
	f.wantEnd(f.resume(), "blocked: failed(branch_changed)")
}

func TestACommandsCommitsAreFollowedInAnyFolderAndThroughARedo(t *testing.T) {
	f := newFixture(t)
	f.options.Cwd = filepath.Join(f.dir, "my projéct")
	f.repo.Git("clone", ".", f.options.Cwd)
	f.run("", "id: a, command: 'RAN; for f in x y; do echo $f >$f; git add $f; "+commit+"; done; true'")
	f.options.Redo = []string{"a"}
	f.resume()
	f.options.Redo = nil
	f.repo.Git("-C", f.options.Cwd, "reset", "--hard", "HEAD~1")
	f.wantEnd(f.resume(), "goal_achieved: passed")
	f.equal("the runs of the command", f.ran(), "a a a")
}

func TestARenameIsNoUndoingButALikeFileOfAnotherTaskIsNoRename(t *testing.T) {
	f := newFixture(t)
	f.options.Apply = true
	same := func(name string) string {
		return "baseline: any, " + strings.NewReplacer("test -s "+name, "test -s README", `+`+name+`\n`, `+same\n`).Replace(creates(name))
	}
	f.run("", "id: a, "+same("x"), "id: b, depends_on: a, "+same("y"))
	f.repo.Git("mv", "x", "renamed")
	f.repo.Commit(nil)
	f.wantEnd(f.resume(), "goal_achieved: passed passed")
	f.repo.Git("rm", "renamed")
	f.repo.Commit(nil)
	f.wantEnd(f.resume(), "partially_achieved: failed(branch_changed) passed")
}

func TestACommandAtHomeDoesNotDrawTheGateFromTheWork(t *testing.T) {
	f := newFixture(t)
	other := filepath.Join(f.dir, "other")
	f.repo.Git("clone", ".", other)
	c := f.runText(fmt.Sprintf("final_gate: test ! -e x\ntasks:\n- {id: a, command: pwd}\n- {id: b, cwd: %q, %s}\n", other, creates("x")))
	f.wantEnd(c, "partially_achieved: passed passed")
}

func TestACommandMayTakeBackItsOwnCommit(t *testing.T) {
	f := newFixture(t)
	f.wantEnd(f.run("", "id: a, command: echo x >x; git add x; "+commit+"; git rm x; "+commit), "goal_achieved: passed")
}

func TestACommandsMergeOfAJobsCommitCanBeLost(t *testing.T) {
	f := newFixture(t)
	f.run("", "id: a, target_branch: topic, "+lands+creates("x"), "id: b, depends_on: a, branch: main, command: git merge topic")
	f.repo.Git("reset", "--hard", "HEAD~1")
	f.wantEnd(f.assess(), "insufficient_evidence: passed pending")
}

func TestALaterTaskMayUndoAHandCommittedPatch(t *testing.T) {
	f := newFixture(t)
	a := "id: a, " + changes("README", "start", "one")
	f.repo.Git("apply", "--index", f.run("", a).CombinedPatch)
	f.repo.Commit(nil)
	f.options.Apply = true
	f.wantEnd(f.run("", a, "id: b, depends_on: a, "+changes("README", "one", "start")), "goal_achieved: passed passed")
	f.wantEnd(f.assess(), "goal_achieved: passed passed")
}
