package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// openDestination matches the open source to its forge, once.
func (e *execution) openDestination(ctx context.Context, repo string) (err error) {
	if e.destination == nil {
		host := e.runner.host
		e.destination, err = deliver.OpenDestination(ctx, e.source.Mirror(), repo, forge.Known(host.Config, host.Bound))
	}
	return err
}

// findStartOnForge is findStart for a job with pull_request. A job that only writes tests
// for one starts where that job would, and is refused for whatever that job would be.
func (e *execution) findStartOnForge(ctx context.Context, job proto.Job, report *preflight.Report) (contract.Start, error) {
	if job.TaskID == "" && job.TargetBranch == "" { // the report has that, and the branch would have no name
		return contract.Start{}, nil
	}
	if earlier := e.journal.last.PullRequest; earlier != nil {
		job.Branch = earlier.Base
	}
	var start contract.Start
	err := e.openDestination(ctx, job.Repo)
	if err == nil {
		start, err = e.destination.Start(ctx, job)
	}
	if err != nil {
		return contract.Start{}, refuseFor(report, cmp.Or(problem.From(err).Field, "pull_request"), err)
	}
	if err := e.warnOfUnpushed(ctx, start); err != nil {
		return contract.Start{}, err
	}
	if !job.ApplyToSource {
		e.runner.host.CheckTarget(start.Target, report)
		start.Target, start.TargetExisted = "", false
	}
	return start, nil
}

// warnOfUnpushed says, before any model is paid, that the job does not see local commits.
func (e *execution) warnOfUnpushed(ctx context.Context, start contract.Start) error {
	name := start.Branch
	if start.TargetExisted {
		name = start.Target
	}
	count, err := e.destination.Unpushed(ctx, name)
	if count > 0 {
		warning := fmt.Sprintf("the local branch %s has %s that the forge lacks; the job starts from the forge's branch, so push first if the task needs that work",
			name, text.Count(count, "commit"))
		e.progress.Say(proto.Event{Kind: proto.EventNote, Branch: name, Message: warning})
		e.progress.Warn(warning)
	}
	return err
}

// pullRequest returns the deliverer that lands with head.
func (e *execution) pullRequest(head deliver.Branch, c *contract.Contract) deliver.PullRequest {
	if earlier := e.journal.last.PullRequest; earlier != nil {
		head.Name = earlier.Head
	}
	return deliver.PullRequest{Head: head, To: e.destination, Conceal: e.concealer(c)}
}

// settlePullRequest is settle for a commit that has passed and awaits its pull request. Nothing
// unverified is on any branch, so whatever stands in the way, the job can end and say how to finish.
func (e *execution) settlePullRequest(ctx context.Context, h history) (history, error) {
	entry := e.journal.last
	known := h.outcome.Offer
	if known.Settled {
		return h, nil
	}
	if known.Record != nil && known.Record.Commit == entry.PullRequest.Commit { // it may know of the push
		entry.PullRequest = known.Record
	}
	ctx = context.WithoutCancel(ctx)
	var outcome deliver.Outcome
	err := e.openSource(ctx, contract.Location{Cwd: entry.Cwd, Repo: entry.Repo})
	if err == nil {
		err = e.openDestination(ctx, entry.PullRequest.Repo)
	}
	if err == nil {
		head := e.branch(entry.PullRequest.Head)
		head.Record = func(ctx context.Context, soFar deliver.Outcome) error {
			entry.PullRequest = soFar.Offer.Record
			return e.journal.save(ctx, entry)
		}
		outcome, err = deliver.PullRequest{Head: head, To: e.destination}.Settle(ctx, entry)
	}
	switch {
	case errors.Is(err, journal.ErrOwnershipLost), errors.Is(err, errJournal):
		return h, err
	case err != nil && !outcome.Passed:
		outcome = deliver.Unfinished(e.spec.JobID, entry, err)
	}
	return h.afterSettling(outcome), nil
}

// proposedChange returns the change of a job with a recorded pull request, which a retry
// needs whether or not it was pushed. An earlier delivery's is read from its commit.
func (e *execution) proposedChange(h history) change.Change {
	record := h.outcome.Offer.Record
	if h.best.Exists() || !record.Adds || e.source == nil {
		return h.best
	}
	made, _ := change.In(e.source.Mirror().Objects, record.Commit) // it may have gone with that host
	return made
}

// withWayToFinish adds to the ending of a job that was stopped between its pass and its push.
func (e *execution) withWayToFinish(h history, end ending) ending {
	if end.status == proto.StatusPass || h.failure != nil || h.outcome.Offer.Record == nil {
		return end
	}
	finish := "run " + deliver.RetryCommand(e.spec.JobID)
	end.sentence += " The change had passed its checks, but was not pushed. To finish, " + finish
	if end.correction != nil {
		end.correction.Rationale = end.sentence
		end.correction.Errors = append(end.correction.Errors, proto.FieldError{Field: "pull_request", Error: "it was not opened or updated", Fix: finish})
	}
	return end
}
