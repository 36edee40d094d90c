package deliver

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// mostRaces bounds how often in one turn a job merges again because a person pushed first.
const mostRaces = 10

// land puts the checked change on the branch, unless an earlier turn has, or a
// person has taken it off.
func (b Branch) land(ctx context.Context, c *contract.Contract, turn *landing.Turn, checked verify.Checked, out Outcome) (Outcome, error) {
	for lost := 0; ; lost++ {
		var err error
		out, err = look(ctx, turn, out)
		if err != nil || !checked.Change().Exists() || out.Passed || out.Failure != nil || out.Verdict == journal.Failed || !out.Fate.CanLandAgain() {
			return out, err
		}
		if lost == mostRaces {
			out.Failure = starved(b.Name, lost)
			return out, nil
		}
		out, err = b.landOnTip(ctx, c, turn, checked, out)
		if lost > 0 && err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			out.Failure = starved(b.Name, lost)
			return out, nil
		}
		if !errors.Is(err, landing.ErrMoved) {
			return out, err
		}
	}
}

// landOnTip makes one try at landing, on the tip that the turn saw last.
func (b Branch) landOnTip(ctx context.Context, c *contract.Contract, turn *landing.Turn, checked verify.Checked, out Outcome) (Outcome, error) {
	tip := turn.Tip()
	out.BranchSeen = out.BranchSeen || tip.Commit != ""
	if tip.Commit == "" && (out.BranchSeen || !b.MayCreate) {
		out.Failure = branchDeleted(b.Name)
		return out, nil
	}
	if err := b.checkWayIsClear(ctx, c, turn); err != nil {
		return refuseIfDirty(c, out, err)
	}

	merged, err := b.mergeOnto(ctx, c, tip.Commit, checked)
	if err != nil || merged.Failure != nil {
		out.Failure, out.Rework = merged.Failure, merged.Rework
		return out, err
	}
	out.Checked = merged.Checked
	if out.Checked.Change().Empty() {
		return b.alreadyThere(ctx, c, out)
	}
	return b.push(ctx, c, turn, out)
}

// checkWayIsClear looks for what would stop the landing, before a merge is paid for.
func (b Branch) checkWayIsClear(ctx context.Context, c *contract.Contract, turn *landing.Turn) error {
	tip := turn.Tip()
	if tip.Commit == "" {
		return b.Mirror.CanCreate(ctx, b.Name)
	}
	dirty := uncommitted(ctx, c, tip)
	if dirty == nil {
		return nil
	}
	// Another landing makes the checkout look dirty for a moment.
	if err := turn.Refresh(ctx); err != nil {
		return err
	}
	if turn.Tip() != tip {
		return landing.ErrMoved
	}
	return dirty
}

// alreadyThere delivers a change that the branch gained meanwhile. The goal holds,
// and an empty commit could not be reverted, so it makes none.
func (b Branch) alreadyThere(ctx context.Context, c *contract.Contract, out Outcome) (Outcome, error) {
	b.Progress.Warn("the branch gained this very change meanwhile, so there was nothing to land")
	tested, err := Patch{b.Verifier}.Deliver(ctx, c, out.Checked)
	out.Passed, out.Blind, out.Rework = tested.Passed, tested.Blind, tested.Rework
	if tested.Failure != nil {
		out.Failure = blindFailure(tested.Blind, "The branch has the same change from someone else, and that was left alone.")
	}
	return out, err
}

// push makes out's checked change a commit, records it, and moves the branch to it.
func (b Branch) push(ctx context.Context, c *contract.Contract, turn *landing.Turn, out Outcome) (Outcome, error) {
	commit, err := out.Checked.Commit(ctx, b.Mirror, landing.Message(c.Job.CommitMessage, c.Job.JobID, c.Job.TaskID), b.Git)
	if err != nil {
		return out, err
	}
	next := Outcome{Checked: out.Checked, BranchSeen: out.BranchSeen, Candidate: landing.Candidate{Commit: commit.Hash(), JobID: b.JobID}}
	var blind verify.BlindVerdict
	if c.TestsFirst() {
		blind, err = b.Verifier.BlindTests(ctx, commit.Hash())
		if err != nil {
			return out, err
		}
		if !blind.Clears(commit.Hash()) {
			out.Blind = blind.Summary()
			out.Failure = blindFailure(out.Blind, notApplied)
			out.Rework = blindRework(c, out.Checked.Change(), out.Blind)
			return out, nil
		}
		next.Blind, next.Verdict = blind.Summary(), journal.Passed
		// Nobody would revert this commit, so a late push of it must be one that can be fenced out.
		if err := turn.Claim(ctx); err != nil {
			return out, err
		}
	}

	if err := context.Cause(ctx); err != nil {
		return out, err
	}
	if err := b.Record(ctx, next); err != nil {
		return out, err
	}
	if out.Fate.State == landing.Reverted {
		b.Progress.Warn(EarlierCommit(out.Fate))
	}
	if err := fault.At(ctx, fault.CandidateRecorded); err != nil {
		return next, err
	}
	b.Progress.Say(proto.Event{Kind: proto.EventLand, Branch: b.Name, Commit: commit.Hash(), Message: fmt.Sprintf("landing %.12s on %s", commit.Hash(), b.Name)})
	if err := turn.Land(ctx, commit, blind); err != nil {
		return refuseIfDirty(c, next, fmt.Errorf("land %.12s: %w", commit.Hash(), err))
	}
	next.Candidate.Landed = true
	return next, fault.At(ctx, fault.Landed)
}

// refuseIfDirty makes uncommitted work in the way a failure of the job, and returns any other error.
func refuseIfDirty(c *contract.Contract, out Outcome, err error) (Outcome, error) {
	if dirty, ok := errors.AsType[*mirror.DirtyError](err); ok {
		out.Failure = sourceDirty(c, dirty)
		return out, nil
	}
	return out, err
}
