package blindtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// Test is one blind test. Its verdicts are secret: only whether one passed may cross the barrier.
type Test struct {
	spec  proto.BlindTest
	check *dod.Check
}

// New reads a blind test.
func New(spec proto.BlindTest) (Test, error) {
	check, err := dod.New(spec.Check)
	if err != nil { // its text would quote the assertion
		return Test{}, fmt.Errorf("blind test %s has an assertion that cannot be read", spec.Name)
	}
	return Test{spec: spec, check: check}, nil
}

// Check is the test's command and assertions.
func (t Test) Check() *dod.Check { return t.check }

// IsDrafted reports whether a model wrote the test and its files.
func (t Test) IsDrafted() bool { return t.spec.Origin == proto.OriginModel && len(t.spec.Files) > 0 }

// Within returns the same test with a time limit of at most limit.
func (t Test) Within(limit time.Duration) Test {
	return Test{spec: t.spec, check: t.check.Within(limit)}
}

// Judge runs the test on the task's files, as often as its repeat asks.
func (t Test) Judge(ctx context.Context, task *worktree.Task) (dod.Verdict, error) {
	return t.check.Repeated(func() (dod.Verdict, error) { return task.JudgeUnmasked(ctx, t.check, t.spec.Files) })
}

// Against holds a verdict to the test's own verdict on the base. Whatever ran there,
// and is now skipped or gone, fails it.
func (t Test) Against(verdict, base dod.Verdict) dod.Verdict {
	verdict = t.check.Against(verdict, base)
	if verdict.Passed && len(verdict.Lost) > 0 {
		verdict.Passed = false
		verdict.Why = "what passed before the change is now skipped or gone: " + text.List(verdict.Lost)
	}
	return verdict
}

// SeesSameFiles reports whether the test runs on the very files that the definition of
// done does. If not, a name that both report may stand for two different tests.
func (t Test) SeesSameFiles(task *worktree.Task) bool {
	return len(t.spec.Files) == 0 && len(task.HiddenFiles()) == 0
}

// Describe words a verdict for the test's log.
func (t Test) Describe(verdict dod.Verdict) string {
	var log strings.Builder
	fmt.Fprintf(&log, "test:    %s\ncommand: %s\n", t.spec.Name, t.spec.Command)
	for _, assertion := range t.spec.Assertion {
		fmt.Fprintf(&log, "expects: %s\n", assertion)
	}
	for _, path := range slices.Sorted(maps.Keys(t.spec.Files)) {
		fmt.Fprintf(&log, "file:    %s\n", path)
	}
	for _, warning := range verdict.Warnings {
		fmt.Fprintf(&log, "warning: %s\n", warning)
	}
	outcome := "passed"
	if !verdict.Passed {
		outcome = "failed: " + verdict.Why
	}
	fmt.Fprintf(&log, "verdict: %s\n\n%s\n", outcome, verdict.Output)
	if t.spec.Origin == proto.OriginModel && !verdict.Passed { // no person has a copy of these
		for _, path := range slices.Sorted(maps.Keys(t.spec.Files)) {
			fmt.Fprintf(&log, "--- %s, as a model wrote it\n%s\n", path, t.spec.Files[path])
		}
	}
	return log.String()
}
