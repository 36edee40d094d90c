package dod

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod/internal/runners"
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
	// LostTests says that tests which ran on the parent are skipped or gone. Running more of
	// the parent, as [Check.PastFailedTests] does, cannot excuse that.
	LostTests bool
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
	return !slices.ContainsFunc(r.Change, hasPassedWhole) || slices.ContainsFunc(r.Change, Verdict.MayRunTests)
}

func hasPassedWhole(v Verdict) bool { return v.Passed }

// KeepGoing returns the check as a regression check runs it. Where a runner can be told
// so, a failure or a file that does not load then keeps no other test from running.
func (c *Check) KeepGoing() *Check {
	all := *c
	all.keepsGoing = true
	all.script = `export CODE_RUNNER_KEEP_GOING=1 PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} --continue-on-collection-errors"; ` + c.script
	return &all
}

// PastFailedTests returns the check changed so that its later steps run although a test call fails.
// Its verdict on the parent shows what those steps would have said there. It returns nil
// unless the parent's verdict is of a run that failed tests may have cut short in that way.
func (c *Check) PastFailedTests(parent Verdict) *Check {
	if !c.gatedByTests || !parent.failsByNamedTests() {
		return nil
	}
	script, err := shell.Parse(c.command)
	if err == nil {
		script, err = shell.Parse(script.Tolerating(mayCallTests))
	}
	if err != nil {
		return nil
	}
	other := *c
	other.toleratesTests = true
	other.watch(script)
	return &other
}

// Decide gives the outcome. A test that is red in each verdict on the change is broken,
// unless it is red on the parent too. So is one that ran there, and is skipped or gone.
func (r RegressionRuns) Decide() Regression {
	d := newDecision(r)
	d.sortRedTests()
	d.findLostTests()
	d.compareCounts()
	d.compareWholeRuns()
	d.compareStatuses()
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

// decision is a [Regression] in the making. All its runs have the ids of the first on the change.
type decision struct {
	RegressionRuns
	change  []batch
	parent  batch
	out     Regression
	reasons []string // why the check does not pass
}

// batch is the runs of one verdict. A test is green in it only if it is green in each.
type batch []countedRun

type countedRun struct {
	observation
	tests map[testID]outcomes
}

func newDecision(r RegressionRuns) *decision {
	d := &decision{RegressionRuns: r}
	if len(r.Change[0].runs) == 0 {
		return d
	}
	first := r.Change[0].runs[0]
	renamed := func(o observation, twin *observation) countedRun {
		p := follow(o, first, twin)
		o.reports = p.reports
		d.out.Unsure = d.out.Unsure || p.unsure
		return countedRun{o, o.outcomes()}
	}
	for _, v := range r.Change {
		var runs batch
		for _, o := range v.runs {
			runs = append(runs, renamed(o, &first))
		}
		d.change = append(d.change, runs)
	}
	for i, o := range r.Parent.runs {
		d.parent = append(d.parent, renamed(o, r.Parent.twinOf(i)))
	}
	return d
}

// mostRed is the highest number of failures that a run has under a name.
func (b batch) mostRed(id testID) (most int) {
	for _, run := range b {
		most = max(most, run.tests[id].red())
	}
	return most
}

// clears reports whether every run shows that a test, file or package is not red. One
// that was skipped or never reached shows nothing.
func (b batch) clears(id testID) bool {
	return !slices.ContainsFunc(b, func(run countedRun) bool { return !run.clears(id) })
}

func (run countedRun) clears(id testID) bool {
	counts, named := run.tests[id]
	if named {
		return counts.red() == 0 && counts.passed+counts.loaded > 0
	}
	report := run.report(id.runner)
	namesOnlyFailures := report.Partial && !run.cutShort
	return run.passed || namesOnlyFailures || len(inside(report, id.name, runners.Passed)) > 0
}

func (d *decision) runs() batch { return slices.Concat(d.change...) }

func (d *decision) refuse(names []string, format string, args ...any) {
	d.out.Broken = append(d.out.Broken, names...)
	d.reasons = append(d.reasons, fmt.Sprintf(format, args...))
}

func (d *decision) warn(format string, args ...any) {
	d.out.Warnings = append(d.out.Warnings, fmt.Sprintf(format, args...))
}

// redTests returns what is red in any run on the change.
func (d *decision) redTests() []testID {
	red := map[testID]bool{}
	for _, run := range d.runs() {
		for id, counts := range run.tests {
			if counts.red() > 0 {
				red[id] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(red), func(a, b testID) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.runner, b.runner))
	})
}

func (d *decision) sortRedTests() {
	var own map[testID]outcomes
	if len(d.DoD.runs) > 0 {
		own = d.DoD.runs[0].outcomes()
	}
	var failing, unknown []string
	for _, id := range d.redTests() {
		onParent := slices.ContainsFunc(d.parent, func(run countedRun) bool { return run.tests[id] != outcomes{} || run.clears(id) })
		passedOnParent := slices.ContainsFunc(d.parent, func(run countedRun) bool { return run.tests[id].passed+run.tests[id].loaded > 0 })
		switch {
		case own[id].red() > 0 && !passedOnParent: // the definition of done wants it to fail
		case slices.ContainsFunc(d.change, func(b batch) bool { return b.clears(id) }):
			d.out.Flaky = append(d.out.Flaky, id.name)
		case d.isOldFailure(id, own[id]):
			d.out.AlreadyFailing = append(d.out.AlreadyFailing, id.name)
		case onParent:
			failing = append(failing, id.name)
		default:
			unknown = append(unknown, id.name)
		}
	}
	for _, run := range d.runs() {
		for _, report := range run.reports {
			d.out.Flaky = append(d.out.Flaky, report.Retried...)
		}
	}
	if len(failing) > 0 {
		d.refuse(failing, "the change makes these fail: %s", some(failing))
	}
	switch {
	case len(unknown) == 0:
	case d.parent[0].cutShort:
		d.refuse(unknown, "these fail, and without the change the command stopped before it reached them: %s", some(unknown))
	default:
		d.refuse(unknown, "these fail, and did not run without the change: %s", some(unknown))
	}
}

// isOldFailure reports whether the parent has as many failures under a name as the change.
// own is what the definition of done saw there, whose tests are never excused.
func (d *decision) isOldFailure(id testID, own outcomes) bool {
	red := d.runs().mostRed(id)
	passedToo := slices.ContainsFunc(d.runs(), func(run countedRun) bool { return run.tests[id].passed >= own.passed })
	// A test that the parent's run merely cut off may have been about to pass.
	cutOff := func(b batch) bool {
		return slices.ContainsFunc(b, func(run countedRun) bool { return run.cutOff(id) })
	}
	return d.parent.mostRed(id) >= red && passedToo && (!cutOff(d.parent) || cutOff(d.runs()))
}

// findLostTests finds what ran in each run on the parent, and in none on the change.
func (d *decision) findLostTests() {
	if len(d.parent) == 0 {
		return
	}
	var lost []string
	skipped := false
	for _, old := range d.parent[0].reports {
		for _, name := range d.lostBy(old) {
			lost = append(lost, name)
			skipped = skipped || d.change[0][0].tests[testID{old.Runner, name}].skipped > 0
		}
	}
	stoppedAtOldFailure := len(d.reasons) == 0 && !skipped && !slices.ContainsFunc(d.runs(), func(run countedRun) bool {
		stopped := run.cutShort || d.parent[0].wentOn && run.mayHaveSkippedSteps && len(d.out.AlreadyFailing) > 0
		return !stopped || run.run.TimedOut || len(run.editedTests) > 0
	})
	switch {
	case len(lost) == 0:
	case stoppedAtOldFailure:
		d.warn("regression_check stopped at a failure that is not the change's, before it reached these tests: %s", some(lost))
	default:
		d.out.LostTests = true
		d.refuse(lost, "these ran without the change, and are now skipped or gone: %s", some(lost))
	}
}

func (d *decision) lostBy(old runners.Report) []string {
	times := map[string]int{}
	var names []string
	for _, run := range d.runs() {
		now := run.report(old.Runner)
		if now.Partial { // it does not name its passes, so only compareCounts can tell
			return nil
		}
		names = lostTests(now, old)
		for _, test := range old.Tests {
			counts := run.tests[testID{old.Runner, test.Name}]
			if test.Status == runners.Failed && counts.passed+counts.red()+counts.loaded == 0 {
				names = append(names, test.Name)
			}
		}
		names = text.Unique(names)
		for _, name := range names {
			times[name]++
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		notAlwaysRun := slices.ContainsFunc(d.parent, func(run countedRun) bool {
			counts := run.tests[testID{old.Runner, name}]
			return counts.passed+counts.failed == 0
		})
		return times[name] < len(d.runs()) || notAlwaysRun
	})
}

// compareCounts holds a runner that does not name all its tests to the parent's numbers.
func (d *decision) compareCounts() {
	if len(d.parent) == 0 || len(d.reasons) > 0 {
		return
	}
	for _, old := range d.parent[0].reports {
		best := d.change[0][0].report(old.Runner)
		for _, run := range d.runs() {
			if now := run.report(old.Runner); now.Passed > best.Passed {
				best = now
			}
		}
		if !old.Partial && !best.Partial {
			continue
		}
		best.Passed += min(best.Failed, len(d.out.Flaky))
		if fewer := fewerPasses(best, old); fewer != "" {
			d.refuse(nil, "%s passed without the change, and no longer", fewer)
		} else if !best.Seen() && old.Passed > 0 {
			d.refuse(nil, "%s reported tests without the change, and now reports none", old.Runner)
		}
	}
}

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
