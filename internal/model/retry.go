package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/retry"
)

const (
	defaultRetries = 6
	// A server that has never answered is more likely misconfigured than restarting.
	unreachedRetries = 2
	firstBackoff     = 500 * time.Millisecond
	maxBackoff       = 30 * time.Second
	maxRetryAfter    = 10 * time.Minute
	// Most rate limits count by the minute, so the pauses after one must add up to more.
	limitedBackoffFactor = 4
	maxLimitedBackoff    = time.Minute
)

// exchange makes a request, and repeats it while the failure may pass. This is
// the only retry layer.
func (c *Client) exchange(ctx context.Context, r request) (exchanged, error) {
	body, err := c.encode(r.body)
	if err != nil {
		return exchanged{}, &Error{backend: c.name, problem: problem.Problem{Cause: "encoding the request: " + err.Error(), Fix: "check params"}}
	}
	var got exchanged
	spent := r.spent
	tries := 0
	policy := retry.Policy{First: firstBackoff, Longest: maxBackoff, Jitter: 0.25}
	policy.Pause = func(err error, planned time.Duration) time.Duration { return c.pause(ctx, err, tries, planned) }
	err = policy.Do(ctx, func() (err error) {
		if spent.Calls > 0 && c.MayRepeat != nil {
			if err := c.MayRepeat(spent); err != nil {
				return retry.Final(err)
			}
		}
		tries++
		got, err = c.send(ctx, r, body)
		spent = spent.Add(got.reply.Usage)
		if r.once || r.relay != nil && len(got.raw) > 0 {
			return retry.Final(err)
		}
		return err
	})
	got.spent = spent
	if failure, ok := errors.AsType[*Error](err); ok && failure.Temporary() && tries > 1 {
		failure.problem.Cause += fmt.Sprintf(" (tried %d times)", tries)
	}
	return got, err
}

// pause returns how long to wait after a failure, or [retry.Stop]. A server's
// header wins over the planned pause. Its words only lengthen it, as they often promise too much.
func (c *Client) pause(ctx context.Context, err error, tries int, planned time.Duration) time.Duration {
	failure, ok := errors.AsType[*Error](err)
	if !ok || !failure.Temporary() || tries > c.retries() {
		return retry.Stop
	}
	if failure.kind == limited {
		planned = min(limitedBackoffFactor*planned, maxLimitedBackoff)
	}
	wait := cmp.Or(failure.retryAfter, max(failure.said.wait, planned))
	deadline, hasDeadline := ctx.Deadline()
	if wait > maxRetryAfter || hasDeadline && time.Until(deadline) < wait {
		return retry.Stop
	}
	if c.OnRetry != nil {
		c.OnRetry(failure, wait)
	}
	if c.hurry {
		return 0
	}
	return wait
}

func (c *Client) retries() int {
	switch {
	case c.backend.Retries != nil:
		return *c.backend.Retries
	case !c.reached:
		return unreachedRetries
	}
	return defaultRetries
}

// retryAfter reads how long a server asks to be left alone, or 0.
func retryAfter(header http.Header) time.Duration {
	const longest = float64(365 * 24 * time.Hour) // keeps the conversion in range
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return time.Duration(min(ms*float64(time.Millisecond), longest))
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds*float64(time.Second), longest))
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
