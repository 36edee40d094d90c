package runner_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

const repositoryFile = ".code-runner.yaml"

func TestTheRepositorysDefaultsRunAtItsRoot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{
		"pkg/sub/add.sh": broken, ".gitignore": "made.txt\n",
		repositoryFile: "setup: echo $WORD$OTHER > made.txt\nenv: {WORD: repo, OTHER: repo}\n",
	})
	f.Write(repositoryFile, "setup: exit 1\n")
	r := f.run(f.job(fields{
		"cwd": filepath.Join(f.Dir, "pkg/sub"), "env": files{"OTHER": "job"},
		"definition_of_done": "grep -x repojob ../../made.txt && " + visibleCheck,
	}, fix), "")
	contains(t, "warnings", asJSON(r.Warnings), ".code-runner.yaml in the checkout differs")
}

func TestAnEmptySetupTurnsTheRepositorysOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{repositoryFile: "setup: exit 1\nregression_check: no-such-runner\n"})
	r := f.run(f.job(fields{"setup": ""}, fix), proto.ReasonDoDBroken)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors), "regression_check.command", "no-such-runner", repositoryFile)
	f.run(f.job(fields{"regression_check": false}, fix), proto.ReasonSetupFailed)
	f.run(f.job(fields{"regression_check": false, "setup": ""}, fix), "")
}

func TestABadRepositoryFileRefusesEveryJob(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	f.Write(repositoryFile, "env: {A: b}\nprotcet: [ci]\n")
	r := f.run(f.job(fields{"apply_to_source": nil}, fix), "")
	contains(t, "warnings", asJSON(r.Warnings), "has no effect; commit it")

	f.Git("add", "-A")
	f.Commit(nil)
	r = f.run(f.job(nil, fix), proto.ReasonRepoUnusable)
	contains(t, "error", r.Error, ".code-runner.yaml: line 2", "protect")

	link := filepath.Join(f.Dir, repositoryFile)
	if os.Remove(link) != nil || os.Symlink("notes.txt", link) != nil {
		t.Fatal("cannot make the link")
	}
	f.Git("add", "-A")
	f.Commit(nil)
	contains(t, "error", f.run(f.job(nil, fix), proto.ReasonRepoUnusable).Error, "link")
}

func TestAJobThatCouldWriteOnlyWhatIsProtectedIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{repositoryFile: "protect: [ci, '**/*.lock']\n", "ci/run": "x\n", "a.lock": "x\n"})
	for _, allowlist := range [][]string{{"ci"}, {"ci/*.yml", "a.lock"}, {"*.lock"}, {".CODE-runner.yaml"}} {
		r := f.run(f.job(fields{"allowlist": allowlist}, fix), proto.ReasonInvalidJob)
		contains(t, "error", r.Error, "is protected")
	}
	r := f.run(f.job(fields{"allowlist": []string{"ci", "*"}}, fix), "")
	contains(t, "warnings", asJSON(r.Warnings), "never writable: ci")
}

func TestNoPatchWritesTheRepositorysFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	const name = ".Code-Runner.yaml"
	patch := "--- /dev/null\n+++ b/" + name + "\n@@ -0,0 +1 @@\n+carry: [.env]\n"
	for _, field := range []string{"base_patches", "patch"} {
		r := f.run(f.job(fields{field: patch, "allowlist": "."}, fix), proto.ReasonInvalidJob)
		contains(t, "error", r.Error, field, name)
	}
}

const watches = `test -n "$CI" || sleep 60; `

func TestABaselineThatHangsIsTriedWithCI(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t, nil)
	done := fields{"command": watches + visibleCheck, "timeout_seconds": 6}
	r := f.run(f.job(fields{"definition_of_done": done, "blind_tests": `test "$CI" = true`}, fix), "")
	contains(t, "warnings", asJSON(r.Warnings), "CI=true")
}

func TestABaselineThatHangsEitherWayKeepsItsVariables(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t, files{"add.sh": "sleep 60\n"})
	done := fields{"command": visibleCheck, "timeout_seconds": 6}
	r := f.run(f.job(fields{"definition_of_done": done, "blind_tests": `test -z "$CI"`}, fix), "")
	lacks(t, "warnings", asJSON(r.Warnings), "CI=true")
}

func TestAResumedJobKeepsCIAndTheRepositorysDefaults(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t, files{repositoryFile: "env: {WORD: repo}\n"})
	done := fields{"command": watches + visibleCheck, "timeout_seconds": 6}
	j := f.job(fields{"job_id": "j", "definition_of_done": done, "blind_tests": `test "$CI $WORD" = "true repo"`}, fix)
	record := &memoryJournal{}
	f.die(runner.Request{Job: j.text, Journal: record, Events: at(proto.StageBlindTests, runtime.Goexit)})
	r := f.deliver(t.Context(), runner.Request{Job: j.text, Journal: record, Resume: record.last}, "")
	contains(t, "warnings", asJSON(r.Warnings), "CI=true")
	equal(t, "history", f.subjects("main"), "Fix add")
}

func TestTheRepositorysRegressionCheckSeesBeyondTheJobsFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"pkg/add.sh": broken, "all.sh": `test "$(sh pkg/add.sh 4 0)" = 4`, repositoryFile: "regression_check: sh all.sh\n"})
	inPkg := fields{"cwd": filepath.Join(f.Dir, "pkg"), "max_rounds": 1}
	f.run(f.job(inPkg, fake), proto.ReasonRegression)
	f.run(f.job(inPkg, fix), "")
}
