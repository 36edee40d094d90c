package verify

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coderunner/code-runner/blindtest"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/proto"
)

// BlindVerdict is what the blind tests said of one commit.
type BlindVerdict struct {
	commit  string
	summary proto.BlindSummary
}

// Clears reports whether that commit is the one that was tested, and none failed.
func (b BlindVerdict) Clears(commit string) bool {
	return b.commit != "" && b.commit == commit && b.summary.Failed == 0
}

// Summary is all of the verdict that a planner may know.
func (b BlindVerdict) Summary() proto.BlindSummary { return b.summary }

// BlindTests runs the blind tests on a commit in the mirror.
func (v *Verifier) BlindTests(ctx context.Context, commit string) (BlindVerdict, error) {
	tests := v.contract.Job.BlindTests
	if len(tests) == 0 {
		return BlindVerdict{commit: commit, summary: proto.BlindSummary{Checks: []proto.BlindCheck{}}}, nil
	}
	c, err := v.ChangeIn(ctx, commit)
	if err != nil {
		return BlindVerdict{}, err
	}
	task, unload, err := v.loadCommit(ctx, c, commit)
	if err != nil {
		return BlindVerdict{}, err
	}
	defer unload()

	leave := v.progress.Visit(proto.StageBlindTests)
	v.progress.Say(proto.Event{Kind: proto.EventBlindTests, Message: "running the blind tests"})
	report, err := blindtest.Run(ctx, task, tests, v.blindLog)
	if err != nil {
		return BlindVerdict{}, fmt.Errorf("run the blind tests: %w", err)
	}
	summary := report.Summary
	v.progress.Say(proto.Event{Kind: proto.EventBlindVerdict, Passed: summary.Passed, Total: summary.Total,
		Message: fmt.Sprintf("%d of %d blind tests passed", summary.Passed, summary.Total)})
	leave()
	return BlindVerdict{commit: commit, summary: summary}, fault.At(ctx, fault.BlindTested)
}

// BlindTestsOfDraft runs the blind tests on a change that is not going to land.
func (v *Verifier) BlindTestsOfDraft(ctx context.Context, c change.Change) (proto.BlindSummary, error) {
	commit, err := v.mirror.Draft(git.Commit{Tree: c.Tree(), Parent: c.Base().Parent, Message: "Draft\n"})
	if err != nil {
		return proto.BlindSummary{}, fmt.Errorf("store a draft: %w", err)
	}
	verdict, err := v.BlindTests(ctx, commit)
	return verdict.summary, err
}

// ChangeIn returns the change that a commit holds, beyond the job's base patches.
// A commit with no parent is its own base.
func (v *Verifier) ChangeIn(ctx context.Context, hash string) (change.Change, error) {
	commit, err := v.mirror.Objects.Commit(hash)
	if err != nil {
		return change.Change{}, err
	}
	base, err := v.Base(ctx, cmp.Or(commit.Parent, hash))
	if err != nil {
		return change.Change{}, err
	}
	return change.ToTree(v.mirror.Objects, base, commit.Tree)
}
