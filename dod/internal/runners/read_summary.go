package runners

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// These runners name only their failures, and count the rest. They are read so
// when their hook could not be loaded.

var (
	pytestSummary = lazyregexp.New(`^(?:=+ )?(no tests ran|\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?)(?:, \d+ [a-z ]+)*) in [\d.]+(?:s| seconds)(?: \([\d:]+\))?(?: =+)?$`)
	pytestFailure = lazyregexp.New(`^(FAILED|ERROR) (\S+\.py(?:::.*?)?)(?: - .*)?$`)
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
			failed := figures(strings.ReplaceAll(m[1], "subtests failed", "failed"), "failed")
			run.count(figures(m[1], "passed", "xpassed"), failed, figures(m[1], "skipped", "xfailed"))
			run.Partial = true
			report.merge(run)
			run = Report{}
		}
	}
	return report
}

var (
	unittestRan     = lazyregexp.New(`^Ran (\d+) tests? in [\d.]+s$`)
	unittestOutcome = lazyregexp.New(`^(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$`)
	unittestFailure = lazyregexp.New(`^(?:FAIL|ERROR): (\w+) \(([\w.]+)\)`)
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
	jestSummary = lazyregexp.New(`^Tests: +((?:\d+ [a-z]+, )*\d+ total)$`)
	jestFiles   = lazyregexp.New(`^Test Suites: (\d+) failed`)
	jestFailure = lazyregexp.New(`^  ● (.+)$`)

	vitestSummary = lazyregexp.New(`^ +Tests  (no tests|\d+ [a-z][\w |]* \(\d+\))$`)
	vitestFiles   = lazyregexp.New(`^ Test Files  (\d+) failed`)
	vitestFailure = lazyregexp.New(`^ FAIL  (.+?)(?: \[ .* \])?$`)
)

func readJest(output []string) Report {
	return readScriptRunner(output, jestSummary, jestFiles, jestFailure)
}

func readVitest(output []string) Report {
	return readScriptRunner(output, vitestSummary, vitestFiles, vitestFailure)
}

func readScriptRunner(output []string, summary, failedFiles, failure *lazyregexp.Regexp) Report {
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
			run.count(figures(m[1], "passed"), figures(m[1], "failed"), figures(m[1], "skipped", "todo", "expected"))
			run.Partial = true
			report.merge(run)
			run = Report{}
			fileFailed = false
		}
	}
	return report
}

var mavenSummary = lazyregexp.New(`^(?:\[\w+\] )?(Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+)(?:, Flakes: \d+)?$`)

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

var gradleTask = lazyregexp.New(`^> Task (\S*:(?:test|test\w+UnitTest|(?:integration|functional|unit|jvm)Test)) (UP-TO-DATE|FROM-CACHE)$`)
var gradleFailure = lazyregexp.New(`^Execution failed for task '(\S*:compile\w+)'`)

// readGradle reads why Gradle ran no test. The results of those that it ran are in its files.
func readGradle(output []string) Report {
	var report Report
	for _, line := range output {
		if m := gradleFailure.FindStringSubmatch(line); m != nil {
			report.name(m[1], Unbuilt)
		}
		if m := gradleTask.FindStringSubmatch(line); m != nil {
			report.seen = true
			report.Fault = fmt.Sprintf("its task %s was %s, so those tests did not run: add --rerun-tasks to the call of Gradle", m[1], m[2])
		}
	}
	return report
}

// counted returns a reader of summary lines. The groups of the pattern hold figures, such as "2 failing",
// and each list has the words for one outcome. With no word for a pass, the first figure is the total.
func counted(summary *lazyregexp.Regexp, passed, failed, skipped string) func(record) Report {
	return func(r record) Report {
		var report Report
		for _, line := range r.lines {
			m := summary.FindStringSubmatch(line)
			if m == nil {
				continue
			}
			text := strings.Join(strings.Fields(strings.Join(m[1:], " ")), " ")
			sum := func(words string) int { return figures(text, strings.Fields(words)...) }
			passes := sum(passed)
			if passed == "" {
				passes = max(0, number(digits.FindString(text))-sum(failed)-sum(skipped))
			}
			report.count(passes, sum(failed), sum(skipped))
			report.Partial = true
		}
		return report
	}
}

var digits = lazyregexp.New(`\d+`)
