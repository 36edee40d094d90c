package landing

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

// RevertError is a change that cannot be taken off the branch without a person.
type RevertError struct {
	Fate lineage.Fate // what still stands
	Err  error
}

func (e *RevertError) Error() string {
	if e.Fate.Commit == "" {
		return fmt.Sprintf("the change could not be reverted: %v", e.Err)
	}
	return fmt.Sprintf("commit %s could not be reverted: %v", e.Fate.Commit, e.Err)
}

// Revert takes the job's own candidate off the branch, if it is there, and returns
// its fate then. It returns a [RevertError] if trying again would not help.
func (t *Turn) Revert(ctx context.Context, c lineage.Candidate, why string) (lineage.Fate, error) {
	return t.revert(ctx, c, why, t.lastRecord())
}

// revertOrphan reverts the pending commit of a holder that has died. If only a
// person can do that, it stays, and its own job will say so.
func (t *Turn) revertOrphan(ctx context.Context, orphan lineage.Candidate) error {
	before := t.seen.Commit
	fate, err := t.revert(ctx, orphan, "Its worker was lost before the blind tests had passed.", t.record(""))
	stuck, isStuck := errors.AsType[*RevertError](err)
	switch {
	case isStuck && isPassing(stuck.Err):
		return fmt.Errorf("revert an earlier job's unverified commit: %w", stuck.Err)
	case isStuck:
		t.request.Progress.Warn(fmt.Sprintf("an earlier job left an unverified commit: %v", err))
	case err != nil:
		return err
	case fate.Revert != "" && fate.Tip != before:
		t.request.Progress.Warn(fmt.Sprintf("job %s was lost before its blind tests had passed, so its commit %s was reverted by %s", orphan.JobID, fate.Commit, fate.Revert))
	}
	if t.seen.Turn.Pending == "" || t.noRefs {
		return nil
	}
	return t.move(ctx, t.stay(), t.record(""))
}

// isPassing reports whether an obstacle is one that a person will soon remove.
func isPassing(err error) bool {
	code := problem.CodeOf(err)
	return code == mirror.Busy || code == mirror.Locked
}

func (t *Turn) revert(ctx context.Context, c lineage.Candidate, why string, record mirror.Turn) (lineage.Fate, error) {
	for {
		fate, err := t.Fate(ctx, c)
		if err != nil || !fate.OnBranch() {
			return fate, err
		}
		commit, err := t.revertCommit(ctx, c, fate, why)
		if err != nil {
			return fate, err
		}
		c.Landed = true
		err = t.moveBranch(ctx, mirror.Update{Commit: commit, Revert: true}, record)
		switch {
		case errors.Is(err, ErrMoved):
			continue
		case problem.CodeOf(err) == mirror.Rejected || isPassing(err):
			return fate, &RevertError{Fate: fate, Err: err}
		case err != nil:
			return fate, fmt.Errorf("push the revert of %.12s: %w", fate.Commit, err)
		}
		return lineage.Fate{State: lineage.Reverted, Tip: t.seen.Commit, Commit: fate.Commit, Parent: fate.Parent, Revert: commit, RevertedByUs: true}, fault.At(ctx, fault.Reverted)
	}
}

// revertCommit makes the commit that undoes the candidate's own change and nothing
// else, whatever a person has put beside it or on top of it.
func (t *Turn) revertCommit(ctx context.Context, c lineage.Candidate, fate lineage.Fate, why string) (string, error) {
	stuck := func(format string, args ...any) error {
		return &RevertError{Fate: fate, Err: fmt.Errorf(format, args...)}
	}
	if fate.State == lineage.Scattered {
		return "", stuck("its commit, %s, has been rewritten, and some of it may still be in %s", c.Commit, text.List(fate.Remains))
	}
	if len(fate.Remains) > 0 {
		return "", stuck("someone has moved its lines within or into %s", text.List(fate.Remains))
	}
	original, err := t.mirror.Objects.Commit(c.Commit)
	if err != nil {
		return "", stuck("it has been rewritten from %s, which this host lacks, so the job's part of it is not known", c.Commit)
	}
	undo, err := t.mirror.Undo(ctx, c.Commit, fate.Tip)
	if err != nil {
		return "", err
	}
	if len(undo.Conflicts) > 0 {
		return "", stuck("later commits changed the same lines of %s, or renamed or removed it", text.List(undo.Conflicts))
	}
	message := lineage.RevertMessage(fate.Commit, original.Message, why)
	commit, err := t.mirror.Author(ctx, git.Commit{Tree: undo.Change.Tree(), Parent: fate.Tip, Message: message}, t.request.Git)
	if err != nil && ctx.Err() == nil && !diskspace.Refused(err) { // a host with room can make it
		return "", stuck("%w", err)
	}
	if err != nil {
		return "", err
	}
	return commit, fault.At(ctx, fault.RevertMade)
}
