package dod

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

// Regression says whose fault each red test of a regression check is.
type Regression struct {
	Passed bool
	// Broken lists what the change made fail, skip or go. AlreadyFailing and Flaky are no bar to a pass.
	Broken, AlreadyFailing, Flaky []string
	// Why is one sentence, and Output what the command printed, when the check did not pass.
	Why, Output string
	Warnings    []string
	// Unsure is as in [Verdict], with the parent as the baseline.
	Unsure bool
}

// RegressionRuns holds the verdicts that a regression check is decided from. Each was
// judged with no baseline.
type RegressionRuns struct {
	// Change holds the check's verdict on the change and, if that is red, a second one.
	Change []Verdict
	// Parent is its verdict without the change. It may be left out unless [RegressionRuns.NeedParent].
	Parent Verdict
	// DoD is the pass of the definition of done on the change.
	DoD Verdict
}

// NeedParent reports whether the runs on the change leave the outcome open. They settle
// it only if one is green, and the parent can have no test to lose.
func (r RegressionRuns) NeedParent() bool {
	return !slices.ContainsFunc(r.Change, isPass) || slices.ContainsFunc(r.Change, Verdict.MayRunTests)
}

func isPass(v Verdict) bool { return v.Passed }

// KeepGoing returns the check as a regression check runs it. Where a runner can be told
// so, a failure or a file that does not load then keeps no other test from running.
func (c *Check) KeepGoing() *Check {
	all := *c
	all.keepsGoing = true
	all.script = shell.KeepGoing(c.script)
	return &all
}

// Decide gives the outcome. A test that is red in each verdict on the change is broken,
// unless it is red on the parent too. So is one that ran there, and is skipped or gone.
func (r RegressionRuns) Decide() Regression {
	d := newDecision(r)
	d.sortRedTests()
	d.findLostTests()
	d.compareCounts()
	d.compareUnexplained()
	d.compareBesideFailures()
	d.warnOfUnseenTests()

	out := d.out
	out.Broken, out.AlreadyFailing, out.Flaky = text.Unique(out.Broken), text.Unique(out.AlreadyFailing), text.Unique(out.Flaky)
	out.Passed = len(d.reasons) == 0
	out.Why = strings.Join(d.reasons, "; ")
	if !out.Passed {
		out.Output = aroundTests(r.Change[0].Output, out.Broken, len(out.AlreadyFailing)+len(out.Flaky) > 0)
	}
	return out
}
