package fleet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// SetUpQueues makes all that the workers of some queues need, and brings the
// limits of what exists in line with the config.
func (c *Client) SetUpQueues(ctx context.Context, queues ...string) error {
	if err := c.setUp(ctx, true, c.streams.needed()...); err != nil {
		return err
	}
	for _, s := range c.streams.optional() {
		err := c.setUp(ctx, true, s)
		if isPermanent(err) {
			c.log.Warn("going on without a stream; see docs/nats.md for what that costs", "error", err)
		} else if err != nil {
			return err
		}
	}
	for _, queue := range queues {
		if err := c.try(ctx, func(ctx context.Context) error { return c.setUpConsumer(ctx, queue) }); err != nil {
			return fmt.Errorf("set up the queue %s: %w", queue, err)
		}
	}
	return nil
}

// HasLines reports whether [Client.SetUpQueues] could make the stream that [Client.Lines] needs.
func (c *Client) HasLines() bool { return c.keeps(c.streams.lines) }

// setUpConsumer makes the one durable consumer that a queue's workers share.
func (c *Client) setUpConsumer(ctx context.Context, queue string) error {
	consumer, err := c.consumer(ctx, queue)
	if err == nil && consumer.CachedInfo().Config.AckWait == c.ackWait {
		return nil
	}
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	_, err = c.js.CreateOrUpdateConsumer(ctx, c.streams.tasks.Name, jetstream.ConsumerConfig{
		Durable: queue, FilterSubject: c.subjects.Tasks(queue),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: c.ackWait,
		// The record counts attempts. At its own limit the server would drop a job with no outcome.
		MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 4096,
		Metadata: map[string]string{formatKey: strconv.Itoa(format)},
	})
	return err
}

func (c *Client) consumer(ctx context.Context, queue string) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.js.Consumer(ctx, c.streams.tasks.Name, queue)
}

// Undelivered counts, for each queue, the jobs that no worker has been given. It
// leaves out the queues that do not answer at once.
func (c *Client) Undelivered(ctx context.Context, queues []string) map[string]uint64 {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	counts := map[string]uint64{}
	for _, queue := range queues {
		if consumer, err := c.consumer(ctx, queue); err == nil {
			counts[queue] = consumer.CachedInfo().NumPending
		}
	}
	return counts
}

// Queue takes messages from one queue, for one goroutine.
type Queue struct {
	client   *Client
	name     string
	consumer jetstream.Consumer // nil unless the last pull showed that it is there
}

// Queue returns a reader of the named queue.
func (c *Client) Queue(name string) *Queue { return &Queue{client: c, name: name} }

// Next returns one message, or nil if the queue stays empty for some seconds. A
// restarting server forgets open pulls, which is why each is short.
func (q *Queue) Next(ctx context.Context) (*Message, error) {
	consumer, err := q.open(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(q.client.ackWait, 5*time.Second))
	defer cancel()
	q.consumer = nil
	msg, err := consumer.Next(jetstream.FetchContext(ctx))
	if errors.Is(err, nats.ErrTimeout) { // as a pull from a consumer that is gone also ends
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	q.consumer = consumer
	meta, err := msg.Metadata()
	if err != nil {
		return nil, fmt.Errorf("read a pulled message: %w", err)
	}
	stored := &jetstream.RawStreamMsg{
		Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data(), Sequence: meta.Sequence.Stream, Time: meta.Timestamp,
	}
	return q.client.newMessage(stored, msg), nil
}

// open also copes with a server that has come back with an empty store.
func (q *Queue) open(ctx context.Context) (jetstream.Consumer, error) {
	if q.consumer != nil {
		return q.consumer, nil
	}
	consumer, err := q.client.consumer(ctx, q.name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	q.client.log.Warn("the queue is gone from NATS; making it again", "queue", q.name)
	if err := q.client.SetUpQueues(ctx, q.name); err != nil {
		return nil, err
	}
	return q.client.consumer(ctx, q.name)
}
