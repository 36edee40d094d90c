package text

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFailureLeavesOutWhatPassed(t *testing.T) {
	passes := strings.Repeat("--- PASS: TestOther (0.00s)\n", 50)
	const failed = "--- FAIL: TestAdd (0.00s)\n    calc_test.go:9: got 1\n"
	const thrown = "Error: no\n    at add (src/calc.js:2:9)\n"
	for name, test := range map[string][2]string{
		"tests that passed":  {passes + failed + passes, gap + failed + gap},
		"a runner's frames":  {thrown + strings.Repeat("    at run (node_modules/a/node_modules/jest/run.js:1:1)\n", 30), thrown + gap},
		"a short output":     {"--- PASS: TestOther (0.00s)\n" + failed, "--- PASS: TestOther (0.00s)\n" + failed},
		"no sign of trouble": {passes, passes},
	} {
		if got := Failure(test[0], 4000); got != test[1] {
			t.Errorf("%s: got %q, want %q", name, got, test[1])
		}
	}
}

// numbered returns n lines, each with its own number.
func numbered(format string, n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, format+"\n", i)
	}
	return lines.String()
}

// worded is like numbered, but spells each number in letters, so that no two lines look alike.
func worded(format string, n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, format+"\n", string([]byte{'a' + byte(i/26), 'a' + byte(i%26)}))
	}
	return lines.String()
}

func TestNoiseDoesNotCrowdOutAFailure(t *testing.T) {
	const failed = "--- FAIL: TestAdd (0.00s)\n    calc_test.go:9: got 1\n"
	for name, noise := range map[string]string{
		"lines that look alike": numbered("Error in try %d", 300),
		"lines that take turns": numbered("Error in try %d\nwaiting", 300),
		"a log":                 worded("2026/01/02 03:04:05 ERROR no user %s", 300),
		"Python's log":          worded("ERROR:root:no user %s", 300),
		"warnings":              worded("w.c:2:7: warning: unused variable %[1]s\n    2 | int %[1]s;", 300),
	} {
		if got := Failure(noise+failed+noise, 2000); !strings.Contains(got, failed) || len(got) > 2000 {
			t.Errorf("%s: got %d bytes:\n%s", name, len(got), got)
		}
	}
}

func TestLookAlikesAreFoldedOnlyToMakeRoom(t *testing.T) {
	output := numbered("FAIL: case %2d", 100)
	if got := Failure(output, len(output)); got != output {
		t.Errorf("with room for all, got %s", got)
	}
	want := numbered("FAIL: case %2d", 5) + "[... 94 lines like those above]\nFAIL: case 99\n"
	if got := Failure(output, len(output)-1); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAHugeLineKeepsBothEnds(t *testing.T) {
	got := Failure("AssertionError: "+strings.Repeat("é", 9000)+" differs\n", 1001)
	if !strings.HasPrefix(got, "AssertionError: ") || !strings.HasSuffix(got, " differs\n") || len(got) > 1001 || !utf8.ValidString(got) {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}
