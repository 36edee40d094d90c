package deliver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/forge"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
)

// land puts the checked change on the forge's branch. It returns a Failure, or else a
// Record of a commit that has passed and has been seen there.
func (p PullRequest) land(ctx context.Context, c *contract.Contract, checked verify.Checked, out Outcome) (Outcome, error) {
	if record := out.Offer.Record; record != nil && record.Pushed || out.Failure != nil { // under an earlier lease
		return out, nil
	}
	for range mostRaces {
		next, err := p.landOnTip(ctx, c, checked, out)
		if isForgeTrouble(err) && ctx.Err() == nil {
			return next.unfinished(p.Head.JobID, err, ""), nil
		}
		if !errors.Is(err, landing.ErrMoved) {
			return next, err
		}
		out = next
	}
	return out.stopped(starved(p.Head.Name, mostRaces)), nil
}

// landOnTip makes one try at landing.
func (p PullRequest) landOnTip(ctx context.Context, c *contract.Contract, checked verify.Checked, out Outcome) (Outcome, error) {
	tip, err := p.To.remote.Branch(ctx, p.Head.Name)
	if err != nil {
		return out, err
	}
	if tip.Commit == "" && c.Start.TargetExisted {
		return out.stopped(branchDeleted(p.Head.Name)), nil
	}
	merged, err := p.Head.newTrials(c, checked).mergeAndJudge(ctx, tip.Commit)
	if err != nil {
		return out, err
	}
	if merged.Failure != nil {
		out.Rework, out.Regression = merged.Rework, merged.Regression
		return out.stopped(merged.Failure), nil
	}
	out.Checked = merged.Checked

	commit, blind, err := p.test(ctx, c, tip, out.Checked)
	if err != nil {
		return out, err
	}
	if !blind.Clears(blind.Commit()) {
		out.Offer.Settled = true
		return out.judged(c, blind, "Nothing was pushed."), nil
	}
	out.Blind = blind.Summary()

	// A commit on the branch of a closed pull request would reach nobody. If the forge cannot
	// say, the branch is still pushed, so that the work is there for a person to propose.
	pull, err := p.To.api.Find(ctx, p.Head.Name, c.Start.Branch)
	if err == nil && pull.Number != 0 && !pull.Open {
		return out.stopped(closedMeanwhile(p.Head.JobID, pull, "Nothing was pushed.")), nil
	}
	return p.recordAndPush(ctx, c, tip, commit, out)
}

// test returns the commit that the branch is to have, and the blind tests' verdict on its
// tree. That is the tip itself if the change adds nothing to it.
func (p PullRequest) test(ctx context.Context, c *contract.Contract, tip mirror.Branch, checked verify.Checked) (string, verify.BlindVerdict, error) {
	b := p.Head
	isThere, err := b.tipHas(tip.Commit, checked.Change())
	if err != nil {
		return "", verify.BlindVerdict{}, err
	}
	if isThere {
		blind, err := testDraft(ctx, b.Verifier, checked.Change())
		return tip.Commit, blind, err
	}
	message := lineage.Message(forge.Inert(p.Conceal(c.Job.CommitMessage)), c.Job.JobID, c.Job.TaskID)
	commit, err := checked.Commit(ctx, b.Mirror, message, b.Git)
	if err != nil {
		return "", verify.BlindVerdict{}, err
	}
	blind, err := b.Verifier.BlindTests(ctx, commit.Hash())
	return commit.Hash(), blind, err
}

// recordAndPush journals a pass, which decides against a cancel, and then pushes its commit.
func (p PullRequest) recordAndPush(ctx context.Context, c *contract.Contract, tip mirror.Branch, commit string, out Outcome) (Outcome, error) {
	if err := context.Cause(ctx); err != nil {
		return out, err
	}
	record := p.describe(c, out, commit, commit != tip.Commit)
	next := out
	next.Offer = Offer{Record: &record}
	if err := p.Head.Record(ctx, next); err != nil {
		return out, err
	}
	if err := fault.At(ctx, fault.PullRequestRecorded); err != nil {
		return next, err
	}
	if record.Adds {
		p.Head.Progress.Say(proto.Event{Kind: proto.EventLand, Branch: tip.Name, Commit: commit, Message: fmt.Sprintf("pushing %.12s to %s", commit, tip.Name)})
		if err := p.push(ctx, tip, commit); err != nil {
			return next, err
		}
	}
	return next.pushed(), fault.At(ctx, fault.HeadPushed)
}

// push goes by what the branch shows after a failure, since that push may have succeeded.
func (p PullRequest) push(ctx context.Context, tip mirror.Branch, commit string) error {
	return retry.Policy{First: 200 * time.Millisecond, Longest: time.Second, Tries: 3}.Do(ctx, func() error {
		failure := p.To.remote.Push(ctx, tip, commit)
		if failure == nil {
			return nil
		}
		now, err := p.To.remote.Branch(ctx, tip.Name)
		if err == nil && now.Commit != tip.Commit {
			return retry.Final(p.arrived(ctx, now, commit))
		}
		if problem.CodeOf(failure) == mirror.Rejected {
			return retry.Final(failure)
		}
		return failure
	})
}

// arrived returns [landing.ErrMoved] unless a branch has a commit.
func (p PullRequest) arrived(ctx context.Context, now mirror.Branch, commit string) error {
	has, err := p.Head.Mirror.Contains(ctx, now.Commit, commit)
	if err == nil && !has {
		return landing.ErrMoved
	}
	return err
}

// pushed notes that the recorded commit has been on its branch.
func (o Outcome) pushed() Outcome {
	record := *o.Offer.Record
	record.Pushed = true
	o.Offer.Record = &record
	return o
}

// stopped ends a delivery to a pull request with a failure.
func (o Outcome) stopped(failure *proto.CourseCorrection) Outcome {
	o.Failure, o.Offer.Settled = failure, true
	return o
}
