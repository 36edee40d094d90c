package worker

import (
	"testing"
	"testing/synctest"
	"time"
)

// idled returns a job that has waited long enough to lose its slot.
func idled(s *slots) *slot {
	job := s.take()
	done := job.Idle()
	time.Sleep(2 * idleAfter)
	done()
	return job
}

// regaining asks for a slot in the background, and returns whether the job has one yet.
func regaining(t *testing.T, job *slot) func() bool {
	regained := make(chan struct{}, 1)
	go func() {
		if job.Regain(t.Context()) == nil {
			regained <- struct{}{}
		}
	}()
	synctest.Wait()
	return func() bool {
		synctest.Wait()
		return len(regained) > 0
	}
}

func TestOnlyALongWaitGivesASlotUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(1)
		job := s.take()
		job.Idle()()
		time.Sleep(time.Minute)
		if s.take() != nil {
			t.Fatal("a short wait gave the slot up")
		}
		job.free()
		idled(s)
		if s.waiting() != 1 || s.take() == nil {
			t.Error("a job that only waits holds a slot")
		}
	})
}

func TestAFreedSlotGoesToAHeadThenToOtherJobsThenToTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(1)
		other, head := idled(s), idled(s)
		working := s.take()
		head.Hurry()
		otherWorks, headWorks := regaining(t, other), regaining(t, head)
		working.free()
		if s.take() != nil || !headWorks() || otherWorks() {
			t.Fatal("the head did not come first")
		}
		head.free()
		if s.take() != nil || !otherWorks() {
			t.Fatal("a new job came before one that had waited")
		}
		other.free()
		if s.take() == nil {
			t.Error("the slot was lost")
		}
	})
}

func TestOneHeadAtATimeWorksOnTheSpareSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(1)
		other, first, second := idled(s), idled(s), idled(s)
		s.take()
		turnOver := first.Hurry()
		otherWorks, firstWorks, secondWorks := regaining(t, other), regaining(t, first), regaining(t, second)
		if firstWorks() {
			t.Fatal("a head took the spare slot at once")
		}
		time.Sleep(2 * spareAfter)
		second.Hurry()
		if !firstWorks() || secondWorks() {
			t.Fatalf("the heads at work: %v, %v", firstWorks(), secondWorks())
		}
		turnOver()
		if !secondWorks() || otherWorks() || regaining(t, first)() {
			t.Error("the spare slot did not pass to the next head alone")
		}
	})
}

func TestAWorkerTakesOnlySoManyJobsToWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2)
		for range 2 * (1 + waitersPerSlot) {
			idled(s)
		}
		if s.take() != nil {
			t.Error("it took one more")
		}
	})
}
