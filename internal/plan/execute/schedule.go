package execute

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
)

// schedule is one pass over the graph. Only the goroutine that called pass touches it.
type schedule struct {
	*run
	waiting []*plan.Task // in the graph's order
	running map[*plan.Task]bool
	started map[*plan.Task]bool
	// ended maps each task that is over to the failure that blocks what follows it, or to "".
	ended   map[*plan.Task]string
	halted  string // the failure after which a StopOnFailure plan starts nothing
	broken  error  // the run cannot go on
	endings chan ending
}

type ending struct {
	task *plan.Task
	err  error // it has no outcome yet
}

// pass starts each task as soon as it may, until none can.
func (r *run) pass(ctx context.Context, followUp string) error {
	if r.Observer != nil {
		r.Observer.Begin(r.plan, followUp)
	}
	if err := r.reopen(); err != nil {
		return err
	}
	s := &schedule{
		run: r, waiting: slices.Clone(r.graph.Order), endings: make(chan ending),
		running: map[*plan.Task]bool{}, started: map[*plan.Task]bool{}, ended: map[*plan.Task]string{},
	}
	for {
		for s.dispatch(ctx) {
		}
		if len(s.running) == 0 {
			return s.broken
		}
		e := <-s.endings
		delete(s.running, e.task)
		if e.err == nil {
			s.end(e.task, s.record(e.task.ID).Evidence)
			continue
		}
		s.tell(Update{Task: e.task.ID, Status: Pending, Message: "stopped"})
		if ctx.Err() == nil {
			s.broken = cmp.Or(s.broken, fmt.Errorf("task %s has no outcome yet; run the plan again to resume: %w", e.task.ID, e.err))
		}
	}
}

// reopen takes back the ends that this pass will decide anew, so that a run
// that is cut short is not judged by an older one.
func (r *run) reopen() error {
	for id, rec := range r.all() {
		if slices.Contains([]Status{Failed, Blocked, Skipped}, rec.Status) && !r.lost[id] {
			rec.Evidence = Evidence{Status: Pending}
			if err := r.save(rec); err != nil {
				return err
			}
		}
	}
	return nil
}

// dispatch starts or ends the tasks whose turn has come, and reports whether there were any.
func (s *schedule) dispatch(ctx context.Context) bool {
	count, wave := len(s.waiting), s.openWave()
	s.waiting = slices.DeleteFunc(s.waiting, func(t *plan.Task) bool {
		if ctx.Err() != nil || s.broken != nil {
			if !s.mustCleanUp(t) || len(s.running) > 0 {
				return false
			}
			return s.start(ctx, t)
		}
		return t.Wave() <= wave && s.parentsEnded(t) && s.take(ctx, t)
	})
	return len(s.waiting) < count
}

// openWave is the last wave whose tasks may start.
func (s *schedule) openWave() int {
	wave := math.MaxInt
	for _, t := range s.graph.Order {
		if _, over := s.ended[t]; s.plan.WaveBarrier && !over {
			wave = min(wave, t.Wave())
		}
	}
	return wave
}

func (s *schedule) parentsEnded(t *plan.Task) bool {
	for parent := range s.graph.Parents(t) {
		if _, over := s.ended[parent]; !over {
			return false
		}
	}
	return true
}

// take decides the fate of a task whose parents have ended. It returns false if
// the task must wait for room.
func (s *schedule) take(ctx context.Context, t *plan.Task) bool {
	if s.mustCleanUp(t) {
		return s.start(ctx, t)
	}
	evidence, blocker := s.standing(ctx, t), s.blocker(t)
	switch {
	case evidence.Status == Passed && blocker == "" && s.halted == "" && s.mustRevive(ctx, t):
		return s.start(ctx, t)
	case evidence.Status == Passed && (blocker == "" || t.Done || s.record(t.ID).Basis == "" || len(evidence.Commits) > 0):
		evidence.Earlier = true
		s.end(t, evidence)
	case s.lost[t.ID] && evidence.Status == Failed:
		s.end(t, evidence)
	case s.before(t):
		s.decline(t, Evidence{Status: Skipped, Why: "it comes before " + s.From})
	case blocker != "":
		s.decline(t, Evidence{Status: Blocked, Reason: reasonDependency, Why: fmt.Sprintf("it depends on task %s, which did not pass", blocker)})
	case s.halted != "":
		s.decline(t, Evidence{Status: Blocked, Reason: reasonStopped, Why: "the plan stopped at task " + s.halted})
	default:
		return s.start(ctx, t)
	}
	return true
}

func (s *schedule) blocker(t *plan.Task) (id string) {
	for parent := range s.graph.Parents(t) {
		id = cmp.Or(id, s.ended[parent])
	}
	return id
}

// mustCleanUp reports whether t is an Always task with something to clean up after.
func (s *schedule) mustCleanUp(t *plan.Task) bool {
	if !t.Always || len(s.record(t.ID).Commits) > 0 {
		return false
	}
	return slices.ContainsFunc(t.DependsOn, func(id string) bool { return s.started[s.graph.Task(id)] })
}

// mustRevive reports whether a task that has passed must start its processes again.
func (r *run) mustRevive(ctx context.Context, t *plan.Task) bool {
	return t.KeepRunning && !r.lingering.holds(t.ID) && len(r.record(t.ID).Commits) == 0 && r.isReliedOn(ctx, t)
}

// isReliedOn reports whether a task between t and any clean-up has yet to pass.
func (r *run) isReliedOn(ctx context.Context, t *plan.Task) bool {
	var cleanUps []*plan.Task
	for _, later := range r.graph.Order {
		switch {
		case !r.graph.Follows(later, t) || slices.ContainsFunc(cleanUps, func(c *plan.Task) bool { return r.graph.Follows(later, c) }):
		case later.Always:
			cleanUps = append(cleanUps, later)
		case r.standing(ctx, later).Status != Passed && !r.before(later):
			return true
		}
	}
	return false
}

func (s *schedule) start(ctx context.Context, t *plan.Task) bool {
	if len(s.running) >= s.plan.Concurrency() {
		return false
	}
	for other := range s.running {
		if t.Lane != "" && other.Lane == t.Lane {
			return false
		}
	}
	if t.Always {
		ctx = context.WithoutCancel(ctx)
	}
	s.running[t], s.started[t] = true, true
	go func() { s.endings <- ending{t, s.runTask(ctx, t)} }()
	return true
}

// decline ends a task without running it.
func (s *schedule) decline(t *plan.Task, evidence Evidence) {
	rec := s.record(t.ID)
	if rec.Status != Running || len(rec.Steps) == 0 { // else it may have landed, which a later run must find out
		rec = s.nextRecord(t)
		rec.Evidence = evidence
		s.broken = cmp.Or(s.broken, s.save(rec))
	}
	s.end(t, evidence)
}

func (s *schedule) end(t *plan.Task, e Evidence) {
	s.ended[t] = s.blocker(t)
	update := Update{Task: t.ID, Status: e.Status, Message: e.Why, Round: e.Rounds, Usage: e.Usage}
	if e.Status == Failed || e.Status == Blocked {
		s.ended[t] = cmp.Or(s.ended[t], t.ID)
		if s.plan.StopOnFailure && !t.Optional {
			s.halted = cmp.Or(s.halted, t.ID)
		}
	}
	if e.Earlier {
		update.Message = "before this run"
	}
	s.ran[t.ID] = s.ran[t.ID] || s.started[t]
	s.tell(update)
	if e.Status == Passed && !t.Done && s.plan.OnPass != nil {
		if err := s.plan.OnPass(t); err != nil {
			s.warnings = append(s.warnings, fmt.Sprintf("task %s passed, but: %v", t.ID, err))
		}
	}
}
