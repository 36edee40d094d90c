package verify

import (
	"context"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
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
func (v *Verifier) note(ctx context.Context, task *worktree.Task, c change.Change, check *dod.Check, verdict dod.Verdict) (contradicts bool, err error) {
	seen := v.memory.seen(subjectOf(c))
	before, wasFlaky := seen.Flaky()
	switch {
	case check.SameAs(v.contract.DoD) && !verdict.TimedOut: // its time limit may be another
		seen.AddOwn(verdict)
	case c.Empty() && seen.Disputes(verdict):
		err = v.confirmBaseline(ctx, task, c)
	default:
		seen.Add(verdict)
	}
	after, isFlaky := seen.Flaky()
	return len(after) > len(before) || isFlaky && !wasFlaky, err
}

// confirmBaseline runs the definition of done on a base again, as another check disagrees with it
// there. A task is often to mend what fails only under some option, such as a race detector or
// warnings as errors, so it is flaky only if it disagrees with itself.
func (v *Verifier) confirmBaseline(ctx context.Context, task *worktree.Task, base change.Change) error {
	const runs = 5
	if v.memory.confirmed[subjectOf(base)] {
		return nil
	}
	v.progress.Say(proto.Event{Kind: proto.EventNote, Message: "running the definition of done without the change again, as another check disagrees with it"})
	seen := v.memory.seen(subjectOf(base))
	for range runs {
		verdict, err := task.Judge(ctx, v.contract.DoD, nil)
		if err != nil {
			return fmt.Errorf("run the baseline again: %w", err)
		}
		seen.AddOwn(verdict)
		if _, flaky := seen.Flaky(); flaky {
			break
		}
	}
	v.memory.confirmed.put(subjectOf(base), true)
	return nil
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
