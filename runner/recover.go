package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
)

// Recover ends the jobs of processes that died while using this state directory
// without a fleet. A commit whose blind tests had passed stays, and any other is
// reverted. One that was pushed for a pull request gets that. It returns their results, and an error for those it could not settle.
func (r *Runner) Recover(ctx context.Context) (results []*proto.Result, err error) {
	r.store.Sweep()
	for _, jobID := range journal.Jobs(r.journalDir()) {
		result, jobErr := r.recoverJob(ctx, jobID)
		if result != nil {
			results = append(results, result)
		}
		err = errors.Join(err, jobErr)
	}
	return results, err
}

// Unverified names the commit that a job without a fleet may have on its branch, and that has not passed its
// blind tests. Both are empty if there is none. It changes nothing; if the job's process has gone, [Runner.Recover] reverts the commit.
func (r *Runner) Unverified(jobID string) (commit, branch string) {
	if !filepath.IsLocal(jobID) {
		return "", ""
	}
	entry := journal.Peek(r.journalDir(), jobID)
	if entry == nil || entry.Phase() != journal.Testing && entry.Phase() != journal.Reverting {
		return "", ""
	}
	return entry.Candidate, entry.Branch
}

func (r *Runner) recoverJob(ctx context.Context, jobID string) (*proto.Result, error) {
	file, dead := journal.TryOpen(r.journalDir(), jobID)
	if !dead {
		return nil, nil
	}
	defer file.Close()
	entry, err := r.load(file)
	if entry == nil {
		return nil, err
	}
	req := Request{JobID: jobID, Resume: entry, Abandon: true}
	result, err := r.runWithFile(ctx, req, readSpec(req), file)
	if err != nil {
		return nil, fmt.Errorf("job %s was interrupted: %w; if the source has gone for good, delete %s", jobID, err, file.Path())
	}
	return result, nil
}

// load returns a journal's last entry, if any. One that is beyond reading is set aside:
// a commit of its job is marked in the source too, so the branch's next turn reverts it.
func (r *Runner) load(file *journal.File) (*journal.Entry, error) {
	entry, err := file.Load()
	if !errors.Is(err, journal.ErrDamaged) {
		return entry, err
	}
	aside, moveErr := file.SetAside()
	if moveErr != nil {
		return nil, errors.Join(err, moveErr)
	}
	r.log.Warn("set a damaged journal aside; if its job left an unverified commit, the next job to land on that branch reverts it", "journal", aside, "error", err)
	return nil, nil
}

// inherit starts the history with what an earlier delivery saved. A job that must
// start afresh keeps only what that spent, and the hints that it earned.
func (e *execution) inherit() history {
	entry := e.journal.last
	h := history{attempt: entry.Attempt, hinted: entry.Hinted}
	if entry.Result == nil {
		return h
	}
	e.progress.Spend(entry.Result.Usage)
	if entry.Phase() != journal.Solving || e.request.Abandon {
		e.progress.Warn(entry.Result.Warnings...)
		h.earlier = entry.Result
	}
	return h
}

// resume is the entry point for a job whose commit may be on its branch already. It
// goes straight there, and back to the start only if the change must land again.
func (e *execution) resume(ctx context.Context, before history) (h history, err error) {
	defer e.survivePanic(&err)
	job, err := e.admit(ctx)
	defer job.close()
	job.refused = job.report.Failed()
	h = before.admitted(job)
	if err != nil || h.failure != nil {
		return h, err
	}
	outcome, err := e.deliverer(job, h).Resume(ctx, job.contract, e.journal.last)
	h = h.delivered(outcome)
	if err != nil {
		return h, err
	}
	next := e.rework(job, outcome, job.contract.Job.MaxRounds, h.attempt)
	if next == nil {
		return h, nil
	}
	if !next.change.Exists() {
		h = history{attempt: h.attempt, hinted: h.hinted, settled: h.settled, tip: h.tip}
	}
	job.close()
	return e.fulfil(ctx, h, next)
}

// settle makes the fate of the journal's candidate final, unless a turn has done so.
// After an error the job must not end.
func (e *execution) settle(ctx context.Context, h history) (history, error) {
	entry := e.journal.last
	if entry.Phase() == journal.Proposing {
		return e.settlePullRequest(ctx, h)
	}
	if entry.Phase() == journal.Solving || entry.Candidate == h.settled {
		return h, nil
	}
	if seen := h.outcome.Landing.Candidate; seen.Commit == entry.Candidate && seen.Landed {
		entry.Landed = true
	}
	var outcome deliver.Outcome
	err := e.openSource(context.WithoutCancel(ctx), contract.Location{Cwd: entry.Cwd, Repo: entry.Repo})
	if err == nil {
		branch := e.branch(entry.Branch)
		branch.Record = func(ctx context.Context, _ deliver.Outcome) error { return e.journal.save(ctx, entry) }
		outcome, err = branch.Settle(ctx, entry)
	}
	switch {
	case errors.Is(err, journal.ErrOwnershipLost):
		return h, err
	case err != nil:
		return h, fmt.Errorf("commit %s may be on %s unverified, and will be settled once the source can be reached: %w", entry.Candidate, entry.Branch, err)
	}
	return h.afterSettling(outcome), nil
}
