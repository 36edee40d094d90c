package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/retry"
)

const (
	// tryTimeout is how long a caller that wants an answer waits out a leader election or a restart.
	tryTimeout = 15 * time.Second
	// shutdownGrace is how long a worker that is shutting down still waits for NATS.
	shutdownGrace = 5 * time.Second
)

var requestRetries = retry.Policy{First: 5 * time.Millisecond, Longest: 500 * time.Millisecond}

// permanentError is one that no retry will cure. Unlike [retry.Final], it keeps
// that mark, and what is wrapped around it, on its way out through several loops.
type permanentError struct{ err error }

func (p permanentError) Error() string { return p.err.Error() }
func (p permanentError) Unwrap() error { return p.err }

func permanent(err error) error { return permanentError{err} }

func isPermanent(err error) bool { return errors.As(err, new(permanentError)) }

// persist repeats a request until it succeeds, fails for good, or ctx ends. A
// request that timed out may have taken effect, so it must be safe to repeat.
func (c *Client) persist(ctx context.Context, request func(context.Context) error) error {
	var transient error // the last try's failure, if another try might have cured it
	began := time.Now()
	warned := began
	defer c.stuck.Delete(&transient)
	err := requestRetries.Do(ctx, func() error {
		transient = nil
		err := c.once(ctx, request)
		if err == nil || isPermanent(err) || errors.Is(err, nats.ErrConnectionClosed) {
			return retry.Final(err)
		}
		if time.Since(warned) > 2*tryTimeout {
			warned = time.Now()
			c.log.Warn("a NATS request keeps failing; still trying", "error", err)
		}
		if time.Since(began) > c.timeout {
			c.stuck.Store(&transient, err)
		}
		transient = err
		return err
	})
	if transient != nil {
		return fmt.Errorf("%w (%w)", err, transient)
	}
	return err
}

// try is persist for a caller that would rather hear of a failure than wait it out.
func (c *Client) try(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, tryTimeout, errors.New("no answer from JetStream at "+c.url))
	defer cancel()
	return c.persist(ctx, func(ctx context.Context) error {
		deniedBefore := c.denial.Load()
		err := request(ctx)
		denied := c.denial.Load()
		api, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil:
			return nil
		case denied != deniedBefore: // a denied request only looks like a timeout
			return permanent(fmt.Errorf("%w: give this user the permissions of its role in docs/nats.md", *denied))
		case isOff(err) && !c.served.Load():
			return permanent(c.noJetStream(err))
		case isOff(err): // as when its disk is full, and it may come back
			return fmt.Errorf("%w: JetStream has stopped, and the server's log says why", err)
		case errors.Is(err, nats.ErrNoResponders):
			return c.noJetStream(err)
		case refused && api.Code == http.StatusBadRequest:
			return permanent(err)
		}
		return err
	})
}

func isOff(err error) bool {
	return errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

// once makes a request a single time, within the client's timeout.
func (c *Client) once(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	err := request(ctx)
	if err == nil {
		c.served.Store(true)
	}
	if mayLackStream(err) {
		c.repairSoon()
	}
	return err
}

// WithGrace returns a context that ends a few seconds after ctx does. It is for
// the writes that a worker should still try to make once it is shutting down.
func WithGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return retry.WithGrace(ctx, shutdownGrace)
}

// The error codes that only the server's package names. A client must not link that.
const (
	codeStorageExceeded     jetstream.ErrorCode = 10047
	codeReplicasUnsupported jetstream.ErrorCode = 10074
	codeStoreFailed         jetstream.ErrorCode = 10077
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}
