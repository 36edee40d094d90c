package runners

import (
	"regexp"
	"slices"
	"strings"
)

// These runners name only their failures, and count the rest. They are read so
// when their hook could not be loaded.

var (
	pytestSummary = regexp.MustCompile(`^(?:=+ )?(no tests ran|\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?)(?:, \d+ [a-z ]+)*) in [\d.]+(?:s| seconds)(?: \([\d:]+\))?(?: =+)?$`)
	pytestFailure = regexp.MustCompile(`^(FAILED|ERROR) (\S+\.py(?:::.*?)?)(?: - .*)?$`)
)

func readPytest(output []string) Report {
	var report, run Report
	for _, line := range output {
		if m := pytestFailure.FindStringSubmatch(line); m != nil {
			run.name(m[2], Unbuilt)
		} else if m := pytestSummary.FindStringSubmatch(line); m != nil {
			if figures(m[1], "error", "errors") > 0 && len(run.Tests) == 0 {
				run.name("pytest's collection or fixtures", Unbuilt)
			}
			run.count(figures(m[1], "passed", "xpassed"), figures(m[1], "failed"), figures(m[1], "skipped", "xfailed"))
			run.Partial = true
			report.merge(run)
			run = Report{}
		}
	}
	return report
}

var (
	unittestRan     = regexp.MustCompile(`^Ran (\d+) tests? in [\d.]+s$`)
	unittestOutcome = regexp.MustCompile(`^(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$`)
	unittestFailure = regexp.MustCompile(`^(?:FAIL|ERROR): (\w+) \(([\w.]+)\)`)
)

func readUnittest(output []string) Report {
	var report, run Report
	ran := -1
	repeats := 0
	for _, line := range output {
		if m := unittestFailure.FindStringSubmatch(line); m != nil {
			name := strings.TrimSuffix(m[2], "."+m[1]) + "." + m[1]
			if slices.Contains(run.Tests, Test{name, Unbuilt}) {
				repeats++ // the summary counts each of a test's subtests
			} else {
				run.name(name, Unbuilt)
			}
		} else if m := unittestRan.FindStringSubmatch(line); m != nil {
			ran = number(m[1])
		} else if m := unittestOutcome.FindStringSubmatch(line); m != nil && ran >= 0 {
			skipped := min(ran, figures(m[1], "skipped", "expected failures"))
			failed := min(ran-skipped, max(0, figures(m[1], "failures", "errors", "unexpected successes")-repeats))
			run.count(ran-skipped-failed, failed, skipped)
			run.Partial = true
			report.merge(run)
			run = Report{}
			ran = -1
			repeats = 0
		}
	}
	return report
}

var (
	jestSummary = regexp.MustCompile(`^Tests: +((?:\d+ [a-z]+, )*\d+ total)$`)
	jestFiles   = regexp.MustCompile(`^Test Suites: (\d+) failed`)
	jestFailure = regexp.MustCompile(`^  ● (.+)$`)

	vitestSummary = regexp.MustCompile(`^ +Tests  (no tests|\d+ [a-z][\w |]* \(\d+\))$`)
	vitestFiles   = regexp.MustCompile(`^ Test Files  (\d+) failed`)
	vitestFailure = regexp.MustCompile(`^ FAIL  (.+?)(?: \[ .* \])?$`)
)

func readJest(output []string) Report {
	return readScriptRunner(output, jestSummary, jestFiles, jestFailure)
}

func readVitest(output []string) Report {
	return readScriptRunner(output, vitestSummary, vitestFiles, vitestFailure)
}

func readScriptRunner(output []string, summary, failedFiles, failure *regexp.Regexp) Report {
	var report, run Report
	fileFailed := false
	for _, line := range output {
		if m := failure.FindStringSubmatch(line); m != nil && m[1] != "Console" {
			run.name(m[1], Unbuilt)
		} else if failedFiles.MatchString(line) {
			fileFailed = true
		} else if m := summary.FindStringSubmatch(line); m != nil {
			if !fileFailed {
				run.Tests = nil // warnings look the same
			} else if len(run.Tests) == 0 && figures(m[1], "failed") == 0 {
				run.name("a test file", Unbuilt)
			}
			run.count(figures(m[1], "passed"), figures(m[1], "failed"), figures(m[1], "skipped", "todo"))
			run.Partial = true
			report.merge(run)
			run = Report{}
			fileFailed = false
		}
	}
	return report
}

var mavenSummary = regexp.MustCompile(`^(?:\[\w+\] )?(Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+)(?:, Flakes: \d+)?$`)

func readMaven(output []string) Report {
	var report Report
	for _, line := range output {
		if m := mavenSummary.FindStringSubmatch(line); m != nil {
			failed, skipped := figures(m[1], "Failures", "Errors"), figures(m[1], "Skipped")
			report.count(max(0, figures(m[1], "Tests run")-failed-skipped), failed, skipped)
			report.Partial = true
		} else if strings.HasPrefix(line, "[ERROR] COMPILATION ERROR") {
			report.name("compilation", Unbuilt)
		}
	}
	return report
}
