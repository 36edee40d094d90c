package runner

import (
	"context"
	"errors"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/landing"
	"github.com/coderunner/code-runner/proto"
)

// land lands the change, and keeps it if the blind tests pass. A race that it
// loses only makes it start again.
func (j *job) land(ctx context.Context) error {
	for {
		switch err := j.landInTurn(ctx); {
		case errors.Is(err, landing.ErrTurnLost):
			j.dropTurn()
		case !errors.Is(err, landing.ErrMoved):
			return err
		}
	}
}

func (j *job) landInTurn(ctx context.Context) error {
	if err := j.takeTurn(ctx); err != nil {
		return err
	}
	ctx, stop := j.turn.Context(ctx)
	defer stop()

	if err := j.reconcile(ctx); err != nil {
		return err
	}
	if j.entry.Candidate == "" {
		if err := j.push(ctx); err != nil || j.entry.Candidate == "" {
			return err
		}
	}
	hints, err := j.verify(ctx)
	if err != nil {
		return err
	}
	if j.entry.Verdict == journal.Passed {
		return j.keep(ctx)
	}
	if err := j.settle(ctx); err != nil {
		return err
	}
	return j.retryBlind(ctx, hints)
}

// push makes the change a commit on the branch's tip, and moves the branch to it.
func (j *job) push(ctx context.Context) error {
	j.enter(proto.StageLanding)
	tip, m := j.turn.Tip(), j.source.Mirror()
	if err := j.fitToLand(ctx, tip); err != nil {
		return err
	}
	if tip.Commit != "" && tip.Commit != j.origin {
		if err := j.rebase(ctx, tip.Commit); err != nil {
			return err
		}
	}
	if len(j.changes) == 0 {
		j.warn("the branch gained this very change meanwhile, so there was nothing to land")
		j.result.SourceHeadBefore, j.result.SourceHeadAfter = j.origin, j.origin
		return j.gate(ctx)
	}

	next := j.entry
	if j.spec.BlindGate == proto.BeforeApply || len(j.spec.BlindTests) == 0 {
		if err := j.gate(ctx); err != nil {
			return err
		}
		j.enter(proto.StageLanding)
		next.Verdict = journal.Passed
	}
	tree, err := j.changedTree()
	if err != nil {
		return err
	}
	message := landing.Message(j.spec.CommitMessage, j.spec.JobID, j.spec.TaskID)
	if next.Candidate, err = m.Author(ctx, git.Commit{Tree: tree, Parent: j.origin, Message: message}, j.config.Git); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := j.save(ctx, next); err != nil {
		return err
	}
	j.say("landing %.12s on %s", next.Candidate, j.entry.Branch)
	if err := j.turn.Land(ctx, next.Candidate, next.Verdict == journal.Passed); err != nil {
		return err
	}
	return j.noteFate(ctx, landing.Fate{Landed: true})
}

// verify gives the candidate its verdict, unless it has one, and records that.
func (j *job) verify(ctx context.Context) (hints []string, err error) {
	if j.entry.Verdict != "" {
		return nil, nil
	}
	report, err := j.runBlindTests(ctx)
	if err != nil {
		return nil, err
	}
	next := j.entry
	if next.Verdict = journal.Passed; report.Summary.Failed > 0 {
		next.Verdict = journal.Failed
	}
	return report.Hints, j.save(ctx, next)
}

func (j *job) keep(ctx context.Context) error {
	j.enter(proto.StageLanding)
	if err := j.turn.CanKeep(j.entry.Candidate); err != nil {
		return err
	}
	if err := j.endTurn(ctx); err != nil {
		return err
	}
	j.settled, j.kept = true, true
	return nil
}

// takeTurn waits for the branch, unless the job has it. Its clock stands still meanwhile.
func (j *job) takeTurn(ctx context.Context) (err error) {
	if j.turn != nil {
		return nil
	}
	defer j.clock.pause()()
	j.enter(proto.StageTurn)
	j.say("waiting for the turn on %s", j.entry.Branch)
	const slack = 15 * time.Minute // for the pushes
	j.turn, err = landing.Take(ctx, landing.Claim{
		Mirror: j.source.Mirror(), Branch: j.entry.Branch, JobID: j.spec.JobID, Git: j.config.Git,
		Leases: j.leases, Hold: time.Duration(j.spec.TimeoutSeconds)*time.Second + slack,
		Candidate: j.entry.Candidate, Warn: func(warning string) { j.warn(warning) },
	})
	if err != nil || j.entry.Candidate == "" {
		return err
	}
	// While we were without the turn, another delivery may have verified and kept
	// the commit. A write to the journal shows that the job is still ours.
	if err = j.save(ctx, j.entry); err != nil {
		j.abandonTurn(ctx)
	}
	return err
}

// endTurn releases the turn, if the job has it. That can only fail the job while
// it has a candidate, which the next holder would revert.
func (j *job) endTurn(ctx context.Context) error {
	if j.turn == nil {
		return nil
	}
	err := j.turn.Release(ctx)
	j.turn = nil
	if err != nil && j.entry.Candidate == "" {
		j.log.Warn("could not release the turn; the next job will take it over", "error", err)
		return nil
	}
	return err
}

// abandonTurn leaves a pending commit for the next holder to settle, and
// otherwise leaves the branch free.
func (j *job) abandonTurn(ctx context.Context) {
	if j.turn != nil && j.turn.Tip().Turn.Pending == "" {
		_ = j.turn.Release(context.WithoutCancel(ctx)) // if it fails, the next job takes the turn over
	}
	j.dropTurn()
}

func (j *job) dropTurn() {
	if j.turn != nil {
		j.turn.Drop()
		j.turn = nil
	}
}
