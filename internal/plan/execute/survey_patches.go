package execute

import (
	"context"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/plan"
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
		isGone := states[i] == mirror.PatchAbsent && committed[key] != ""
		lacksEarlier = lacksEarlier || isGone && !r.wasTakenOutByTask(ctx, b, patches[i])
		holder, reverted, err := b.holderOf(ctx, states[i], committed[key], lacksEarlier)
		if err == nil && reverted {
			err = r.failOwner(b, name)
		}
		if err != nil {
			return err
		}
		committed[key] = holder
	}
	maps.DeleteFunc(committed, func(_, holder string) bool { return holder == "" })
	return r.progress.edit(func(h *header) { h.Committed = committed })
}

// wasTakenOutByTask reports whether a commit of a task that has passed is what undid a patch.
func (r *run) wasTakenOutByTask(ctx context.Context, b *branch, patch []byte) bool {
	isIn := func(state mirror.PatchState, commit string) bool {
		states, err := b.mirror.FindPatches(ctx, commit, [][]byte{patch})
		return err == nil && states[0] == state
	}
	return slices.ContainsFunc(b.tasks, func(t *plan.Task) bool {
		rec := r.progress.record(t.ID)
		return rec.Status == Passed && slices.ContainsFunc(rec.Commits, func(hash string) bool {
			commit, err := b.mirror.Objects.Commit(hash)
			return err == nil && isIn(mirror.PatchAbsent, hash) && !isIn(mirror.PatchAbsent, commit.Parent)
		})
	})
}

// failOwner fails the task whose patch a person committed and then took out.
func (r *run) failOwner(b *branch, patch string) error {
	for _, t := range b.tasks {
		if rec := r.progress.record(t.ID); rec.Status == Passed && rec.Patch == patch {
			rec.Broken = b.undoing(t)
			return r.progress.save(rec)
		}
	}
	return nil
}

// holderOf returns a commit that brought a patch to the branch, or "". known is the one
// on record. reverted says that it is a person's, and that a later one has undone it.
func (b *branch) holderOf(ctx context.Context, state mirror.PatchState, known string, lacksEarlier bool) (holder string, reverted bool, err error) {
	present := state == mirror.PatchPresent
	// A job that landed with the patch may have changed or removed its lines.
	if commit, err := b.mirror.Objects.Commit(known); err == nil && lineage.JobOf(commit.Message) != "" && !present {
		fate, err := b.fate(ctx, record{}, known)
		if err != nil || !fate.OnBranch() {
			return "", false, err
		}
		return known, false, nil
	}
	kept := false
	if known != "" {
		kept, err = b.mirror.Contains(ctx, b.Commit, known)
	}
	switch {
	case err != nil:
		return "", false, err
	case kept:
		return known, !present && lacksEarlier, nil
	case present:
		return b.Commit, false, nil
	}
	return "", false, nil
}
