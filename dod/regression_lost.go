package dod

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod/internal/runners"
	"github.com/coderunner/code-runner/internal/text"
)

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
	switch {
	case len(lost) == 0:
	case !skipped && d.stoppedAtOldFailure():
		d.warn("regression_check stopped at a failure that is not the change's, before it reached these tests: %s", some(lost))
	default:
		d.refuse(lost, "these ran without the change, and are now skipped or gone: %s", some(lost))
	}
}

// stoppedAtOldFailure reports whether each run on the change stopped early, through no fault of the change.
func (d *decision) stoppedAtOldFailure() bool {
	return len(d.reasons) == 0 && d.runs().all(func(run countedRun) bool {
		return run.cutShort && !run.run.TimedOut && len(run.editedTests) == 0
	})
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
			isSilent := counts.passed+counts.red()+counts.loaded == 0
			isLeftOut := test.Status == runners.Broken && d.leavesOut(now, test.Name) && !run.hadNoTestToRun(old, test.Name)
			if isSilent && (test.Status == runners.Failed || isLeftOut) {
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
			return counts.passed+counts.red() == 0
		})
		return times[name] < len(d.runs()) || notAlwaysRun
	})
}

// leavesOut reports whether a run has no test of a file or package. Skipped ones count,
// since they may need what this host lacks, unless the definition of done asked for them.
func (d *decision) leavesOut(now runners.Report, group string) bool {
	has := func(report runners.Report, statuses ...runners.Status) bool {
		return slices.ContainsFunc(statuses, func(status runners.Status) bool { return len(inside(report, group, status)) > 0 })
	}
	if has(now, runners.Passed, runners.Failed, runners.Broken, runners.Unbuilt, runners.Loaded) {
		return false
	}
	asked := len(d.DoD.runs) > 0 && slices.ContainsFunc(d.DoD.runs[0].reports, func(own runners.Report) bool { return has(own, runners.Skipped) })
	return asked || !has(now, runners.Skipped)
}

// hadNoTestToRun reports whether a Python file loaded and had no test to run, and the change
// is not why: it leaves alone the file, the hooks that can drop tests, and the options that choose them.
func (run countedRun) hadNoTestToRun(old runners.Report, file string) bool {
	now := run.report(old.Runner)
	isFile := func(name string) bool { return name == file || strings.HasSuffix(name, "."+file) }
	isNew := func(selection string) bool { return !slices.Contains(old.Selections, selection) }
	mayEmptyIt := func(edited string) bool {
		name := path.Base(edited)
		return name == "conftest.py" || name == path.Base(file) || strings.HasSuffix("."+file+".py", "."+name)
	}
	return slices.ContainsFunc(now.Empty, isFile) && !slices.ContainsFunc(now.Selections, isNew) && !slices.ContainsFunc(run.edited, mayEmptyIt)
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
		// A test that the change mends is one more pass, which must not make up for one that is lost.
		old.Passed += max(0, old.Failed-best.Failed)
		best.Passed += min(best.Failed, len(d.out.Flaky))
		if fewer := fewerPasses(best, old); fewer != "" {
			d.refuse(nil, "%s ran without the change, and no longer passed", fewer)
		} else if !best.Seen() && old.Passed > 0 {
			d.refuse(nil, "%s reported tests without the change, and now reports none", old.Runner)
		}
	}
}
