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

	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// Report is all that crosses the barrier.
type Report struct {
	Summary proto.BlindSummary // for the planner
	Hints   []string           // of the tests that failed, for the model
}

// Run runs every test on the task's base plus its change, with no run on the base to
// compare with. It hands the log of the nth test, counted from 1, to log. An error
// means that there is no verdict.
func Run(ctx context.Context, task *worktree.Task, tests []proto.BlindTest, log func(n int, text string) error) (Report, error) {
	report := NewReport(len(tests))
	for i, spec := range tests {
		test, err := New(spec)
		if err != nil {
			return report, err
		}
		verdict, err := test.Judge(ctx, task)
		if err != nil {
			return report, err
		}
		if err := log(i+1, test.Describe(verdict)); err != nil {
			return report, err
		}
		report.Add(spec, verdict.Passed)
	}
	return report, nil
}

// NewReport returns the report on that many tests, before any has run.
func NewReport(total int) Report {
	return Report{Summary: proto.BlindSummary{Total: total, Checks: []proto.BlindCheck{}}}
}

// Add notes the verdict of the next test.
func (r *Report) Add(test proto.BlindTest, passed bool) {
	r.Summary.Checks = append(r.Summary.Checks, proto.BlindCheck{Name: test.Name, Passed: passed, Origin: test.Origin})
	if passed {
		r.Summary.Passed++
		return
	}
	r.Summary.Failed++
	if test.Hint != "" {
		r.Hints = append(r.Hints, test.Hint)
	}
}
