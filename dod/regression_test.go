package dod_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/coderunner/code-runner/dod"
)

// goRun is what go test -v prints for a line such as "+A -B ~C": A passes, B fails and C
// is skipped. "*D" starts and never ends. The other words say how the run ends.
func goRun(line string) dod.Run {
	var out strings.Builder
	var run dod.Run
	end := "PASS\nok  \tp\t0.1s\n"
	for _, word := range strings.Fields(line) {
		status := map[byte]string{'+': "PASS", '-': "FAIL", '~': "SKIP"}[word[0]]
		if status != "" || word[0] == '*' {
			fmt.Fprintf(&out, "=== RUN   Test%s\n", word[1:])
		}
		if status != "" {
			fmt.Fprintf(&out, "--- %s: Test%s (0.00s)\n", status, word[1:])
		}
		switch {
		case status == "FAIL":
			run.ExitCode, end = 1, "FAIL\nFAIL\tp\t0.1s\n"
		case word == "panic":
			out.WriteString("panic: boom\n")
		case word == "unbuilt":
			run.ExitCode, end = 1, "=== RUN \nFAIL\tp [build failed]\n"
		case word == "elsewhere":
			end = "=== RUN   TestQ\n--- PASS: TestQ (0.00s)\nPASS\nok  \tq\t0.1s\n"
		case word == "timeout":
			run.ExitCode, run.TimedOut = 137, true
		case word == "zero":
			run.ExitCode = 0
		case word == "lint":
			run.ExitCode = 1
		}
	}
	run.Stdout = out.String() + end
	run.Output = run.Stdout
	return run
}

func TestWhoseFaultARedTestIs(t *testing.T) {
	check := newCheck(t, "go test -v")
	for name, c := range map[string]struct {
		parent, change, again, own string
		want, says                 string // want is broken, already failing and flaky
	}{
		"nothing is red":                     {parent: "+A", change: "+A +B", want: "pass [] [] []"},
		"red twice":                          {parent: "+A +B", change: "+A -B", again: "+A -B", want: "fail [B] [] []", says: "makes these fail"},
		"red on the parent too":              {parent: "+A -B", change: "+A -B", again: "+A -B", want: "pass [] [B] []"},
		"green the second time":              {parent: "+A +B", change: "+A -B", again: "+A +B", want: "pass [] [] [B]"},
		"another each time":                  {parent: "+A +B", change: "+A -B", again: "-A +B", want: "pass [] [] [A B]"},
		"red and then skipped":               {parent: "+A +B", change: "+A -B", again: "+A ~B", want: "fail [B] [] []"},
		"new and red":                        {parent: "+A -C", change: "+A -B -C", again: "+A -B -C", want: "fail [B] [C] []"},
		"gone":                               {parent: "+A +B", change: "+A", want: "fail [B] [] []", says: "skipped or gone"},
		"an old failure that is gone":        {parent: "+A -B", change: "+A", want: "fail [B] [] []"},
		"newly skipped":                      {parent: "+A +B ~C", change: "+A ~B ~C", want: "fail [B] [] []"},
		"renamed":                            {parent: "+A +B", change: "+A +B2", want: "fail [B] [] []"},
		"one of two with one name":           {parent: "+A -A", change: "-A -A", again: "-A -A", want: "fail [A] [] []"},
		"a varying id that is broken":        {parent: "+A/x1", change: "-A/y2", again: "-A/z3", want: "fail [A/y2] [] []"},
		"a varying id that was red":          {parent: "+B -A/x1", change: "+B -A/y2", again: "+B -A/z3", want: "pass [] [A/y2] []"},
		"a varying id that is green":         {parent: "+A/x1", change: "+A/y2", want: "pass [] [] []"},
		"a build that the change broke":      {parent: "+A -B", change: "unbuilt", again: "unbuilt", want: "fail [p A B] [] []"},
		"a build that was broken":            {parent: "unbuilt", change: "unbuilt", again: "unbuilt", want: "pass [] [p] []", says: "inconclusive"},
		"a parent that did not build":        {parent: "unbuilt", change: "+A -B", again: "+A -B", want: "fail [B] [] []", says: "did not run without"},
		"what did not build is left out":     {parent: "unbuilt", change: "elsewhere", want: "fail [p] [] []", says: "skipped or gone"},
		"a hang after an old failure":        {parent: "+A -B", change: "+A -B timeout", again: "+A -B timeout", want: "fail [] [B] []", says: "time limit"},
		"a hang on both sides":               {parent: "+A timeout", change: "+A timeout", again: "+A timeout", want: "pass [] [] []", says: "inconclusive"},
		"a hang that hides a test":           {parent: "+A +B timeout", change: "+A timeout", again: "+A timeout", want: "fail [B] [] []"},
		"a stop at an old failure":           {parent: "+A +C -B panic", change: "+A -B panic", again: "+A -B panic", want: "pass [] [B] []", says: "before it reached"},
		"a stop at a flaky test":             {parent: "+A +B", change: "-A panic", again: "+A -B", want: "fail [B] [] [A]"},
		"cut off on the parent":              {parent: "*B -A panic", change: "+A -B", again: "+A -B", want: "fail [B] [] []"},
		"red with no red test":               {parent: "+A", change: "+A lint", again: "+A lint", want: "fail [] [] []", says: "status 1"},
		"a last step that turns red":         {parent: "+A -B zero", change: "+A -B lint", again: "+A -B lint", want: "fail [] [B] []", says: "status 0"},
		"red behind a mended test":           {parent: "-A", change: "+A lint", again: "+A lint", want: "fail [] [] []", says: "now pass"},
		"red once with no red test":          {parent: "+A", change: "+A lint", again: "+A", want: "pass [] [] []", says: "flaky"},
		"red behind a flaky test":            {parent: "+A +B", change: "-A +B", again: "+A +B lint", want: "fail [] [] [A]", says: "status 1"},
		"red beside a flaky and an old test": {parent: "+A -B zero", change: "-A -B lint", again: "+A -B lint", want: "fail [] [B] [A]", says: "status 0"},
		"the task's own test":                {parent: "+B -A", change: "+B -A", again: "+B -A", own: "+A", want: "fail [A] [] []"},
		"a test that is meant to fail":       {parent: "+B", change: "+B -A", again: "+B -A", own: "-A", want: "pass [] [] []"},
	} {
		judge := func(line string) dod.Verdict { return check.Judge(goRun(line), nil) }
		runs := dod.RegressionRuns{Parent: judge(c.parent), Change: []dod.Verdict{judge(c.change)}, DoD: judge(c.own)}
		if c.again != "" {
			runs.Change = append(runs.Change, judge(c.again))
		}
		r := runs.Decide()
		got := fmt.Sprint(map[bool]string{true: "pass", false: "fail"}[r.Passed], " ", r.Broken, r.AlreadyFailing, r.Flaky)
		got = strings.ReplaceAll(got, "p.Test", "")
		said := r.Why + strings.Join(r.Warnings, "")
		if got != c.want || !strings.Contains(said, c.says) || r.Passed && c.says == "" && said != "" {
			t.Errorf("%s: got %s and %q, want %s and %q", name, got, said, c.want, c.says)
		}
	}
}

// SUITE has an old failure, and the change makes ./lint fail. Each command exits with
// a status that is not 0 both before and after, so the statuses tell nothing.
func TestAnOldFailureThatMayHideOtherStepsIsWarnedOf(t *testing.T) {
	need(t, "python3", "make")
	const suite = "python3 -m unittest"
	for command, warns := range map[string]bool{
		"SUITE && SUITE":                          true,
		"cd . && SUITE && ./lint":                 true,
		"bash -c 'SUITE && ./lint'":               true,
		"set -eu; SUITE; ./lint":                  true,
		"(set -e; SUITE; ./lint)":                 true,
		"bash -ec 'SUITE; ./lint'":                true,
		"make test":                               true,
		"SUITE; s=$?; ./lint && exit $s":          true,
		"./lint; a=$?; SUITE; exit $((a | $?))":   true,
		"./lint || s=1; SUITE || s=1; exit $s":    true,
		"./lint; s=$?; SUITE && exit $s":          true,
		"SUITE || { echo no; exit 1; }; ./lint":   true,
		"if SUITE; then ./lint; else exit 1; fi":  true,
		"t() { SUITE; }; t && ./lint":             true,
		"for d in a b; do SUITE || exit; done":    true,
		"SUITE":                                   false,
		"./ready && cd . && SUITE":                false,
		"SUITE && echo ok":                        false,
		"./ready; SUITE; SUITE":                   false,
		"set -e; ./ready; SUITE":                  false,
		"cd .; SUITE; s=$?; echo $s; exit $s":     false,
		"./ready || exit 1; SUITE || exit 1":      false,
		"if SUITE; then echo ok; else exit 1; fi": false,
		"SUITE || SUITE":                          false,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			check := newCheck(t, strings.ReplaceAll(command, "SUITE", suite))
			judge := func(lint string) dod.Verdict {
				dir := folder(t, files(
					"test_old.py", "import unittest\nclass T(unittest.TestCase):\n    def test_old(self): self.fail()\n",
					"Makefile", "test:\n\t"+suite+"\n\t./lint\n", "ready", "#!/bin/sh\n", "lint", "#!/bin/sh\n"+lint,
				))
				return check.Judge(execute(t, check.Script(), dir), nil)
			}
			change := judge("exit 1")
			r := dod.RegressionRuns{Parent: judge("exit 0"), Change: []dod.Verdict{change, change}}.Decide()
			warned := strings.Contains(strings.Join(r.Warnings, ""), "other steps")
			if len(r.AlreadyFailing) != 1 || warned != warns {
				t.Errorf("%+v", r)
			}
		})
	}
}

func decide(check *dod.Check, parent dod.Run, change ...dod.Run) dod.Regression {
	runs := dod.RegressionRuns{Parent: check.Judge(parent, nil)}
	for _, run := range change {
		runs.Change = append(runs.Change, check.Judge(run, nil))
	}
	return runs.Decide()
}

func TestFlakyTestsThatHideAStepInEachRunAreWarnedOf(t *testing.T) {
	r := decide(newCheck(t, "go test -v && ./lint"), goRun("+A +B"), goRun("-A +B"), goRun("+A -B"))
	if !r.Passed || !strings.Contains(strings.Join(r.Warnings, ""), "other steps") {
		t.Errorf("%+v", r)
	}
}

func TestAnOldFailureExcusesNoAssertion(t *testing.T) {
	check := newCheck(t, "go test -v", "not_contains:Leak", "contains:ok")
	if r := decide(check, goRun("+A -B"), goRun("+A +Leak -B"), goRun("+A +Leak -B")); r.Passed || !strings.Contains(r.Why, "Leak") {
		t.Errorf("an assertion that the change breaks: %+v", r)
	}
	if r := decide(check, goRun("+A -B"), goRun("+A -B"), goRun("+A -B")); !r.Passed {
		t.Errorf("an assertion that the old failure breaks: %+v", r)
	}
}

func TestAFixedTestDoesNotMakeUpForOneThatIsSkipped(t *testing.T) {
	const summary = "\nrunning 3 tests\n...\n%stest result: %s; 0 measured; 0 filtered out; finished in 0.00s\n"
	parent := printed(101, fmt.Sprintf(summary, "failures:\n    tests::adds\n\n", "FAILED. 2 passed; 1 failed; 0 ignored"))
	for counts, passes := range map[string]bool{"ok. 3 passed; 0 failed; 0 ignored": true, "ok. 2 passed; 0 failed; 1 ignored": false} {
		if r := decide(newCheck(t, "cargo test -q"), parent, printed(0, fmt.Sprintf(summary, "", counts))); r.Passed != passes {
			t.Errorf("%s: %+v", counts, r)
		}
	}
}

// Each runner's sample has one old failure, which a change fixes, hides or leaves.
func TestAFileThatDidNotLoadMaySkipItselfUnlessItIsTheTasks(t *testing.T) {
	check := newCheck(t, "pytest")
	judge := func(exit int, event string) dod.Verdict {
		events := `["pass", "test_a.py::test_a"]` + "\n" + event + "\n"
		reports := fstest.MapFS{"pytest.1.1/stdout": {}, "pytest.1.1/pytest.2.events": {Data: []byte(events)}}
		return check.Judge(dod.Run{ExitCode: exit, Reports: reports}, nil)
	}
	skipped := judge(0, `["skip", "test_b.py::test_b"]`)
	runs := dod.RegressionRuns{Parent: judge(1, `["broken", "test_b.py"]`), Change: []dod.Verdict{skipped}}
	if got := runs.Decide(); !got.Passed {
		t.Errorf("beside the task's own tests: %+v", got)
	}
	runs.DoD = skipped
	if got := runs.Decide(); got.Passed {
		t.Errorf("as the task's own tests: %+v", got)
	}
}

func TestRegressionsOfRealRunners(t *testing.T) {
	for _, r := range realRuns {
		t.Run(r.name, func(t *testing.T) {
			check, runs := r.check(t), replay(t, r.name)
			for _, c := range []struct {
				parent, change string
				passes         bool
			}{
				{"red", "red", true}, {"red", "fixed", true}, {"broken", "fixed", true},
				{"fixed", "red", false}, {"fixed", "skipped", false}, {"fixed", "gone", false}, {"red", "broken", false}, {"fixed", "exits", false},
			} {
				if _, captured := runs[c.change]; !captured {
					continue
				}
				change := check.Judge(runs[c.change], nil)
				got := dod.RegressionRuns{Parent: check.Judge(runs[c.parent], nil), Change: []dod.Verdict{change, change}}.Decide()
				if got.Passed != c.passes {
					t.Errorf("from %s to %s: %+v", c.parent, c.change, got)
				}
			}
		})
	}
}

func TestTheParentRunsOnlyIfItCouldHaveTests(t *testing.T) {
	for command, want := range map[string]bool{"./lint": false, "npm test": true, "node test.js": true} {
		green := newCheck(t, command).Judge(printed(0, ""), nil)
		if got := (dod.RegressionRuns{Change: []dod.Verdict{green}}).NeedParent(); got != want {
			t.Errorf("%s: the parent is needed: %t", command, got)
		}
	}
}

func TestScoresOrderChangesThatBreakOtherTests(t *testing.T) {
	check := newCheck(t, "go test -v", "contains:TestA", "contains:PASS", "contains:absent")
	nearly := check.Judge(goRun("+A"), nil).BeforeRegression()
	pass := newCheck(t, "go test -v").Judge(goRun("+A"), nil)
	breaking := func(tests ...string) float64 { return pass.WithRegression(dod.Regression{Broken: tests}).Score }
	scores := []float64{nearly.Score, breaking(), breaking("a", "b"), breaking("a"), pass.WithRegression(dod.Regression{Passed: true}).Score}
	for i := 1; i < len(scores); i++ {
		if scores[i] <= scores[i-1] {
			t.Errorf("the scores %v do not rise", scores)
		}
	}
}

func TestOnlyAContradictionIsFlaky(t *testing.T) {
	check := newCheck(t, "go test -v")
	for _, c := range []struct {
		own, other string
		flaky      bool
	}{
		{"+A", "-A +B", true},
		{"-A", "+A +B", true},
		{"+A", "+A -B", false},
		{"+A", "~A +B", false},
		{"+A", "+A -A", false},       // another test has the same name
		{"+A", "*A -B panic", false}, // it was cut off
		{"+A", "*A timeout", false},
	} {
		var seen dod.Sightings
		seen.AddOwn(check.Judge(goRun(c.own), nil))
		seen.Add(check.Judge(goRun(c.other), nil))
		if tests, flaky := seen.Flaky(); flaky != c.flaky {
			t.Errorf("%q and %q: flaky is %t, for %q", c.own, c.other, flaky, tests)
		}
	}
}
