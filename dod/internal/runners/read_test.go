package runners

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

// summarise writes each test as a sign for its status, and its name.
func summarise(report Report) string {
	var all []string
	for _, test := range report.Tests {
		all = append(all, fmt.Sprintf("%c%s", "+-~!?="[test.Status], test.Name))
	}
	return strings.Join(all, "|")
}

func TestReadTAP(t *testing.T) {
	const offPlan = "?a TAP stream that did not keep to its plan"
	for output, want := range map[string]string{
		"1..3\nok 1 - a # time=3ms\nnot ok 2 b in 12ms\nok\n":             "+a|-b|+(no description)",
		"not ok 1 a # TODO later\nok 2 b # skip\nok 3 c \\# skip\n1..3\n": "~a|~b|+c \\# skip",
		"1..2\nok 1 a\n":                                                    "+a|" + offPlan,
		"TAP version 13\nok 1 a\n":                                          "+a|" + offPlan,
		"ok 1 a\nok 2 b\n":                                                  "+a|+b",
		"1..1\nok 1 a\nok 1 b\n1..1\n1..1\nok 1 c\n":                        "+a|+b|+c",
		"1..1\nok 1 a\nBail out! no database\n":                             "+a|?a TAP stream that bailed out",
		"1..1\n    not ok 1 b\n    1..1\nok 1 a\n":                          "-a > b|=a",
		"1..1\nnot ok 1 - a {\n    not ok 1 - b\n    1..1\n}\n":             "-a > b|=a",
		"1..1\nok 1 a\n  ---\n  text: |\n    not ok 1 quoted\n  ...\n":      "+a",
		"1..1\n    not ok 1 x\n      ---\n      tapCaught: y\nnot ok 1 a\n": "?a > x|-a",
		"ok\nok  \tcalc\t0.1s\nok 200\n":                                    "",
	} {
		if got := summarise(readTAP(lines(output))); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func TestNodesExpectedFailureIsNoPass(t *testing.T) {
	report := readNode(lines("✔ xf (1.216041ms) # EXPECTED FAILURE\nℹ pass 1\nℹ duration_ms 1\n"))
	if summarise(report) != "~xf" || report.Passed != 0 || report.Skipped != 1 {
		t.Errorf("got %+v", report)
	}
}

// A runner that is heard only while a test fails would seem to have gone once the test is fixed.
func TestOutputThatARunnerQuotesIsNoOtherRunners(t *testing.T) {
	const output = "Test project /a\n1/1 Test #1: a ....***Failed    0.01 sec\n1..1\nnot ok 1 inner\nTotal Test time (real) = 0.01 sec\n"
	reports := Plan{}.Read(Evidence{Output: output}, true)
	if len(reports) != 1 || summarise(reports[0]) != "-a" {
		t.Errorf("got %+v", reports)
	}
}

func TestAReportFileOlderThanTheRunIsNotRead(t *testing.T) {
	begun := time.Now()
	for age, want := range map[time.Duration]int{-time.Second: 1, time.Second: 0} {
		reports := Plan{}.Read(Evidence{
			Reports: fstest.MapFS{"any.0.1/stdout": {}, "any.0.1/begun": {ModTime: begun}},
			Written: fstest.MapFS{"build/test-results/test/TEST-A.xml": {Data: []byte(`<testsuite><testcase name="a"/></testsuite>`), ModTime: begun.Add(-age)}},
		}, false)
		if len(reports) != want {
			t.Errorf("with an age of %v: %+v", age, reports)
		}
	}
}

func TestUnittestsSummaryCountsATestOnceForAllItsFailedSubtests(t *testing.T) {
	report := readUnittest(lines("FAIL: test_a (m.T.test_a) (n=1)\nFAIL: test_a (m.T.test_a) (n=2)\nRan 2 tests in 0.1s\nFAILED (failures=2)\n"))
	if report.Passed != 1 || report.Failed != 1 {
		t.Errorf("got %+v", report)
	}
}
