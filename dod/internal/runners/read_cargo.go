package runners

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var (
	cargoStart   = lazyregexp.New(`^running (\d+) tests?$`)
	cargoTest    = lazyregexp.New(`^test (.+?)(?: \(line \d+\))?(?: - should panic| - compile fail| - compile)? \.\.\. (ok|FAILED|ignored)(?:,.*| <[\d.]+s>)?$`)
	cargoQuiet   = lazyregexp.New(`^---- (.+?)(?: \(line \d+\))? stdout ----$`)
	cargoSummary = lazyregexp.New(`^test result: (?:ok|FAILED)\. (\d+ passed; \d+ failed; \d+ ignored)`)
	cargoProgram = lazyregexp.New(`^ +(?:Running (unittests )?(\S+\.rs) \((.*?([^/]+)-[0-9a-f]+)\)|Doc-tests \S+)$`)
	cargoBuild   = lazyregexp.New("^error: could not compile `([^`]+)`")
	cargoStatus  = map[string]Status{"ok": Passed, "FAILED": Failed, "ignored": Skipped}
)

// cargoFiles returns the start of the ids in each run of a test program. Cargo names the programs
// on stderr and they report on stdout, so only the order ties the two. It returns nothing if
// some are not named, as under -q.
func cargoFiles(r record) []string {
	ownHarness := strings.Split(r.text("harnesses.cargo"), "\n")
	var all, standard []string
	runs := 0
	for _, line := range r.lines {
		if cargoStart.MatchString(line) {
			runs++
		}
		m := cargoProgram.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		start := "" // a doc test's name has its file
		if m[1] != "" {
			start = m[4] + "/" + m[2] + "::" // each crate of a workspace has a src/lib.rs
		} else if m[2] != "" {
			start = m[2] + "::"
		}
		all = append(all, start)
		if m[3] == "" || !slices.Contains(ownHarness, m[3]) {
			standard = append(standard, start)
		}
	}
	switch {
	case len(all) == runs:
		return all
	case len(standard) >= runs:
		return standard
	}
	return nil
}

// readCargo leaves the line number out of a doc test's name, since an edit moves it.
func readCargo(r record) Report {
	var report, run Report
	output, files, file := r.lines, cargoFiles(r), ""
	open := false
	builtForNextest := slices.ContainsFunc(output, nextestBuild.MatchString)
	endRun := func() {
		if open {
			run.name("a test program that ended before its tests did", Unbuilt)
			report.merge(run)
		}
		run = Report{}
	}
	for _, line := range output {
		if m := cargoStart.FindStringSubmatch(line); m != nil {
			endRun()
			open = true
			if len(files) > 0 {
				file, files = files[0], files[1:]
			}
		} else if m := cargoTest.FindStringSubmatch(line); m != nil && open {
			run.add(file+m[1], cargoStatus[m[2]])
		} else if m := cargoQuiet.FindStringSubmatch(line); m != nil && open && run.Passed+run.Failed == 0 {
			run.name(file+m[1], Failed)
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
		} else if m := cargoBuild.FindStringSubmatch(line); m != nil && !builtForNextest {
			report.name(strings.TrimSpace(m[1]), Unbuilt)
		}
	}
	endRun()
	return report
}

var (
	nextestBuild   = lazyregexp.New("^error: command `.* test --no-run --message-format ")
	nextestResult  = lazyregexp.New(`^ *(?:TRY (\d+) )?([A-Z][A-Z+ -]*?) \[ *[\d.]+s\] (?:\([^)]*\) )?(\S+) +(\S.*)$`)
	nextestSummary = lazyregexp.New(`^ +Summary \[ *[\d.]+s\] (\d+)(?:/\d+)? tests? run: (.*)$`)
)

// readNextest reads nextest's status lines, which a project may limit to the failures.
func readNextest(output []string) Report {
	var report, run Report
	places := map[string]int{}
	recap := false
	for _, line := range output {
		if nextestBuild.MatchString(line) {
			report.name("the build of the tests", Unbuilt)
		} else if strings.Contains(line, " Starting ") {
			recap = false
		} else if m := nextestSummary.FindStringSubmatch(line); m != nil {
			passed := figures(m[2], "passed")
			run.count(passed, max(0, number(m[1])-passed), figures(m[2], "skipped"))
			run.Partial = len(run.Tests) != number(m[1])
			report.merge(run)
			run, places, recap = Report{}, map[string]int{}, true
		} else if m := nextestResult.FindStringSubmatch(line); m != nil && !recap && m[2] != "SLOW" {
			name, status := m[3]+" "+m[4], Failed
			if m[2] == "PASS" || m[2] == "LEAK" {
				status = Passed
			}
			if i, ok := places[name]; ok {
				run.Tests[i].Status = status
				run.Retried = append(run.Retried, name)
			} else {
				places[name] = len(run.Tests)
				run.name(name, status)
			}
		}
	}
	return report
}

// nextestCase fails a test that ended its process, which nextest passes if the status is 0.
func nextestCase(c junitCase, _ record) (string, Status) {
	_, status := c.result()
	if status == Passed && strings.HasPrefix(c.Output, "\nrunning 1 test\n") && !strings.Contains(c.Output, "test result: ") {
		status = Failed
	}
	return c.Class + " " + c.Name, status
}
