package runner_test

import (
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

// The task's own test is red on every parent here, so a command of several steps stops early there.
func TestStepsThatAFailedTestKeptFromRunningAreJudgedToo(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.NeedTool(t, "make")
	const (
		lint, mulSuite = "! grep FIXME *.py", "python3 -m unittest test_mul"
		suiteThenLint  = pySuite + " && " + lint
		other          = "    def test_other(self): pass\n"
		broken         = proto.ReasonRegression
	)
	old, oldLint, twoTests := pyTest("old", "self.fail()"), "# FIXME\n", pyTest("mul", "self.assertEqual(mul(2, 3), 6)")+other
	right, breaksLint := calc(pyAdd+pyMul), calc(pyAdd+pyMul+"# FIXME\n")
	skips := scripted.Do(scripted.Write("calc.py", pyAdd+pyBadMul), scripted.Write("test_mul.py", pyTest("mul", "self.skipTest('later')")+other))
	for name, c := range map[string]struct {
		more  files
		check string
		round scripted.Round
		want  proto.Reason
		says  string // in the error or a warning. Without it, no warning is about the check
	}{
		"a step that the change breaks":   {check: suiteThenLint, round: breaksLint, want: broken},
		"the same, behind a launcher":     {more: files{"run_tests.sh": suiteThenLint}, check: "sh run_tests.sh", round: breaksLint, want: broken},
		"the same, behind an old failure": {more: files{"test_old.py": old}, check: suiteThenLint, round: breaksLint, want: broken},
		"the same, with merged statuses":  {more: files{"test_old.py": old}, check: pySuite + "; s=$?; " + lint + " && exit $s", round: breaksLint, want: broken},
		"the same, inside a target": {
			more: files{"test_old.py": old, "Makefile": "all:\n\t" + pySuite + "\n\t" + lint + "\n"}, check: "make all", round: breaksLint, says: "other steps",
		},
		"the same, as a target of make -k before another step": {
			more:  files{"test_old.py": old, "Makefile": "check: test lint\ntest:\n\t" + pySuite + "\nlint:\n\t" + lint + "\n"},
			check: "make -k check && python3 -c 'import calc'", round: breaksLint, want: broken, says: "targets of make",
		},
		"the same, as a launcher that gives the status": {
			more: files{"test_old.py": old, "Makefile": "check:\n\t" + lint + "\n"}, check: pySuite + "; make check; s=$?; exit $s", round: breaksLint, want: broken,
		},
		"a test that is skipped, where only a change is tested": {
			more: files{"test_mul.py": twoTests}, check: "git diff --quiet HEAD~1 || " + pySuite, round: skips, says: "tests in test_mul.py",
		},
		"a green step behind an old failure": {more: files{"test_old.py": old}, check: suiteThenLint, round: right},
		"a step that was failing before":     {more: files{"old.py": oldLint}, check: suiteThenLint, round: right, says: "inconclusive"},
		"the same, after a semicolon":        {more: files{"old.py": oldLint}, check: pySuite + "; " + lint, round: right, says: "inconclusive"},
		"the same, beside an old failure":    {more: files{"old.py": oldLint, "test_old.py": old}, check: suiteThenLint, round: right, says: "inconclusive"},
		"the same, as a target": {
			more: files{"old.py": oldLint, "Makefile": "lint:\n\t" + lint + "\n"}, check: pySuite + " && make lint", round: right, says: "inconclusive",
		},
		"the same, under make -k": {
			more:  files{"old.py": oldLint, "Makefile": "check: test lint\ntest:\n\t" + pySuite + "\nlint:\n\t" + lint + "\n"},
			check: "make -k check", round: right, says: "inconclusive",
		},
		"a new test beside an old failure in a later step": {
			more: files{"test_old.py": old}, check: pyDoD + " && python3 -m unittest test_old && " + mulSuite, says: "other steps",
			round: scripted.Do(scripted.Write("calc.py", pyAdd+pyMul), scripted.Write("test_new.py", pyTest("new", "pass"))),
		},
		"a test that breaks behind an old failure": {
			more: files{"test_old.py": old}, check: "python3 -m unittest test_old && " + mulSuite, round: calc(pyAdd + pyBadMul), want: broken, says: "test_mul",
		},
		"a test that breaks, and was red in a later step": {
			more:  files{"test_mul.py": pyTest("mul", "import os; self.assertEqual(mul(2, 3), 7 if os.getenv('STRICT') else 6)")},
			check: pySuite + " && STRICT=1 " + mulSuite, round: calc(pyAdd + pyBadMul), want: broken, says: "test_mul",
		},
		"a test that goes beside an old failure": {
			more:  files{"test_old.py": old, "test_goes.py": pyTest("goes", "pass") + "import calc\nif hasattr(calc, 'GONE'): del T\n"},
			check: suiteThenLint, round: calc(pyAdd + pyMul + "GONE = 1\n"), want: broken, says: "test_goes",
		},
		"a test that is skipped in a later step": {more: files{"test_mul.py": twoTests}, check: pyDoD + " && " + mulSuite, round: skips, want: broken, says: "skipped or gone"},
		"the same, inside a launcher": {
			more: files{"test_mul.py": twoTests, "Makefile": "test:\n\t" + pyDoD + "\n\t" + mulSuite + "\n"}, check: "make test", round: skips, says: "tests in test_mul.py",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newPython(t, c.more)
			r := f.run(f.pyJob(fields{"regression_check": c.check, "max_rounds": 1, "apply_to_source": nil, "blind_tests": nil}, c.round), c.want)
			contains(t, "the error and warnings", r.Error+asJSON(r.Warnings), c.says)
			if c.says == "" {
				lacks(t, "warnings", asJSON(r.Warnings), "regression_check")
			}
		})
	}
}

func TestTestsThatGoFromAFileThatDidNotLoadAreWarnedOf(t *testing.T) {
	t.Parallel()
	const both = "from calc import add\n"
	f := newPython(t, files{"calc.py": pyMul, "test_add.py": both + pyTest("add", "pass") + "    def test_more(self): pass\n"})
	job := fields{"regression_check": pySuite, "blind_tests": pySuite + " -v", "apply_to_source": nil}
	r := f.run(f.pyJob(job, scripted.Do(scripted.Write("calc.py", pyAdd+pyMul), scripted.Write("test_add.py", both+pyTest("add", "pass")))), "")
	contains(t, "warnings", asJSON(r.Warnings), "tests in test_add.py, and regression_check", "tests in test_add.py, and blind test")
	lacks(t, "warnings", asJSON(f.run(f.pyJob(job, calc(pyAdd+pyMul)), "").Warnings), "tests in test_add.py")
}

func TestAnOldFailureThatMayBeABasePatchsIsWarnedOf(t *testing.T) {
	t.Parallel()
	f := newPython(t, nil)
	job := fields{"regression_check": pySuite, "base_patches": []string{f.pyPatch(pyBadAdd + pyBadMul)}}
	contains(t, "warnings", asJSON(f.run(f.pyJob(job, calc(pyAdd+pyBadMul)), "").Warnings), "base_patches may be what broke test_mul.T.test_mul")
}
