package dod

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/dod/internal/runners"
)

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

// all reports whether something holds for every run.
func (b batch) all(holds func(countedRun) bool) bool {
	return !slices.ContainsFunc(b, func(run countedRun) bool { return !holds(run) })
}

// clears reports whether every run shows that a test, file or package is not red. One
// that was skipped or never reached shows nothing.
func (b batch) clears(id testID) bool {
	return b.all(func(run countedRun) bool { return run.clears(id) })
}

func (run countedRun) exitsWithZero() bool { return run.run.ExitCode == 0 }

func (run countedRun) clears(id testID) bool {
	counts, named := run.tests[id]
	if named {
		return counts.red() == 0 && counts.passed+counts.loaded > 0
	}
	report := run.report(id.runner)
	namesOnlyFailures := report.Partial && !run.cutShort
	return run.passed && run.hasResults() || namesOnlyFailures || len(inside(report, id.name, runners.Passed)) > 0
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
