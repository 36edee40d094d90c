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

// steady returns a [FlakyError] if the definition of done has been seen both red and
// green on a change's tree. last is the verdict that was noted last.
func (v *Verifier) steady(c change.Change, last dod.Verdict) error {
	tests, flaky := v.memory.seen(subjectOf(c)).Flaky()
	if !flaky {
		return nil
	}
	return &FlakyError{Tests: tests, OnBase: c.Empty(), Output: last.Output}
}
