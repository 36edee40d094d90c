package deliver

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
)

// settleTimeout bounds the settling of a commit, which no cancel may stop.
const settleTimeout = 10 * time.Minute

// Settle makes a recorded candidate's fate final without running any check: a commit
// on the branch stays if its pass is on record, and is reverted if not. It needs no
// contract, and goes on whatever has become of ctx. After an error the job must not end.
func (b Branch) Settle(ctx context.Context, e journal.Entry) (Outcome, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	out := b.recorded(e)
	err := retry.Policy{First: 200 * time.Millisecond, Tries: 3}.Do(ctx, func() (err error) {
		out, err = b.settleInTurn(ctx, out)
		for errors.Is(err, landing.ErrTurnLost) && ctx.Err() == nil {
			out, err = b.settleInTurn(ctx, out)
		}
		if errors.Is(err, journal.ErrOwnershipLost) {
			return retry.Final(err)
		}
		return err
	})
	return out, err
}

func (b Branch) settleInTurn(ctx context.Context, out Outcome) (Outcome, error) {
	out.Landing.Fate = lineage.Fate{}
	turn, err := b.takeTurn(ctx, out, true)
	if err != nil {
		return out, err
	}
	defer turn.Drop()
	return b.keepOrRevert(ctx, turn, out)
}

// keepOrRevert ends a turn, whatever has become of ctx. What may not stay is reverted.
func (b Branch) keepOrRevert(ctx context.Context, turn *landing.Turn, out Outcome) (Outcome, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	if out.Landing.Phase() == journal.Solving {
		if err := turn.Release(ctx); err != nil {
			hclog.FromContext(ctx).Warn("could not release the turn; the next job will take it over", "error", err)
		}
		return out, nil
	}
	if !out.Landing.mayStay() {
		err := turn.Refresh(ctx)
		if err == nil {
			out, err = look(ctx, turn, out)
		}
		if err != nil {
			return out, err
		}
	}
	if !out.Landing.mayStay() {
		return b.revert(ctx, turn, out)
	}
	if err := turn.Keep(ctx, out.Landing.Candidate.Commit); err != nil {
		return out, err
	}
	out.Passed, out.Failure, out.Rework = true, nil, nil
	out.Landing.Settled = true
	return out, fault.At(ctx, fault.Released)
}

// revert takes off the branch whatever of the candidate is on it, or owns up.
func (b Branch) revert(ctx context.Context, turn *landing.Turn, out Outcome) (Outcome, error) {
	var stuck *landing.RevertError
	if out.Landing.Fate.OnBranch() {
		leave := b.Progress.Visit(proto.StageRevert)
		commit := cmp.Or(out.Landing.Fate.Commit, out.Landing.Candidate.Commit)
		b.Progress.Say(proto.Event{Kind: proto.EventRevert, Branch: b.Name, Commit: commit, Message: "reverting " + short(commit)})
		fate, err := turn.Revert(ctx, out.Landing.Candidate, whyReverted(out))
		if err != nil && !errors.As(err, &stuck) {
			return out, err
		}
		out.Landing.Fate = fate
		out.Landing.Tip = cmp.Or(fate.Tip, out.Landing.Tip)
		leave()
	}
	// This also fences out a push of ours that may still be on its way.
	if err := turn.Release(ctx); err != nil && stuck == nil {
		return out, err
	}
	out.Landing.Settled = true
	switch {
	case stuck != nil:
		out.Passed, out.Failure, out.Rework = false, revertFailed(stuck, out.Landing), nil
	case out.Landing.Phase() == journal.Reverting:
		out = out.failedBlind(out.Landing.Tested, describe(b.Name, out))
	case out.Failure != nil && out.Landing.Candidate.Landed && out.Rework == nil:
		failure := *out.Failure
		failure.Rationale += " " + describe(b.Name, out)
		out.Failure = &failure
	}
	return out, fault.At(ctx, fault.Released)
}

func whyReverted(out Outcome) string {
	switch {
	case len(out.Flaky) > 0:
		return "One of its checks is flaky."
	case out.Landing.Phase() == journal.Reverting:
		return "It failed its blind tests."
	case out.Failure != nil:
		return "It was rewritten, and no longer passes its checks."
	case out.Landing.Phase() == journal.Keeping:
		return "It was rewritten, and was stopped before its checks had passed again."
	}
	return "It was stopped before its blind tests had passed."
}
