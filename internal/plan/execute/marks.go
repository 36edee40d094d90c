package execute

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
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
	// Another branch may have another copy of the file, whose open boxes nobody has unticked.
	ownFile := len(r.strayCheckouts(ctx)) == 0
	sequence := r.progress.sequenceForMarks()
	for _, t := range r.plan.Tasks {
		if err := r.readMark(t, ownFile, sequence); err != nil {
			return err
		}
	}
	return r.survey(ctx)
}

// followRenumbering hands the record of a passed task on to the same task under a new id.
func (r *run) followRenumbering() error {
	old := r.progress.all()
	orphans := map[string]record{}
	for id, rec := range old {
		if t := r.graph.Task(id); rec.Status == Passed && (t == nil || r.digest(t) != rec.Digest) {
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
		if r.progress.record(rec.Task).Digest == rec.Digest {
			if err := r.progress.save(vacated); err != nil {
				return err
			}
		}
		rec.Task, rec.Try = t.ID, old[t.ID].Try
		if err := r.progress.save(rec); err != nil {
			return err
		}
	}
	return nil
}

// readMark takes a person's word on whether a task is done.
func (r *run) readMark(t *plan.Task, ownFile bool, sequence int) error {
	r.marked[t.ID] = t.Done
	rec := r.progress.record(t.ID)
	passed := rec.Status == Passed && rec.Digest == r.digest(t)
	wasMarked := rec.ByMark || t.HasBox && !rec.TickOwed
	switch {
	case slices.Contains(r.options.Redo, t.ID), passed && wasMarked && !t.Done && ownFile:
		return r.redo(t)
	case t.Done && !passed && !rec.Overruled:
		rec = r.nextRecord(t)
		rec.ByMark, rec.Sequence = true, sequence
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

// redo has a task done afresh, with nothing kept of its last patch.
func (r *run) redo(t *plan.Task) error {
	if patch := r.progress.record(t.ID).Patch; patch != "" && r.hasLanded(patch) {
		r.standing[t.ID] = whole
	}
	rec := r.nextRecord(t)
	rec.Reuse = ""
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
	r.marked[t.ID] = false
	rec.Overruled = false
	return r.progress.save(rec)
}

// tick ticks the box of a task that has passed, unless that was done before.
func (r *run) tick(t *plan.Task) error {
	rec := r.progress.record(t.ID)
	if !rec.TickOwed || !t.HasBox {
		return nil
	}
	if err := r.plan.Mark(t, true); err != nil {
		r.warnf("task %s passed, but its box was not ticked: %v", t.ID, err)
		return nil
	}
	r.marked[t.ID] = true
	rec.TickOwed = false
	return r.progress.save(rec)
}
