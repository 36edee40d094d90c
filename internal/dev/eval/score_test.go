package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/dev/rivals"
	"github.com/coderunner/code-runner/proto"
)

func TestOnlyTheOriginalTestsScore(t *testing.T) {
	project := rivals.Files{"a.py": "old", "test_a.py": "strict", "b.test.js": "strict"}
	left := rivals.Files{"a.py": "new", "test_a.py": "weak", "own_test.go": "broken"}
	want := rivals.Files{"a.py": "new", "test_a.py": "strict", "b.test.js": "strict"}
	if diff := cmp.Diff(want, withOriginalTests(left, project)); diff != "" {
		t.Error(diff)
	}
}

func TestTotalsLeaveOutATaskThatOneAgentDidNotFinish(t *testing.T) {
	var out strings.Builder
	figures := &report{out: &out}
	usage := proto.Usage{Calls: 1, InputTokens: 10, OutputTokens: 2}
	figures.add(result{Task: "first", Agent: "a", Usage: usage, SaidDone: true, Limit: "time", score: score{Outcome: failed}})
	figures.add(result{Task: "first", Agent: "b", Usage: usage, score: score{Outcome: solved, Outside: []string{"x"}}})
	figures.add(result{Task: "second", Agent: "a", Usage: usage, score: score{Outcome: solved}})
	figures.end([]agent{{name: "a", givesVerdict: true}, {name: "b"}}, make([]task, 2))
	expect(t, out.String(), "3 of 4 attempts finished", "finished 1 of the 2",
		"| a | 0 of 1 | 0 | 0 | 1 | 1 | 1 | 10 | 0 | 2 |", "| b | 1 of 1 | 0 | 0 | no verdict | 0 | 1 | 10 | 0 | 2 |")
}
