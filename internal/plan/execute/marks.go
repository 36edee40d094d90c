package execute

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/recipe"
)

// reconcile brings the records into line with the plan's file, with --redo and with
// the branches. From then on the records alone say where each task stands.
func (r *run) reconcile(ctx context.Context) error {
	r.reconciled = true
	if err := r.pinBranches(ctx); err != nil {
		return err
	}
	if err := r.followRenumbering(); err != nil {
		return err
	}
	for _, t := range r.plan.Tasks {
		r.marked[t.ID] = t.Done
	}
	if len(r.options.Redo) > 0 { // a task that is done again starts from its patch, if that has been committed
		if err := r.eachBranch(ctx, r.surveyPatches); err != nil {
			return err
		}
	}
	believed := r.trustInFile(ctx)
	if r.plan.Mark != nil && believed.unticks {
		if err := r.restoreTicks(ctx, r.openedIn(r.plan)); err != nil {
			return err
		}
	}
	sequence := sync.OnceValue(r.progress.sequenceForMarks)
	for _, t := range r.plan.Tasks {
		if err := r.readMark(t, believed, sequence); err != nil {
			return err
		}
	}
	return r.survey(ctx)
}

// isUnticked reports whether a passed task had a mark, and has it no more.
func (r *run) isUnticked(t *plan.Task) bool { return !t.Done && r.wasMarked(t) }

// wasMarked reports whether a task has passed, and its mark has said so.
func (r *run) wasMarked(t *plan.Task) bool {
	rec := r.progress.record(t.ID)
	return rec.Status == Passed && rec.Digest == r.digest(t) && (rec.ByMark || t.HasBox) && !rec.TickOwed
}

// openedIn lists the tasks whose boxes were ticked, and are open in a reading of the file.
func (r *run) openedIn(file *plan.Plan) (opened []*plan.Task) {
	for _, now := range file.Tasks {
		if t := r.graph.Task(now.ID); t != nil && t.HasBox && !now.Done && r.wasMarked(t) {
			opened = append(opened, t)
		}
	}
	return opened
}

// trust says which changes of a mark are a person's word.
type trust struct {
	unticks bool
	foreign map[*plan.Task]bool // the tasks that only another branch has marked
}

// trustInFile knows that another branch's copy of the file says nothing of this one's work. A mark
// there counts if it is not committed, or the plan's branch has it too, or the plan has never run.
func (r *run) trustInFile(ctx context.Context) trust {
	branch := r.branchLeft(ctx)
	believed := trust{unticks: branch == "", foreign: map[*plan.Task]bool{}}
	hasRun := slices.ContainsFunc(r.plan.Tasks, func(t *plan.Task) bool { return r.progress.record(t.ID).Digest != "" })
	if branch == "" || !hasRun {
		return believed
	}
	for _, line := range marksSince(ctx, "refs/heads/"+branch, r.plan.Path) {
		believed.foreign[r.taskAt(line)] = true
	}
	for _, line := range marksSince(ctx, "HEAD", r.plan.Path) {
		delete(believed.foreign, r.taskAt(line))
	}
	return believed
}

// taskAt returns the last task that starts on or above a line of the file, or nil.
func (r *run) taskAt(line int) (found *plan.Task) {
	for _, t := range r.plan.Tasks {
		if t.Line <= line {
			found = t
		}
	}
	return found
}

// restoreTicks has the boxes ticked again that git opened, and no person: a reset
// or a stash takes every tick that is not committed.
func (r *run) restoreTicks(ctx context.Context, opened []*plan.Task) error {
	before, now := r.progress.header.Resets, resetsAround(ctx, r.plan.Path)
	if len(opened) > 0 && before != "" && before != now && isAsResetLeftIt(ctx, r.plan.Path) {
		r.warnf("a git reset or stash took the plan's ticks, which does not undo its tasks; --redo does one again")
		for _, t := range opened {
			rec := r.progress.record(t.ID)
			rec.TickOwed = true
			if err := r.progress.save(rec); err != nil {
				return err
			}
		}
	}
	return r.progress.edit(func(h *header) { h.Resets = now })
}

// followRenumbering hands a pass, a skip or a note on to the same task under a new id.
func (r *run) followRenumbering() error {
	old := r.progress.all()
	orphans := map[string]record{}
	for id, rec := range old {
		t := r.graph.Task(id)
		isWorthKeeping := rec.Status == Passed || rec.Dropped || len(rec.Guidance) > 0
		if isWorthKeeping && (t == nil || r.digest(t) != rec.Digest) {
			orphans[rec.Digest] = rec
		}
	}
	for _, t := range r.plan.Tasks {
		rec, found := orphans[r.digest(t)]
		if !found || old[t.ID].Digest == rec.Digest {
			continue
		}
		delete(orphans, rec.Digest)
		vacated := record{Task: rec.Task, Try: rec.Try, Evidence: Evidence{Status: Pending}}
		rec.Task, rec.Try = t.ID, old[t.ID].Try
		if err := r.progress.save(rec); err != nil {
			return err
		}
		if r.progress.record(vacated.Task).Digest != rec.Digest { // another task has moved in
			continue
		}
		if err := r.progress.save(vacated); err != nil {
			return err
		}
	}
	return nil
}

// readMark takes a person's word on whether a task is done.
func (r *run) readMark(t *plan.Task, believed trust, sequence func() int) error {
	rec := r.progress.record(t.ID)
	switch {
	case r.isInRedo(t) && rec.Status == Passed:
		return cmp.Or(r.withdrawApproval(t), r.redo(t))
	case r.isInRedo(t), believed.unticks && r.isUnticked(t), r.hasOtherCriteria(t, rec):
		return r.redo(t)
	case t.Done && rec.Status == Passed && rec.Digest != r.digest(t): // it was edited, and left ticked
		if t.Repeats() && !rec.ByMark {
			r.warnf("task %s was edited after it passed, and has not run as it is now, since it is marked as done; --redo %[1]s runs it", t.ID)
		}
		rec.Digest = r.digest(t)
		rec.ByMark, rec.RestsOn = true, []plan.Ground{plan.OnPerson}
	case t.Done && rec.Status != Passed && !rec.Overruled && !believed.foreign[t]:
		rec = r.nextRecord(t)
		rec.ByMark, rec.Sequence = true, sequence()
		rec.Evidence = Evidence{Status: Passed, RestsOn: []plan.Ground{plan.OnPerson}, Notes: []string{"the plan marks it as done"}}
	case t.Done && rec.TickOwed:
		rec.TickOwed = false
	case !t.Done && rec.Overruled:
		rec.Overruled = false
	default:
		return nil
	}
	return r.progress.save(rec)
}

// isInRedo reports whether --redo names t, or the task that t was split from.
func (r *run) isInRedo(t *plan.Task) bool {
	return slices.Contains(r.options.Redo, t.ID) || slices.ContainsFunc(r.progress.header.Amendments, func(a orchestrate.Amendment) bool {
		return slices.Contains(r.options.Redo, a.Task) && slices.Contains(a.IDs(), t.ID)
	})
}

// hasOtherCriteria reports whether t has passed on criteria that have been edited since.
func (r *run) hasOtherCriteria(t *plan.Task, rec record) bool {
	checklist, ok := t.Recipe.(*recipe.Checklist)
	return ok && rec.Status == Passed && checklist.Outdated(r.cwd(t), rec.Facts)
}

// redo has a task done afresh, with nothing kept of its last patch.
func (r *run) redo(t *plan.Task) error {
	old, rec := r.progress.record(t.ID), r.nextRecord(t)
	if commit := r.progress.commitWith(old.Patch); commit != "" {
		rec.Prior = work{Commits: []string{commit}, Branch: old.Branch, Paths: old.ChangedPaths}
	}
	rec.Reuse, rec.Repeat = "", false
	return r.takeBack(t, rec)
}

// takeBack replaces a task's record with one that has no outcome, and opens its box.
// Where the mark has to stay, the record says that it does not count.
func (r *run) takeBack(t *plan.Task, rec record) error {
	rec.Evidence = Evidence{Status: Pending}
	rec.Overruled = r.marked[t.ID]
	if err := r.progress.save(rec); err != nil || !rec.Overruled || !t.HasBox || r.progress.readOnly {
		return err
	}
	if err := r.plan.Mark(t, false); err != nil {
		r.warnf("task %s is to be done again, but its box is still ticked: %v", t.ID, err)
		return nil
	}
	r.marked[t.ID], r.file = false, fileNow{}
	rec.Overruled = false
	return r.progress.save(rec)
}

// tick ticks the box of a task that has passed, unless that was done before. Ticks that a
// reset took during the run go back first, since beside a new one they would look like unticks.
func (r *run) tick(ctx context.Context, t *plan.Task) error {
	if !r.progress.record(t.ID).TickOwed || !t.HasBox {
		return nil
	}
	var opened []*plan.Task
	if now := r.reread(ctx); now != nil {
		opened = r.openedIn(now)
	}
	if len(opened) > 0 {
		if err := r.restoreTicks(ctx, opened); err != nil {
			return err
		}
	}
	for _, owed := range append(opened, t) {
		if err := r.tickIfOwed(owed); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) tickIfOwed(t *plan.Task) error {
	rec := r.progress.record(t.ID)
	if !rec.TickOwed {
		return nil
	}
	if err := r.plan.Mark(t, true); err != nil {
		r.warnf("task %s passed, but its box was not ticked: %v", t.ID, err)
		return nil
	}
	r.marked[t.ID], r.file = true, fileNow{}
	rec.TickOwed = false
	return r.progress.save(rec)
}
