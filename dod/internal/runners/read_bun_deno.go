package runners

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	bunFile    = lazyregexp.New(`^(?:::group::)?(\S.*\.[cm]?[jt]sx?):$`)
	bunResult  = lazyregexp.New(`^\((pass|fail|skip|todo)\) (.*?)( \(attempt \d+\))?(?: \[[\d.]+m?s\])?$`)
	bunFigure  = lazyregexp.New(`^ *\d+ (?:pass|fail|skip|todo|errors?)$`)
	bunRecap   = lazyregexp.New(`^\d+ tests? (?:skipped|failed|todo):$`)
	bunSummary = lazyregexp.New(`^Ran \d+ tests? across \d+ files?\.`)
	bunStatus  = map[string]Status{"pass": Passed, "fail": Failed, "skip": Skipped, "todo": Skipped}
)

func readBun(output []string) Report {
	var report, run Report
	file, summary, recap := "", "", false
	for _, line := range output {
		if m := bunFile.FindStringSubmatch(line); m != nil {
			file = m[1]
		} else if line == "# Unhandled error between tests" {
			run.name(file, Broken)
		} else if bunRecap.MatchString(line) {
			recap = true
		} else if m := bunResult.FindStringSubmatch(line); m != nil && !recap {
			run.add(file+" > "+m[2], bunStatus[m[1]])
			if m[3] != "" {
				run.Retried = append(run.Retried, file+" > "+m[2])
			}
		} else if bunFigure.MatchString(line) {
			summary += line + ","
		} else if bunSummary.MatchString(line) {
			run.takeSummary(figures(summary, "pass"), figures(summary, "fail")-figures(summary, "error", "errors"), figures(summary, "skip", "todo"))
			report.merge(run)
			run, summary, recap = Report{}, "", false
		}
	}
	return report
}

// bunCase skips a test that is declared on a line with test.failing, which the hook has looked for.
func bunCase(c junitCase, r record) (string, Status) {
	_, status := c.result()
	if status == Passed && strings.Contains("\n"+r.text("expected.bun"), "\n"+c.File+":"+c.Line+":") {
		status = Skipped
	}
	name := strings.Join(append(slices.Clip(c.suites), c.Name), " > ")
	if status == Failed && c.Name == "(unnamed)" { // a hook
		return strings.Join(c.suites, " > "), Broken
	}
	return name, status
}

var (
	denoFile     = lazyregexp.New(`^running \d+ tests? from (?:\./)?(.+)$`)
	denoResult   = lazyregexp.New(`^( *)(\S.*?) \.\.\.(?: (ok|FAILED|ignored|cancelled|INCOMPLETE)\b.*)?$`)
	denoUncaught = lazyregexp.New(`^(?:\./)?(\S+) \(uncaught error\)$`)
	denoSummary  = lazyregexp.New(`^(?:ok|FAILED) \| (\d+ passed.*) \([\dms]+\)$`)
	denoBuild    = lazyregexp.New(`^error: (Type checking failed|Module not found|The module's source code could not be parsed)`)
	denoStatus   = map[string]Status{"ok": Passed, "ignored": Skipped, "FAILED": Failed, "cancelled": Failed, "INCOMPLETE": Failed}
)

// readDeno names tests and not their steps: a step that fails also fails its test.
func readDeno(output []string) Report {
	var report, run Report
	file := ""
	for _, line := range output {
		if m := denoFile.FindStringSubmatch(line); m != nil {
			file = m[1]
		} else if m := denoResult.FindStringSubmatch(line); m != nil && file != "" && m[1] == "" && m[3] != "" {
			run.add(file+" > "+m[2], denoStatus[m[3]])
		} else if m := denoUncaught.FindStringSubmatch(line); m != nil && !slices.Contains(run.Tests, Test{m[1], Broken}) {
			run.name(m[1], Broken)
		} else if denoBuild.MatchString(line) {
			report.name("the modules of the tests", Unbuilt)
		} else if m := denoSummary.FindStringSubmatch(line); m != nil {
			unloaded := len(run.Failing()) - run.Failed
			run.takeSummary(figures(m[1], "passed"), figures(m[1], "failed")-unloaded, figures(m[1], "ignored"))
			report.merge(run)
			run, file = Report{}, ""
		}
	}
	return report
}

func denoCase(c junitCase, _ record) (string, Status) {
	_, status := c.result()
	return strings.TrimPrefix(c.Class, "./") + " > " + c.Name, status
}
