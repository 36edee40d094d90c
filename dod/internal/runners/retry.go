package runners

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// attempt is one run of a runner, which a later one may repeat.
type attempt struct {
	report Report
	failed bool
	// setting stands for the folder, the variables and the program. It is empty if they are not known.
	setting, arguments string
	// fallback says that a failure may be why it ran.
	fallback bool
}

// newAttempt reads the call as the hooks describe it: a checksum, the program and the arguments, each on a line.
func newAttempt(report Report, call string, fallback bool) attempt {
	a := attempt{report: report, failed: report.Failed+len(report.Failing()) > 0, fallback: fallback}
	if parts := strings.SplitN(call, "\n", 3); len(parts) == 3 {
		a.setting = parts[0] + parts[1]
		a.arguments = " " + strings.TrimSpace(parts[2]) + " "
	}
	return a
}

// verbosity matches the options that change only what is printed, or when a run stops.
var verbosity = lazyregexp.New(`^(-[qvxs]+|--(verbose|quiet|silent|output-on-failure|tb=\w+))$`)

// configuration returns the arguments that may change what a test does.
func (runner runner) configuration(a attempt) string {
	arguments := a.arguments
	if runner.selects != nil {
		arguments = runner.selects.ReplaceAllString(arguments, "")
	}
	return strings.Join(slices.DeleteFunc(strings.Fields(arguments), verbosity.MatchString), " ")
}

// retries reports whether the later of two attempts runs the earlier one's tests again because they failed.
// The same tests under other variables or options are no retry, and nor is a run that is repeated whatever its outcome.
func (runner runner) retries(attempts []attempt, earlier, later int) bool {
	first, second := attempts[earlier], attempts[later]
	if !first.failed || first.setting == "" || first.setting != second.setting {
		return false
	}
	if runner.reruns != nil && runner.reruns.MatchString(second.arguments) {
		return true
	}
	return second.fallback && runner.configuration(first) == runner.configuration(second) && !goesOnAfterAPass(attempts, first)
}

// goesOnAfterAPass reports whether a call was made again although it had passed.
func goesOnAfterAPass(attempts []attempt, call attempt) bool {
	passed := false
	for _, a := range attempts {
		if a.setting != call.setting || a.arguments != call.arguments {
			continue
		}
		if passed {
			return true
		}
		passed = !a.failed
	}
	return false
}

// combine adds up a runner's attempts. Of a test that was retried, only the last outcome counts.
func (runner runner) combine(attempts []attempt) Report {
	var all Report
	for i := range attempts {
		report := attempts[i].report
		for later := i + 1; later < len(attempts) && attempts[i].failed; later++ {
			next := attempts[later]
			switch {
			case runner.retries(attempts, i, later):
				report = report.without(next.report, attempts[i].arguments == next.arguments)
			case next.fallback && next.report.seen && slices.Equal(report.Tests, []Test{{cutShort, Unbuilt}}):
				report = Report{} // as in `jest --new-option || jest`
			}
		}
		all.merge(report)
	}
	return all
}

// without returns what is left of a report once a retry has replaced some of its outcomes.
// With whole, the retry was asked to run all the same tests.
func (r Report) without(retry Report, whole bool) Report {
	if r.Partial || retry.Partial {
		if !whole || !retry.seen || !r.Uncounted && retry.Passed+retry.Failed < r.Passed+r.Failed {
			return r
		}
		rest := Report{Retried: r.Failing(), Fault: r.Fault}
		if len(rest.Retried) == 0 {
			rest.Retried = []string{text.Count(r.Failed, "test")}
		}
		return rest
	}
	// Where tests share a name, the retry must have run them all.
	missing := map[string]int{}
	for _, test := range r.Tests {
		if test.Status == Passed || test.Status == Failed {
			missing[test.Name]++
		}
	}
	again := map[Test]bool{}
	for _, test := range retry.Tests {
		again[test] = true
		if test.Status == Passed || test.Status == Failed {
			missing[test.Name]--
		}
	}
	isSubtest := map[Test]bool{}
	for _, test := range r.subtests {
		isSubtest[test] = true
	}
	rest := r
	rest.Tests = nil
	for _, test := range r.Tests {
		ranAgain := missing[test.Name] <= 0
		switch {
		case isSubtest[test] && ranAgain:
		case test.Status == Passed && ranAgain:
			rest.Passed--
		case test.Status == Skipped && again[test]:
			rest.Skipped--
		case test.Status == Failed && ranAgain:
			rest.Failed--
			rest.Retried = append(slices.Clip(rest.Retried), test.Name)
		default:
			rest.Tests = append(rest.Tests, test)
		}
	}
	return rest
}

// noteRetries keeps in Retried the tests that passed in the end, and warns of them.
func (r *Report) noteRetries() {
	failing := r.Failing()
	r.Retried = slices.DeleteFunc(text.Unique(r.Retried), func(name string) bool { return slices.Contains(failing, name) })
	if len(r.Retried) == 0 {
		return
	}
	names := text.ListFirst(3, r.Retried, func(name string) string { return fmt.Sprintf("%.120s", text.OneLine(name)) })
	note := fmt.Sprintf("what failed at first passed only when %s ran it again, so it may be flaky: %s", r.Runner, names)
	r.Note = strings.TrimPrefix(r.Note+"; "+note, "; ")
}
