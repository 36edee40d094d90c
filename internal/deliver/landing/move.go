package landing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
)

var (
	// pushTries outlast a hiccup of the source's.
	pushTries = retry.Policy{First: 200 * time.Millisecond, Longest: time.Second, Tries: 3}

	// checkoutWait outlasts a person's quick rebase, or an editor's hold on the index.
	checkoutWait = retry.Policy{First: 20 * time.Millisecond, Longest: 500 * time.Millisecond, Within: 15 * time.Second}
)

// moveBranch is move for the branch itself. A host need not say which ref of a push
// it refused, so after a refusal the turn ref is tried alone.
func (t *Turn) moveBranch(ctx context.Context, u mirror.Update, record mirror.Turn) error {
	from := t.seen.Commit
	refused := t.move(ctx, u, record)
	if problem.CodeOf(refused) != mirror.Rejected || t.noRefs {
		return refused
	}
	if err := t.renew(ctx); err != nil {
		return err
	}
	switch {
	case t.seen.Commit != from:
		return ErrMoved
	case t.noRefs:
		return t.move(ctx, u, record)
	}
	return refused
}

// move makes one atomic change to the branch and its turn ref, whatever becomes of
// ctx. The zero record deletes that ref. Where it cannot or must not go, the record
// is left in it, and says that nobody has the turn.
func (t *Turn) move(ctx context.Context, u mirror.Update, record mirror.Turn) error {
	ctx = context.WithoutCancel(ctx)
	u.From = t.seen
	record.Guard = t.guard && !u.MovesBranch()
	if t.noRefs {
		u.TurnRef = u.From.TurnRef
		return t.update(ctx, u, u.From.Turn)
	}
	if record != (mirror.Turn{}) {
		return t.write(ctx, u, record)
	}
	notDeleted := t.update(ctx, u, record)
	code := problem.CodeOf(notDeleted)
	if code != mirror.Locked && code != mirror.Rejected && code != mirror.Declined {
		return notDeleted
	}
	if err := t.write(ctx, u, record); err != nil {
		return err
	}
	if code == mirror.Locked {
		t.request.Progress.Warn(fmt.Sprintf("the turn ref was marked as free, since it could not be deleted: %v", problem.From(notDeleted)))
	}
	return nil
}

// write is update with a new record in the turn ref.
func (t *Turn) write(ctx context.Context, u mirror.Update, record mirror.Turn) (err error) {
	if record.JobID == "" {
		record.Expires = time.Now().UTC() // which makes each free record a new one
	}
	u.TurnRef, err = t.mirror.WriteTurn(record)
	if err != nil {
		return err
	}
	return t.update(ctx, u, record)
}

// update repeats an update for as long as its failure may pass. A person's
// operation in the checkout is waited for, and never disturbed.
func (t *Turn) update(ctx context.Context, u mirror.Update, record mirror.Turn) error {
	announced := false
	return checkoutWait.Do(ctx, func() error {
		err := pushTries.Do(ctx, func() error {
			err := t.updateOnce(ctx, u, record)
			if worthRepeating(u, problem.CodeOf(err)) {
				return err
			}
			return retry.Final(err)
		})
		if problem.CodeOf(err) != mirror.Busy {
			return retry.Final(err)
		}
		if !announced {
			announced = true
			t.request.Progress.Say(proto.Event{Kind: proto.EventWait, Branch: u.From.Name, Message: "waiting, since " + problem.From(err).Cause})
		}
		return err
	})
}

func worthRepeating(u mirror.Update, code problem.Code) bool {
	switch code {
	case mirror.Unavailable, mirror.Declined:
		return true
	case mirror.Rejected: // too much hangs on a revert to take the first no
		return u.Revert
	case mirror.Locked: // git has waited for a lock on this host, but not for a server's
		return u.TurnRef != "" && u.From.Checkout == ""
	}
	return false
}

// updateOnce makes one push. One that reports failure may have succeeded, so it
// goes by what the source then shows.
func (t *Turn) updateOnce(ctx context.Context, u mirror.Update, record mirror.Turn) error {
	if t.held.Err() != nil {
		return ErrTurnLost
	}
	warning, err := t.mirror.Update(ctx, u)
	if warning != "" {
		t.request.Progress.Warn(warning)
	}
	if err == nil {
		t.seen.TurnRef, t.seen.Turn = u.TurnRef, record
		if u.MovesBranch() {
			t.seen.Commit = u.Commit
		}
	} else if err := t.explainFailure(ctx, u, err); err != nil {
		return err
	}
	t.claimed = !t.noRefs && record.JobID != ""
	t.guard = record.Guard
	return nil
}

// explainFailure returns nil if an update took effect after all, or else the race
// that it lost, or else its own error.
func (t *Turn) explainFailure(ctx context.Context, u mirror.Update, failure error) error {
	if err := t.Refresh(ctx); err != nil && !errors.Is(err, ErrTurnLost) {
		return failure
	}
	now := t.seen
	tookEffect := now.TurnRef == u.TurnRef && now.TurnRef != u.From.TurnRef
	if u.TurnRef == "" && tookEffect {
		// A ref that has gone may also be the work of a later holder, who would
		// first have reverted our pending commit.
		tookEffect = !u.MovesBranch() && (u.From.Turn.Pending == "" || now.Commit == u.From.Commit)
	}
	if !tookEffect && u.MovesBranch() {
		landed, err := t.mirror.Contains(ctx, now.Commit, u.Commit)
		if err != nil {
			return err
		}
		tookEffect = landed && (t.noRefs || now.TurnRef == u.TurnRef)
	}
	switch {
	case tookEffect:
		return nil
	case !t.noRefs && now.TurnRef != u.From.TurnRef:
		return ErrTurnLost
	case u.MovesBranch() && now.Commit != u.From.Commit:
		return ErrMoved
	}
	return failure
}
