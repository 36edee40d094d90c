package dod

import (
	"slices"

	"github.com/coderunner/code-runner/dod/internal/runners"
	"github.com/coderunner/code-runner/internal/shell"
)

// PastFailedTests returns the check changed so that its other steps run, and give its status,
// although a test call fails. Verdicts of that check can stand in for those of the runs that
// [Verdict.FailsByNamedTests]. It returns nil if they could not change the outcome of the runs.
func (c *Check) PastFailedTests(runs RegressionRuns, outcome Regression) *Check {
	script, err := shell.Parse(c.command)
	if err != nil || !slices.ContainsFunc(script.Steps(), callsTests) {
		return nil
	}
	parentRed := runs.Parent.FailsByNamedTests()
	switch {
	case runs.ChangeFailsByNamedTests() && hasOtherSteps(script): // the change may have broken one of them
	case parentRed && !outcome.Passed && hasOtherSteps(script): // one of them may have been failing before
	case parentRed && gatedByTests(script) && hasLaterTests(script): // the change may have lost one of those
	default:
		return nil
	}
	return c.tolerating(script)
}

func (c *Check) tolerating(script *shell.Script) *Check {
	tolerant, err := shell.Parse(script.Tolerating(callsTests))
	if err != nil {
		return nil
	}
	other := *c
	other.watch(tolerant)
	other.toleratesTests = true
	// What is within a call stays hidden, and so does a second call's reason to fail, if that is no test.
	calls := slices.DeleteFunc(script.Steps(), func(step *shell.Script) bool { return !callsTests(step) })
	other.hidesSteps = len(calls) > 1 || runners.PlanOf(calls[0]).RunsScripts() || gatedByTests(calls[0])
	return &other
}

func callsTests(script *shell.Script) bool { return runners.PlanOf(script).CallsTests() }

func mayTest(script *shell.Script) bool { return runners.PlanOf(script).MayTest() }

// gatedByTests reports whether a failed test may stop another step, or hide its status.
func gatedByTests(script *shell.Script) bool { return slices.ContainsFunc(script.Gates(), mayTest) }

// hasOtherSteps reports whether a run with failed tests may owe its status to another step, or have missed one.
func hasOtherSteps(script *shell.Script) bool {
	steps := script.Steps()
	return gatedByTests(script) || !callsTests(steps[len(steps)-1])
}

// hasLaterTests reports whether tests may run after the first test call.
func hasLaterTests(script *shell.Script) bool {
	steps := script.Steps()
	first := slices.IndexFunc(steps, callsTests)
	return script.Loops() || slices.ContainsFunc(steps[first+1:], mayTest)
}

// ChangeFailsByNamedTests reports whether no verdict on the change is a pass, and failed tests may be why.
func (r RegressionRuns) ChangeFailsByNamedTests() bool {
	return !slices.ContainsFunc(r.Change, isPass) && slices.ContainsFunc(r.Change, Verdict.FailsByNamedTests)
}

// FailsByNamedTests reports whether the run that a verdict shows ended by itself, and named its failures.
func (v Verdict) FailsByNamedTests() bool {
	if len(v.runs) == 0 || v.TimedOut || v.endedEarly() {
		return false
	}
	return slices.ContainsFunc(v.runs[0].reports, func(r runners.Report) bool { return len(r.Failing()) > 0 })
}

// MayHaveMissedTests reports whether some of the command's tests may not have run.
func (v Verdict) MayHaveMissedTests() bool {
	return slices.ContainsFunc(v.runs, func(o observation) bool {
		return o.cutShort || o.mayHaveSkippedSteps || o.hasUnloadedTests() || o.mayRunTests && !o.hasResults()
	})
}
