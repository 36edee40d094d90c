package landing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/mirror"
)

// move makes one atomic change to the branch and its turn ref; the zero record
// deletes that ref. A push that reports failure may have succeeded, so move goes
// by what the source then shows.
func (t *Turn) move(ctx context.Context, u mirror.Update, record mirror.Turn) (err error) {
	const tries = 3
	ctx = context.WithoutCancel(ctx)
	u.From, u.TurnRef = t.seen, t.seen.TurnRef
	if t.fenced {
		if u.TurnRef = ""; record != (mirror.Turn{}) {
			if u.TurnRef, err = t.Mirror.WriteTurn(record); err != nil {
				return err
			}
		}
	}
	for try := 1; ; try++ {
		if t.held.Err() != nil {
			return ErrTurnLost
		}
		left, err := t.Mirror.Update(ctx, u)
		if err == nil {
			if t.seen.Commit, t.seen.TurnRef = u.Commit, u.TurnRef; t.fenced {
				t.seen.Turn = record
			}
			if len(left) > 0 {
				t.Warn(fmt.Sprintf("the branch moved, but %s in %s stayed as it was, to keep uncommitted work or because the index was locked; see git status there",
					mirror.Enumerate(left), u.From.Checkout))
			}
			return nil
		}
		if done, raced := t.afterFailure(ctx, u); done || raced != nil {
			return raced
		}
		// Only a push is worth repeating: a checkout has been waited for already.
		if !mirror.Is(err, mirror.Unavailable) || u.From.Checkout != "" || try == tries {
			return err
		}
		time.Sleep(time.Duration(try) * 200 * time.Millisecond)
	}
}

// afterFailure reports whether an update took effect after all, or else which
// race it lost, if any.
func (t *Turn) afterFailure(ctx context.Context, u mirror.Update) (done bool, raced error) {
	err := t.Refresh(ctx)
	lost, moves := errors.Is(err, ErrTurnLost), u.Commit != u.From.Commit
	switch {
	// A turn ref that has gone may also be the work of a later holder, who would
	// first have reverted our pending commit.
	case lost && t.seen.TurnRef == u.TurnRef && (u.TurnRef != "" || u.From.Turn.Pending == "" || t.seen.Commit == u.From.Commit):
		return true, nil
	case lost:
		return false, ErrTurnLost
	case err != nil || !moves || t.seen.Commit == u.From.Commit:
		return false, nil
	}
	if landed, err := t.Mirror.Contains(ctx, t.seen.Commit, u.Commit); landed || err != nil {
		return landed, err
	}
	return false, ErrMoved
}
