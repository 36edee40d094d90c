package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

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
