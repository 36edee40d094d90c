package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/landing"
	"github.com/coderunner/code-runner/proto"
)

// settlePatience bounds the wait for a turn in which to settle.
const settlePatience = 10 * time.Minute

// reconcile squares the journal's candidate with the branch, after a redelivery
// or a lost race. Afterwards there is a candidate only if it stands or has
// failed, and a task if one is needed.
func (j *job) reconcile(ctx context.Context) error {
	if j.entry.Candidate == "" || j.entry.Verdict == journal.Failed {
		return nil
	}
	fate, err := j.turn.Fate(ctx, j.entry.Candidate)
	if err != nil {
		return err
	}
	if err := j.noteFate(ctx, fate); err != nil || fate.Standing() && j.entry.Verdict == journal.Passed {
		return err
	}
	if j.task == nil && !fate.Landed { // the change was lost with its worker
		j.forgetCandidate()
		j.startOver()
		return errors.Join(j.endTurn(ctx), errAnotherGo)
	}
	if j.task == nil {
		if err := j.restore(ctx); err != nil {
			return err
		}
	}
	if !fate.Standing() {
		j.forgetCandidate()
	}
	return nil
}

// restore rebuilds the task of an earlier delivery from its landed commit.
func (j *job) restore(ctx context.Context) error {
	j.say("resuming with %.12s", j.entry.Candidate)
	commit, err := j.source.Mirror().Commit(j.entry.Candidate)
	if err != nil {
		return err
	}
	if err := j.restart(ctx, commit.Parent); err != nil {
		return err
	}
	if err := j.adopt(ctx, j.entry.Candidate); err != nil {
		return err
	}
	j.changes, err = j.task.Changes(ctx)
	return err
}

func (j *job) forgetCandidate() {
	j.entry.Candidate, j.entry.Verdict, j.settled = "", "", false
}

// settle makes the candidate's fate final, whatever has become of ctx: a commit
// on the branch stays if its pass is on record, and is reverted if not. After any
// error but a RevertError, the job must not end.
func (j *job) settle(ctx context.Context) error {
	const tries = 3
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settlePatience)
	defer cancel()
	if j.entry.Candidate == "" || j.settled {
		return errors.Join(j.endTurn(ctx), j.stuck)
	}
	for try := 1; ; {
		err := j.settleInTurn(ctx)
		if err == nil {
			j.settled = true
			return j.stuck
		}
		if j.dropTurn(); errors.Is(err, journal.ErrOwnershipLost) {
			return err
		}
		if errors.Is(err, landing.ErrTurnLost) && ctx.Err() == nil {
			continue
		}
		if try++; try > tries {
			return fmt.Errorf("commit %s may be on %s unverified, and will be settled once the source can be reached: %w", j.entry.Candidate, j.entry.Branch, err)
		}
		time.Sleep(time.Duration(try) * 100 * time.Millisecond)
	}
}

func (j *job) settleInTurn(ctx context.Context) error {
	if err := j.reachSource(ctx); err != nil {
		return err
	}
	if err := j.takeTurn(ctx); err != nil {
		return err
	}
	if err := j.turn.Refresh(ctx); err != nil {
		return err
	}
	fate, err := j.turn.Fate(ctx, j.entry.Candidate)
	if err != nil {
		return err
	}
	if j.stuck = nil; fate.Standing() && j.entry.Verdict != journal.Passed {
		j.enter(proto.StageRevert)
		j.say("reverting %.12s", j.entry.Candidate)
		why := "It was stopped before its blind tests had passed."
		if j.entry.Verdict == journal.Failed {
			why = "It failed its blind tests."
		}
		if fate.Revert, err = j.turn.Revert(ctx, j.entry.Candidate, why); isRevertError(err) {
			j.stuck = err
		} else if err != nil {
			return err
		}
	}
	if err := j.noteFate(ctx, fate); err != nil {
		return err
	}
	if fate.Standing() && j.entry.Verdict == journal.Passed {
		return j.keep(ctx)
	}
	return j.endTurn(ctx) // which also fences a push of ours that might still be on its way
}

func isRevertError(err error) bool {
	_, is := errors.AsType[*landing.RevertError](err)
	return is
}

// noteFate puts what became of the candidate in the result.
func (j *job) noteFate(ctx context.Context, fate landing.Fate) error {
	if !fate.Landed {
		return nil
	}
	m, r, candidate := j.source.Mirror(), j.result, j.entry.Candidate
	commit, err := m.Commit(candidate)
	if err != nil {
		return err
	}
	if r.SourceCommit != "" && r.SourceCommit != candidate {
		j.warn(fmt.Sprintf("an earlier commit of this job, %s, was reverted by %s", r.SourceCommit, r.RevertCommit))
	}
	r.SourceCommit, r.SourcePatchApplied, r.SourceDoDPassed = candidate, true, true
	r.SourceHeadBefore, r.SourceHeadAfter = commit.Parent, j.turn.Tip().Commit
	r.RevertCommit, r.SourceRollbackApplied = fate.Revert, fate.Revert != ""
	if r.PatchArtifact != "" {
		return nil
	}
	changes, err := m.Changes(candidate) // an earlier delivery's patch may be on another host
	if err != nil {
		return err
	}
	if err := j.openArtifacts(); err != nil {
		return err
	}
	return j.writePatch(ctx, commit.Parent, candidate, changes)
}
