package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/journal"
)

// standing is what a delivery finds when it tries to claim its job.
type standing int

const (
	owned     standing = iota // it is ours to run
	ended                     // it has its outcome
	running                   // an earlier delivery of this message is still at work
	duplicate                 // another message has the same job_id, and will give the outcome
)

// claim is one delivery's hold on a job.
type claim struct {
	client *Client
	token  string
	pulse  *nats.Subscription // answers other deliveries that ask whether we live

	mu       sync.Mutex
	record   record
	revision uint64
}

// newClaim holds nothing yet. Close it when done.
func (c *Client) newClaim() (*claim, error) {
	token := rand.Text()
	pulse, err := c.nc.Subscribe(c.state("owner", token), func(msg *nats.Msg) { _ = msg.Respond(nil) })
	return &claim{client: c, token: token, pulse: pulse}, err
}

func (c *claim) close() { _ = c.pulse.Unsubscribe() } // fails only on a closed connection

// take makes this delivery the job's owner, unless the job has no need of one.
func (c *claim) take(ctx context.Context, t ticket, worker string) (found standing, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.client.persist(ctx, func(request context.Context) (err error) {
		if c.record, c.revision, err = c.client.readRecord(request, t.JobID); err != nil {
			return err
		}
		if found, err = c.standing(ctx, t); err != nil || found != owned || c.record.Owner == c.token {
			return err
		}
		next := c.record
		if next.Owner != "" {
			next.Lost++
		}
		next.ticket, next.Owner, next.Worker, next.Claimed = t, c.token, worker, time.Now().UTC()
		return c.client.once(ctx, func(ctx context.Context) error { return c.write(ctx, next) })
	})
	return found, err
}

func (c *claim) standing(ctx context.Context, t ticket) (standing, error) {
	switch r := c.record; {
	case r.ended():
		return ended, nil
	case c.revision == 0 || r.Owner == c.token: // the latter after a write whose answer was lost
		return owned, nil
	case !r.is(t):
		if queued, err := c.client.isQueued(ctx, r.ticket); queued || err != nil {
			return duplicate, err
		}
	}
	if c.record.Owner != "" && c.client.answers(ctx, c.record.Owner) {
		return running, nil
	}
	return owned, nil
}

// isQueued is false for a message that an operator has purged.
func (c *Client) isQueued(ctx context.Context, t ticket) (queued bool, err error) {
	err = c.once(ctx, func(ctx context.Context) error {
		msg, err := c.next(ctx, c.tasks, c.subjects.Tasks(t.Queue), t.Seq)
		queued = msg != nil && t.is(ticket{Seq: msg.Sequence, Queued: msg.Time})
		return err
	})
	return queued, err
}

// answers reports whether a job's owner is alive. A NATS outage longer than the
// ack wait redelivers every running job, and that should cost none of them its
// work. The owner gets a moment to reconnect, as we just have.
func (c *Client) answers(ctx context.Context, owner string) bool {
	ctx, cancel := context.WithTimeout(ctx, min(c.timeout, time.Second))
	defer cancel()
	for {
		if _, err := c.nc.RequestWithContext(ctx, c.state("owner", owner), nil); err == nil {
			return true
		}
		if !sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
}

// save keeps the contract of [journal.Journal].
func (c *claim) save(ctx context.Context, e journal.Entry) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Verdict == journal.Passed && (!c.passed() || e.Candidate != c.record.Entry.Candidate) {
		if cancelled, err := c.client.isCancelled(ctx, c.record.JobID); err != nil {
			return fmt.Errorf("look for a cancel: %w", err)
		} else if cancelled {
			return journal.ErrCancelled
		}
	}
	if e.Result != nil {
		data, err := fit(e.Result, c.client.resultLimit())
		if err == nil {
			e.Result, err = decodeResult(data)
		}
		if err != nil {
			return fmt.Errorf("encode the journal entry: %w", err)
		}
	}
	return c.update(ctx, func(r *record) { r.Entry = &e })
}

// passed reports whether the journal holds a pass, after which a cancel is too late.
func (c *claim) passed() bool {
	return c.record.Entry != nil && c.record.Entry.Verdict == journal.Passed
}

// unlessPassed calls f, with no write under way, if the journal holds no pass.
func (c *claim) unlessPassed(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.passed() {
		f()
	}
}

func (c *claim) snapshot() record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record
}

// end writes the job's one outcome.
func (c *claim) end(ctx context.Context, result []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.update(ctx, func(r *record) { r.Entry, r.Result = nil, result })
}

// handBack gives the job up in a way that does not count as a lost attempt.
func (c *claim) handBack(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.update(ctx, func(r *record) { r.Owner = "" })
}

// update changes the record if this delivery still owns it, and else returns
// [journal.ErrOwnershipLost].
func (c *claim) update(ctx context.Context, change func(*record)) error {
	unsure := false // a write that failed may have been stored
	return c.client.persist(ctx, func(ctx context.Context) error {
		if unsure {
			current, revision, err := c.client.readRecord(ctx, c.record.JobID)
			if err != nil {
				return err
			}
			if revision != 0 && current.Owner != c.token {
				return permanent{journal.ErrOwnershipLost}
			}
			if revision != 0 { // else the stream's cap pushed the record out, and ours is the newest
				c.record = current
			}
			c.revision = revision
		} else if c.record.ended() || c.record.Owner != c.token {
			return permanent{journal.ErrOwnershipLost}
		}
		unsure = true
		next := c.record
		change(&next)
		return c.write(ctx, next)
	})
}

func (c *claim) write(ctx context.Context, next record) error {
	revision, err := c.client.writeRecord(ctx, next, c.revision)
	if err == nil {
		c.record, c.revision = next, revision
	}
	return err
}

// isLost reports whether another delivery is known to have claimed the job.
func (c *claim) isLost(ctx context.Context, jobID string) bool {
	return errors.Is(c.client.once(ctx, func(ctx context.Context) error {
		current, revision, err := c.client.readRecord(ctx, jobID)
		if revision != 0 && current.Owner != "" && current.Owner != c.token {
			return journal.ErrOwnershipLost
		}
		return err
	}), journal.ErrOwnershipLost)
}

func (c *Client) isCancelled(ctx context.Context, jobID string) (cancelled bool, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		msg, err := c.last(ctx, c.cancels, c.subjects.Cancel(jobID))
		cancelled = msg != nil
		return err
	})
	return cancelled, err
}
