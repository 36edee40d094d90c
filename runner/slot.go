package runner

import "context"

// Slot is a job's share of a worker. A job that only waits for a branch gives it up.
type Slot interface {
	// Idle says that the job only waits, until done is called. The slot may go to another job.
	Idle() (done func())
	// Regain returns once the job has a slot, as it must before it runs a command.
	Regain(ctx context.Context) error
	// Hurry says that other jobs wait for this one, until done is called.
	Hurry() (done func())
}

// pace holds a job's clock and its slot, if it has one, to what the job is doing.
// It implements deliver.Pace.
type pace struct {
	clock *clock
	slot  Slot
}

func (e *execution) pace() pace { return pace{clock: &e.clock, slot: e.request.Slot} }

func (p pace) PauseClock() (resume func()) { return p.clock.pause() }

func (p pace) Wait() (done func()) {
	resume := p.clock.pause()
	if p.slot == nil {
		return resume
	}
	wake := p.slot.Idle()
	return func() {
		wake()
		resume()
	}
}

func (p pace) Hurry() (done func()) {
	if p.slot == nil {
		return func() {}
	}
	return p.slot.Hurry()
}

// Work returns once the job may run commands. The wait is not on its clock.
func (p pace) Work(ctx context.Context) error {
	if p.slot == nil {
		return nil
	}
	defer p.clock.pause()()
	return p.slot.Regain(ctx)
}
