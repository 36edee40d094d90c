package mirror

import (
	"context"
	"os"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
)

// refuseRefiltered makes a conflict of each merged file to which the tip has given another
// filter. The change stored it by the old rules, so it could land as plain text.
func (m *Mirror) refuseRefiltered(ctx context.Context, original change.Change, merged Merged) (Merged, error) {
	moved, err := m.Objects.Between(original.Base().Commit, merged.Change.Base().Commit)
	if err != nil {
		return Merged{}, err
	}
	if !slices.ContainsFunc(moved, changesAttributes) {
		return merged, nil
	}
	written := slices.DeleteFunc(merged.Change.Files(), func(file git.Change) bool { return !file.New.IsRegular() })
	before, err := m.filtersIn(ctx, original.Base().Commit, merged.Change)
	if err != nil {
		return Merged{}, err
	}
	now, err := m.filtersIn(ctx, merged.Change.Base().Commit, merged.Change)
	if err != nil {
		return Merged{}, err
	}
	refiltered := slices.DeleteFunc(git.Paths(written), func(file string) bool { return slices.Equal(before[file], now[file]) })
	if len(refiltered) == 0 {
		return merged, nil
	}
	merged.Conflicts = slices.Concat(merged.Conflicts, refiltered)
	merged.Change, err = m.salvage(original, merged.Change, merged.Conflicts)
	return merged, err
}

// filtersIn returns the filter that a commit's attributes give to each file of a change.
func (m *Mirror) filtersIn(ctx context.Context, hash string, c change.Change) (map[string][]string, error) {
	commit, err := m.Objects.Commit(hash)
	if err != nil {
		return nil, err
	}
	r, err := m.mergeRepo(sides{tip: commit.Tree, change: c.Tree()}, withDrivers)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(r.Dir)
	return git.Attributes(ctx, r, c.Paths(), "filter")
}
