// Package landing owns a branch's turn.
package landing

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/statedir"
)

// The races that a turn can lose. Neither is a failure of the job.
var (
	ErrMoved    = errors.New("someone else moved the branch")
	ErrTurnLost = errors.New("another worker took over the branch's turn")
)

// Claim is a job's request for a branch's turn.
type Claim struct {
	Mirror *mirror.Mirror
	Branch string
	JobID  string
	Git    config.Git

	Leases lease.Leases
	Hold   time.Duration // the longest that the turn can be needed

	Candidate string       // the job's own commit from an earlier turn, which it will settle itself
	Warn      func(string) // told what the job's result should mention
}

// Turn is the right to move one branch. A lease cannot fence git, since a paused
// worker wakes and its push still succeeds. So the turn is also a ref in the
// source, and each move of the branch swaps that ref in the same transaction.
type Turn struct {
	Claim
	scope   string
	held    context.Context
	release func()
	seen    mirror.Branch
	fenced  bool // false if the source refuses turn refs
}

// Take waits for the branch's turn. If its last holder died with a commit
// pending, Take first reverts that commit; the job it belongs to will find it
// reverted, and land it again.
func Take(ctx context.Context, claim Claim) (*Turn, error) {
	t := &Turn{Claim: claim, fenced: true}
	var err error
	if t.scope, err = t.Leases.Scope(ctx); err != nil {
		return nil, err
	}
	if t.held, t.release, err = t.Leases.Acquire(ctx, t.key()); err != nil {
		return nil, err
	}
	if err = t.takeRef(ctx); err == nil {
		err = t.settleOrphan(ctx)
	}
	if err != nil {
		t.Drop()
		return nil, err
	}
	return t, nil
}

func (t *Turn) key() string { return statedir.Key(t.Mirror.Identity(), t.Branch) }

func (t *Turn) takeRef(ctx context.Context) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := t.Refresh(ctx); err != nil && !errors.Is(err, ErrTurnLost) {
			return err
		}
		if !t.heldByStranger() {
			contested := t.seen.TurnRef != "" || t.Candidate != ""
			err := t.move(ctx, mirror.Update{Commit: t.seen.Commit}, t.record(t.seen.Turn.Pending))
			switch {
			case mirror.Is(err, mirror.Rejected):
				t.fenced = false
				t.Warn("the source refuses refs/code-runner/turn/*, so only the lease keeps a paused worker from moving the branch; allow pushes to those refs")
				return nil
			case err == nil && contested: // a push may have come between the look and the fence
				return t.Refresh(ctx)
			case !errors.Is(err, ErrTurnLost) || t.held.Err() != nil:
				return err
			}
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// heldByStranger reports whether the turn belongs to a live job that does not
// share our lease, such as a run with another state directory, or another fleet.
func (t *Turn) heldByStranger() bool {
	holder, us := t.seen.Turn, t.record("")
	if holder.JobID == "" || holder.JobID == t.JobID || holder.Lease == us.Lease || time.Now().After(holder.Expires) {
		return false
	}
	return holder.Host != us.Host || !errors.Is(syscall.Kill(holder.PID, 0), syscall.ESRCH)
}

func (t *Turn) record(pending string) mirror.Turn {
	host, _ := os.Hostname()
	return mirror.Turn{
		JobID: t.JobID, Pending: pending, Lease: statedir.Key(t.scope, t.key()),
		Host: host, PID: os.Getpid(), Expires: time.Now().Add(t.Hold).UTC(),
	}
}

func (t *Turn) settleOrphan(ctx context.Context) error {
	orphan := t.seen.Turn.Pending
	if orphan == "" || orphan == t.Candidate {
		return nil
	}
	fate, err := t.Fate(ctx, orphan)
	if err == nil && fate.Standing() {
		_, err = t.Revert(ctx, orphan, "Its worker was lost before the blind tests had passed.")
	}
	if _, stuck := errors.AsType[*RevertError](err); stuck {
		t.Warn(fmt.Sprintf("an earlier job left an unverified commit: %v", err))
	} else if err != nil {
		return err
	}
	if t.seen.Turn.Pending == "" || !t.fenced {
		return nil
	}
	return t.move(ctx, mirror.Update{Commit: t.seen.Commit}, t.record(""))
}

// Tip is the branch as last seen.
func (t *Turn) Tip() mirror.Branch { return t.seen }

// Refresh looks at the source again. It returns ErrTurnLost if the turn ref is
// no longer what it was.
func (t *Turn) Refresh(ctx context.Context) error {
	now, err := t.Mirror.Branch(ctx, t.Branch)
	if err != nil {
		return err
	}
	lost := t.fenced && now.TurnRef != t.seen.TurnRef
	if t.seen = now; lost {
		return ErrTurnLost
	}
	return nil
}

// Context returns ctx, which also ends, with ErrTurnLost, if the lease lapses.
func (t *Turn) Context(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.held, func() { cancel(ErrTurnLost) })
	return ctx, func() { stop(); cancel(nil) }
}

// Land moves the branch to commit, a child of its tip. Unless verified, the
// commit is pending: whoever takes over the turn before Release reverts it.
func (t *Turn) Land(ctx context.Context, commit string, verified bool) error {
	pending := commit
	if verified {
		pending = ""
	}
	return t.move(ctx, mirror.Update{Commit: commit}, t.record(pending))
}

// CanKeep returns an error if Release would leave commit marked as pending, for
// the next holder to revert: the source took the mark, and now refuses our pushes.
func (t *Turn) CanKeep(commit string) error {
	if t.fenced || t.seen.Turn.Pending != commit {
		return nil
	}
	return &mirror.Error{Kind: mirror.Unavailable, Fix: "let this host's git credentials push refs/code-runner/turn/*",
		Problem: fmt.Sprintf("%s refuses the push that marks commit %s as verified", t.Mirror.Name, commit)}
}

// Release ends the turn, and so keeps a pending commit. If it fails, the commit
// is still unsettled.
func (t *Turn) Release(ctx context.Context) error {
	defer t.Drop()
	if !t.fenced {
		return nil
	}
	err := t.move(ctx, mirror.Update{Commit: t.seen.Commit}, mirror.Turn{})
	if mirror.Is(err, mirror.Rejected) { // a source that forbids deleting refs
		err = t.move(ctx, mirror.Update{Commit: t.seen.Commit}, mirror.Turn{Expires: time.Now().UTC()})
	}
	return err
}

// Drop gives up the lease and leaves the source as it is. It may be called twice.
func (t *Turn) Drop() {
	if t.release != nil {
		t.release()
		t.release = nil
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
