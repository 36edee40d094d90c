package execute

import (
	"context"
	"maps"

	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
)

// surveyPatches notes which patches are on the branch, whether a job or a person committed them.
func (r *run) surveyPatches(ctx context.Context, b *branch) error {
	var names []string
	for _, t := range b.tasks {
		names = append(names, r.patchesOf(t)...)
	}
	names = text.Unique(names)
	patches, unreadable := readPatches(names)
	if len(names) == 0 || unreadable != nil || b.Commit == "" { // the task that needs them will say why
		return nil
	}
	states, err := b.mirror.FindPatches(ctx, b.Commit, patches)
	if err != nil {
		return err
	}
	committed := r.progress.committed()
	lacksEarlier := false
	for i, name := range names {
		key := statedir.Key(name)
		lacksEarlier = lacksEarlier || states[i] == mirror.PatchAbsent
		holder, err := b.holderOf(ctx, states[i], committed[key], lacksEarlier)
		if err != nil {
			return err
		}
		committed[key] = holder
	}
	maps.DeleteFunc(committed, func(_, holder string) bool { return holder == "" })
	return r.progress.edit(func(h *header) { h.Committed = committed })
}

// holderOf returns a commit that shows a patch to be on the branch, or "". known is the one that did so before.
func (b *branch) holderOf(ctx context.Context, state mirror.PatchState, known string, lacksEarlier bool) (string, error) {
	// A job that landed with the patch may have changed or removed its lines.
	if commit, err := b.mirror.Objects.Commit(known); err == nil && lineage.JobOf(commit.Message) != "" && state != mirror.PatchPresent {
		fate, err := b.fate(ctx, record{}, known, b.Commit)
		if err != nil || !fate.OnBranch() {
			return "", err
		}
		return known, nil
	}
	kept := false
	if known != "" {
		var err error
		kept, err = b.mirror.Contains(ctx, b.Commit, known)
		if err != nil {
			return "", err
		}
	}
	switch {
	case kept && (state == mirror.PatchPresent || !lacksEarlier):
		return known, nil
	case state == mirror.PatchPresent:
		return b.Commit, nil
	}
	return "", nil
}
