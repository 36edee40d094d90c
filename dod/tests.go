package dod

import (
	"slices"

	"github.com/coderunner/code-runner/internal/text"
)

// Tests is what the test runners reported in one run, whatever the verdict made of it.
type Tests struct {
	// Passed, Failed and Skipped name single tests. A runner may count tests that it does not name.
	Passed, Failed, Skipped []string
	// Unloaded names the files, packages or classes that did not build or load.
	Unloaded []string

	PassedCount, FailedCount int
	// CutShort says that a runner may have stopped before it had run every test.
	CutShort bool
}

// Tests returns the results of the run that the verdict's other fields tell of.
func (v Verdict) Tests() Tests {
	if len(v.runs) == 0 {
		return Tests{}
	}
	run := v.runs[0]
	tests := Tests{CutShort: run.cutShort}
	for id, counts := range run.outcomes() {
		switch {
		case counts.unloaded > 0:
			tests.Unloaded = append(tests.Unloaded, id.name)
		case counts.failed > 0:
			tests.Failed = append(tests.Failed, id.name)
		case counts.passed > 0:
			tests.Passed = append(tests.Passed, id.name)
		case counts.skipped > 0:
			tests.Skipped = append(tests.Skipped, id.name)
		}
	}
	for _, names := range []*[]string{&tests.Passed, &tests.Failed, &tests.Skipped, &tests.Unloaded} {
		slices.Sort(*names)
		*names = text.Unique(*names)
	}
	for _, report := range run.reports {
		tests.PassedCount += report.Passed
		tests.FailedCount += report.Failed
	}
	return tests
}
