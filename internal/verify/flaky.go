package verify

import (
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/text"
)

// FlakyError is a definition of done that was both red and green on one tree. Its
// verdicts then say nothing of a change, so the job cannot go on.
type FlakyError struct {
	Tests  []string // those that were both, if its runner names them
	OnBase bool     // the tree holds no change
	Output string   // of the last run
}

func (e *FlakyError) Error() string {
	what, where := "it", "with the change"
	if len(e.Tests) > 0 {
		what = text.ListFirst(3, e.Tests, func(name string) string { return text.FitLine(name, 120) })
	}
	if e.OnBase {
		where = "before any change"
	}
	return "the definition of done is flaky: " + what + " both passed and failed on one tree, " + where
}

// note adds what another check has said of a change's tree, and reports whether that has shown
// the definition of done to be flaky. A check that is the same speaks for it as a whole.
func (v *Verifier) note(c change.Change, check *dod.Check, verdict dod.Verdict) (contradicts bool) {
	seen := v.memory.seen(subjectOf(c))
	before, wasFlaky := seen.Flaky()
	if check.SameAs(v.contract.DoD) && !verdict.TimedOut { // its time limit may be another
		seen.AddOwn(verdict)
	} else {
		seen.Add(verdict)
	}
	after, isFlaky := seen.Flaky()
	return len(after) > len(before) || isFlaky && !wasFlaky
}

// steady returns a [FlakyError] if the definition of done has been seen both red and
// green on a change's tree. last is the verdict that was noted last.
func (v *Verifier) steady(c change.Change, last dod.Verdict) error {
	tests, flaky := v.memory.seen(subjectOf(c)).Flaky()
	if !flaky {
		return nil
	}
	return &FlakyError{Tests: tests, OnBase: c.Empty(), Output: last.Output}
}
