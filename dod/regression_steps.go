package dod

import (
	"slices"

	"github.com/coderunner/code-runner/dod/internal/runners"
)

// compareWholeRuns decides on a red verdict that no failed test accounts for.
func (d *decision) compareWholeRuns() {
	if len(d.reasons) > 0 {
		return
	}
	var unexplained []Verdict
	for _, v := range d.Change {
		if !v.Passed && !v.failsByNamedTests() {
			unexplained = append(unexplained, v)
		}
	}
	switch {
	case len(unexplained) == 0:
	case len(unexplained) < len(d.Change):
		d.warn("regression_check is flaky: in one of its runs on the change, %s", unexplained[0].Why)
	case d.Parent.Passed:
		d.refuse(nil, "it passes without the change, and with it %s", unexplained[0].Why)
	case unexplained[0].TimedOut && !d.Parent.TimedOut, unexplained[0].endedEarly() && !d.Parent.endedEarly():
		d.refuse(nil, "it runs to its end without the change, and with it %s", unexplained[0].Why)
	case d.Parent.failsOnlyByNamedTests():
		d.refuse(nil, "without the change only tests that now pass were seen to fail, and with it %s", unexplained[0].Why)
	default:
		d.warn("regression_check is inconclusive: it fails without the change too, and names no test to compare (%s)", unexplained[0].Why)
	}
}

// compareStatuses finds a step that has turned red beside old failures, as the last one
// of `pytest; lint` can, or any target of `make -k`.
func (d *decision) compareStatuses() {
	old := d.out.AlreadyFailing
	if len(d.reasons) > 0 || len(old) == 0 || len(old) < len(d.redTests()) {
		return
	}
	parentMayFail := slices.ContainsFunc(d.parent, func(run countedRun) bool { return run.wentOn || run.run.ExitCode != 0 })
	changeSucceeds := slices.ContainsFunc(d.runs(), func(run countedRun) bool { return run.run.ExitCode == 0 })
	if !parentMayFail && !changeSucceeds {
		d.refuse(nil, "it exits with status 0 without the change, and with status %d with it", d.Change[0].ExitCode)
	}
	targets := slices.DeleteFunc(d.change[0][0].failedTargets(), func(target string) bool {
		fails := func(run countedRun) bool { return slices.Contains(run.failedTargets(), target) }
		return slices.ContainsFunc(d.parent, fails) || slices.ContainsFunc(d.runs(), func(run countedRun) bool { return !fails(run) })
	})
	if len(targets) > 0 {
		d.refuse(nil, "these targets of make fail, and did not without the change: %s", some(targets))
	}
}

// failsByNamedTests reports whether the run that a verdict shows ended by itself, and named its failures.
func (v Verdict) failsByNamedTests() bool {
	if len(v.runs) == 0 || v.TimedOut || v.endedEarly() {
		return false
	}
	return slices.ContainsFunc(v.runs[0].reports, func(r runners.Report) bool { return len(r.Failing()) > 0 })
}

// failsOnlyByNamedTests is failsByNamedTests, if nothing shows that another step fails too.
func (v Verdict) failsOnlyByNamedTests() bool {
	return v.failsByNamedTests() && (!v.runs[0].wentOn || v.ExitCode == 0)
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
	case len(d.out.AlreadyFailing) > 0 && first.mayHaveSkippedSteps:
		d.warn("regression_check has a test that was failing already, which may keep its other steps from running or hide their failure, " +
			"so it is inconclusive for those; mend that test, or leave it out")
	case d.Change[0].Unread && d.Change[len(d.Change)-1].Passed:
		d.warn("regression_check calls a test launcher, but no test results were read, so a test that is skipped or gone was not looked for")
	}
}
