package deliver

import (
	"context"
	"fmt"

	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
)

// propose gives a recorded commit its pull request. It is the one place where such a job
// passes: the branch has the very commit that passed, and the forge shows an open pull request
// for that branch. The Outcome is undecided if the commit has never been there.
func (p PullRequest) propose(ctx context.Context, out Outcome) (Outcome, error) {
	out, err := p.proposeOnce(ctx, out)
	if isForgeTrouble(err) && ctx.Err() == nil {
		record := out.Offer.Record
		return out.unfinished(p.Head.JobID, err, p.To.api.ComparePage(record.Head, record.Base)), nil
	}
	return out, err
}

func (p PullRequest) proposeOnce(ctx context.Context, out Outcome) (Outcome, error) {
	out, err := p.look(ctx, out)
	if err != nil {
		return out, err
	}
	record, fate := out.Offer.Record, out.Landing.Fate
	switch {
	case fate.State == lineage.NeverLanded:
		out.Offer.Settled = true
		return out, nil
	case fate.State != lineage.Standing || fate.Commit != record.Commit:
		return p.withoutCommit(ctx, out), nil
	}
	// This write also shows that the job is still ours.
	out = out.pushed()
	if err := p.Head.Record(ctx, out); err != nil {
		return out, err
	}

	pull, complete, err := p.To.api.Propose(ctx, proposalOf(p.Head.JobID, record))
	if pull.Number != 0 {
		out.Offer.Pull = &proto.PullRequest{URL: pull.URL, Number: pull.Number}
	}
	if err != nil {
		return out, err
	}
	if !pull.Open {
		return p.closedAfterPush(out, pull), nil
	}
	if !complete {
		p.Head.Progress.Warn("the pull request's description is full, so it does not tell of this job")
	}
	p.Head.Progress.Say(proto.Event{Kind: proto.EventNote, Branch: record.Head, Commit: record.Commit, Message: "the pull request is " + pull.URL})
	if err := fault.At(ctx, fault.PullRequestOpened); err != nil {
		return out, err
	}

	if err := p.To.api.SetPassed(ctx, record.Head, record.Commit, record.Status); err != nil {
		if ctx.Err() != nil {
			return out, err
		}
		p.Head.Progress.Warn(fmt.Sprintf("the commit's status could not be set: %v", err))
	}
	out.Passed, out.Offer.Settled = true, true
	return out, fault.At(ctx, fault.StatusSet)
}

// withoutCommit ends a job whose commit has left its branch, as it does when a merge deletes that.
func (p PullRequest) withoutCommit(ctx context.Context, out Outcome) Outcome {
	record := out.Offer.Record
	pull, err := p.To.api.Find(ctx, record.Head, record.Base)
	if err == nil && pull.Number != 0 && !pull.Open {
		return p.closedAfterPush(out, pull)
	}
	return out.stopped(headChanged(p.Head.JobID, record))
}

func (p PullRequest) closedAfterPush(out Outcome, pull forge.Pull) Outcome {
	record := out.Offer.Record
	out.Offer.Pull = &proto.PullRequest{URL: pull.URL, Number: pull.Number}
	return out.stopped(closedMeanwhile(p.Head.JobID, pull, fmt.Sprintf("Commit %s was pushed to %s; look whether it is part of that.", record.Commit, record.Head)))
}

// look notes what the forge's branch shows of the recorded commit, and has the source's own branch follow it.
func (p PullRequest) look(ctx context.Context, out Outcome) (Outcome, error) {
	record := out.Offer.Record
	head, err := p.To.remote.Branch(ctx, record.Head)
	if err != nil {
		return out, err
	}
	candidate := lineage.Candidate{Commit: record.Commit, JobID: p.Head.JobID, Landed: record.Pushed}
	fate, err := lineage.FateOn(ctx, p.Head.Mirror, head, candidate)
	if err != nil {
		return out, err
	}
	if !record.Adds {
		fate.Parent = fate.Commit
	}
	out.Landing = Landing{Candidate: candidate, Tested: record.Commit, Tip: head.Commit, Fate: fate}
	if !fate.OnBranch() {
		return out, nil
	}
	if err := p.To.remote.Follow(ctx, head); err != nil && ctx.Err() == nil {
		p.Head.Progress.Warn(fmt.Sprintf("the local branch %s was left as it is: %v", head.Name, err))
	}
	return out, nil
}

func proposalOf(jobID string, record *journal.PullRequest) forge.Wanted {
	return forge.Wanted{Head: record.Head, Base: record.Base, Title: record.Title, Draft: record.Draft, Sections: []forge.Section{
		{ID: "task-" + statedir.Key(record.Task), Text: record.Task},
		{ID: "job-" + jobID, Text: record.Report},
	}}
}
