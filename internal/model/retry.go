package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/coderunner/code-runner/proto"
)

const (
	defaultRetries = 6
	// A server that has never answered is more likely misconfigured than restarting.
	unreachedRetries = 2
	firstBackoff     = 500 * time.Millisecond
	maxBackoff       = 30 * time.Second
	maxRetryAfter    = 10 * time.Minute
)

// exchange makes a request, and repeats it while the failure may pass. This is
// the only retry layer.
func (c *Client) exchange(ctx context.Context, request object) (exchanged, error) {
	body, err := c.encode(request)
	if err != nil {
		return exchanged{}, &Error{backend: c.name, message: "encoding the request: " + err.Error(), fix: "check params"}
	}
	var spent proto.Usage
	for retry := 0; ; retry++ {
		got, err := c.attempt(ctx, body)
		spent = spent.Add(got.Usage)
		got.spent = spent
		var failure *Error
		if !errors.As(err, &failure) || !failure.Temporary() {
			return got, err
		}
		wait := failure.retryAfter
		if wait <= 0 {
			wait = backoff(retry)
		}
		deadline, limited := ctx.Deadline()
		if retry >= c.retries() || wait > maxRetryAfter || limited && time.Until(deadline) < wait {
			if retry > 0 {
				failure.message += fmt.Sprintf(" (tried %d times)", retry+1)
			}
			return got, failure
		}
		if c.OnRetry != nil {
			c.OnRetry(failure, wait)
		}
		if err := c.sleep(ctx, wait); err != nil {
			return got, err
		}
	}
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

// backoff doubles with each retry, less up to a quarter so that jobs spread out.
func backoff(retry int) time.Duration {
	wait := min(firstBackoff<<min(retry, 16), maxBackoff)
	return wait - rand.N(wait/4)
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

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
