package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Cancel asks for a job to be cancelled, queued or running. Its result says
// whether that came in time.
func (c *Client) Cancel(ctx context.Context, jobID string) error {
	if err := checkToken("job id", jobID); err != nil {
		return err
	}
	if err := c.setUp(ctx, false, c.streams.cancels); err != nil {
		return err
	}
	if err := c.try(ctx, c.store(c.subjects.Cancel(jobID), nil)); err != nil {
		return fmt.Errorf("cancel %s: %w", jobID, err)
	}
	return nil
}

// IsCancelled reports whether a cancel is on record. It waits out any outage.
func (c *Client) IsCancelled(ctx context.Context, jobID string) (cancelled bool, err error) {
	err = c.persist(ctx, func(ctx context.Context) error {
		msg, err := c.last(ctx, c.streams.cancels, c.subjects.Cancel(jobID))
		cancelled = msg != nil
		return err
	})
	return cancelled, err
}

// Cancels follows the cancels as they are published, for one worker.
type Cancels struct {
	client *Client
	queues []string
	watch  *watch

	seen    uint64            // the cancel stream has been read up to here
	scanned uint64            // and the task stream up to just before here
	queued  map[uint64]string // each queued message's job id, by sequence
}

// CancelHandler is what a worker does about cancels. Either function may be told of a job twice.
type CancelHandler struct {
	// Cancelled is given the ids of the newly cancelled jobs, in any queue or state.
	Cancelled func(jobIDs map[string]bool)
	// Unowned is given the message of each such job that waits in the worker's
	// queues. After an error it is given the message again.
	Unowned func(*Message) error
}

// WatchCancels subscribes to the cancels, and also looks for them at least every poll.
func (c *Client) WatchCancels(queues []string, poll time.Duration) (*Cancels, error) {
	watch, err := c.watch(poll, c.subjects.Cancel("*"))
	if err != nil {
		return nil, err
	}
	return &Cancels{client: c, queues: queues, watch: watch, queued: map[uint64]string{}}, nil
}

// Close ends the subscription.
func (c *Cancels) Close() { c.watch.stop() }

// Follow tells h of the cancels on record, and then of each new one, until ctx ends.
func (c *Cancels) Follow(ctx context.Context, h CancelHandler) {
	for c.watch.wait(ctx) == nil {
		if err := c.sweep(ctx, h); err != nil {
			c.client.log.Debug("cannot read cancels", "error", err)
		}
	}
}

func (c *Cancels) sweep(ctx context.Context, h CancelHandler) error {
	cancelled, seen, err := c.newCancels(ctx)
	if err != nil || seen == c.seen {
		return err
	}
	h.Cancelled(cancelled)
	if err := c.index(ctx); err != nil {
		return err
	}
	for seq, jobID := range c.queued {
		if !cancelled[jobID] {
			continue
		}
		msg, err := c.unowned(ctx, seq, jobID)
		if msg != nil {
			err = h.Unowned(msg)
		}
		if err != nil {
			return err
		}
	}
	c.seen = seen
	return nil
}

// newCancels returns the jobs cancelled since the last sweep, or at first all of them.
func (c *Cancels) newCancels(ctx context.Context) (jobs map[string]bool, seen uint64, err error) {
	client := c.client
	prefix := client.subjects.Cancel("")
	jobs = map[string]bool{}
	state, err := client.subjectsOf(ctx, client.streams.cancels, "")
	switch {
	case err != nil || state.LastSeq == c.seen:
		return nil, c.seen, err
	case c.seen == 0 || state.LastSeq < c.seen: // the latter if the stream was made anew
		state, err = client.subjectsOf(ctx, client.streams.cancels, prefix+"*")
		for subject := range state.Subjects {
			jobs[strings.TrimPrefix(subject, prefix)] = true
		}
	default:
		_, err = client.each(ctx, client.streams.cancels, prefix+"*", c.seen+1, func(msg *jetstream.RawStreamMsg) {
			jobs[strings.TrimPrefix(msg.Subject, prefix)] = true
		})
	}
	return jobs, state.LastSeq, err
}

// index brings queued up to date, reading each message once.
func (c *Cancels) index(ctx context.Context) error {
	client := c.client
	state, err := client.subjectsOf(ctx, client.streams.tasks, "")
	if err != nil {
		return err
	}
	if state.LastSeq+1 < c.scanned { // the stream was made anew
		c.scanned = 0
		clear(c.queued)
	}
	maps.DeleteFunc(c.queued, func(seq uint64, _ string) bool { return seq < state.FirstSeq })
	c.scanned, err = client.each(ctx, client.streams.tasks, client.subjects.Tasks("*"), c.scanned, func(msg *jetstream.RawStreamMsg) {
		t := client.newTicket(msg)
		if slices.Contains(c.queues, t.Queue) {
			c.queued[t.Seq] = t.JobID
		}
	})
	return err
}

// unowned returns the message at seq, or nil if it has gone or its job has an
// owner. An owner sees the cancel itself.
func (c *Cancels) unowned(ctx context.Context, seq uint64, jobID string) (*Message, error) {
	client := c.client
	var stored *jetstream.RawStreamMsg
	err := client.try(ctx, func(ctx context.Context) error {
		r, _, err := client.readRecord(ctx, jobID)
		if err == nil && r.Owner == "" {
			stored, err = client.next(ctx, client.streams.tasks, client.subjects.Tasks("*"), seq)
		}
		return err
	})
	if stored == nil || stored.Sequence != seq {
		return nil, err
	}
	return client.newMessage(stored, unpulled{client, seq}), nil
}
