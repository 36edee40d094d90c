// Package retry is the one vocabulary for waiting and trying again.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Policy says how often to try, and for how long. With neither Tries nor Within,
// only the context ends the trying.
type Policy struct {
	First   time.Duration // the first pause; each later one is twice the last
	Longest time.Duration // the longest pause
	Tries   uint          // in all
	Within  time.Duration // no try starts later than this
}

// Final marks an error that trying again will not cure. [Policy.Do] returns the
// error itself. Final(nil) is nil.
func Final(err error) error { return backoff.Permanent(err) }

// Do calls try until it succeeds, fails with a [Final] error or has used up the
// policy, and returns its last error. If ctx ends first, Do returns ctx's cause.
func (p Policy) Do(ctx context.Context, try func() error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: p.First, MaxInterval: max(p.First, p.Longest), Multiplier: 2}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(pauses), backoff.WithMaxTries(p.Tries), backoff.WithMaxElapsedTime(p.Within))
	if final, ok := errors.AsType[*backoff.PermanentError](err); ok { // from the last try, it comes back wrapped
		return final.Err
	}
	return err
}

// Sleep waits for d. If ctx ends first, it returns ctx's cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
