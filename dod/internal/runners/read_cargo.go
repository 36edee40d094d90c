package runners

import (
	"regexp"
	"slices"
	"strings"
)

var (
	cargoStart   = regexp.MustCompile(`^running (\d+) tests?$`)
	cargoTest    = regexp.MustCompile(`^test (.+?)(?: \(line \d+\))?(?: - should panic| - compile fail| - compile)? \.\.\. (ok|FAILED|ignored)(?:,.*| <[\d.]+s>)?$`)
	cargoQuiet   = regexp.MustCompile(`^---- (.+?)(?: \(line \d+\))? stdout ----$`)
	cargoSummary = regexp.MustCompile(`^test result: (?:ok|FAILED)\. (\d+ passed; \d+ failed; \d+ ignored)`)
	cargoBuild   = regexp.MustCompile("^error: could not compile `([^`]+)`")
	cargoStatus  = map[string]Status{"ok": Passed, "FAILED": Failed, "ignored": Skipped}
)

// readCargo leaves the line number out of a doc test's name, since an edit moves it.
func readCargo(output []string) Report {
	var report, run Report
	open := false
	cutShort := func() {
		if open {
			run.name("a test program that ended before its tests did", Unbuilt)
			report.merge(run)
		}
		run = Report{}
	}
	for _, line := range output {
		if m := cargoStart.FindStringSubmatch(line); m != nil {
			cutShort()
			open = true
		} else if m := cargoTest.FindStringSubmatch(line); m != nil && open {
			run.add(m[1], cargoStatus[m[2]])
		} else if m := cargoQuiet.FindStringSubmatch(line); m != nil && open && run.Passed+run.Failed == 0 {
			run.name(m[1], Failed)
		} else if m := cargoSummary.FindStringSubmatch(line); m != nil {
			passed, failed := figures(m[1], "passed"), figures(m[1], "failed")
			run.Partial = passed != run.Passed || failed != run.Failed
			if failed == 0 {
				run.Tests = slices.DeleteFunc(run.Tests, func(test Test) bool { return test.Status == Failed })
			}
			run.Passed = passed
			run.Failed = failed
			run.Skipped = figures(m[1], "ignored")
			run.seen = true
			report.merge(run)
			run = Report{}
			open = false
		} else if m := cargoBuild.FindStringSubmatch(line); m != nil {
			report.name(strings.TrimSpace(m[1]), Unbuilt)
		}
	}
	cutShort()
	return report
}
