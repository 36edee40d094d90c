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
	Jitter  float64       // each pause is shorter by up to this share, so that callers spread out

	// Pause, if set, is asked after each failure that the policy would try again. It
	// returns the pause to take in place of the planned one, or [Stop].
	Pause func(err error, planned time.Duration) time.Duration
}

// Stop is the pause that ends the trying.
const Stop = backoff.Stop

// Final marks an error that trying again will not cure. [Policy.Do] returns the
// error itself. Final(nil) is nil.
func Final(err error) error { return backoff.Permanent(err) }

// Do calls try until it succeeds, fails with a [Final] error or has used up the
// policy, and returns its last error. If ctx ends first, Do returns ctx's cause.
func (p Policy) Do(ctx context.Context, try func() error) error {
	pauses := p.schedule()
	operation := func() (struct{}, error) {
		pauses.lastError = try()
		return struct{}{}, pauses.lastError
	}
	_, err := backoff.Retry(ctx, operation,
		backoff.WithBackOff(pauses), backoff.WithMaxTries(p.Tries), backoff.WithMaxElapsedTime(p.Within))
	if final, ok := errors.AsType[*backoff.PermanentError](err); ok { // from the last try, it comes back wrapped
		return final.Err
	}
	return err
}

// schedule gives the library a policy's pauses.
type schedule struct {
	doubling  backoff.ExponentialBackOff
	choose    func(err error, planned time.Duration) time.Duration
	lastError error
}

func (p Policy) schedule() *schedule {
	middle := 1 - p.Jitter/2 // the library spreads a pause to both sides
	return &schedule{choose: p.Pause, doubling: backoff.ExponentialBackOff{
		InitialInterval:     time.Duration(middle * float64(p.First)),
		MaxInterval:         time.Duration(middle * float64(max(p.First, p.Longest))),
		RandomizationFactor: p.Jitter / 2 / middle,
		Multiplier:          2,
	}}
}

func (s *schedule) Reset() { s.doubling.Reset() }

func (s *schedule) NextBackOff() time.Duration {
	planned := s.doubling.NextBackOff()
	if s.choose == nil {
		return planned
	}
	return s.choose(s.lastError, planned)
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

// WithGrace returns a context that ends some time after ctx does, for work that is worth finishing.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() {
		_ = Sleep(longer, grace)
		cancel()
	})
	return longer, func() {
		detach()
		cancel()
	}
}
