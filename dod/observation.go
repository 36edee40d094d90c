package dod

import (
	"slices"

	"github.com/coderunner/code-runner/dod/internal/runners"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/testfile"
)

// Edits is the change that a command ran on.
type Edits interface {
	// Changed lists the files that differ from the base.
	Changed() []string
	// Read returns one of them, or an error if the change deletes it.
	Read(name string) ([]byte, error)
}

// observation is what is kept of one run, so that it can be compared with others
// once its files have gone.
type observation struct {
	run     Run
	reports []runners.Report
	// passed is the run's verdict when no baseline is asked.
	passed bool
	// mayRunTests says that the command could report tests on another tree, even if it did not here.
	mayRunTests bool
	// cutShort says that the runner may have stopped before it had run every test.
	cutShort bool
	// mayHaveSkippedSteps says that a failed test may have stopped or hidden other steps of the command, or of a launcher's script.
	mayHaveSkippedSteps bool
	// toleratesTests says that no test call's status counted, so the run's own is that of its other steps.
	toleratesTests bool
	// unmet says, for each assertion, why the output does not meet it, or holds "".
	unmet []string
	// edited lists the files that the change touches.
	edited []string
	// editedSource holds the new text of the other files that the change touches.
	editedSource []string
	// editedTests holds the new text of each test file that the change touches.
	editedTests map[string]string
}

func (c *Check) observe(run Run) observation {
	o := observation{run: run, reports: c.readTests(run), toleratesTests: c.toleratesTests}
	o.run.Written, o.run.Reports, o.run.Edits = nil, nil, nil
	o.mayRunTests = c.watched || len(o.reports) > 0
	o.cutShort = run.TimedOut || o.hasRedTest() && c.stoppedEarly(run.Output)
	o.mayHaveSkippedSteps = c.hidesSteps && (run.ExitCode != 0 || c.toleratesTests && o.hasRedTest())
	for _, a := range c.assertions {
		o.unmet = append(o.unmet, a.unmet(run))
	}
	if run.Edits != nil && len(o.reports) > 0 {
		o.edited = run.Edits.Changed()
		o.editedTests, o.editedSource = readEdits(run.Edits)
	}
	o.passed = c.judge(o, nil).Passed
	return o
}

func readEdits(edits Edits) (tests map[string]string, source []string) {
	tests = map[string]string{}
	for _, name := range edits.Changed() {
		content, _ := edits.Read(name) // a deleted file has none
		if testfile.ByPath(name) || testfile.Defines(content) {
			tests[name] = string(content)
		} else {
			source = append(source, string(content))
		}
	}
	return tests, source
}

// The signs that a runner stops at a failure: an option that asks for it, or its own words.
// The hooks switch some options off for a check that is to keep going.
var (
	failFastOption = lazyregexp.New(`\s--(bail|fail-fast|stop-on-\w+)\b`)
	liftedOption   = lazyregexp.New(`\s(--exitfirst|--maxfail|--?failfast)\b|\b(pytest|py\.test)\b[^;&|]*\s-[qvs]*x[qvs]*\b|\bunittest\b[^;&|]*\s-f\b`)
	failFastOutput = lazyregexp.New(`(?m)^!+ (stopping after|Interrupted: |xdist\S* )|^(panic|fatal error): |^error: (doc)?test failed, to rerun pass|^\[INFO\] .* SKIPPED$`)
	keptGoing      = lazyregexp.New(`(?m)^error: \d+ targets? failed:`)
)

func (c *Check) stoppedEarly(output string) bool {
	lifted := c.keepsGoing && c.junitXML == "" // with a report of its own, a command gets no hooks
	return failFastOption.MatchString(c.command) || liftedOption.MatchString(c.command) && !lifted ||
		failFastOutput.MatchString(output) && !keptGoing.MatchString(output)
}

var (
	failedTarget    = lazyregexp.New(`(?m)^\S*make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(.+)\] Error \d+$`)
	failedTopTarget = lazyregexp.New(`(?m)^\S*make: \*\*\* \[(?:.*: )?(.+)\] Error \d+$`) // not of a make within make
)

// targets returns those whose recipes make says have failed, in words that match a pattern.
func (o observation) targets(failed *lazyregexp.Regexp) []string {
	var targets []string
	for _, match := range failed.FindAllStringSubmatch(o.run.Stderr+"\n"+o.run.Stdout, -1) {
		targets = append(targets, match[1])
	}
	return targets
}

// report returns what a runner said, which is nothing if it was not heard from.
func (o observation) report(runner string) runners.Report {
	i := slices.IndexFunc(o.reports, func(r runners.Report) bool { return r.Runner == runner })
	if i < 0 {
		return runners.Report{Runner: runner}
	}
	return o.reports[i]
}

func (o observation) hasResults() bool { return slices.ContainsFunc(o.reports, runners.Report.Seen) }

func (o observation) hasRedTest() bool {
	return slices.ContainsFunc(o.reports, func(r runners.Report) bool { return r.Failed > 0 || len(r.Failing()) > 0 })
}

// hasUnloadedTests reports whether a file or package of tests did not build or load.
func (o observation) hasUnloadedTests() bool {
	for _, counts := range o.outcomes() {
		if counts.unloaded > 0 {
			return true
		}
	}
	return false
}

// testID names a test among those of all runners.
type testID struct{ runner, name string }

// outcomes counts the results that one run has under one name.
type outcomes struct{ passed, failed, unloaded, skipped, loaded int }

func (o outcomes) red() int { return o.failed + o.unloaded }

func (o observation) outcomes() map[testID]outcomes {
	all := map[testID]outcomes{}
	for _, report := range o.reports {
		for _, test := range report.Tests {
			id := testID{report.Runner, test.Name}
			counts := all[id]
			switch test.Status {
			case runners.Passed:
				counts.passed++
			case runners.Failed:
				counts.failed++
			case runners.Skipped:
				counts.skipped++
			case runners.Loaded:
				counts.loaded++
			case runners.Broken, runners.Unbuilt:
				counts.unloaded++
			}
			all[id] = counts
		}
	}
	return all
}

// cutOff reports whether a test counts as failed only because its run ended before it did.
func (o observation) cutOff(id testID) bool {
	return slices.Contains(o.report(id.runner).Unended, id.name)
}
