package dod

import (
	"slices"

	"github.com/coderunner/code-runner/dod/internal/runners"
)

// compareUnexplained decides on a red verdict that no failed test accounts for.
func (d *decision) compareUnexplained() {
	if len(d.reasons) > 0 {
		return
	}
	var unexplained []Verdict
	for _, v := range d.Change {
		if !v.Passed && !v.FailsByNamedTests() {
			unexplained = append(unexplained, v)
		}
	}
	if len(unexplained) == 0 {
		return
	}
	red := unexplained[0]
	// A run that a flaky test has stopped says nothing for the steps after it.
	redWheneverReached := len(d.out.AlreadyFailing) == 0 && !red.TimedOut && !slices.ContainsFunc(d.runs(), countedRun.exitsWithZero)
	switch {
	case len(unexplained) < len(d.Change) && !redWheneverReached:
		d.warn("regression_check is flaky: in one of its runs on the change, %s", red.Why)
	case d.Parent.Passed:
		d.refuse(nil, "it passes without the change, and with it %s", red.Why)
	case red.TimedOut && !d.Parent.TimedOut, red.endedEarly() && !d.Parent.endedEarly():
		d.refuse(nil, "it runs to its end without the change, and with it %s", red.Why)
	case d.Parent.failsOnlyByNamedTests() && !red.failsFewerTargetsThan(d.Parent):
		d.refuse(nil, "without the change only tests that now pass were seen to fail, and with it %s", red.Why)
	default:
		d.warn("regression_check is inconclusive: it fails without the change too, and names no test to compare (%s)", red.Why)
	}
}

// compareBesideFailures finds what has turned red beside tests that are excused: an assertion,
// the last step of `pytest; lint`, or any target of `make -k`.
func (d *decision) compareBesideFailures() {
	if len(d.reasons) > 0 || len(d.redTests()) == 0 || len(d.parent) == 0 || slices.ContainsFunc(d.Change, isPass) {
		return
	}
	// A flaky test may be why an assertion is unmet, or why the status is not 0.
	ranWithoutFlakes := slices.ContainsFunc(d.runs(), d.hasOnlyOldFailures)
	if ranWithoutFlakes {
		d.compareAssertions()
	}
	if ranWithoutFlakes || d.change[0][0].toleratesTests {
		d.compareStatuses()
	}
}

func (d *decision) compareAssertions() {
	for i, why := range d.change[0][0].unmet {
		isMet := func(run countedRun) bool { return run.unmet[i] == "" }
		if d.parent.all(isMet) && !slices.ContainsFunc(d.runs(), isMet) {
			d.refuse(nil, "its assertion holds without the change, and with it %s", why)
		}
	}
}

func (d *decision) compareStatuses() {
	newTargets := slices.DeleteFunc(d.change[0][0].targets(failedTarget), func(target string) bool {
		fails := func(run countedRun) bool { return slices.Contains(run.targets(failedTarget), target) }
		return slices.ContainsFunc(d.parent, fails) || !d.runs().all(fails)
	})
	switch {
	case len(newTargets) > 0:
		d.refuse(nil, "these targets of make fail, and did not without the change: %s", some(newTargets))
	case slices.ContainsFunc(d.runs(), countedRun.exitsWithZero):
	case d.parent.all(countedRun.exitsWithZero):
		d.refuse(nil, "it exits with status 0 without the change, and with status %d with it", d.Change[0].ExitCode)
	case d.change[0][0].toleratesTests:
		d.warn("regression_check is inconclusive for its steps that are not tests, since they fail without the change too")
	}
}

func (d *decision) hasOnlyOldFailures(run countedRun) bool {
	for id, counts := range run.tests {
		if counts.red() > 0 && !slices.Contains(d.out.AlreadyFailing, id.name) {
			return false
		}
	}
	return true
}

// failsOnlyByNamedTests is FailsByNamedTests, if nothing shows that another step fails too.
func (v Verdict) failsOnlyByNamedTests() bool {
	return v.FailsByNamedTests() && (!v.runs[0].toleratesTests || v.ExitCode == 0)
}

// failsFewerTargetsThan reports whether `make -k` names some of the targets that failed in another verdict, and no others.
func (v Verdict) failsFewerTargetsThan(other Verdict) bool {
	if len(v.runs) == 0 {
		return false
	}
	now, before := v.runs[0].targets(failedTopTarget), other.runs[0].targets(failedTopTarget)
	isNew := func(target string) bool { return !slices.Contains(before, target) }
	return len(now) > 0 && len(now) < len(before) && !slices.ContainsFunc(now, isNew)
}

func (v Verdict) endedEarly() bool {
	return len(v.runs) > 0 && slices.ContainsFunc(v.runs[0].reports, func(r runners.Report) bool { return r.Unfinished })
}

// warnOfUnseenTests says where an old failure may hide a new one.
func (d *decision) warnOfUnseenTests() {
	if len(d.change) == 0 {
		return
	}
	first := d.change[0][0]
	var unloaded []string
	for _, id := range d.redTests() {
		if first.tests[id].unloaded > 0 && !first.report(id.runner).Partial && slices.Contains(d.out.AlreadyFailing, id.name) {
			unloaded = append(unloaded, id.name)
		}
	}
	switch {
	case len(unloaded) > 0:
		d.warn("regression_check is inconclusive for what does not build or load, with the change or without: %s", some(unloaded))
	case len(d.out.AlreadyFailing) > 0 && first.cutShort:
		d.warn("regression_check may have stopped at a test that was failing already, so it is inconclusive for those after it; make the command run every test")
	case d.runs().all(func(run countedRun) bool { return run.hasRedTest() && run.mayHaveSkippedSteps }) && len(d.reasons) == 0:
		d.warn("regression_check has a test that was not passing before the change either, which may keep its other steps from running or hide their failure, " +
			"so it is inconclusive for those until that test passes")
	case d.Change[0].Unread && d.Change[len(d.Change)-1].Passed:
		d.warn("regression_check calls a test launcher, but no test results were read, so a test that is skipped or gone was not looked for")
	}
}
