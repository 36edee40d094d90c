package fleet

import (
	"context"
	"time"

	"github.com/coderunner/code-runner/internal/retry"
)

// ClaimStatus is what a delivery finds when it tries to claim its job.
type ClaimStatus int

// Only Owned lets a delivery run its job.
const (
	Owned     ClaimStatus = iota // it is ours to run
	Ended                        // it has its outcome
	Running                      // an earlier delivery of this message is still at work
	Duplicate                    // another message has the same job_id, and will give the outcome
)

// Take makes this delivery the job's owner, unless the job has no need of one.
func (c *Claim) Take(ctx context.Context, t Ticket, worker string) (status ClaimStatus, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.client.persist(ctx, func(request context.Context) (err error) {
		c.record, c.revision, err = c.client.readRecord(request, t.JobID)
		if err != nil {
			return err
		}
		if c.revision == 0 {
			status, err = c.unrecorded(request, t)
		} else {
			status, err = c.status(ctx, t)
		}
		if err != nil || status != Owned || c.record.Owner == c.token {
			return err
		}
		next := c.record
		if next.Owner != "" {
			next.Lost++
		}
		next.Ticket = t
		next.Owner = c.token
		next.Worker = worker
		next.Claimed = time.Now().UTC()
		return c.client.once(ctx, func(ctx context.Context) error { return c.write(ctx, next) })
	})
	return status, err
}

// unrecorded is the status of a job with no record. Nearly always that job is new, but its
// record may also have been deleted, or pushed out at its stream's cap.
func (c *Claim) unrecorded(ctx context.Context, t Ticket) (ClaimStatus, error) {
	outcome, err := c.client.pastOutcome(ctx, t.JobID)
	if err != nil {
		return Owned, err
	}
	if outcome != nil {
		return Ended, c.write(ctx, record{Ticket: t, Result: outcome})
	}
	event, err := c.client.last(ctx, c.client.streams.events, c.client.subjects.Events(t.JobID))
	if event == nil {
		return Owned, err
	}
	workers, err := c.client.Workers(ctx)
	if _, found := workerWith(workers, t.JobID); found {
		return Running, nil
	}
	return Owned, err
}

func (c *Claim) status(ctx context.Context, t Ticket) (ClaimStatus, error) {
	r := c.record
	switch {
	case r.ended():
		return Ended, nil
	case r.Owner == c.token: // after a write whose answer was lost
		return Owned, nil
	case !r.is(t):
		queued, err := c.client.isQueued(ctx, r.Ticket)
		if queued || err != nil {
			return Duplicate, err
		}
	}
	if r.Owner != "" && c.client.isAlive(ctx, r.Owner) {
		return Running, nil
	}
	return Owned, nil
}

// isQueued is false for a message that an operator has purged.
func (c *Client) isQueued(ctx context.Context, t Ticket) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	msg, err := c.next(ctx, c.streams.tasks, c.subjects.Tasks(t.Queue), t.Seq)
	return msg != nil && t.is(Ticket{Seq: msg.Sequence, Queued: msg.Time}), err
}

// isAlive reports whether a job's owner answers a ping. A NATS outage longer than
// the ack wait redelivers every running job, and that should cost none of them its
// work. The owner gets a moment to reconnect, as we just have.
func (c *Client) isAlive(ctx context.Context, owner string) bool {
	ctx, cancel := context.WithTimeout(ctx, min(c.timeout, time.Second))
	defer cancel()
	err := retry.Policy{First: 100 * time.Millisecond}.Do(ctx, func() error {
		_, err := c.nc.RequestWithContext(ctx, c.state("owner", owner), nil)
		return err
	})
	return err == nil
}
