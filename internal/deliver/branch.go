package deliver

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/progress"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// Branch delivers a change as a commit on a branch. Its fields say with what, and
// never change.
type Branch struct {
	Mirror    *mirror.Mirror
	Name      string
	MayCreate bool // the job has never seen the branch exist
	JobID     string
	Timeout   time.Duration // the job's

	Verifier *verify.Verifier // not needed by Settle
	Git      config.Git
	Leases   lease.Leases
	Progress *progress.Reporter

	// Record writes how far the landing has come to the job's journal.
	Record func(context.Context, Outcome) error
	Pace   Pace
}

// Pace is told what a job is doing, for the sake of its clock and of the worker that it runs on.
// A call that returns a function holds until that is called.
type Pace interface {
	// Wait means that the job only waits. Its clock stops, and another job may have its slot.
	Wait() (done func())
	// PauseClock only stops the clock.
	PauseClock() (resume func())
	// Hurry means that others wait for this job. Any goroutine may call it.
	Hurry() (done func())

	// Work returns once the job has a slot again.
	Work(ctx context.Context) error
}

// Deliver implements [Deliverer].
func (b Branch) Deliver(ctx context.Context, c *contract.Contract, checked verify.Checked) (Outcome, error) {
	if checked.Change().Empty() { // the job's product is the model's answer
		return Patch{b.Verifier}.Deliver(ctx, c, checked)
	}
	out, err := b.inTurns(ctx, c, approach{try: b.newTrials(c, checked).on, races: &races{}}, Outcome{Checked: checked})
	return b.conclude(ctx, c, out, err)
}

// Resume implements [Deliverer].
func (b Branch) Resume(ctx context.Context, c *contract.Contract, e journal.Entry) (Outcome, error) {
	b.Progress.Say(proto.Event{Kind: proto.EventResume, Branch: b.Name, Commit: e.Candidate, Message: "resuming with " + short(e.Candidate)})
	out, err := b.inTurns(ctx, c, approach{}, b.recorded(e))
	return b.conclude(ctx, c, out, err)
}

// recorded is the Outcome that an entry was saved from, as far as it tells.
func (b Branch) recorded(e journal.Entry) Outcome {
	out := Outcome{Landing: Landing{
		Candidate: lineage.Candidate{Commit: e.Candidate, JobID: b.JobID, Landed: e.Landed},
		Verdict:   e.Verdict, Tested: cmp.Or(e.Tested, e.Candidate),
	}}
	out.Flaky = e.Flaky
	if e.Verdict != "" && e.Result != nil {
		out.Blind = e.Result.BlindTests
	}
	return out
}

// inTurns takes the turn as often as it is lost. Each time starts again from the
// checked change, which knows its own base, and from what the branch then shows.
func (b Branch) inTurns(ctx context.Context, c *contract.Contract, a approach, out Outcome) (Outcome, error) {
	defer b.Pace.Hurry()()
	out, err := b.inTurn(ctx, c, a, out, false)
	for errors.Is(err, landing.ErrTurnLost) {
		out, err = b.inTurn(ctx, c, a, out, true)
	}
	return out, err
}

// conclude does what is left once the turns are over, unless they ended in an error.
func (b Branch) conclude(ctx context.Context, c *contract.Contract, out Outcome, err error) (Outcome, error) {
	if err != nil {
		return out, err
	}
	return b.retest(ctx, b.advise(ctx, c, out))
}

// retest runs failed blind tests again once the turn is over, so that the revert and
// other jobs wait for none of it. If they prove flaky, whoever takes the job over must know.
func (b Branch) retest(ctx context.Context, out Outcome) (Outcome, error) {
	next, err := retest(ctx, b.Verifier, out)
	if err != nil || len(next.Flaky) == len(out.Flaky) || next.Landing.Phase() != journal.Reverting {
		return next, err
	}
	return next, b.Record(ctx, next)
}

// inTurn is one whole turn: land, run the blind tests, and keep or revert. Losing
// the turn leaves this call, and nothing that was seen under it is used again.
func (b Branch) inTurn(ctx context.Context, c *contract.Contract, a approach, out Outcome, contested bool) (Outcome, error) {
	out.Landing.Fate = lineage.Fate{}
	turn, err := b.takeTurn(ctx, out, contested)
	if err != nil {
		return out, err
	}
	defer turn.Drop()
	held, stop := turn.Context(ctx)
	defer stop()

	out, err = b.land(held, c, turn, a, out)
	if err == nil {
		out, err = b.test(held, turn, out)
	}
	if err != nil && held.Err() != nil { // whatever a step made of that
		err = context.Cause(held)
	}
	switch {
	case errors.Is(err, landing.ErrTurnLost):
		return out, err
	case errors.Is(err, journal.ErrOwnershipLost): // the new owner settles
		turn.Abandon(ctx)
		return out, err
	}
	out, settleErr := b.keepOrRevert(ctx, turn, out)
	if errors.Is(err, landing.ErrMoved) { // which is no error of the job's, and must hide none
		return out, cmp.Or(settleErr, err)
	}
	return out, cmp.Or(err, settleErr)
}

// takeTurn waits for the branch.
func (b Branch) takeTurn(ctx context.Context, out Outcome, contested bool) (*landing.Turn, error) {
	const timeForPushes = 15 * time.Minute
	defer b.Pace.Wait()()
	b.Progress.Enter(proto.StageTurn)
	b.Progress.Say(proto.Event{Kind: proto.EventWait, Branch: b.Name, Message: "waiting for the turn on " + b.Name})
	turn, err := landing.Take(ctx, landing.Request{
		Mirror: b.Mirror, Branch: b.Name, JobID: b.JobID, Git: b.Git, Leases: b.Leases, Progress: b.Progress,
		Hold: b.Timeout + timeForPushes, Candidate: out.Landing.Candidate.Commit, Contested: contested,
	})
	if err != nil {
		return nil, err
	}
	// While we were without the turn, another delivery may have verified and kept
	// the commit. A write to the journal shows that the job is still ours.
	if out.Landing.Phase() != journal.Solving {
		err = b.Record(ctx, out)
	}
	if err == nil {
		err = fault.At(ctx, fault.TurnTaken)
	}
	if err != nil {
		turn.Abandon(ctx)
		return nil, err
	}
	b.Progress.Enter(proto.StageLanding)
	return turn, nil
}

// look notes what the branch showed when the turn last read it.
func look(ctx context.Context, turn *landing.Turn, out Outcome) (Outcome, error) {
	l := &out.Landing
	l.Tip = cmp.Or(turn.Tip().Commit, l.Tip)
	if l.Phase() == journal.Solving {
		return out, nil
	}
	fate, err := turn.Fate(ctx, l.Candidate)
	l.Fate = fate
	l.Candidate.Landed = l.Candidate.Landed || fate.State != lineage.NeverLanded
	return out, err
}

// advise completes the Outcome of a turn that ran to its end, with what the job can do next.
func (b Branch) advise(ctx context.Context, c *contract.Contract, out Outcome) Outcome {
	l := out.Landing
	if out.Passed || l.Fate.OnBranch() || len(out.Flaky) > 0 {
		return out
	}
	made := out.Checked.Change()
	if !made.Exists() {
		made, _ = b.Verifier.ChangeIn(ctx, l.Candidate.Commit) // if it is lost with its worker, the job starts afresh
	}
	switch {
	case l.Phase() == journal.Reverting && made.Exists():
		out.Rework = blindRework(c, made, out.Blind)
	case !out.decided() && l.Fate.CanLandAgain():
		out.Rework = &Rework{Change: made}
	case !out.decided():
		out.Failure = takenOff(b.Name, out)
	}
	return out
}

func short(commit string) string { return commit[:min(len(commit), 12)] }
