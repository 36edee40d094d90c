package text

import (
	"strings"
	"testing"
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
