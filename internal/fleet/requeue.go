package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// stored names the message that holds the job in its queue.
func (m *Message) stored() Ticket {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.copied != nil {
		return *m.copied
	}
	return m.Ticket
}

// Keep queues the job again if the client has seen that its stream was deleted, so that the
// job outlives this worker. A message that was purged from a stream that is still there stays purged.
func (m *Message) Keep(ctx context.Context) error {
	c, stored := m.client, m.stored()
	tasks := c.lastSeen(c.streams.tasks)
	if tasks == nil || !tasks.Created.After(stored.Queued) {
		return nil
	}
	queued, err := c.isQueued(ctx, stored) // the clocks of a cluster may differ
	if queued || err != nil {
		return err
	}
	return c.once(ctx, m.requeue)
}

// Secure is Keep with a fresh look at the stream, for a job that is leaving this worker with no outcome.
func (m *Message) Secure(ctx context.Context) error {
	c := m.client
	return c.try(ctx, func(ctx context.Context) error {
		if err := c.repairStream(ctx, c.streams.tasks); err != nil {
			return err
		}
		return m.Keep(ctx)
	})
}

func (m *Message) requeue(ctx context.Context) error {
	c, lost := m.client, m.stored()
	msg := &nats.Msg{Subject: c.subjects.Tasks(lost.Queue), Data: m.Job, Header: nats.Header{}}
	msg.Header.Set(idHeader, lost.JobID)
	msg.Header.Set(jetstream.MsgIDHeader, fmt.Sprint(lost.JobID, "-", lost.Queued.UnixNano())) // the same for each try
	ack, err := c.js.PublishMsg(ctx, msg)
	if err != nil {
		return err
	}
	stored, err := c.next(ctx, c.streams.tasks, msg.Subject, ack.Sequence)
	if err != nil {
		return err
	}
	if stored == nil || stored.Sequence != ack.Sequence {
		return permanent(errors.New("the job left its queue as soon as it was put back"))
	}
	c.log.Warn("a job's message was lost with its stream, and is queued again", "job", lost.JobID)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.copied = new(c.newTicket(stored))
	return nil
}
