// Package landing owns a branch's turn: the time from a job's merge until its
// commit is kept or reverted, during which nothing else of ours moves the branch.
// People may do anything meanwhile, so each move is a compare-and-swap, and what
// became of a commit is always read from the branch.
package landing

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/progress"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/verify"
)

// The races that a turn can lose. Neither is a failure of the job.
var (
	ErrMoved    = errors.New("someone else moved the branch")
	ErrTurnLost = errors.New("another worker took over the branch's turn")
)

// Request is a job's request for a branch's turn.
type Request struct {
	Mirror   *mirror.Mirror
	Branch   string
	JobID    string
	Git      config.Git
	Leases   lease.Leases
	Progress *progress.Reporter

	Hold      time.Duration // the longest that the turn can be needed
	Candidate string        // the job's own commit from an earlier turn, which it will settle itself
	Contested bool          // the job has lost a turn before, so it claims the turn ref at once
}

// Turn is the right to move one branch. A lease cannot fence git, since a paused
// worker wakes and its push still succeeds. So the turn is also a ref in the
// source, and each move of the branch swaps that ref in the same transaction.
//
// Hosts limit pushes, so an uncontested turn claims its ref with its first move of
// the branch, and gives it up with its last.
type Turn struct {
	request Request
	mirror  *mirror.Mirror
	leaseID string
	held    context.Context
	release func()

	seen     mirror.Branch // the source, as last read or written
	claimed  bool          // the turn ref holds our record
	noRefs   bool          // the source refuses turn refs
	guard    bool          // our records must have [mirror.Turn.Guard]
	inFlight bool          // a push that would claim the ref had no answer, and may yet arrive
}

// Take waits for the branch's turn. If its last holder died with a commit
// pending, Take first reverts that commit; the job it belongs to will find it
// reverted, and land it again.
func Take(ctx context.Context, request Request) (*Turn, error) {
	scope, err := request.Leases.Scope(ctx)
	if err != nil {
		return nil, fmt.Errorf("name the branch's lease: %w", err)
	}
	key := statedir.Key(request.Mirror.Source.Identity(), request.Branch)
	t := &Turn{request: request, mirror: request.Mirror, leaseID: statedir.Key(scope, key)}
	t.held, t.release, err = request.Leases.Acquire(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("take the branch's lease: %w", err)
	}
	if err := t.takeOver(ctx); err != nil {
		t.Abandon(ctx)
		return nil, err
	}
	return t, nil
}

// takeOver waits until no live job has the turn ref, and settles what a dead one left.
func (t *Turn) takeOver(ctx context.Context) error {
	var last mirror.Turn
	err := retry.Policy{First: 20 * time.Millisecond, Longest: time.Second}.Do(ctx, func() error {
		if err := t.Refresh(ctx); err != nil && !errors.Is(err, ErrTurnLost) {
			return retry.Final(err)
		}
		last = t.seen.Turn
		if t.heldByStranger(last) {
			return ErrTurnLost
		}
		err := t.fenceOut(ctx, last)
		if errors.Is(err, ErrTurnLost) && t.held.Err() == nil { // a stranger was quicker
			return err
		}
		return retry.Final(err)
	})
	if err != nil || last.Pending == "" || last.Pending == t.request.Candidate {
		return err
	}
	return t.revertOrphan(ctx, lineage.Pending(t.mirror, last))
}

// heldByStranger reports whether a record is that of a live job that does not
// share our lease, such as a run with another state directory, or another fleet.
func (t *Turn) heldByStranger(holder mirror.Turn) bool {
	us := t.record("")
	if holder.JobID == "" || holder.JobID == us.JobID || holder.Lease == us.Lease || time.Now().After(holder.Expires) {
		return false
	}
	return holder.Host != us.Host || !errors.Is(syscall.Kill(holder.PID, 0), syscall.ESRCH)
}

// fenceOut claims the turn ref if an earlier holder, or an earlier delivery of
// this job, could still push.
func (t *Turn) fenceOut(ctx context.Context, last mirror.Turn) error {
	t.guard = last.Guard || last.JobID != t.request.JobID && t.couldStillLand(t.request.Candidate)
	if last.JobID == "" && last.Pending == "" && t.request.Candidate == "" && !t.request.Contested {
		return nil
	}
	if last.JobID != "" && last.JobID != t.request.JobID {
		hclog.FromContext(ctx).Info("taking over a turn", "branch", t.request.Branch, "from_job", last.JobID, "from_host", last.Host, "pending", last.Pending)
	}
	if err := t.Claim(ctx); err != nil {
		return err
	}
	return t.Refresh(ctx) // a push may have come between the look and the claim
}

// couldStillLand reports whether the branch is as a push of that commit expects it.
func (t *Turn) couldStillLand(candidate string) bool {
	if candidate == "" || candidate == t.seen.Commit {
		return false
	}
	commit, err := t.mirror.Objects.Commit(candidate)
	return err != nil || t.seen.Commit == "" || t.seen.Commit == commit.Parent
}

// Claim makes the turn ref ours, unless it is. From then on, whoever takes the
// turn over makes any later push of ours fail.
func (t *Turn) Claim(ctx context.Context) error {
	if t.claimed || t.noRefs {
		return nil
	}
	return t.renew(ctx)
}

// renew writes our record afresh, and so finds out whether the source takes turn refs.
func (t *Turn) renew(ctx context.Context) error {
	err := t.move(ctx, t.stay(), t.record(t.seen.Turn.Pending))
	if problem.CodeOf(err) != mirror.Rejected { // an outage is no reason to go without the fence
		return err
	}
	t.noRefs = true
	t.request.Progress.Warn("the source refuses refs/code-runner/turn/*, so only the lease keeps a paused worker from moving the branch; allow pushes to those refs")
	return nil
}

// record is the turn as we hold it.
func (t *Turn) record(pending string) mirror.Turn {
	host, _ := os.Hostname()
	return mirror.Turn{
		JobID: t.request.JobID, Pending: pending, Lease: t.leaseID,
		Host: host, PID: os.Getpid(), Expires: time.Now().Add(t.request.Hold).UTC(),
	}
}

// lastRecord is the record that goes with the turn's last move of the branch. That
// move also ends the turn, unless the files of a checkout have yet to follow it.
func (t *Turn) lastRecord() mirror.Turn {
	if t.mirror.Source.Root != "" || t.seen.Checkout != "" {
		return t.record("")
	}
	return mirror.Turn{}
}

// stay is the update that leaves the branch where it is.
func (t *Turn) stay() mirror.Update { return mirror.Update{Commit: t.seen.Commit} }

// Tip is the branch as last seen.
func (t *Turn) Tip() mirror.Branch { return t.seen }

// Fate reads a candidate's fate from the branch as last seen.
func (t *Turn) Fate(ctx context.Context, c lineage.Candidate) (lineage.Fate, error) {
	return lineage.FateOn(ctx, t.mirror, t.seen, c)
}

// Refresh looks at the source again. It returns ErrTurnLost if the turn ref is
// no longer what it was.
func (t *Turn) Refresh(ctx context.Context) error {
	now, err := t.mirror.Branch(ctx, t.request.Branch)
	if err != nil {
		return fmt.Errorf("read the branch %s: %w", t.request.Branch, err)
	}
	lost := !t.noRefs && now.TurnRef != t.seen.TurnRef
	t.seen = now
	if lost {
		t.claimed = false
		return ErrTurnLost
	}
	return nil
}

// Unmoved looks at the source again, and returns the race that the turn has lost since its last look, if any.
func (t *Turn) Unmoved(ctx context.Context) error {
	before := t.seen.Commit
	if err := t.Refresh(ctx); err != nil {
		return err
	}
	if t.seen.Commit != before {
		return ErrMoved
	}
	return nil
}

// Context returns ctx, which also ends, with ErrTurnLost, if the lease lapses.
func (t *Turn) Context(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.held, func() { cancel(ErrTurnLost) })
	return ctx, func() { stop(); cancel(nil) }
}

// Land moves the branch to a checked commit, if its tip is still the one that the
// commit was judged on. Unless blind clears it, the commit is pending: whoever
// takes over the turn before [Turn.Keep] reverts it.
func (t *Turn) Land(ctx context.Context, commit verify.Commit, blind verify.BlindVerdict) error {
	record := t.record(commit.Hash())
	if blind.Clears(commit.Hash()) {
		record = t.lastRecord()
	}
	err := t.moveBranch(ctx, mirror.Update{Commit: commit.Hash()}, record)
	if problem.CodeOf(err) == mirror.Unavailable && !t.claimed {
		t.inFlight, t.guard = true, true
	}
	return err
}

// Keep ends the turn, and so makes a pending commit final. If it fails, the next
// holder would revert that commit.
func (t *Turn) Keep(ctx context.Context, commit string) error {
	marked := t.seen.Turn.Pending == commit
	if marked && t.noRefs {
		return problem.New(mirror.Unavailable, "let this host's git credentials push refs/code-runner/turn/*",
			"%s refuses the push that marks commit %s as verified", t.mirror.Source.Name, commit)
	}
	err := t.Release(ctx)
	if err != nil && !marked && !errors.Is(err, ErrTurnLost) { // nothing calls the commit pending, so it stays whoever comes next
		hclog.FromContext(ctx).Warn("could not release the turn; the next job will take it over", "error", err)
		return nil
	}
	return err
}

// Release gives up the turn ref. Once it succeeds, no push of this job's can land.
func (t *Turn) Release(ctx context.Context) error {
	if t.noRefs || !t.claimed && !t.inFlight {
		return nil
	}
	if err := t.move(ctx, t.stay(), mirror.Turn{}); err != nil {
		return fmt.Errorf("release the turn: %w", err)
	}
	return nil
}

// Abandon ends a turn that cannot settle its pending commit, and leaves that to the next holder.
func (t *Turn) Abandon(ctx context.Context) {
	defer t.Drop()
	if t.claimed && !t.noRefs {
		_ = t.move(ctx, t.stay(), mirror.Turn{Pending: t.seen.Turn.Pending}) // if it fails, the next job takes the turn over
	}
}

// Drop gives up the lease and leaves the source as it is. It may be called twice.
func (t *Turn) Drop() {
	if t.release != nil {
		t.release()
		t.release = nil
	}
}
