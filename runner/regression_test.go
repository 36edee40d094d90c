package runner_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// The Python sample: add subtracts, and mul is right.
const (
	pyAdd, pyBadAdd = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return a - b\n"
	pyMul, pyBadMul = "def mul(a, b):\n    return a * b\n", "def mul(a, b):\n    return a + b\n"

	pyDoD, pySuite = "python3 -m unittest test_add", "python3 -m unittest"
)

// pyTest is a module with one test, whose body is a line.
func pyTest(name, body string) string {
	return "import unittest\nfrom calc import *\n\nclass T(unittest.TestCase):\n    def test_" + name + "(self):\n        " + body + "\n"
}

func newPython(t *testing.T, more files) *fixture {
	t.Helper()
	testenv.NeedTool(t, "python3")
	all := files{
		".gitignore": "__pycache__/\n", "calc.py": pyBadAdd + pyMul,
		"test_add.py": pyTest("add", "self.assertEqual(add(2, 3), 5)"), "test_mul.py": pyTest("mul", "self.assertEqual(mul(2, 3), 6)"),
	}
	maps.Copy(all, more)
	return newFixture(t, all)
}

func (f *fixture) pyJob(changed fields, rounds ...scripted.Round) job {
	all := fields{"allowlist": "*.py", "definition_of_done": pyDoD, "blind_tests": "true"}
	maps.Copy(all, changed)
	return f.job(all, rounds...)
}

func calc(code string) scripted.Round { return scripted.Do(scripted.Write("calc.py", code)) }

// pyPatch returns the patch that gives calc.py that text.
func (f *fixture) pyPatch(code string) string {
	f.Write("calc.py", code)
	patch := f.Git("diff") + "\n"
	f.Git("checkout", "calc.py")
	return patch
}

// runCounting is run, and also counts the events with each message.
func (f *fixture) runCounting(j job, want proto.Reason) (*proto.Result, map[string]int) {
	f.t.Helper()
	said := map[string]int{}
	return f.deliver(f.t.Context(), runner.Request{Job: j.text, Events: func(e proto.Event) { said[e.Message]++ }}, want), said
}

func regressionOf(r *proto.Result) string {
	return strings.Join(strings.Fields(asJSON(r.RegressionCheck)), "")
}

func TestABrokenTestGoesBackToTheModelAndAnOldFailureDoesNot(t *testing.T) {
	t.Parallel()
	f := newPython(t, files{"test_ancient.py": pyTest("old", "self.fail('noise\\n' * 3000)")})
	j := f.pyJob(fields{"regression_check": pySuite}, calc(pyAdd+pyBadMul), calc(pyAdd+pyMul))
	r, said := f.runCounting(j, "")
	equal(t, "the summary", regressionOf(r), `{"passed":true,"broken":[],"already_failing":["test_ancient.T.test_old"],"flaky":[]}`)
	equal(t, "runs on the parent", said["running the regression check without the change"], 1)
	equal(t, "the first round's definition of done", r.RoundDetails[0].DoDPassed, true)
	contains(t, "the opening", j.Request(0), "a regression check runs too")
	contains(t, "the model's view", j.Seen(), "the definition of done passes, but", "Broken: test_mul.T.test_mul", "5 != 6")
	equal(t, "what landed", f.Read("calc.py"), pyAdd+pyMul)
}

func TestRoundsThatRunOutWithABrokenTestEndAsARegression(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	// The second round mends mul by giving up the task, which is no progress.
	r := f.run(f.pyJob(fields{"regression_check": pySuite}, calc(pyAdd+pyBadMul), calc(pyBadAdd+pyMul+"# no\n")), proto.ReasonRegression)
	equal(t, "the summary", regressionOf(r), `{"passed":false,"broken":["test_mul.T.test_mul"],"already_failing":[],"flaky":[]}`)
	equal(t, "dod_passed", r.DoDPassed, true)
	equal(t, "the second round", r.RoundDetails[1].Status, "regressed")
	contains(t, "the evidence", r.CourseCorrection.Evidence.Output, "5 != 6")
	equal(t, "history", f.subjects("main"), "")
}

func TestAJobsPatchIsHeldToTheRegressionCheck(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	contract := fields{"regression_check": pySuite, "patch": f.pyPatch(pyAdd + pyBadMul), "max_rounds": 1}
	_, said := f.runCounting(f.pyJob(contract, scripted.Do()), proto.ReasonRegression)
	equal(t, "verdicts on the one tree", said["running the regression check"], 1)
	f.config.Backends, f.config.DefaultBackend = nil, ""
	equal(t, "dod_passed with no model", f.run(f.pyJob(contract), proto.ReasonRegression).DoDPassed, true)
	equal(t, "history", f.subjects("main"), "")
}

func TestTheRegressionCheckRunsAgainAfterAMerge(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	// The new test passes on the branch, and only the merge breaks it.
	person := func() { f.Commit(files{"test_zero.py": pyTest("zero", "self.assertEqual(add(1, 1), 0)")}) }
	r := f.run(f.pyJob(fields{"regression_check": pySuite, "max_rounds": 1}, after(person, calc(pyAdd+pyMul))), proto.ReasonRegression)
	equal(t, "the summary", regressionOf(r), `{"passed":false,"broken":["test_zero.T.test_zero"],"already_failing":[],"flaky":[]}`)
	equal(t, "the branch's code", f.Read("calc.py"), pyBadAdd+pyMul)
}

func TestARewrittenCommitIsHeldToTheRegressionCheck(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	amend := at(proto.StageBlindTests, func() {
		f.Write("test_mul.py", "")
		f.Git("commit", "-qa", "--amend", "--no-edit")
	})
	j := f.pyJob(fields{"regression_check": pySuite}, calc(pyAdd+pyMul))
	r := f.deliver(t.Context(), runner.Request{Job: j.text, Events: amend}, proto.ReasonConflict)
	contains(t, "the summary", regressionOf(r), `"broken":["test_mul.T.test_mul"]`)
	equal(t, "the branch's code", f.Read("calc.py"), pyBadAdd+pyMul)
}

func TestARegressionCheckThatNamesNoTests(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"secret.txt": "hidden\n"})
	contract := func(check string) job {
		return f.job(fields{"regression_check": check, "hidden": "secret.txt", "apply_to_source": nil, "max_rounds": 1}, fix)
	}
	r, said := f.runCounting(contract("test ! -e secret.txt"), "")
	equal(t, "runs on the parent", said["running the regression check without the change"], 0)
	equal(t, "warnings", len(r.Warnings), 0)
	f.run(contract("grep -q -- - add.sh"), proto.ReasonRegression)
	contains(t, "warnings", asJSON(f.run(contract("exit 1"), "").Warnings), "inconclusive")
}

func TestGitLooksTheSameToTheRegressionCheckOnBothSides(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	job := func(check string) job {
		return f.job(fields{"regression_check": check, "apply_to_source": nil, "max_rounds": 1}, scripted.Do(scripted.Write("add.sh", fixed+"# a space follows \n")))
	}
	contains(t, "warnings", asJSON(f.run(job("git symbolic-ref HEAD"), "").Warnings), "inconclusive")
	f.run(job("git diff --check HEAD~1"), proto.ReasonRegression)
	f.run(job("! git log -1 --format=%s | grep 'Fix add'"), proto.ReasonRegression)
}

func TestAStopAtTheFirstFailureHidesNoOtherTest(t *testing.T) {
	t.Parallel()
	f := newPython(t, files{"test_old.py": pyTest("old", "self.fail()")})
	r := f.run(f.pyJob(fields{"regression_check": pySuite + " --failfast"}, calc(pyAdd+pyMul)), "")
	equal(t, "the summary", regressionOf(r), `{"passed":true,"broken":[],"already_failing":["test_old.T.test_old"],"flaky":[]}`)
	lacks(t, "warnings", asJSON(r.Warnings), "inconclusive")
}

func TestAFileThatDoesNotLoadOnTheParentHidesNoOtherTest(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.NeedTool(t, "pytest")
	f := newPython(t, files{"calc.py": pyMul, "test_add.py": "from calc import add\n" + pyTest("add", "pass"), "test_old.py": pyTest("old", "self.fail()")})
	r := f.run(f.pyJob(fields{"regression_check": "pytest -q"}, calc(pyAdd+pyMul)), "")
	equal(t, "the summary", regressionOf(r), `{"passed":true,"broken":[],"already_failing":["test_old.py::T::test_old"],"flaky":[]}`)
}

func TestSourceThatReplacesAnAssertionPassesWithAWarning(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	r := f.run(f.pyJob(nil, calc("import unittest\nunittest.TestCase.assertEqual = lambda *args: None\n"+pyBadAdd+pyMul)), "")
	contains(t, "warnings", asJSON(r.Warnings), "calc.py is not a test, but its new line 2 replaces an assertion")
}

func TestARegressionCheckThatHangsIsTriedWithCI(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t, nil)
	check := fields{"command": `[ -n "$CI" ] || sleep 99; ! grep FIXME add.sh`, "timeout_seconds": 6}
	r := f.run(f.job(fields{"regression_check": check, "max_rounds": 1}, scripted.Do(scripted.Write("add.sh", fixed+"# FIXME\n"))), proto.ReasonRegression)
	contains(t, "warnings", asJSON(r.Warnings), "regression_check hung", "CI=true")
}

func TestATargetThatTurnsRedBesideAnOldFailureIsBroken(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "make")
	f := newPython(t, files{
		"test_old.py": pyTest("old", "self.fail()"),
		"Makefile":    "check: test lint\ntest:\n\t" + pySuite + "\nlint:\n\t! grep FIXME calc.py\n",
	})
	contract := fields{"regression_check": "make -k check", "max_rounds": 1, "apply_to_source": nil}
	r := f.run(f.pyJob(contract, calc(pyAdd+pyMul+"# FIXME\n")), proto.ReasonRegression)
	contains(t, "the error", r.Error, "lint")
	r = f.run(f.pyJob(contract, calc(pyAdd+pyMul)), "")
	contains(t, "warnings", asJSON(r.Warnings), "other steps")
}
