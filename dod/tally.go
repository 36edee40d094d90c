package dod

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod/internal/runners"
	"github.com/coderunner/code-runner/internal/text"
)

// tally is what the test runners' reports come to.
type tally struct {
	passed, failed int
	wanted         int // how many tests ran at baseline
	failing, fixed []string
	lost           []string // what passed at baseline, and is now skipped or gone
	warnings       []string
	doubts         []string // warnings that matter only if the run passes
	why            string   // the first reason that they do not allow a pass
}

// share is the part of the tests that pass. Removing a test does not raise it.
func (t tally) share() float64 {
	return float64(t.passed) / float64(max(1, t.wanted, t.passed+max(t.failed, len(t.failing))))
}

func (t *tally) refuse(format string, args ...any) {
	t.why = cmp.Or(t.why, fmt.Sprintf(format, args...))
}

// wantPasses holds a run to three rules: no test failed, what failed at baseline
// passed, and a test ran.
func wantPasses(now, before []runners.Report) tally {
	var t tally
	for _, report := range now {
		t.passed += report.Passed
		failing := text.Unique(report.Failing())
		t.failing = append(t.failing, failing...)
		t.failed += max(report.Failed, len(failing))
		if len(failing) > 0 {
			t.refuse("%s reports as failed: %s", report.Runner, some(failing))
		} else if report.Failed > 0 {
			t.refuse("%s reports that %s failed", report.Runner, text.Count(report.Failed, "test"))
		}
		if report.Note != "" {
			t.warnings = append(t.warnings, report.Note)
		}
	}
	for _, report := range now {
		switch {
		case report.Fault != "":
			t.refuse("%s cannot be judged: %s", report.Runner, report.Fault)
		case report.Unfinished && report.Passed > 0:
			t.refuse("%s ended before its tests did", report.Runner)
		case report.Unfinished:
			t.refuse("no test ran: %s ended before it reported one", report.Runner)
		case report.Idle && report.Passed > 0:
			t.refuse("no test ran in one of the calls of %s", report.Runner)
		case report.Passed > 0, !report.Required && t.passed > 0:
		case report.Skipped > 0:
			t.refuse("no test ran: %s skipped %s and passed none", report.Runner, text.Count(report.Skipped, "test"))
		default:
			t.refuse("no test ran: %s reported none", report.Runner)
		}
	}
	for _, old := range before {
		var report runners.Report
		if i := slices.IndexFunc(now, func(r runners.Report) bool { return r.Runner == old.Runner }); i >= 0 {
			report = now[i]
		}
		t.wanted += old.Passed + old.Failed
		fellSilent := !report.Seen() && (old.Failed > 0 || len(old.Failing()) > 0 || old.Passed > 0 && t.passed == 0)
		// This is how a bare "ok" from go test -v looks.
		namesNoPass := !old.Partial && old.Failed > 0 && report.Uncounted && !slices.ContainsFunc(report.Tests, hasPassed)
		switch {
		case fellSilent, namesNoPass:
			t.refuse("no test ran: %s reported tests before the change, and now reports none", old.Runner)
		case old.Partial || report.Partial:
			t.compareCounts(report, old)
		default:
			t.compareNames(report, old)
			t.warnOfSkips(report, old)
		}
	}
	t.failing, t.fixed = text.Unique(t.failing), text.Unique(t.fixed)
	return t
}

// wantFailure judges a run that is meant to fail, such as that of a test written before its code.
func wantFailure(now []runners.Report, byTests bool) tally {
	var t tally
	for _, report := range now {
		t.passed += report.Passed
		if byTests && report.Required && report.Passed+report.Failed+len(report.Failing()) == 0 {
			t.refuse("no test ran: a failure is wanted, and %s reported no test", report.Runner)
		}
	}
	t.wanted = 2 * t.passed // passing tests are no sign of progress here
	return t
}

func (t *tally) compareCounts(now, before runners.Report) {
	if fewer := fewerPasses(now, before); fewer != "" {
		t.lost = append(t.lost, fewer)
	}
	if before.Failed == 0 {
		return
	}
	if ran := before.Passed + before.Failed; !now.Uncounted && !before.Uncounted && now.Passed < ran {
		t.refuse("%s ran %s before the change and now passes only %d, so some are skipped or gone", before.Runner, text.Count(ran, "test"), now.Passed)
		return
	}
	t.warnings = append(t.warnings, fmt.Sprintf("%s did not name its tests, so those that failed before the change were not seen to pass; name a report in junit_xml to have that checked", before.Runner))
}

func (t *tally) compareNames(now, before runners.Report) {
	is, was := countTests(now), countTests(before)
	var gone, absent []string
	for _, i := range onlyIn(before, now) {
		absent = append(absent, before.Tests[i].Name)
	}
	for _, test := range before.Tests {
		passes := runners.Test{Name: test.Name, Status: runners.Passed}
		with := func(status runners.Status) bool { return is[runners.Test{Name: test.Name, Status: status}] > 0 }
		switch {
		case test.Status != runners.Failed && test.Status != runners.Broken, with(runners.Failed), with(runners.Broken):
		case test.Status == runners.Failed && now.Failed == 0 && shifted(now.Runner, test.Name, absent):
			gone = append(gone, test.Name)
		case test.Status == runners.Failed && (is[passes] > was[passes] || with(runners.Loaded)):
			t.fixed = append(t.fixed, test.Name)
		case test.Status == runners.Failed:
			gone = append(gone, test.Name)
		default:
			mended := inside(now, test.Name, runners.Passed)
			t.fixed = append(t.fixed, slices.DeleteFunc(slices.Clone(mended), func(name string) bool {
				return was[runners.Test{Name: name, Status: runners.Passed}] > 0
			})...)
			if len(mended) == 0 && !with(runners.Loaded) {
				gone = append(gone, test.Name)
			}
		}
	}
	// While other tests fail, these may merely not have been reached.
	gone = text.Unique(gone)
	if len(gone) > 0 {
		t.refuse("what failed before the change must pass, but is skipped or gone: %s", some(gone))
		t.failing = append(t.failing, gone...)
	}
}

// warnOfSkips names the tests that a pass says nothing about, although the change may be why.
// They do not fail it: a change may rename a test, and a test may skip itself on this host.
func (t *tally) warnOfSkips(now, before runners.Report) {
	lost := lostTests(now, before)
	t.lost = append(t.lost, lost...)
	if len(lost) > 0 {
		t.doubts = append(t.doubts, "what passed before the change is now skipped or gone: "+some(lost))
	}
	was := countTests(before)
	var unseen []string
	for _, test := range before.Tests {
		if test.Status == runners.Broken {
			unseen = append(unseen, inside(now, test.Name, runners.Skipped)...)
		}
	}
	unseen = slices.DeleteFunc(unseen, func(name string) bool { return was[runners.Test{Name: name, Status: runners.Skipped}] > 0 })
	if len(unseen) > 0 {
		t.doubts = append(t.doubts, "what could not load before the change is now skipped, so it was never seen to pass: "+some(text.Unique(unseen)))
	}
}

// lostTests returns the tests that passed before, and now neither pass nor fail.
func lostTests(now, before runners.Report) []string {
	is, was := countTests(now), countTests(before)
	// A command that runs its tests again after a failure reports each of them twice.
	failing := before.Failing()
	ranAgain := len(before.Retried) > 0 || len(text.Unique(failing)) < len(failing)
	var lost []string
	for _, test := range before.Tests {
		with := func(status runners.Status) int { return is[runners.Test{Name: test.Name, Status: status}] }
		wanted := was[test]
		if ranAgain {
			wanted = 1
		}
		if hasPassed(test) && with(runners.Passed)+with(runners.Failed)+with(runners.Loaded) < wanted {
			lost = append(lost, test.Name)
		}
	}
	return text.Unique(lost)
}

// fewerPasses stands in for the names of lost tests, where a runner only counts its
// passes. It returns "" if none is known to be lost.
func fewerPasses(now, before runners.Report) string {
	if now.Uncounted || before.Uncounted || now.Passed >= before.Passed {
		return ""
	}
	return fmt.Sprintf("%s that %s did not name", text.Count(before.Passed-now.Passed, "test"), before.Runner)
}

func hasPassed(test runners.Test) bool { return test.Status == runners.Passed }

func countTests(report runners.Report) map[runners.Test]int {
	counts := map[runners.Test]int{}
	for _, test := range report.Tests {
		counts[test]++
	}
	return counts
}

// inside returns the tests of a package, file or class that have a status.
func inside(report runners.Report, group string, status runners.Status) []string {
	group = strings.TrimSuffix(group, " [tests]")
	var names []string
	for _, test := range report.Tests {
		if test.Status != status {
			continue
		}
		before, after, found := strings.Cut(test.Name, group)
		startsAPart := before == "" || strings.HasSuffix(before, ".")
		endsAPart := after == "" || strings.ContainsAny(after[:1], ".: ") || after[0] == '/' && report.Runner == "pytest"
		if found && startsAPart && endsAPart {
			names = append(names, test.Name)
		}
	}
	return names
}

// some lists the first few tests, each on one short line.
func some(names []string) string {
	return text.ListFirst(3, names, func(name string) string { return fmt.Sprintf("%.120s", text.OneLine(name)) })
}
