package deliver

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// PullRequest delivers a change as a commit on a branch at a forge, with one pull request
// for that branch. The commit has passed every check before it is pushed, so nothing is
// ever reverted, and the branch needs a lease but no turn ref.
type PullRequest struct {
	Head Branch // what the job lands with; the branch of that name at To is the one that moves
	To   *Destination

	// Conceal takes out of a text what only this host may know.
	Conceal func(string) string
}

// Offer is how far a change has come on its way to a pull request.
type Offer struct {
	Record  *journal.PullRequest // nil until a commit has passed; it is replaced, never changed
	Pull    *proto.PullRequest   // nil until the forge has shown it
	Settled bool                 // nothing more is to be done about Record
}

// Deliver implements [Deliverer].
func (p PullRequest) Deliver(ctx context.Context, c *contract.Contract, checked verify.Checked) (Outcome, error) {
	holdsWork := c.Start.TargetExisted && (c.Start.PullRequest != "" || c.Start.Fork != c.Start.Commit)
	if checked.Change().Empty() && (!holdsWork || c.Job.Edits == proto.EditsNone) {
		p.Head.Progress.Warn("nothing was changed, so no pull request was opened")
		return Patch{p.Head.Verifier}.Deliver(ctx, c, checked)
	}
	out, err := p.underLease(ctx, Outcome{Checked: checked}, func(ctx context.Context, out Outcome) (Outcome, error) {
		out, err := p.land(ctx, c, checked, out)
		if err != nil || out.Failure != nil {
			return out, err
		}
		return p.propose(ctx, out)
	})
	if err != nil {
		return out, err
	}
	return retest(ctx, p.Head.Verifier, out)
}

// Resume implements [Deliverer]. A commit that never reached the branch goes through
// the job's checks again, as its change if this host has that.
func (p PullRequest) Resume(ctx context.Context, _ *contract.Contract, e journal.Entry) (Outcome, error) {
	commit := e.PullRequest.Commit
	p.Head.Progress.Say(proto.Event{Kind: proto.EventResume, Branch: p.Head.Name, Commit: commit, Message: "resuming with " + short(commit)})
	out, err := p.underLease(ctx, proposed(e), p.propose)
	if err != nil || out.decided() {
		return out, err
	}
	again := Outcome{Rework: &Rework{}}
	if e.PullRequest.Adds {
		again.Rework.Change, _ = p.Head.Verifier.ChangeIn(ctx, commit) // if it is lost with its worker, the job starts afresh
	}
	return again, p.Head.Record(ctx, again)
}

// Settle opens the pull request for a recorded commit that is on its branch. It runs no
// check and pushes nothing, needs no contract, and goes on whatever has become of ctx.
func (p PullRequest) Settle(ctx context.Context, e journal.Entry) (Outcome, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	return p.underLease(ctx, proposed(e), p.propose)
}

// proposed is the Outcome that an entry with a pull request was saved from, as far as it tells.
func proposed(e journal.Entry) Outcome {
	out := Outcome{Offer: Offer{Record: e.PullRequest}}
	if e.Result != nil {
		out.Blind = e.Result.BlindTests
	}
	return out
}

type step func(context.Context, Outcome) (Outcome, error)

// underLease does a step while no other job of ours may push the branch or open its pull
// request. If the lease lapses, the step starts again from where it had come.
func (p PullRequest) underLease(ctx context.Context, out Outcome, do step) (Outcome, error) {
	out, err := p.withOneLease(ctx, out, do)
	for errors.Is(err, lease.ErrLost) && ctx.Err() == nil {
		out, err = p.withOneLease(ctx, out, do)
	}
	return out, err
}

func (p PullRequest) withOneLease(ctx context.Context, out Outcome, do step) (Outcome, error) {
	held, release, err := p.acquire(ctx)
	if err != nil {
		return out, err
	}
	defer release()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(held, func() { cancel(lease.ErrLost) })()

	if err := fault.At(ctx, fault.PullRequestLeased); err != nil {
		return out, err
	}
	p.Head.Progress.Enter(proto.StageLanding)
	out, err = do(ctx, out)
	if err != nil && ctx.Err() != nil && !errors.Is(err, journal.ErrOwnershipLost) { // whatever a step made of that
		err = context.Cause(ctx)
	}
	return out, err
}

func (p PullRequest) acquire(ctx context.Context) (held context.Context, release func(), err error) {
	b := p.Head
	defer b.Pace.Wait()()
	b.Progress.Enter(proto.StageTurn)
	b.Progress.Say(proto.Event{Kind: proto.EventWait, Branch: b.Name, Message: "waiting for the turn on " + b.Name})
	held, release, err = b.Leases.Acquire(ctx, statedir.Key("pull request", p.To.api.URL(), b.Name))
	if err != nil {
		return nil, nil, fmt.Errorf("take the branch's lease: %w", err)
	}
	return held, release, nil
}
