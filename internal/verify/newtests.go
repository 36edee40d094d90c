package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/mirror"
)

// A job's new tests are part of each base, so that the baseline shows them red. To
// everything else they are part of the change.

// basePatches returns all that is applied to a parent before the task starts.
func (v *Verifier) basePatches(ctx context.Context, parent string) ([][]byte, error) {
	c := v.contract
	if c.NewTests == nil {
		return c.BasePatches, nil
	}
	landed, err := v.HasLanded(ctx, parent, c.NewTests)
	if err != nil || landed {
		return c.BasePatches, err
	}
	return append(slices.Clip(c.BasePatches), c.NewTests), nil
}

// HasLanded reports whether a patch of the job that is being retried is in a commit's history,
// and has not been undone. People may have edited its lines since.
func (v *Verifier) HasLanded(ctx context.Context, commit string, patch []byte) (bool, error) {
	retry := v.contract.Job.Retry
	if retry == nil || retry.Commit == "" {
		return false, nil
	}
	contained, err := v.mirror.Contains(ctx, commit, retry.Commit)
	if err != nil || !contained {
		return false, err
	}
	states, err := v.mirror.FindPatches(ctx, commit, [][]byte{patch})
	if err != nil {
		return false, fmt.Errorf("look for the earlier change: %w", err)
	}
	return states[0] != mirror.PatchAbsent, nil
}

// newTestFiles lists the files of the job's new tests, also once they have landed.
func (v *Verifier) newTestFiles(ctx context.Context) ([]string, error) {
	if v.contract.NewTests == nil {
		return nil, nil
	}
	return v.mirror.PatchedPaths(ctx, v.contract.NewTests)
}

// withoutNewTests returns the change that takes the job's new tests out of a base. With none, it is empty.
func (v *Verifier) withoutNewTests(ctx context.Context, base change.Base) (change.Change, error) {
	if v.contract.NewTests == nil {
		return v.unchanged(base)
	}
	without, err := v.mirror.Patched(ctx, base.Parent, v.contract.BasePatches)
	if err != nil {
		return change.Change{}, err
	}
	return v.changeTo(base, without)
}

// changeTo returns the change that turns a base into a commit's tree.
func (v *Verifier) changeTo(base change.Base, hash string) (change.Change, error) {
	commit, err := v.mirror.Objects.Commit(hash)
	if err != nil {
		return change.Change{}, err
	}
	return change.ToTree(v.mirror.Objects, base, commit.Tree)
}
