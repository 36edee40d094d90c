package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/lease"
)

// leases implements [lease.Leases] across a fleet. A lease is the one message
// on its subject, and lapses when the stream ages it out.
type leases struct {
	client *Client
	ttl    time.Duration
	life   context.Context // the worker's
	lines  lines
}

type leaseRecord struct {
	Version int    `json:"version"`
	Holder  string `json:"holder"` // empty once released
}

// Acquire blocks until the lease is held, through any NATS outage.
func (l *leases) Acquire(ctx context.Context, key string) (context.Context, func(), error) {
	ctx, stop := l.untilParted(ctx)
	defer stop()
	leave, err := l.lines.join(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	mine := &heldLease{leases: l, subject: l.client.state("lease", key), holder: rand.Text()}
	if err := mine.take(ctx); err != nil {
		leave()
		return nil, nil, err
	}
	held, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		mine.renew(held)
		end(lease.ErrLost)
	})
	return held, sync.OnceFunc(func() {
		end(nil)
		renewing.Wait()
		mine.release(held)
		leave()
	}), nil
}

// Scope is read afresh, since a server that lost its store is another fleet.
func (l *leases) Scope(ctx context.Context) (scope string, err error) {
	ctx, stop := l.untilParted(ctx)
	defer stop()
	err = l.client.persist(ctx, func(ctx context.Context) error {
		handle, err := l.client.describe(ctx, l.client.leases)
		if err == nil {
			scope = handle.CachedInfo().Config.Metadata[fleetKey]
		}
		return err
	})
	return scope, err
}

// untilParted returns ctx, which also ends soon after a shutdown. A job settles
// its commit on a context of its own, and must not keep a stopping worker waiting
// for NATS: the turn's next holder reverts that commit.
func (l *leases) untilParted(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	parted, forget := outlive(l.life, parting)
	stop := context.AfterFunc(parted, func() { cancel(context.Cause(l.life)) })
	return ctx, func() { stop(); forget(); cancel(nil) }
}

type heldLease struct {
	*leases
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
			if taken = err == nil && (holder == "" || holder == l.holder); taken {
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
	for sleep(ctx, time.Until(l.safeUntil)-l.ttl*3/4) {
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
	unsure := false // a write that failed may have been stored
	return l.client.persist(ctx, func(ctx context.Context) error {
		if unsure {
			if current, err := l.read(ctx); err != nil {
				return err
			} else if current != l.holder {
				return permanent{lease.ErrLost}
			}
		}
		unsure = true
		return l.write(ctx, holder)
	})
}

func (l *heldLease) read(ctx context.Context) (holder string, err error) {
	msg, err := l.client.last(ctx, l.client.leases, l.subject)
	if l.revision = 0; msg == nil {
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
		return permanent{err}
	}
	sent := time.Now()
	revision, err := l.client.swap(ctx, l.subject, l.revision, data)
	if err == nil {
		l.revision, l.safeUntil = revision, sent.Add(l.ttl)
	}
	return err
}

// lines lets one job a key in this process contend for a lease, in order of arrival.
type lines struct {
	mu    sync.Mutex
	tails map[string]chan struct{} // closed when the last in line has left
}

// join returns once it is the caller's turn, with the function that ends it.
func (l *lines) join(ctx context.Context, key string) (func(), error) {
	mine := make(chan struct{})
	l.mu.Lock()
	ahead := l.tails[key]
	if l.tails == nil {
		l.tails = map[string]chan struct{}{}
	}
	l.tails[key] = mine
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if close(mine); l.tails[key] == mine {
			delete(l.tails, key)
		}
	}
	if ahead == nil {
		return leave, nil
	}
	select {
	case <-ahead:
		return leave, nil
	case <-ctx.Done():
		go func() { <-ahead; leave() }()
		return nil, context.Cause(ctx)
	}
}
