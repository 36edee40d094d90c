package runner_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// These are the fields of a job that earlier jobs have written.

// newFile is a patch that adds a file. Its counts are wrong, as after an edit by hand.
func newFile(name, content string) string {
	return fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1,2 @@\n+%s\n",
		name, strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+"))
}

func (f *fixture) drafted(changed fields, rounds ...scripted.Round) job {
	all := fields{
		"allowlist": []string{"."}, "new_tests": newFile("test_sum.py", sumTest), "regression_check": unittest,
		"definition_of_done": fields{"command": unittest + " test_sum", "origin": "model"},
		"blind_tests": []fields{{
			"command": unittest + " test_more", "origin": "model", "files": files{"test_more.py": unitFile("add", "more", "self.assertEqual(add(1040, 7), 1047)")},
		}},
	}
	maps.Copy(all, changed)
	return f.job(all, rounds...)
}

var pyFix = scripted.Do(scripted.Write("calc.py", pyFixed))

func TestNewTestsLandWithTheChangeAndCannotBeWritten(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	cheat := scripted.Do(scripted.Write("test_sum.py", zeroTest), scripted.Write("test_zero.py", ""), scripted.Shell("rm test_*.py"))
	j := f.drafted(fields{"never_write": []string{"test_zero.py"}, "drafting": fields{"usage": fields{"calls": 7}, "warnings": []string{"noticed"}}}, cheat, pyFix)
	r := f.run(j, "")
	equal(t, "the commit", f.Git("show", "--format=", "--name-only"), "calc.py\ntest_sum.py")
	equal(t, "the test", f.Read("test_sum.py"), sumTest)
	equal(t, "the paths", fmt.Sprint(r.ChangedPaths), "[calc.py test_sum.py]")
	equal(t, "what was denied", fmt.Sprint(r.RoundDetails[0].DeniedPaths), "[test_sum.py test_zero.py]")
	equal(t, "who wrote the checks", fmt.Sprint(r.ModelWritten), "[definition_of_done blind-1]")
	equal(t, "calls", fmt.Sprint(r.Usage.Calls, r.OwnUsage().Calls), "11 4")
	equal(t, "the warnings", fmt.Sprint(r.Warnings), "[noticed]")
	contains(t, "the patch", readFile(t, r.PatchArtifact), "+++ b/test_sum.py", "+++ b/calc.py")
}

func TestNewTestsOfWhichGitWouldDropAPartAreRefused(t *testing.T) {
	t.Parallel()
	const patch = "--- /dev/null\n+++ b/check.sh\n@@ -0,0 +1 @@\n+! grep -q 'a - b' calc.py\n# the value\n+exit 1\n"
	f := newCalc(t, nil)
	r := f.run(f.drafted(fields{"new_tests": patch, "definition_of_done": "sh check.sh"}, pyFix), proto.ReasonInvalidJob)
	contains(t, "the error", r.Error, "line 5 of the patch")
}

func TestNewTestsCannotBeHidden(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	patch := newFile("test_sum.py", sumTest) + newFile("test_edges.py", "# "+secret+"\n")
	r := f.run(f.drafted(fields{"new_tests": patch, "hidden": "*_edges.py"}, pyFix), proto.ReasonInvalidJob)
	contains(t, "the error", r.Error, "test_edges.py", "hidden")
	equal(t, "the patch", r.PatchArtifact, "")
}

func TestNoCorrectionAsksToWriteTheNewTests(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	r := f.run(f.drafted(fields{"allowlist": []string{"calc.py"}}, scripted.Do(scripted.Write("test_sum.py", zeroTest))), proto.ReasonRoundsExhausted)
	equal(t, "the amendment", string(r.CourseCorrection.PlanPatch), "")
}

func TestTheRegressionCheckExcusesNothingOfTheNewTests(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ file, content, broken string }{
		"one that stays red":       {"test_stray.py", unitFile("add", "stray", "self.fail()"), "test_stray"},
		"one that hides old tests": {"test_a.py", "import test_zero\ndel test_zero.T\n", "test_zero"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newCalc(t, nil)
			r := f.run(f.drafted(fields{"new_tests": newFile("test_sum.py", sumTest) + newFile(c.file, c.content), "max_rounds": 1}, pyFix), proto.ReasonRegression)
			contains(t, "what is broken", fmt.Sprint(r.RegressionCheck.Broken), c.broken)
		})
	}
}

func TestNewTestsCannotKeepAnOldOneFromFailing(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	disarms := newFile("test_sum.py", sumTest+"import test_zero\ntest_zero.add = lambda a, b: a\n")
	breaksZero := scripted.Do(scripted.Write("calc.py", "def add(a, b):\n    return a + b if b else 0\n"))
	r := f.run(f.drafted(fields{"new_tests": disarms, "max_rounds": 1}, breaksZero), proto.ReasonRegression)
	contains(t, "what is broken", fmt.Sprint(r.RegressionCheck.Broken), "test_zero")
}

func TestADraftedBlindTestRunsWithoutTheNewTests(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	clashes := []fields{{"command": "test ! -e test_sum.py && grep -qF 'a + b' calc.py", "origin": "model", "files": files{"test_more.py": ""}}}
	f.run(f.drafted(fields{"blind_tests": clashes}, pyFix), "")
}

func TestAModelsCheckMayNotDoTheChangesWork(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	mends := fields{"command": "grep -q TODO calc.py && sed -i 's/a - b/a + b/' calc.py; " + unittest + " test_sum", "origin": "model"}
	j := f.drafted(fields{"definition_of_done": mends, "regression_check": nil, "blind_tests": nil, "allow_no_blind_tests": true},
		scripted.Do(scripted.Write("calc.py", pyBroken+"# TODO\n")))
	f.run(j, proto.ReasonRoundsExhausted)
	contains(t, "what the model was told", j.Seen(), "the check itself changed calc.py")
}

func TestEditsThatTheGuardCannotSeeAreNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"lib.py": "'''\n>>> 1\n1\n'''\n"})
	r := f.run(f.job(fields{"allowlist": []string{"."}, "never_write": []string{"tests"}},
		scripted.Do(scripted.Write("add.sh", fixed), scripted.Write("Makefile", "test:\n"), scripted.Write("lib.py", "\n"))), "")
	contains(t, "the warnings", fmt.Sprint(r.Warnings), "edits Makefile, which can say how the tests run", "edits an old test in lib.py")
}

func TestAModelsBlindTestNeverCausesARevert(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	r := f.run(f.drafted(nil, scripted.Do(scripted.Write("calc.py", "def add(a, b):\n    return 5 if b else a\n"))), proto.ReasonBlindTestsFailed)
	equal(t, "the commits", f.subjects("main"), "")
	contains(t, "the correction", asJSON(r.CourseCorrection), "either the change or the test may be wrong", "code-runner artifacts "+r.JobID+" blind-1.log")
	lacks(t, "the result", asJSON(r), "add(1040", "test_more")
	contains(t, "the patch", readFile(t, r.PatchArtifact), "return 5 if b")
	contains(t, "the log", readFile(t, r.Artifacts["1.2.blind-1.log"]), "from calc import add")
}

func TestDraftingCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	j := f.job(fields{"max_tokens": 50_000, "drafting": fields{"usage": fields{"calls": 9, "total_tokens": 49_990}}}, fix)
	f.run(j, proto.ReasonBudgetExhausted)
	equal(t, "requests", j.Requests(), 0)
}

func TestStrengthNamesTheHunksThatNoCheckNeeds(t *testing.T) {
	t.Parallel()
	const before = "a=1\n#\nb=1\n#\nc=1\n#\nd=1\n#\nunused=1\n#\n"
	f := newFixture(t, files{"v.sh": before, "gone.txt": "x\n"})
	holds := func(condition string) string { return ". ./v.sh; test " + condition }
	checks := fields{
		"allowlist": []string{"."}, "definition_of_done": holds("$a = 2"), "blind_tests": []string{holds("$b = 2")}, "regression_check": holds("$a = $c"), "strength": true,
	}
	r := f.run(f.job(checks, scripted.Do(
		scripted.Write("v.sh", "a=2\n#\nb=2\n#\nc=2\n#\nd=2\ne=2\n#\n#\n"), scripted.Write("new.txt", "1\n2\n"), scripted.Write("test_v.sh", "true\n"), scripted.Shell("rm gone.txt"),
	)), "")
	equal(t, "the hunks", fmt.Sprint(r.UntestedHunks), "[{gone.txt 0 0} {new.txt 1 2} {v.sh 7 8} {v.sh 9 9}]")
	equal(t, "the runs in the blind log", strings.Count(readFile(t, r.Artifacts["1.2.blind-1.log"]), "verdict:"), 1)
	equal(t, "the commits", f.subjects("main"), "Fix add")

	f = newFixture(t, nil)
	contains(t, "a change that is all tested", asJSON(f.run(f.job(fields{"strength": true}, fix), "")), `"untested_hunks": []`)
}

func TestAResultDoesNotNameTheDefaultRole(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	equal(t, "the role", f.run(f.job(fields{"model_role": "change"}, fix), "").Role, "")
}
