package runner

import (
	"context"
	"time"
)

// clock counts a job's time against its timeout.
type clock struct {
	timer    *time.Timer
	deadline time.Time
}

// start returns ctx, which also ends, with context.DeadlineExceeded, when the time is up.
func (c *clock) start(ctx context.Context, seconds int) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit := time.Duration(max(seconds, 1)) * time.Second
	c.deadline = time.Now().Add(limit)
	c.timer = time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() { c.timer.Stop(); cancel(nil) }
}

// pause stops the clock until resume is called.
func (c *clock) pause() (resume func()) {
	running := c.timer != nil && c.timer.Stop()
	if !running {
		return func() {}
	}
	left := time.Until(c.deadline)
	return func() {
		c.deadline = time.Now().Add(left)
		c.timer.Reset(left)
	}
}

// unpaused is the clock's context for a step in which it never pauses, and so can
// tell its deadline, as a backend needs to plan its retries.
type unpaused struct {
	context.Context
	deadline time.Time
}

func (u unpaused) Deadline() (time.Time, bool) { return u.deadline, true }
