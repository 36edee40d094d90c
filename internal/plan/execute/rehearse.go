package execute

import (
	"context"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// Rehearsal is a plan as its next run would find it. It calls no model, runs nothing on the host and stores nothing.
type Rehearsal struct{ run *run }

// Rehearse reads a plan's progress, if it has any.
func Rehearse(p *plan.Plan, o Options) (Rehearsal, error) {
	r, err := inspect(p, o)
	return Rehearsal{r}, err
}

// Plan has the amendments and answers that are on record.
func (r Rehearsal) Plan() *plan.Plan { return r.run.plan }

// Root is the folder that the plan works in.
func (r Rehearsal) Root() string { return r.run.root }

// Folder is the one that a task works in, or "" if it names a repository by repo.
func (r Rehearsal) Folder(t *plan.Task) string {
	if t.Job.Repo != "" {
		return ""
	}
	return r.run.cwd(t)
}

// IsOver reports whether a task has passed, or a person has skipped it.
func (r Rehearsal) IsOver(ctx context.Context, t *plan.Task) bool {
	return r.run.isDone(ctx, t) || r.run.progress.record(t.ID).Dropped
}

// HasProgress reports whether any task has passed or is under way.
func (r Rehearsal) HasProgress() bool {
	for _, rec := range r.run.progress.all() {
		if rec.Status == Passed || rec.Status == Running || len(rec.work().Commits) > 0 {
			return true
		}
	}
	return false
}

// Check takes a job as far as its baseline, in a task's place and on its base. It needs Options.Local.
func (r Rehearsal) Check(ctx context.Context, t *plan.Task, job proto.Job) (*proto.Result, error) {
	b := r.run.baseOf(ctx, t)
	tr := r.run.newTaskRunner(t, &b, record{})
	job.BasePatches = nil // the base has them
	job.ApplyToSource, job.CommitOnSuccess, job.PullRequest = false, nil, nil
	return tr.jobs.check(ctx, tr.complete(job))
}
