package dod

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod/internal/runners"
	"github.com/coderunner/code-runner/internal/text"
)

// Run is what came of running a check's script.
type Run struct {
	ExitCode int
	TimedOut bool
	// Truncated says that part of the output was dropped.
	Truncated bool
	// Output is Stdout and Stderr together.
	Stdout, Stderr, Output string
	// Written holds the files that the command wrote, from its working folder. It may be nil.
	Written fs.FS
	// Reports holds what the command left in $CODE_RUNNER_REPORTS. It may be nil.
	Reports fs.FS
	// Edits is the change that the command ran on. It may be nil.
	Edits Edits
}

// Verdict is the judgement of one run, or of all the runs of a check with repeat.
type Verdict struct {
	Passed bool
	// Why is one sentence, when the run did not pass.
	Why string
	// Unmet is the assertion about the output that failed although all else held.
	Unmet string
	// Score orders the runs of one check, from 0 to 1. Only a pass scores 1.
	Score float64

	ExitCode               int
	TimedOut               bool
	Stdout, Stderr, Output string

	// Runner names the test runners whose results were read, if any.
	Runner string
	// Failing lists the tests that stand in the way of a pass, and Fixed those
	// that failed at baseline and now pass.
	Failing, Fixed []string
	Warnings       []string
	// Skipped counts the tests that did not run.
	Skipped int

	// Lost lists the tests that passed at baseline, and are now skipped or gone.
	Lost []string
	// Rewritten lists the tracked files that the run changed, if a model wrote the check. The caller fills it in.
	Rewritten []string
	// Unread says that the command calls a test launcher, and that no results were read.
	Unread bool
	// Unsure says that some ids have gone and others are new. A baseline of two runs
	// can tell whether they vary by themselves: see [Verdict.And].
	Unsure bool
	// Flaky says that some of its runs passed and others did not.
	Flaky bool
	// Regression is set once the check has passed and a regression check has run too.
	Regression *Regression

	// runs holds every run, and first the one that the other fields tell of.
	runs []observation
}

// DoDPassed reports whether the check itself passed, whatever a regression check then said.
func (v Verdict) DoDPassed() bool { return v.Passed || v.Regression != nil && !v.Regression.Passed }

// Excerpt returns at most limit bytes of the output, without colours. Of a longer
// output it keeps the end, and the earliest failures with the lines around them.
func (v Verdict) Excerpt(limit int) string { return text.Excerpt(v.Output, limit) }

// The score of a run whose tests all pass, and of one that has none and ends with the
// right status. Assertions about the output make up the rest.
const (
	testsScore = 0.8
	exitScore  = 0.5
)

// Judge decides whether a run passed. The baseline, which may be nil, is this
// check's verdict from before the change.
func (c *Check) Judge(run Run, baseline *Verdict) Verdict { return c.judge(c.observe(run), baseline) }

func (c *Check) judge(o observation, baseline *Verdict) Verdict {
	run := o.run
	v := Verdict{
		ExitCode: run.ExitCode, TimedOut: run.TimedOut, Stdout: run.Stdout, Stderr: run.Stderr, Output: run.Output,
		Warnings: c.Warnings(), Unread: c.plan.Launches() && !o.hasResults(), runs: []observation{o},
	}
	for _, report := range o.reports {
		v.Skipped += report.Skipped
	}
	var before pairing
	if baseline != nil && len(baseline.runs) > 0 {
		before = follow(baseline.runs[0], o, baseline.twinOf(0))
	}
	var tests tally
	if c.acceptsExit(0) && (run.ExitCode == 0 || !c.acceptsExit(run.ExitCode)) {
		tests = wantPasses(o.reports, before.reports)
		v.Unsure = before.unsure && tests.failed == 0
	} else {
		tests = wantFailure(o.reports, c.acceptsExit(1))
	}
	v.Lost = tests.lost
	v.Runner = runnerNames(o.reports)
	v.Failing = tests.failing
	v.Fixed = tests.fixed
	v.Warnings = append(v.Warnings, tests.warnings...)
	v.Score = testsScore * tests.share()

	switch {
	case run.TimedOut:
		v.Why = fmt.Sprintf("the command was stopped at its time limit of %d s", int(c.timeout.Seconds()))
		v.Score = 0
	case !c.acceptsExit(run.ExitCode):
		v.Why = c.wrongExit(run.ExitCode, tests)
	case tests.why != "":
		v.Why = tests.why
	default:
		c.judgeOutput(&v, run, tests.passed)
	}
	if v.Passed {
		v.Warnings = slices.Concat(v.Warnings, tests.doubts, v.doubts(before))
	}
	return v
}

// doubts says what a pass leaves open, besides what the tally has found.
func (v Verdict) doubts(before pairing) []string {
	var doubts []string
	if v.Unread {
		doubts = append(doubts, "the command calls a test launcher, but no test results were read, so only its exit status and assertions were judged; "+
			"call the runner itself, or name a report in junit_xml")
	}
	guessed := slices.DeleteFunc(slices.Clone(v.Fixed), func(name string) bool { return !slices.Contains(before.guessed, name) })
	if len(guessed) > 0 {
		doubts = append(doubts, "what failed before the change is gone, and was taken to pass under a new name in the same group: "+some(guessed))
	}
	return doubts
}

func (c *Check) readTests(run Run) []runners.Report {
	switch {
	case !c.readsTests:
		return nil
	case c.junitXML != "":
		return []runners.Report{runners.ReadJUnit(run.Written, c.junitXML)}
	}
	counts := slices.ContainsFunc(c.assertions, func(a assertion) bool { return a.form == testsPassed })
	output := run.Output
	if run.Stdout != "" && run.Stderr != "" { // together, one may break into the other's lines
		output = run.Stdout + "\n" + run.Stderr
	}
	return c.plan.Read(runners.Evidence{Output: output, Truncated: run.Truncated, Reports: run.Reports, Written: run.Written}, counts)
}

func (c *Check) wrongExit(code int, tests tally) string {
	why := fmt.Sprintf("the command exited with status %d", code)
	if i := slices.IndexFunc(c.assertions, func(a assertion) bool { return !a.acceptsExit(code) }); i >= 0 && !c.acceptsExit(0) {
		return why + ", and the check wants " + c.assertions[i].typed
	}
	if tests.failed > 0 {
		why += ", and " + tests.why
	}
	return why
}

func (c *Check) judgeOutput(v *Verdict, run Run, passed int) {
	met := 0
	for _, a := range c.assertions {
		why := a.unmet(run)
		if a.form == testsPassed && v.Runner == "" && a.number > 0 {
			why = "no test runner's results were found, so no test counts as passed"
		} else if a.form == testsPassed && passed < a.number {
			why = fmt.Sprintf("%s passed, and the check wants at least %d", text.Count(passed, "test"), a.number)
		}
		if why == "" {
			met++
		} else if v.Why == "" {
			v.Why, v.Unmet = why, a.typed
		}
	}
	if v.Why == "" {
		v.Passed, v.Score = true, 1
		return
	}
	v.Score = max(v.Score, exitScore)
	v.Score += (1 - v.Score) * float64(met) / float64(len(c.assertions))
}

func runnerNames(reports []runners.Report) string {
	var names []string
	for _, report := range reports {
		if report.Seen() {
			names = append(names, report.Runner)
		}
	}
	return strings.Join(names, ", ")
}
