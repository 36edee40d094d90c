package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/proto"
)

// mostRaces bounds how often a job is checked in vain because a person pushed first.
const mostRaces = 10

// errOvertaken ends a trial early, since the branch has left its tip.
var errOvertaken = fmt.Errorf("%w during the checks", landing.ErrMoved)

// approach is how a turn comes by a commit for the tip. A resumed job has the zero approach, and only its earlier commit.
type approach struct {
	try   func(ctx context.Context, tip string) (trial, error)
	races *races
}

// races are those that a job has lost to other pushes.
type races struct {
	yield    bool // a lost race ends the turn, with [landing.ErrMoved]
	lost     int
	cutShort int // those of them that cost less than a whole trial, and are bounded by the job's timeout alone
}

func (r *races) lose(err error) {
	r.lost++
	if errors.Is(err, errOvertaken) {
		r.cutShort++
	}
}

func (r *races) usedUp() bool { return r.lost-r.cutShort >= mostRaces }

// land puts the change on the branch, unless an earlier turn has, or a person has taken it off.
func (b Branch) land(ctx context.Context, c *contract.Contract, turn *landing.Turn, a approach, out Outcome) (Outcome, error) {
	for a.try != nil {
		var err error
		out, err = look(ctx, turn, out)
		if err != nil || out.decided() || !out.Landing.Fate.CanLandAgain() {
			return out, err
		}
		if a.races.usedUp() {
			out.Failure = starved(b.Name, a.races.lost)
			return out, nil
		}
		out, err = b.landOnTip(ctx, c, turn, a, out)
		if a.races.lost > 0 && err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			out.Failure = starved(b.Name, a.races.lost)
			return out, nil
		}
		if !errors.Is(err, landing.ErrMoved) {
			return out, err
		}
		a.races.lose(err)
		if a.races.yield && !a.races.usedUp() {
			return out, err
		}
	}
	return out, nil
}

// landOnTip makes one try at landing, on the tip that the turn saw last.
func (b Branch) landOnTip(ctx context.Context, c *contract.Contract, turn *landing.Turn, a approach, out Outcome) (Outcome, error) {
	tip := turn.Tip()
	if tip.Commit == "" && (out.Landing.Tip != "" || !b.MayCreate) {
		out.Failure = branchDeleted(b.Name)
		return out, nil
	}
	if err := b.checkWayIsClear(ctx, c, turn); err != nil {
		return refuseIfDirty(c, out, err)
	}

	tried, err := a.try(ctx, tip.Commit)
	b.Progress.Warn(tried.warnings...)
	if merged := tried.merged; err != nil || merged.Failure != nil {
		out.Failure, out.Rework, out.Regression = merged.Failure, merged.Rework, merged.Regression
		return out, err
	}
	out.Checked = tried.merged.Checked
	switch {
	case tried.isThere:
		return b.alreadyThere(ctx, c, turn, tried, out)
	case tried.failedBlind():
		return out.judged(c, tried.blind, notApplied), nil
	}
	return b.push(ctx, c, turn, tried, out)
}

// tipHas reports whether the branch exists, and a change that was merged onto its tip adds nothing to it.
func (b Branch) tipHas(tip string, merged change.Change) (bool, error) {
	parent, err := b.Mirror.Objects.Commit(merged.Base().Parent)
	if err != nil {
		return false, fmt.Errorf("read the tip: %w", err)
	}
	return tip != "" && parent.Tree == merged.Tree(), nil
}

// checkWayIsClear looks for what would stop the landing, before a merge is paid for.
func (b Branch) checkWayIsClear(ctx context.Context, c *contract.Contract, turn *landing.Turn) error {
	tip := turn.Tip()
	if tip.Commit == "" {
		return b.Mirror.CanCreate(ctx, b.Name)
	}
	dirty := uncommitted(ctx, c, tip)
	if dirty == nil {
		return nil
	}
	// Another landing makes the checkout look dirty for a moment.
	return cmp.Or(turn.Unmoved(ctx), dirty)
}

// alreadyThere delivers a change that the branch gained meanwhile. The goal holds,
// and an empty commit could not be reverted, so it makes none.
func (b Branch) alreadyThere(ctx context.Context, c *contract.Contract, turn *landing.Turn, tried trial, out Outcome) (Outcome, error) {
	if err := turn.Unmoved(ctx); err != nil {
		return out, err
	}
	b.Progress.Warn("the branch gained this very change meanwhile, so there was nothing to land")
	return out.judged(c, tried.blind, "The branch has the same change from another commit, and that was left alone."), nil
}

// push records a trial's commit, and moves the branch to it.
func (b Branch) push(ctx context.Context, c *contract.Contract, turn *landing.Turn, tried trial, out Outcome) (Outcome, error) {
	commit, blind := tried.commit, tried.blind
	next := Outcome{Checked: out.Checked, Landing: Landing{Candidate: lineage.Candidate{Commit: commit.Hash(), JobID: b.JobID}, Tip: out.Landing.Tip}}
	if blind.Clears(commit.Hash()) {
		next.Blind = blind.Summary()
		next.Landing.Verdict, next.Landing.Tested = journal.Passed, commit.Hash()
		// Nobody would revert this commit, so a late push of it must be one that can be fenced out.
		if err := turn.Claim(ctx); err != nil {
			return out, err
		}
	} else if len(c.Job.BlindTests) > 0 { // an unverified commit must not wait on the branch for a slot
		if err := b.Pace.Work(ctx); err != nil {
			return out, err
		}
	}

	if err := context.Cause(ctx); err != nil {
		return out, err
	}
	if err := b.Record(ctx, next); err != nil {
		return out, err
	}
	if out.Landing.Fate.State == lineage.Reverted {
		b.Progress.Warn(EarlierCommit(out.Landing.Fate))
	}
	if err := fault.At(ctx, fault.CandidateRecorded); err != nil {
		return next, err
	}
	b.Progress.Say(proto.Event{Kind: proto.EventLand, Branch: b.Name, Commit: commit.Hash(), Message: fmt.Sprintf("landing %.12s on %s", commit.Hash(), b.Name)})
	if err := turn.Land(ctx, commit, blind); err != nil {
		return refuseIfDirty(c, next, fmt.Errorf("land %.12s: %w", commit.Hash(), err))
	}
	next.Landing.Candidate.Landed = true
	if err := fault.At(ctx, fault.Landed); err != nil {
		return next, err
	}
	// Once a person has rewritten the branch, only this record tells a commit that landed from one that never did.
	return b.record(ctx, turn, next, next)
}

// refuseIfDirty makes uncommitted work in the way a failure of the job, and returns any other error.
func refuseIfDirty(c *contract.Contract, out Outcome, err error) (Outcome, error) {
	if dirty, ok := errors.AsType[*mirror.DirtyError](err); ok {
		out.Failure = sourceDirty(c, dirty)
		return out, nil
	}
	return out, err
}
