package fleet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// consumer returns the one durable consumer that a queue's workers share, with
// the config's ack wait.
func (w *Worker) consumer(ctx context.Context, queue string) (consumer jetstream.Consumer, err error) {
	c := w.client
	err = c.try(ctx, func(ctx context.Context) error {
		consumer, err = c.js.Consumer(ctx, c.tasks.Name, queue)
		if errors.Is(err, jetstream.ErrConsumerNotFound) || (err == nil && consumer.CachedInfo().Config.AckWait != w.fleet.AckWait) {
			consumer, err = c.js.CreateOrUpdateConsumer(ctx, c.tasks.Name, jetstream.ConsumerConfig{
				Durable: queue, FilterSubject: c.subjects.Tasks(queue),
				AckPolicy: jetstream.AckExplicitPolicy, AckWait: w.fleet.AckWait,
				// The record counts attempts. At its own limit the server would drop a job with no outcome.
				MaxDeliver: -1, MaxAckPending: -1, MaxWaiting: 4096,
				Metadata: map[string]string{formatKey: strconv.Itoa(format)},
			})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("set up the queue %s: %w", queue, err)
	}
	return consumer, nil
}

// pull asks a queue for one job whenever a slot is free, until the worker drains.
func (w *Worker) pull(life context.Context, queue string, jobs *sync.WaitGroup) {
	var consumer jetstream.Consumer
	for w.slots.waitForFree(w.draining) {
		var msg jetstream.Msg
		var err error
		if consumer == nil {
			consumer, err = w.reopen(queue)
		}
		if err == nil {
			msg, err = w.next(consumer)
		}
		switch {
		case err != nil:
			w.log.Debug("cannot pull", "queue", queue, "error", err)
			consumer = nil
			sleep(w.draining, 250*time.Millisecond)
		case msg == nil:
			consumer = nil // a pull from a consumer that is gone also ends this way
		case w.draining.Err() != nil || !w.slots.take():
			_ = msg.Nak() // another queue filled the slot first; if lost, the ack wait does the same
		default:
			jobs.Go(func() {
				defer w.slots.free()
				defer w.untidy.Store(true)
				w.handlePulled(life, msg)
			})
		}
	}
}

// reopen also copes with a server that has come back with an empty store.
func (w *Worker) reopen(queue string) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(w.draining, w.client.timeout)
	defer cancel()
	consumer, err := w.client.js.Consumer(ctx, w.client.tasks.Name, queue)
	if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	w.log.Warn("the queue is gone from NATS; making it again", "queue", queue)
	if err := w.setUp(w.draining); err != nil {
		return nil, err
	}
	return w.consumer(w.draining, queue)
}

// next returns nil if the queue stays empty. A restarting server forgets open
// pulls, so each is short.
func (w *Worker) next(consumer jetstream.Consumer) (jetstream.Msg, error) {
	ctx, cancel := context.WithTimeout(w.draining, min(w.fleet.AckWait, 5*time.Second))
	defer cancel()
	msg, err := consumer.Next(jetstream.FetchContext(ctx))
	if errors.Is(err, nats.ErrTimeout) {
		return nil, nil
	}
	return msg, err
}

func (w *Worker) handlePulled(life context.Context, msg jetstream.Msg) {
	meta, err := msg.Metadata()
	if err != nil {
		w.log.Warn("ignored a message that is not from JetStream", "error", err)
		return
	}
	w.handle(life, &jetstream.RawStreamMsg{
		Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data(), Sequence: meta.Sequence.Stream, Time: meta.Timestamp,
	}, msg)
}

// slots counts the jobs that run. Unlike a semaphore, it lets every queue wait
// for a free slot without holding it, so that an empty queue starves no other.
type slots struct {
	size int

	mu    sync.Mutex
	busy  int
	freed chan struct{} // closed and replaced whenever a slot is freed
}

func newSlots(size int) *slots { return &slots{size: size, freed: make(chan struct{})} }

// waitForFree returns false once ctx has ended.
func (s *slots) waitForFree(ctx context.Context) bool {
	for ctx.Err() == nil {
		s.mu.Lock()
		full, freed := s.busy == s.size, s.freed
		s.mu.Unlock()
		if !full {
			return true
		}
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return false
}

func (s *slots) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy == s.size {
		return false
	}
	s.busy++
	return true
}

func (s *slots) free() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy--
	close(s.freed)
	s.freed = make(chan struct{})
}
