package lineage

import (
	"context"

	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
)

// Trusted returns the newest commit of a branch that does not rest on an unverified
// change of ours, in whatever commit that change now is.
func Trusted(ctx context.Context, m *mirror.Mirror, b mirror.Branch) (string, error) {
	if b.Turn.Pending == "" {
		return b.Commit, nil
	}
	fate, err := FateOn(ctx, m, b, Pending(m, b.Turn))
	switch {
	case err != nil:
		return "", err
	case !fate.OnBranch():
		return b.Commit, nil
	case fate.Parent != "":
		return fate.Parent, nil
	}
	// No one commit has the change, or the first commit has it.
	shared, err := m.MergeBase(ctx, b.Turn.Pending, b.Commit)
	if err == nil && shared == "" {
		return "", problem.New(mirror.Unavailable, "submit the job again once that has been kept or reverted",
			"%s was rewritten, and none of its commits is known to be without %.12s, which has yet to pass its blind tests", b.Name, b.Turn.Pending)
	}
	return shared, err
}

// Pending returns the candidate that a turn marks as unverified.
func Pending(m *mirror.Mirror, turn mirror.Turn) Candidate {
	c := Candidate{Commit: turn.Pending, JobID: turn.JobID, Landed: true}
	if commit, err := m.Objects.Commit(turn.Pending); err == nil { // the holder may have inherited it
		c.JobID = JobOf(commit.Message)
	}
	return c
}
