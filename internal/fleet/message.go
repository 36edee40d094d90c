package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/text"
)

// Ticket identifies one message in a queue, and the job that it names.
type Ticket struct {
	JobID  string    `json:"job_id"`
	TaskID string    `json:"task_id"`
	Title  string    `json:"title"`
	Source string    `json:"source,omitempty"` // its cwd or repo
	Queue  string    `json:"queue"`
	Seq    uint64    `json:"seq"`
	Queued time.Time `json:"queued"`
}

// newTicket gives a message the same job id each time that it is read.
func (c *Client) newTicket(msg *jetstream.RawStreamMsg) Ticket {
	job := jobfile.Read(msg.Data).Job
	t := Ticket{
		JobID: job.JobID, TaskID: job.TaskID, Title: text.Clip(job.Title, 200),
		Source: text.Clip(git.Redact(cmp.Or(job.Repo, job.Cwd)), 1000),
		Queue:  msg.Subject[len(c.subjects.Tasks("")):], Seq: msg.Sequence, Queued: msg.Time.UTC(),
	}
	given := msg.Header.Get(idHeader)
	if t.JobID == "" && token.MatchString(given) {
		t.JobID = given
	}
	if t.JobID == "" {
		t.JobID = fmt.Sprintf("j-%.8x", sha256.Sum256(fmt.Append(nil, t.Seq, t.Queued.UnixNano())))
	}
	return t
}

func (t Ticket) is(other Ticket) bool { return t.Seq == other.Seq && t.Queued.Equal(other.Queued) }

// Message is a queued job in a worker's hands. It stays queued until it is acknowledged.
type Message struct {
	Ticket Ticket
	Job    []byte

	client *Client
	acks   acker

	mu     sync.Mutex
	copied *Ticket // the copy that stands for it, once its stream has been deleted
}

// acker answers for a message that was pulled, or for one that was not.
type acker interface {
	InProgress() error
	NakWithDelay(time.Duration) error
	DoubleAck(context.Context) error
}

func (c *Client) newMessage(stored *jetstream.RawStreamMsg, acks acker) *Message {
	return &Message{Ticket: c.newTicket(stored), Job: stored.Data, client: c, acks: acks}
}

// KeepAlive puts off the message's redelivery. Nothing confirms it, so it must be repeated.
func (m *Message) KeepAlive() { _ = m.acks.InProgress() }

// Return has the message delivered again after delay. If that is lost, the ack wait does the same.
func (m *Message) Return(delay time.Duration) { _ = m.acks.NakWithDelay(delay) }

// Acknowledge takes the message off its queue. It tries once, since a lost
// acknowledgement costs only a redelivery of an ended job. It looks first, since in a
// stream that has been made again the same number is another job's.
func (m *Message) Acknowledge(ctx context.Context) {
	stored, acks := m.stored(), m.acks
	if !stored.is(m.Ticket) {
		acks = unpulled{m.client, stored.Seq}
	}
	queued, err := m.client.isQueued(ctx, stored)
	if queued {
		err = m.client.once(ctx, acks.DoubleAck)
	}
	if err != nil {
		m.client.log.Debug("the acknowledgement was not confirmed", "job", m.Ticket.JobID, "error", err)
	}
}

// unpulled is the acker of a message that was read from its stream, with no consumer.
type unpulled struct {
	client *Client
	seq    uint64
}

func (unpulled) InProgress() error                { return nil }
func (unpulled) NakWithDelay(time.Duration) error { return nil }

func (m unpulled) DoubleAck(ctx context.Context) error {
	tasks, err := m.client.stream(ctx, m.client.streams.tasks)
	if err != nil {
		return err
	}
	return tasks.DeleteMsg(ctx, m.seq)
}
