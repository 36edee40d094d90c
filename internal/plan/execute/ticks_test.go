package execute

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// boxes is a plan with one host task for each of the marks.
func boxes(marks string) (text string) {
	for i, mark := range marks {
		text += fmt.Sprintf("- [%c] VE%d [VERIFY] Step %[2]d\n  - **Verify**: `echo %[2]d >>../ran; test ! -e ../stop%[2]d`\n", mark, i+1)
	}
	return text
}

// trackedPlan returns a fixture whose plan is committed in its repository.
func trackedPlan(t *testing.T, marks string) *fixture {
	f := newFixture(t)
	f.dir, f.plan = filepath.Dir(f.repo.Dir), filepath.Join(f.repo.Dir, "tasks.md")
	f.repo.Commit(map[string]string{"tasks.md": boxes(marks)})
	return f
}

func TestAnUntickAfterAResetIsThePersons(t *testing.T) {
	f := trackedPlan(t, " ")
	f.resume()
	f.repo.Git("reset")
	f.repo.Write("tasks.md", boxes(" "))
	later := time.Now().Add(time.Minute)
	f.check(os.Chtimes(f.plan, later, later))
	f.resume()
	f.equal("the runs after an untick", f.ran(), "1 1")

	f.repo.Commit(map[string]string{"tasks.md": boxes("x")})
	f.repo.Git("reset", "--hard")
	f.repo.Commit(map[string]string{"tasks.md": boxes(" ")})
	f.resume()
	f.equal("the runs after an untick that is committed", f.ran(), "1")
}

func TestAStashDuringARunUnticksNothing(t *testing.T) {
	f := trackedPlan(t, "  ")
	f.options.Observer = onUpdate(func(u Update) {
		if u.Task == "VE2" && u.Status == Passed {
			f.repo.Git("stash")
		}
	})
	f.wantEnd(f.resume(), "goal_achieved: passed passed")
	f.equal("the plan", f.repo.Read("tasks.md"), boxes("xx"))
}

func TestOnlyAPersonsTicksCountOnAnotherBranch(t *testing.T) {
	f := trackedPlan(t, " ")
	f.options.Branch = "main"
	f.resume()
	f.repo.Commit(map[string]string{"tasks.md": boxes("xx  ")})
	f.repo.Git("switch", "--create", "other")
	f.repo.Commit(map[string]string{"tasks.md": boxes("xx x")})
	f.repo.Write("tasks.md", boxes("xxxx"))
	f.wantEnd(f.assess(), "insufficient_evidence: passed passed passed pending")
}
