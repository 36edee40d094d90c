package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// A job's new tests are part of each base, so that the baseline shows them red. To
// everything else they are part of the change.

// patched returns a commit of a parent with all that is applied before the task starts.
func (v *Verifier) patched(ctx context.Context, parent string) (string, error) {
	c := v.contract
	if c.NewTests == nil {
		return v.mirror.Patched(ctx, parent, c.BasePatches)
	}
	commit, err := v.mirror.Patched(ctx, parent, append(slices.Clip(c.BasePatches), c.NewTests))
	// They may have landed, and been edited since. The baseline then has to show that they are there.
	mayHaveLanded := c.Job.Retry != nil && len(c.Job.Retry.Fixed) > 0
	if rejected, ok := errors.AsType[*mirror.PatchError](err); ok && mayHaveLanded && rejected.Index == len(c.BasePatches) {
		return v.mirror.Patched(ctx, parent, c.BasePatches)
	}
	return commit, err
}

// lessNewTests returns a change that also takes the job's new tests out, as far as nobody has edited them.
// A check on that tree shows what it would say of the code, whatever those tests do to their neighbours.
func (v *Verifier) lessNewTests(ctx context.Context, c change.Change) (change.Change, error) {
	if v.contract.NewTests == nil {
		return c, nil
	}
	tree, err := v.mirror.Unpatched(ctx, c.Base().Commit, v.contract.NewTests)
	if err != nil || tree == "" {
		return c, err
	}
	removal, err := change.ToTree(v.mirror.Objects, c.Base(), tree)
	if err != nil {
		return change.Change{}, err
	}
	own := slices.DeleteFunc(c.Files(), func(file git.Change) bool { return slices.Contains(removal.Paths(), file.Path) })
	return change.New(v.mirror.Objects, c.Base(), append(own, removal.Files()...))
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
