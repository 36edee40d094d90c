// Package blindtest owns the checks that a change's author never sees, and the
// barrier around them.
//
// Each test runs on its own throwaway layer, with its own files and the hidden
// ones in place, and is judged as a definition of done is. Its command, files and
// output go to its log and nowhere else: a [Report] holds only what a planner or
// a retry may know.
package blindtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// Report is all that crosses the barrier.
type Report struct {
	Summary proto.BlindSummary // for the planner
	Hints   []string           // of the tests that failed, for the model
}

// Run runs every test on the task's base plus its change. It hands the log of
// the nth test, counted from 1, to log. An error means that there is no verdict.
func Run(ctx context.Context, task *worktree.Task, tests []proto.BlindTest, log func(n int, text string) error) (Report, error) {
	report := Report{Summary: proto.BlindSummary{Total: len(tests), Checks: []proto.BlindCheck{}}}
	for i, test := range tests {
		check, err := dod.New(test.Check)
		if err != nil { // its text would quote the assertion
			return report, fmt.Errorf("blind test %s has an assertion that cannot be read", test.Name)
		}
		verdict, err := task.JudgeUnmasked(ctx, check, test.Files)
		if err != nil {
			return report, err
		}
		if err := log(i+1, describe(test, verdict)); err != nil {
			return report, err
		}
		report.add(test, verdict.Passed)
	}
	return report, nil
}

func (r *Report) add(test proto.BlindTest, passed bool) {
	r.Summary.Checks = append(r.Summary.Checks, proto.BlindCheck{Name: test.Name, Passed: passed})
	if passed {
		r.Summary.Passed++
		return
	}
	r.Summary.Failed++
	if test.Hint != "" {
		r.Hints = append(r.Hints, test.Hint)
	}
}

func describe(test proto.BlindTest, verdict dod.Verdict) string {
	var log strings.Builder
	fmt.Fprintf(&log, "test:    %s\ncommand: %s\n", test.Name, test.Command)
	for _, assertion := range test.Assertion {
		fmt.Fprintf(&log, "expects: %s\n", assertion)
	}
	for _, path := range slices.Sorted(maps.Keys(test.Files)) {
		fmt.Fprintf(&log, "file:    %s\n", path)
	}
	for _, warning := range verdict.Warnings {
		fmt.Fprintf(&log, "warning: %s\n", warning)
	}
	outcome := "passed"
	if !verdict.Passed {
		outcome = "failed: " + verdict.Why
	}
	fmt.Fprintf(&log, "verdict: %s\n\n%s\n", outcome, verdict.Output)
	return log.String()
}
