package execute

import (
	"context"
	"os"
	"reflect"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
)

// fileNow is the plan as its file was last read during a run.
type fileNow struct {
	info os.FileInfo
	plan *plan.Plan // nil if the file is not to be trusted, or has gone
}

// reread returns the plan as its file has it now, or nil if that cannot be told.
func (r *run) reread(ctx context.Context) *plan.Plan {
	info, err := os.Stat(r.plan.Path)
	if r.options.Reread == nil || err != nil || !info.Mode().IsRegular() { // it may have been moved away, or be a pipe
		return nil
	}
	last := r.file.info
	if last == nil || !os.SameFile(last, info) || !last.ModTime().Equal(info.ModTime()) || last.Size() != info.Size() {
		r.file = fileNow{info: info}
		if p, err := r.options.Reread(); err == nil && r.branchLeft(ctx) == "" {
			r.file.plan = r.progress.applyTo(p)
		}
	}
	return r.file.plan
}

// isWithdrawn reports whether a person has removed, edited or ticked a task since the run began.
// A file that has no task may be half saved, and withdraws none.
func (r *run) isWithdrawn(ctx context.Context, t *plan.Task) bool {
	now := r.reread(ctx)
	if now == nil || len(now.Tasks) == 0 {
		return false
	}
	digest := t.Digest()
	isSame := func(other *plan.Task) bool {
		return (other.ID == t.ID || t.Source != "") && other.Digest() == digest &&
			slices.Equal(other.Preconditions, t.Preconditions) && (!other.Done || r.marked[t.ID] || t.Done)
	}
	withdrawn := !slices.ContainsFunc(now.Tasks, isSame)
	r.withdrawn = r.withdrawn || withdrawn
	return withdrawn
}

// editedPlan returns the plan as its file has it now, if that asks for other work than this run has done.
func (r *run) editedPlan(ctx context.Context) *plan.Plan {
	r.file = fileNow{} // a document beside the file may have changed
	now := r.reread(ctx)
	if now == nil || len(r.plan.Tasks) == 0 {
		return nil
	}
	isNew := func(t *plan.Task) bool {
		known := r.graph.Task(t.ID)
		return r.hasOtherCriteria(t, r.progress.record(t.ID)) ||
			!t.Done && (known == nil || known.Digest() != t.Digest() || known.Optional != t.Optional || r.marked[t.ID])
	}
	sameBars := reflect.DeepEqual(now.Gate, r.plan.Gate) && openBoxes(now) == openBoxes(r.plan) && len(now.Blockers) <= len(r.plan.Blockers)
	if r.withdrawn || !sameBars || len(now.Tasks) < len(r.plan.Tasks) || slices.ContainsFunc(now.Tasks, isNew) {
		return now
	}
	return nil
}

func openBoxes(p *plan.Plan) (count int) {
	for _, box := range p.LeftOut {
		if box.BarsGoal() {
			count++
		}
	}
	return count
}
