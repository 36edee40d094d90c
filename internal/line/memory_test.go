package line

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/retry"
)

// memoryStore is a Store for one line, on the clock of a synctest bubble. Each call takes a
// round trip, so swaps collide as they do in NATS.
type memoryStore struct {
	mu       sync.Mutex
	record   Record
	size     int
	revision uint64
	watchers map[chan struct{}]bool
	holders  map[string]bool

	requests, bytes int
}

const roundTrip = 2 * time.Millisecond

func newMemoryStore() *memoryStore {
	return &memoryStore{watchers: map[chan struct{}]bool{}, holders: map[string]bool{}}
}

func (s *memoryStore) request(ctx context.Context, serve func()) error {
	if err := retry.Sleep(ctx, roundTrip); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	serve()
	return nil
}

func (s *memoryStore) Read(ctx context.Context, _ string) (r Record, revision uint64, err error) {
	err = s.request(ctx, func() {
		r, revision = s.record, s.revision
		s.bytes += s.size
	})
	return r, revision, err
}

func (s *memoryStore) Swap(ctx context.Context, _ string, revision uint64, r Record) error {
	var lost error
	err := s.request(ctx, func() {
		s.bytes += s.size
		if revision != s.revision {
			lost = ErrChanged
			return
		}
		data, _ := json.Marshal(r)
		s.record, s.size = r, len(data)
		s.revision++
		for watcher := range s.watchers {
			select {
			case watcher <- struct{}{}:
			default:
			}
		}
	})
	if err != nil {
		return err
	}
	return lost
}

func (s *memoryStore) Watch(string) (func(context.Context) error, func(), error) {
	news := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[news] = true
	wait := func(ctx context.Context) error {
		select {
		case <-news:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
	return wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, news)
	}, nil
}

func (s *memoryStore) Hold(ctx context.Context, _, entryID string) (func(), error) {
	err := s.request(ctx, func() { s.holders[entryID] = true })
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.holders, entryID)
	}, err
}

func (s *memoryStore) IsHeld(ctx context.Context, _, entryID string) (held bool, err error) {
	err = s.request(ctx, func() { held = s.holders[entryID] })
	return held, err
}

// The simulated jobs have no files.
func (*memoryStore) PutParcel(context.Context, string, []byte) error   { return nil }
func (*memoryStore) GetParcel(context.Context, string) ([]byte, error) { return nil, nil }
