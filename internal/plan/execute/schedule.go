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
	run     *run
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
	if err := r.reopen(); err != nil {
		return err
	}
	if !r.reconciled {
		if err := r.reconcile(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	if err := r.noteLatest(true); err != nil {
		return err
	}
	r.observer.Begin(r.plan, followUp)
	s := &schedule{
		run: r, waiting: slices.Clone(r.graph.Order), endings: make(chan ending),
		running: map[*plan.Task]bool{}, started: map[*plan.Task]bool{}, ended: map[*plan.Task]string{},
	}
	for {
		s.dispatch(ctx)
		if len(s.running) == 0 {
			return s.broken
		}
		e := <-s.endings
		delete(s.running, e.task)
		if e.err == nil {
			s.end(ctx, e.task, s.run.progress.record(e.task.ID).Evidence)
			continue
		}
		s.run.observer.Update(Update{Task: e.task.ID, Status: Pending, Message: "stopped"})
		if ctx.Err() == nil {
			s.broken = cmp.Or(s.broken, fmt.Errorf("task %s has no outcome yet; run the plan again to resume: %w", e.task.ID, e.err))
		}
	}
}

// reopen takes back the ends that this pass will decide anew, so that a run
// that is cut short is not judged by an older one.
func (r *run) reopen() error {
	for id, rec := range r.progress.all() {
		switch {
		case rec.Broken != nil && !r.reconciled:
			rec.Broken = nil
		case slices.Contains([]Status{Failed, Blocked, Skipped}, rec.Status) && !r.givenUp[id] && !rec.Dropped:
			rec.Evidence = Evidence{Status: Pending}
			rec.Proposed, rec.PlannerAsks = nil, nil
		default:
			continue
		}
		if err := r.progress.save(rec); err != nil {
			return err
		}
	}
	return nil
}

// dispatch starts or ends each task whose turn has come. One that ends without
// running may bring another's turn, so it goes on until nothing changes.
func (s *schedule) dispatch(ctx context.Context) {
	for {
		wave := s.openWave()
		var stillWaiting []*plan.Task
		for _, t := range s.waiting {
			taken := s.offer(ctx, t, wave)
			if !taken {
				stillWaiting = append(stillWaiting, t)
			}
		}
		if len(stillWaiting) == len(s.waiting) {
			return
		}
		s.waiting = stillWaiting
	}
}

// offer starts or ends t if its turn has come, and reports whether it did. A run
// that is stopping starts only clean-ups, one at a time.
func (s *schedule) offer(ctx context.Context, t *plan.Task, wave int) bool {
	if ctx.Err() != nil || s.broken != nil || s.run.withdrawn {
		if !s.mustCleanUp(t) || len(s.running) > 0 {
			return false
		}
		return s.start(ctx, t)
	}
	if t.Wave() > wave || !s.parentsEnded(t) {
		return false
	}
	return s.take(ctx, t)
}

// openWave is the last wave whose tasks may start.
func (s *schedule) openWave() int {
	wave := math.MaxInt
	for _, t := range s.run.graph.Order {
		if _, over := s.ended[t]; !over && s.run.plan.WaveBarrier {
			wave = min(wave, t.Wave())
		}
	}
	return wave
}

func (s *schedule) parentsEnded(t *plan.Task) bool {
	for parent := range s.run.graph.Parents(t) {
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
	evidence := s.run.currentEvidence(ctx, t)
	blocker := s.blocker(t)
	restsOnPatches := len(evidence.Commits) == 0 && s.run.progress.record(t.ID).Basis != ""
	switch {
	case evidence.Status == Passed && blocker == "" && s.halted == "" && s.run.mustRevive(ctx, t):
		return s.start(ctx, t)
	case evidence.Status == Passed && (blocker == "" || !restsOnPatches):
		evidence.Earlier = true
		s.end(ctx, t, evidence)
	case evidence.Status == Skipped && s.run.progress.record(t.ID).Dropped:
		s.end(ctx, t, evidence)
	case s.run.givenUp[t.ID] && evidence.Status == Failed, evidence.Reason == reasonBranch && !s.run.isBeforeFrom(t):
		s.end(ctx, t, evidence)
	case s.run.isBeforeFrom(t):
		s.decline(ctx, t, Evidence{Status: Skipped, Why: "it comes before " + s.run.options.From})
	case blocker != "":
		s.decline(ctx, t, Evidence{Status: Blocked, Reason: reasonDependency, Why: fmt.Sprintf("it depends on task %s, which did not pass", blocker)})
	case s.halted != "":
		s.decline(ctx, t, Evidence{Status: Blocked, Reason: reasonStopped, Why: "the plan stopped at task " + s.halted})
	default:
		return s.start(ctx, t)
	}
	return true
}

// blocker returns the failed task that keeps t from running, or "".
func (s *schedule) blocker(t *plan.Task) (id string) {
	for parent := range s.run.graph.Parents(t) {
		id = cmp.Or(id, s.ended[parent])
	}
	return id
}

// mustCleanUp reports whether t is an Always task with something to clean up after.
func (s *schedule) mustCleanUp(t *plan.Task) bool {
	if rec := s.run.progress.record(t.ID); !t.Always || len(rec.Commits) > 0 || rec.Dropped && rec.Digest == s.run.digest(t) {
		return false
	}
	return slices.ContainsFunc(t.DependsOn, func(id string) bool { return s.started[s.run.graph.Task(id)] })
}

// mustRevive reports whether a task that has passed must start its processes again.
func (r *run) mustRevive(ctx context.Context, t *plan.Task) bool {
	return t.KeepRunning && !r.lingering.has(t.ID) && len(r.progress.record(t.ID).Commits) == 0 && r.isReliedOn(ctx, t)
}

// isReliedOn reports whether a task between t and any clean-up has yet to pass.
func (r *run) isReliedOn(ctx context.Context, t *plan.Task) bool {
	var cleanUps []*plan.Task
	for _, later := range r.graph.Order {
		switch {
		case !r.graph.Follows(later, t) || slices.ContainsFunc(cleanUps, func(c *plan.Task) bool { return r.graph.Follows(later, c) }):
		case later.Always:
			cleanUps = append(cleanUps, later)
		case !slices.Contains([]Status{Passed, Skipped}, r.currentEvidence(ctx, later).Status) && !r.isBeforeFrom(later):
			return true
		}
	}
	return false
}

// start returns false if the plan or the lane has no room for t. No task starts in any other way.
func (s *schedule) start(ctx context.Context, t *plan.Task) bool {
	if len(s.running) >= s.run.plan.Concurrency() {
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
	if s.run.isWithdrawn(ctx, t) {
		return true
	}
	if s.run.awaitsApproval(t) {
		s.decline(ctx, t, waiting(t))
		return true
	}
	if err := s.withdrawPass(ctx, t); err != nil {
		s.broken = cmp.Or(s.broken, err)
		if !t.Always {
			return true
		}
	}
	s.running[t], s.started[t] = true, true
	go func() { s.endings <- ending{t, s.run.runTask(ctx, t)} }()
	return true
}

// withdrawPass opens a task that had passed, and its box, before it gets another outcome.
func (s *schedule) withdrawPass(ctx context.Context, t *plan.Task) error {
	if s.run.progress.record(t.ID).Status != Passed {
		return nil
	}
	next := s.run.nextRecord(t)
	next.Repeat = s.run.currentEvidence(ctx, t).Status == Passed
	return s.run.takeBack(t, next)
}

// decline ends a task without running it.
func (s *schedule) decline(ctx context.Context, t *plan.Task, evidence Evidence) {
	s.broken = cmp.Or(s.broken, s.withdrawPass(ctx, t))
	rec := s.run.progress.record(t.ID)
	// The steps of a task that was cut short stay on record, since one may have landed.
	if rec.Status != Running || len(rec.Steps) == 0 {
		rec = s.run.nextRecord(t)
		rec.Evidence = evidence
		s.broken = cmp.Or(s.broken, s.run.progress.save(rec))
	}
	s.end(ctx, t, evidence)
}

func (s *schedule) end(ctx context.Context, t *plan.Task, e Evidence) {
	s.ended[t] = s.blocker(t)
	update := Update{Task: t.ID, Status: e.Status, Message: e.Why, Round: e.Rounds, Usage: e.Usage}
	if e.Status == Failed || e.Status == Blocked {
		s.ended[t] = cmp.Or(s.ended[t], t.ID)
		if s.run.plan.StopOnFailure && !t.Optional {
			s.halted = cmp.Or(s.halted, t.ID)
		}
	}
	if e.Earlier {
		update.Message = "before this run"
	}
	s.run.ran[t.ID] = s.run.ran[t.ID] || s.started[t]
	s.run.observer.Update(update)
	if e.Status == Passed {
		s.broken = cmp.Or(s.broken, s.run.tick(context.WithoutCancel(ctx), t))
	}
}
