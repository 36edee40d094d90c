package worker

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// waitersPerSlot bounds the jobs that wait here without a slot. Without it, one worker would
	// take the whole queue of a busy branch, and start each job from an ever older commit.
	waitersPerSlot = 16

	// idleAfter is how long a job keeps its slot once it waits. Most waits are shorter.
	idleAfter = time.Second

	// spareAfter is how long a job that holds up a branch waits for a slot before it uses the spare one.
	spareAfter = 10 * time.Second
)

// slots counts the jobs that work. A job that only waits gives its slot up, and gets one back
// before any new job does. Unlike a semaphore, it lets every queue wait for a free slot
// without holding it, so that an empty queue starves no other.
type slots struct {
	size int

	mu        sync.Mutex
	jobs      int // with or without a slot
	busy      int
	spare     *slot         // the job that works beyond size, if any
	returning []*slot       // in order of arrival
	changed   chan struct{} // closed and replaced whenever somebody may go on
}

func newSlots(size int) *slots { return &slots{size: size, changed: make(chan struct{})} }

// hasRoom reports whether a new job may start. The caller holds the lock, as for wake.
func (s *slots) hasRoom() bool {
	return s.busy < s.size && len(s.returning) == 0 && s.jobs < s.size*(1+waitersPerSlot)
}

func (s *slots) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// waitForFree returns false once ctx has ended.
func (s *slots) waitForFree(ctx context.Context) bool {
	for ctx.Err() == nil {
		s.mu.Lock()
		free := s.hasRoom()
		changed := s.changed
		s.mu.Unlock()
		if free {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// take returns a slot for a new job, or nil if there is none.
func (s *slots) take() *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasRoom() {
		return nil
	}
	s.busy++
	s.jobs++
	return &slot{all: s, held: true}
}

// waiting counts the jobs that have no slot.
func (s *slots) waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs - s.busy
}

// slot is one job's right to work. It implements runner.Slot.
type slot struct {
	all     *slots
	held    bool
	hurried int // how many calls of Hurry are in force
}

// free ends the job.
func (j *slot) free() {
	j.all.mu.Lock()
	defer j.all.mu.Unlock()
	j.all.jobs--
	j.giveUp()
}

// giveUp needs the lock.
func (j *slot) giveUp() {
	if j.held {
		j.all.busy--
	}
	if j.all.spare == j {
		j.all.spare = nil
	}
	j.held = false
	j.all.wake()
}

// Idle gives the slot up, unless done is called soon.
func (j *slot) Idle() (done func()) {
	waiting := true
	timer := time.AfterFunc(idleAfter, func() {
		j.all.mu.Lock()
		defer j.all.mu.Unlock()
		if waiting {
			j.giveUp()
		}
	})
	return func() {
		timer.Stop()
		j.all.mu.Lock()
		defer j.all.mu.Unlock()
		waiting = false
	}
}

// Hurry puts the job first among those that want a slot back, and lets it use the spare.
func (j *slot) Hurry() (done func()) {
	j.all.mu.Lock()
	defer j.all.mu.Unlock()
	j.hurried++
	j.all.wake()
	return func() {
		j.all.mu.Lock()
		defer j.all.mu.Unlock()
		j.hurried--
		if j.hurried == 0 && j.all.spare == j {
			j.all.spare = nil
		}
		j.all.wake()
	}
}

// Regain returns once the job may work.
func (j *slot) Regain(ctx context.Context) error {
	s := j.all
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.held || s.spare == j {
		return nil
	}
	s.returning = append(s.returning, j)
	defer func() {
		s.returning = slices.DeleteFunc(s.returning, func(other *slot) bool { return other == j })
		s.wake()
	}()

	longWait := time.After(spareAfter)
	for waitedLong := false; ctx.Err() == nil; {
		if s.busy < s.size && s.nextToReturn() == j {
			s.busy++
			j.held = true
			return nil
		}
		if waitedLong && j.hurried > 0 && s.spare == nil {
			s.spare = j
			return nil
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-longWait:
			waitedLong = true
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	return context.Cause(ctx)
}

func (s *slots) nextToReturn() *slot {
	first := slices.IndexFunc(s.returning, func(j *slot) bool { return j.hurried > 0 })
	return s.returning[max(first, 0)]
}
