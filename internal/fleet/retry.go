package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// patience is how long a caller that wants an answer waits out a leader election or a restart.
const patience = 15 * time.Second

// permanent marks an error that no retry will cure.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// persist repeats a request until it succeeds, fails for good, or ctx ends. A
// request that timed out may have taken effect, so it must be safe to repeat.
func (c *Client) persist(ctx context.Context, request func(context.Context) error) error {
	warned := time.Now()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := c.once(ctx, request)
		if err == nil || errors.As(err, new(permanent)) || errors.Is(err, nats.ErrConnectionClosed) {
			return err
		}
		if time.Since(warned) > 2*patience {
			warned = time.Now()
			c.log.Warn("a NATS request keeps failing; still trying", "error", err)
		}
		if !sleep(ctx, pause) {
			return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
		}
	}
}

// try is persist for a caller that would rather hear of a failure than wait it out.
func (c *Client) try(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("no answer from JetStream at "+c.url))
	defer cancel()
	return c.persist(ctx, func(ctx context.Context) error {
		before := c.denial.Load()
		err := request(ctx)
		api, refused := errors.AsType[*jetstream.APIError](err)
		switch denial := c.denial.Load(); {
		case err == nil:
			return nil
		case denial != before: // a denied request only looks like a timeout
			return permanent{fmt.Errorf("%w: give this user the permissions of its role in docs/nats.md", *denial)}
		case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
			return permanent{fmt.Errorf("%w: start nats-server with -js, and enable JetStream for this account", err)}
		case refused && api.Code == http.StatusBadRequest:
			return permanent{err}
		}
		return err
	})
}

func (c *Client) once(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return request(ctx)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func hasCode(err error, codes ...server.ErrorIdentifier) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, server.ErrorIdentifier(api.ErrorCode))
}

// watch paces a loop that reads a stream until something appears in it. A
// publish wakes the loop at once. That publish may not be stored yet, and one
// may be missed while disconnected, so the loop also polls, ever more slowly.
type watch struct {
	messages       chan *nats.Msg
	subs           []*nats.Subscription
	pause, slowest time.Duration
}

func (c *Client) watch(slowest time.Duration, subjects ...string) (*watch, error) {
	w := &watch{messages: make(chan *nats.Msg, 1), pause: time.Millisecond, slowest: slowest}
	for _, subject := range subjects {
		sub, err := c.nc.Subscribe(subject, func(msg *nats.Msg) {
			select {
			case w.messages <- msg:
			default:
			}
		})
		if err != nil {
			w.stop()
			return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
		}
		w.subs = append(w.subs, sub)
	}
	return w, nil
}

// wait returns when it is time to read again, with ctx's cause if that ended.
func (w *watch) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-w.messages:
		w.pause = time.Millisecond
	case <-time.After(w.pause):
		w.pause = min(3*w.pause, w.slowest)
	}
	return nil
}

func (w *watch) stop() {
	for _, sub := range w.subs {
		_ = sub.Unsubscribe() // fails only on a closed connection
	}
}
