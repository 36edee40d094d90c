package fleet

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// canceller acts on cancels as they are published. It stops the jobs that run
// here, and ends the queued ones out of turn, with no need of a slot.
type canceller struct {
	*Worker
	seen    uint64            // the cancel stream has been read up to here
	scanned uint64            // and the task stream up to just before here
	queued  map[uint64]string // each queued message's job id, by sequence
	ending  sync.WaitGroup
	room    chan struct{} // bounds the work when a whole plan is cancelled
}

// obeyCancels starts a canceller. stop waits for the jobs that it is ending.
func (w *Worker) obeyCancels(life context.Context, watch *watch) (stop func()) {
	c := &canceller{Worker: w, queued: map[uint64]string{}, room: make(chan struct{}, 8)}
	ctx, cancel := context.WithCancel(life)
	c.ending.Go(func() {
		for watch.wait(ctx) == nil {
			if err := c.sweep(ctx, life); err != nil {
				w.log.Debug("cannot read cancels", "error", err)
			}
		}
	})
	return func() {
		cancel()
		c.ending.Wait()
	}
}

func (c *canceller) sweep(ctx, life context.Context) error {
	cancelled, seen, err := c.newCancels(ctx)
	if err != nil || seen == c.seen {
		return err
	}
	for _, d := range c.active.list() {
		if cancelled[d.JobID] {
			c.ending.Go(d.cancel) // which may wait for a journal write
		}
	}
	if err := c.index(ctx); err != nil {
		return err
	}
	for seq, jobID := range c.queued {
		if cancelled[jobID] && c.draining.Err() == nil {
			if err := c.endQueued(ctx, life, seq, jobID); err != nil {
				return err
			}
		}
	}
	c.seen = seen
	return nil
}

// newCancels returns the jobs cancelled since the last sweep, or at first all of them.
func (c *canceller) newCancels(ctx context.Context) (jobs map[string]bool, seen uint64, err error) {
	client, prefix := c.client, c.client.subjects.Cancel("")
	jobs = map[string]bool{}
	state, err := client.subjectsOf(ctx, client.cancels, "")
	switch {
	case err != nil || state.LastSeq == c.seen:
		return nil, c.seen, err
	case c.seen == 0 || state.LastSeq < c.seen: // the latter if the stream was made anew
		state, err = client.subjectsOf(ctx, client.cancels, prefix+"*")
		for subject := range state.Subjects {
			jobs[strings.TrimPrefix(subject, prefix)] = true
		}
	default:
		_, err = client.each(ctx, client.cancels, prefix+"*", c.seen+1, func(msg *jetstream.RawStreamMsg) {
			jobs[strings.TrimPrefix(msg.Subject, prefix)] = true
		})
	}
	return jobs, state.LastSeq, err
}

// index brings queued up to date, reading each message once.
func (c *canceller) index(ctx context.Context) error {
	client := c.client
	state, err := client.subjectsOf(ctx, client.tasks, "")
	if err != nil {
		return err
	}
	if state.LastSeq+1 < c.scanned { // the stream was made anew
		c.scanned = 0
		clear(c.queued)
	}
	for seq := range c.queued {
		if seq < state.FirstSeq {
			delete(c.queued, seq)
		}
	}
	c.scanned, err = client.each(ctx, client.tasks, client.subjects.Tasks("*"), c.scanned, func(msg *jetstream.RawStreamMsg) {
		if t := client.newTicket(msg); slices.Contains(c.queues, t.Queue) {
			c.queued[t.Seq] = t.JobID
		}
	})
	return err
}

// endQueued handles a cancelled job that nobody owns. An owner sees the cancel itself.
func (c *canceller) endQueued(ctx, life context.Context, seq uint64, jobID string) error {
	var stored *jetstream.RawStreamMsg
	err := c.client.try(ctx, func(ctx context.Context) error {
		r, _, err := c.client.readRecord(ctx, jobID)
		if err == nil && r.Owner == "" {
			stored, err = c.client.next(ctx, c.client.tasks, c.client.subjects.Tasks("*"), seq)
		}
		return err
	})
	if stored == nil || stored.Sequence != seq {
		return err
	}
	select {
	case c.room <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	c.ending.Go(func() {
		defer func() { <-c.room }()
		c.handle(life, stored, outOfTurn{c.client, seq})
	})
	return nil
}

// outOfTurn is a message that no consumer gave us. It stays queued until acknowledged.
type outOfTurn struct {
	client *Client
	seq    uint64
}

func (outOfTurn) InProgress() error                { return nil }
func (outOfTurn) NakWithDelay(time.Duration) error { return nil }

func (m outOfTurn) DoubleAck(ctx context.Context) error {
	tasks, err := m.client.stream(ctx, m.client.tasks)
	if err != nil {
		return err
	}
	return tasks.DeleteMsg(ctx, m.seq)
}
