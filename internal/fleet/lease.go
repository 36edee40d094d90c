package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/retry"
)

// leases are those of a whole fleet. A lease is the one message on its subject,
// and lapses when the stream ages it out, an ack wait after its last renewal.
type leases struct {
	client   *Client
	lifetime context.Context
	waiters  waiters
}

// Leases returns the fleet's leases, for one worker. Soon after lifetime ends,
// they stop waiting for NATS.
func (c *Client) Leases(lifetime context.Context) lease.Leases {
	return &leases{client: c, lifetime: lifetime, waiters: waiters{last: map[string]chan struct{}{}}}
}

type leaseRecord struct {
	Version int    `json:"version"`
	Holder  string `json:"holder"` // empty once released
}

// Acquire blocks until the lease is held, through any NATS outage.
func (l *leases) Acquire(ctx context.Context, key string) (context.Context, func(), error) {
	ctx, stop := l.withinLifetime(ctx)
	defer stop()
	leave, err := l.waiters.join(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	mine := &heldLease{client: l.client, ttl: l.client.ackWait, subject: l.client.state("lease", key), holder: rand.Text()}
	if err := mine.take(ctx); err != nil {
		leave()
		return nil, nil, err
	}
	held, stopRenewing := background.Guard(context.WithoutCancel(ctx), func(held context.Context) error {
		mine.renew(held)
		return lease.ErrLost
	})
	return held, sync.OnceFunc(func() {
		stopRenewing()
		mine.release(held)
		leave()
	}), nil
}

// Scope is read afresh, since a server that lost its store is another fleet.
func (l *leases) Scope(ctx context.Context) (scope string, err error) {
	ctx, stop := l.withinLifetime(ctx)
	defer stop()
	err = l.client.persist(ctx, func(ctx context.Context) error {
		handle, err := l.client.describe(ctx, l.client.streams.leases)
		if err == nil {
			scope = handle.CachedInfo().Config.Metadata[fleetKey]
		}
		return err
	})
	return scope, err
}

// withinLifetime returns ctx, which also ends soon after a shutdown. A job settles
// its commit on a context of its own, and must not keep a stopping worker waiting
// for NATS: the turn's next holder reverts that commit.
func (l *leases) withinLifetime(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	grace, endGrace := WithGrace(l.lifetime)
	detach := context.AfterFunc(grace, func() { cancel(context.Cause(l.lifetime)) })
	return ctx, func() {
		detach()
		endGrace()
		cancel(nil)
	}
}

type heldLease struct {
	client          *Client
	ttl             time.Duration
	subject, holder string
	revision        uint64
	safeUntil       time.Time // the stream cannot have aged the lease out before this
}

func (l *heldLease) take(ctx context.Context) error {
	watch, err := l.client.watch(min(l.ttl/10, 500*time.Millisecond), l.subject)
	if err != nil {
		return err
	}
	defer watch.stop()
	for {
		taken := false
		err := l.client.persist(ctx, func(ctx context.Context) error {
			holder, err := l.read(ctx)
			taken = err == nil && (holder == "" || holder == l.holder)
			if taken {
				return l.write(ctx, l.holder)
			}
			return err
		})
		if err != nil || taken {
			return err
		}
		if err := watch.wait(ctx); err != nil {
			return err
		}
	}
}

// renew returns when ctx ends, or when the lease may have lapsed.
func (l *heldLease) renew(ctx context.Context) {
	for retry.Sleep(ctx, time.Until(l.safeUntil)-l.ttl*3/4) == nil {
		ctx, cancel := context.WithDeadline(ctx, l.safeUntil)
		err := l.set(ctx, l.holder)
		cancel()
		if err != nil {
			return
		}
	}
}

// release spares the next holder the wait for the lease to lapse.
func (l *heldLease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(time.Until(l.safeUntil), l.client.timeout))
	defer cancel()
	if err := l.set(ctx, ""); err != nil {
		l.client.log.Debug("a lease is left to lapse", "error", err)
	}
}

// set writes holder for as long as the lease is ours.
func (l *heldLease) set(ctx context.Context, holder string) error {
	tried := false
	return l.client.persist(ctx, func(ctx context.Context) error {
		if tried { // a write that failed may have been stored all the same
			current, err := l.read(ctx)
			if err != nil {
				return err
			}
			if current != l.holder {
				return permanent(lease.ErrLost)
			}
		}
		tried = true
		return l.write(ctx, holder)
	})
}

func (l *heldLease) read(ctx context.Context) (holder string, err error) {
	msg, err := l.client.last(ctx, l.client.streams.leases, l.subject)
	l.revision = 0
	if msg == nil {
		return "", err
	}
	var record leaseRecord
	if err := decode(msg.Data, &record); err != nil {
		return "", fmt.Errorf("read the lease %s: %w", l.subject, err)
	}
	l.revision = msg.Sequence
	return record.Holder, nil
}

func (l *heldLease) write(ctx context.Context, holder string) error {
	data, err := json.Marshal(leaseRecord{Version: format, Holder: holder})
	if err != nil {
		return permanent(err)
	}
	sent := time.Now()
	revision, err := l.client.swap(ctx, l.subject, l.revision, data)
	if err == nil {
		l.revision = revision
		l.safeUntil = sent.Add(l.ttl)
	}
	return err
}

// waiters lets one job a key in this process contend for a lease, in order of arrival.
type waiters struct {
	mu   sync.Mutex
	last map[string]chan struct{} // closed when the key's last waiter has left
}

// join returns once all who came earlier have left, with the function by which the caller leaves.
func (w *waiters) join(ctx context.Context, key string) (func(), error) {
	mine := make(chan struct{})
	w.mu.Lock()
	ahead := w.last[key]
	w.last[key] = mine
	w.mu.Unlock()

	leave := func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		close(mine)
		if w.last[key] == mine {
			delete(w.last, key)
		}
	}
	if ahead == nil {
		return leave, nil
	}
	select {
	case <-ahead:
		return leave, nil
	case <-ctx.Done():
		go func() {
			<-ahead
			leave()
		}()
		return nil, context.Cause(ctx)
	}
}
