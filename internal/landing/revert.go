package landing

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// Fate is what became of a candidate.
type Fate struct {
	Landed bool
	Revert string // the commit that undid it, if one did
}

// Standing reports whether the candidate's change is on the branch.
func (f Fate) Standing() bool { return f.Landed && f.Revert == "" }

// Fate reads a candidate's fate from the branch's history. It goes by the hash,
// since trailers get copied.
func (t *Turn) Fate(ctx context.Context, candidate string) (Fate, error) {
	landed, err := t.Mirror.Contains(ctx, t.seen.Commit, candidate)
	if !landed || t.seen.Commit == candidate {
		return Fate{Landed: landed}, err
	}
	revert, err := t.Mirror.Git().Run(ctx, "rev-list", "--max-count=1", "--basic-regexp",
		"--grep=^"+revertsLine+candidate, candidate+".."+t.seen.Commit)
	return Fate{Landed: true, Revert: revert}, err
}

// RevertError is a commit that cannot be taken off the branch without a person.
type RevertError struct {
	Commit string
	Err    error
}

func (e *RevertError) Error() string {
	return fmt.Sprintf("commit %s could not be reverted: %v", e.Commit, e.Err)
}

// Revert undoes a commit with a new one, which keeps whatever has landed since.
// It returns a [RevertError] if trying again would not help.
func (t *Turn) Revert(ctx context.Context, commit, why string) (string, error) {
	for {
		revert, err := t.revertCommit(ctx, commit, why)
		if err != nil {
			return "", err
		}
		err = t.move(ctx, mirror.Update{Commit: revert, Revert: true}, t.record(""))
		if mirror.Is(err, mirror.Rejected) {
			return "", &RevertError{Commit: commit, Err: err}
		}
		if !errors.Is(err, ErrMoved) {
			return revert, err
		}
		// Someone may have reverted it, or rewritten the branch without it.
		if fate, err := t.Fate(ctx, commit); err != nil || !fate.Standing() {
			return fate.Revert, err
		}
	}
}

func (t *Turn) revertCommit(ctx context.Context, commit, why string) (string, error) {
	original, err := t.Mirror.Commit(commit)
	if err != nil {
		return "", err
	}
	undo, err := t.Mirror.Between(commit, original.Parent)
	if err != nil {
		return "", err
	}
	undo, conflicts, err := t.Mirror.Merge(ctx, undo, t.seen.Commit)
	if err != nil {
		return "", err
	}
	if len(conflicts) > 0 {
		return "", &RevertError{Commit: commit, Err: fmt.Errorf("later commits changed the same lines of %s", strings.Join(conflicts, ", "))}
	}
	tip, err := t.Mirror.Commit(t.seen.Commit)
	if err != nil {
		return "", err
	}
	tree, err := t.Mirror.Rewrite(tip.Tree, undo)
	if err != nil {
		return "", err
	}
	revert, err := t.Mirror.Author(ctx, git.Commit{Tree: tree, Parent: t.seen.Commit, Message: revertMessage(commit, original.Message, why)}, t.Git)
	if err != nil && ctx.Err() == nil {
		return "", &RevertError{Commit: commit, Err: err}
	}
	return revert, err
}
