package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// lastSeen describes a stream that this client has set up, and is nil for any other.
func (c *Client) lastSeen(s *stream) *jetstream.StreamInfo {
	info, _ := c.kept.Load(s)
	seen, _ := info.(*jetstream.StreamInfo)
	return seen
}

// keeps reports whether this client has set a stream up, and so makes it again if it is deleted.
func (c *Client) keeps(s *stream) bool { return c.lastSeen(s) != nil }

// mayLackStream reports whether a request may have failed because its stream is gone. A
// publish to no stream only times out if somebody else listens on its subject.
func mayLackStream(err error) bool {
	return errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, context.DeadlineExceeded)
}

// repairs paces the searches for deleted streams that failed requests set off.
type repairs struct {
	running sync.Mutex
	began   time.Time
}

func (r *repairs) wait() {
	r.running.Lock()
	defer r.running.Unlock()
	r.began = time.Now()
}

// repairSoon makes deleted streams again, beside the request that missed one. That
// request may be a lease's renewal in a leader election, and must not wait for this.
func (c *Client) repairSoon() {
	free := c.repairs.running.TryLock()
	if !free {
		return
	}
	if time.Since(c.repairs.began) < c.timeout || !c.IsConnected() {
		c.repairs.running.Unlock()
		return
	}
	c.repairs.began = time.Now()
	go func() {
		defer c.repairs.running.Unlock()
		if err := c.repair(context.Background()); err != nil {
			c.log.Debug("cannot look for deleted streams", "error", err)
		}
	}()
}

// repair makes the deleted ones among this client's streams again, and says why one of them takes no writes.
func (c *Client) repair(ctx context.Context) error {
	var faults []error
	for _, s := range slices.Concat(c.streams.needed(), c.streams.optional()) {
		if !c.keeps(s) {
			continue
		}
		err := c.repairStream(ctx, s)
		if err != nil {
			faults = append(faults, fmt.Errorf("the stream %s cannot be used: %w", s.Name, err))
		}
		if err != nil && !isPermanent(err) { // the others would fail alike, and as slowly
			break
		}
	}
	return errors.Join(faults...)
}

func (c *Client) repairStream(ctx context.Context, s *stream) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	err := c.setUpStream(ctx, s, false)
	if errors.Is(err, errMoved) {
		err = c.setUpStream(ctx, s, false)
	}
	if err == nil && c.lastSeen(s).Config.Sealed {
		return permanent(errors.New("it is sealed: delete it, and it is made again"))
	}
	return err
}

// CheckQueues makes again whatever has been deleted since [Client.SetUpQueues]. It returns
// nil only if a job of those queues could be taken, and its outcome stored.
func (c *Client) CheckQueues(ctx context.Context, queues ...string) error {
	if !c.IsConnected() {
		return errors.New("not connected to NATS")
	}
	if err := c.repair(ctx); err != nil {
		return err
	}
	for _, queue := range queues {
		if err := c.checkConsumer(ctx, queue); err != nil {
			return fmt.Errorf("the queue %s cannot be used: %w", queue, err)
		}
	}
	nobody, err := json.Marshal(presenceRecord{Version: format})
	if err == nil {
		err = c.once(ctx, c.store(c.state("worker", "probe"), nobody))
	}
	if err != nil {
		return fmt.Errorf("JetStream takes no writes: %w", err)
	}
	for _, stuck := range c.stuck.Range { // one stream can fail alone, and only its own writes show that
		return fmt.Errorf("a request to JetStream keeps failing: %w", stuck.(error))
	}
	return nil
}

func (c *Client) checkConsumer(ctx context.Context, queue string) error {
	consumer, err := c.consumer(ctx, queue)
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		return c.once(ctx, func(ctx context.Context) error { return c.setUpConsumer(ctx, queue) })
	case err == nil && consumer.CachedInfo().Paused:
		return errors.New("its consumer is paused")
	}
	return err
}
