package shell_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/shell"
)

func TestGatesMayHideAnotherPartsFailure(t *testing.T) {
	for command, want := range map[string]string{
		"a && b && c":                      "a b",
		"a; b":                             "",
		"a && echo done":                   "",
		"a || exit 1; b":                   "a",
		"set -eu; a; b":                    "a",
		"set -e; for d in x y; do a; done": "a",
		"a; s=$?; b":                       "a b",
		"a; s=$?; exit $s":                 "",
		"a || s=1; b || s=1":               "a b",
		"a || true; b":                     "",
		"a || b":                           "",
		"a && [[ -f x ]]":                  "a",
		"bash -c 'a && b'":                 "a",
	} {
		script, err := shell.Parse(command)
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, gate := range script.Gates() {
			for _, call := range gate.Calls() {
				names = append(names, call.Name)
			}
		}
		slices.Sort(names)
		if got := strings.Join(slices.Compact(names), " "); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}
