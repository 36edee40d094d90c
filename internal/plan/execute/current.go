package execute

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
)

// currentEvidence returns a task's evidence, if that still holds for the task as it is now.
func (r *run) currentEvidence(ctx context.Context, t *plan.Task) Evidence {
	rec := r.progress.record(t.ID)
	switch {
	case rec.Digest != r.digest(t):
		return Evidence{Status: Pending}
	case rec.Status != Passed:
		return rec.Evidence
	case r.isOvertaken(t, rec) || !r.changeHolds(ctx, t, rec):
		return Evidence{Status: Pending}
	case rec.Broken != nil:
		e := rec.Evidence
		e.Status, e.Reason = Failed, reasonBranch
		e.Why, e.Output = rec.Broken.Why, rec.Broken.Output
		return e
	}
	return rec.Evidence
}

// isOvertaken reports whether t is a check, and a task that it follows has passed since it did.
func (r *run) isOvertaken(t *plan.Task, rec record) bool {
	return t.Repeats() && !r.progress.isNewest(rec.Sequence) && slices.ContainsFunc(r.graph.Ancestors(t), func(earlier *plan.Task) bool {
		return r.progress.record(earlier.ID).Sequence > rec.Sequence
	})
}

// changeHolds judges a pass that made no commit. It holds if its patch has reached the
// branch. Otherwise its base must be the same, and a patch must still be enough.
func (r *run) changeHolds(ctx context.Context, t *plan.Task, rec record) bool {
	if rec.ByMark || len(rec.Commits) > 0 || rec.Patch != "" && r.hasLanded(rec.Patch) {
		return true
	}
	needsCommit := rec.Patch != "" && r.mustLand(t)
	return !needsCommit && rec.Basis == r.baseOf(ctx, t).key
}

// mustLand reports whether t is a single job whose change is to be a commit.
func (r *run) mustLand(t *plan.Task) bool {
	return t.Recipe == nil && !t.Runner.OnHost() && !t.Review && (r.options.Apply || t.Job.ApplyToSource)
}
