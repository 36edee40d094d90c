package runners

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	ctestResult = lazyregexp.New(`^ *(?:\d+/\d+ +)?Test +#(\d+): (.+?) \.*(?:   |\*\*\*)(Passed|[A-Z].*?) +[\d.]+ sec$`)
	// ctestWillFail matches a line of CTestTestfile.cmake, where a name may be quoted or in brackets.
	ctestWillFail = lazyregexp.New(`(?im)^\s*set_tests_properties\(\s*(?:\[=*\[|")?(.+?)(?:\]=*\]|")?\s+PROPERTIES\s.*\bWILL_FAIL "?(?:1|ON|YES|TRUE|Y)\b`)
)

// readCTest knows a test by its number within one run, so that of repeats the last counts.
// ctest itself stops repeating a test at the outcome that it was told to wait for.
func readCTest(r record) Report {
	var report, run Report
	var willFail []string
	for _, m := range ctestWillFail.FindAllStringSubmatch(r.text("expected.ctest"), -1) {
		willFail = append(willFail, m[1])
	}
	unended := unendedGoogleTests(lines(r.text("progress.ctest")))
	places := map[string]int{}
	endRun := func() {
		if run.seen {
			report.merge(countCTest(run, willFail))
		}
		run, places = Report{}, map[string]int{}
	}
	for _, line := range r.lines {
		if strings.HasPrefix(line, "Test project /") {
			endRun()
			run.seen = true
		}
		m := ctestResult.FindStringSubmatch(line)
		if m == nil || !run.seen {
			continue
		}
		status := ctestStatus(m[3])
		if status == Passed && unended[m[2]] {
			status = Failed
		}
		if i, ok := places[m[1]]; !ok {
			places[m[1]] = len(run.Tests)
			run.name(m[2], status)
		} else if run.Tests[i].Status != status {
			run.Tests[i].Status = status
			run.Retried = append(run.Retried, m[2])
		}
	}
	endRun()
	return report
}

// unendedGoogleTests reads ctest's log for the programs that printed GoogleTest's first line and not its last.
// ctest passes them if their status is 0.
func unendedGoogleTests(log []string) map[string]bool {
	unended := map[string]bool{}
	test := ""
	for _, line := range log {
		if strings.HasPrefix(line, "[=") {
			unended[test] = strings.Contains(line, "] Running ")
		} else {
			_, test, _ = strings.Cut(line, " Test: ")
		}
	}
	return unended
}

func ctestStatus(outcome string) Status {
	switch outcome {
	case "Passed":
		return Passed
	case "Skipped", "Not Run (Disabled)":
		return Skipped
	}
	return Failed
}

// countCTest gives a test with WILL_FAIL a name of its own. Such a test can then be fixed,
// but setting the property is no fix.
func countCTest(run Report, willFail []string) Report {
	report := Report{Retried: run.Retried, seen: true}
	for _, test := range run.Tests {
		switch {
		case !slices.Contains(willFail, test.Name):
			report.add(test.Name, test.Status)
		case test.Status == Passed:
			report.add(test.Name, Skipped)
			report.add(test.Name+" (WILL_FAIL)", Loaded)
		default:
			report.add(test.Name+" (WILL_FAIL)", test.Status)
		}
	}
	return report
}
