package fleet

import (
	"context"
	"fmt"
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

// noteCancels marks the jobs that have a cancel on record and have not ended. That only
// informs, so a login that may not read the cancels still gets its jobs.
func (c *Client) noteCancels(ctx context.Context, jobs []JobStatus) {
	isOpen := func(job JobStatus) bool { return job.State != StateEnded }
	if !slices.ContainsFunc(jobs, isOpen) {
		return
	}
	cancels, _ := c.subjectsOf(ctx, c.streams.cancels, c.subjects.Cancel("*"))
	for i, job := range jobs {
		jobs[i].IsCancelling = isOpen(job) && cancels.Subjects[c.subjects.Cancel(job.JobID)] > 0
	}
}

// Cancels follows the cancels as they are published, for one worker.
type Cancels struct {
	client *Client
	queues []string
	watch  *watch

	seen   position // the cancel stream has been read up to here
	queued queueIndex
}

// position is a place in a stream, which may be deleted and made anew.
type position struct {
	created int64 // the stream's, in nanoseconds since 1970
	seq     uint64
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
	return &Cancels{client: c, queues: queues, watch: watch, queued: queueIndex{client: c}}, nil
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
	if err != nil || len(cancelled) == 0 {
		return err
	}
	h.Cancelled(cancelled)
	if err := c.queued.readAll(ctx); err != nil {
		return err
	}
	for _, t := range c.waiting(cancelled) {
		msg, err := c.unowned(ctx, t)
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
func (c *Cancels) newCancels(ctx context.Context) (jobs map[string]bool, seen position, err error) {
	client := c.client
	prefix := client.subjects.Cancel("")
	info, err := client.infoOf(ctx, client.streams.cancels)
	seen = position{info.Created.UnixNano(), info.State.LastSeq}
	if err != nil || seen == c.seen || info.State.Msgs == 0 {
		return nil, seen, err
	}
	jobs = map[string]bool{}
	if seen.created != c.seen.created || seen.seq < c.seen.seq {
		state, err := client.subjectsOf(ctx, client.streams.cancels, prefix+"*")
		for subject := range state.Subjects {
			jobs[strings.TrimPrefix(subject, prefix)] = true
		}
		return jobs, seen, err
	}
	next, err := client.each(ctx, client.streams.cancels, prefix+"*", since(c.seen.seq+1), func(msg *jetstream.RawStreamMsg) {
		jobs[strings.TrimPrefix(msg.Subject, prefix)] = true
	})
	seen.seq = max(seen.seq, next-1)
	return jobs, seen, err
}

// waiting returns the tickets that some jobs have in this worker's queues, oldest first.
func (c *Cancels) waiting(jobs map[string]bool) (waiting []Ticket) {
	for jobID := range jobs {
		tickets, _ := c.queued.ticketsOf(jobID)
		for _, t := range tickets {
			if slices.Contains(c.queues, t.Queue) {
				waiting = append(waiting, t)
			}
		}
	}
	slices.SortFunc(waiting, inQueueOrder)
	return waiting
}

// unowned returns a ticket's message, or nil if it has gone or its job has an
// owner. An owner sees the cancel itself.
func (c *Cancels) unowned(ctx context.Context, t Ticket) (*Message, error) {
	client := c.client
	var r record
	err := client.try(ctx, func(ctx context.Context) (err error) {
		r, _, err = client.readRecord(ctx, t.JobID)
		return err
	})
	if err != nil || r.Owner != "" {
		return nil, err
	}
	stored, err := client.messageOf(ctx, t)
	if stored == nil {
		return nil, err
	}
	return client.newMessage(stored, unpulled{client, t.Seq}), nil
}
