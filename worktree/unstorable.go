package worktree

import (
	"context"
	"maps"
	"slices"
)

// Unstorable returns the refusal of each write that was kept out of the change only
// because this host cannot run its file's git filter.
func (t *Task) Unstorable(ctx context.Context) ([]*DeniedError, error) {
	paths := slices.Sorted(maps.Keys(t.intake.keptOut))
	if len(paths) == 0 {
		return nil, nil
	}
	found, err := t.conversions(ctx, t.changedFile, paths)
	if err != nil {
		return nil, err
	}
	var refusals []*DeniedError
	for _, at := range paths {
		if why, _ := whyOf(t.runnable(found[at])); why != "" { // runnable has no other kind of error
			refusals = append(refusals, t.deny(at, why))
		}
	}
	return refusals, nil
}
