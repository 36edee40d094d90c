package worker

import (
	"context"
	"sync"
)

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
		full := s.busy == s.size
		freed := s.freed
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
