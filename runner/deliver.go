package runner

import (
	"context"
	"time"

	"github.com/coderunner/code-runner/internal/deliver"
)

// deliverer returns the way in which the job wants its change delivered.
func (e *execution) deliverer(job admission, h history) deliver.Deliverer {
	if !job.contract.Job.ApplyToSource {
		return deliver.Patch{Verifier: job.verifier}
	}
	branch := e.branch(job.contract.Start.Target)
	branch.Verifier = job.verifier
	branch.MayCreate = !h.branchExisted()
	branch.Record = func(ctx context.Context, soFar deliver.Outcome) error {
		return e.journal.save(ctx, e.entry(h.delivered(soFar)))
	}
	if job.contract.Job.PullRequest != nil {
		return e.pullRequest(branch, job.contract)
	}
	if e.runner.lines != nil {
		return deliver.Line{Branch: branch, Store: e.runner.lines}
	}
	return branch
}

// branch returns all of a [deliver.Branch] that needs no contract.
func (e *execution) branch(name string) deliver.Branch {
	return deliver.Branch{
		Mirror: e.source.Mirror(), Name: name, JobID: e.spec.JobID, Timeout: time.Duration(e.spec.TimeoutSeconds) * time.Second,
		Git: e.runner.host.Config.Git, Leases: e.runner.leases, Progress: e.progress, Pace: e.pace(),
	}
}
