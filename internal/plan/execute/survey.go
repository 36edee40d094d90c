package execute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
)

// presence is how much of a task's work a branch has.
type presence int

const (
	lost   presence = iota // its commit has left the history, as after a reset
	undone                 // a later commit, not the plan's, took it out
	edited                 // a person has changed its files since
	whole
)

// survey finds out what people have done to the branches since the tasks passed.
func (r *run) survey(ctx context.Context) error {
	return r.eachBranch(ctx, func(ctx context.Context, b *branch) error {
		if err := r.surveyCommits(ctx, b); err != nil {
			return err
		}
		if err := r.surveyPatches(ctx, b); err != nil {
			return err
		}
		return r.reopenClosingGates(ctx, b)
	})
}

// surveyCommits reopens the tasks whose commits are lost, and fails those that a person has undone.
func (r *run) surveyCommits(ctx context.Context, b *branch) error {
	newestFirst := slices.Clone(b.tasks)
	slices.Reverse(newestFirst)
	slices.SortStableFunc(newestFirst, func(x, y *plan.Task) int {
		return cmp.Compare(r.progress.record(y.ID).Sequence, r.progress.record(x.ID).Sequence)
	})
	var later []record // whose work is on the branch
	var gone []string
	for _, t := range newestFirst {
		rec := r.progress.record(t.ID)
		landed := rec.Status == Passed && rec.lastCommit() != ""
		var found presence
		var err error
		switch {
		case landed && len(rec.Commits) == 0:
			found, err = b.presenceOfMove(ctx, *rec.Moved)
		case landed:
			found, err = b.presenceOf(ctx, rec, rec.Commits, later)
		case len(rec.Prior) > 0:
			found, err = b.presenceOf(ctx, rec, rec.Prior, later)
		default:
			continue
		}
		if err != nil {
			return err
		}
		r.standing[t.ID] = found
		switch {
		case !landed:
		case found == lost:
			gone = append(gone, t.ID)
			next := r.nextRecord(t)
			next.Carried = nil
			err = r.takeBack(t, next)
		case found == undone:
			rec.Broken = &breakage{Why: fmt.Sprintf("a later commit on %s has undone its work; do it again with --redo %s, or answer skip", b.label(), t.ID)}
			err = r.progress.save(rec)
		default:
			later = append(later, rec)
		}
		if err != nil {
			return err
		}
	}
	if len(gone) > 0 {
		slices.Reverse(gone)
		r.warnf("%s no longer had the work of these tasks, so their passes did not count: %s", b.label(), text.List(gone))
	}
	return nil
}

// presenceOf is the least that the branch has of any of the commits. What a later
// task of the plan took out on purpose is not missing.
func (b *branch) presenceOf(ctx context.Context, rec record, commits []string, later []record) (presence, error) {
	found := whole
	for _, commit := range commits {
		fate, err := b.fate(ctx, rec, commit, b.Commit)
		if err != nil {
			return lost, err
		}
		switch {
		case fate.OnBranch():
		case fate.State != lineage.Reverted && b.wasReplaced(ctx, rec, commit, later):
		case fate.Commit != "":
			found = min(found, undone)
		default:
			return lost, nil
		}
	}
	if found == whole && b.othersTouched(ctx, commits[len(commits)-1], rec.ownPaths(later)) {
		return edited, nil
	}
	return found, nil
}

// presenceOfMove judges the commits of a host command. They bear no job's mark, so
// only a branch that was wound back shows them to be lost.
func (b *branch) presenceOfMove(ctx context.Context, m move) (presence, error) {
	if b.ours[m.To] {
		return whole, nil
	}
	woundBack, err := b.mirror.Contains(ctx, m.From, b.Commit)
	if err != nil || woundBack {
		return lost, err
	}
	return edited, nil
}

// wasReplaced reports whether one of the later tasks left nothing of a commit's change as it was.
func (b *branch) wasReplaced(ctx context.Context, rec record, commit string, later []record) bool {
	return slices.ContainsFunc(later, func(other record) bool {
		if !overlap(other.ChangedPaths, rec.ChangedPaths) {
			return false
		}
		follows, err := b.mirror.Contains(ctx, other.lastCommit(), commit)
		if err != nil || !follows {
			return false
		}
		undo, err := b.mirror.Undo(ctx, commit, other.lastCommit())
		return err == nil && undo.Change.Empty()
	})
}

// othersTouched reports whether someone else has changed one of the paths since a commit.
func (b *branch) othersTouched(ctx context.Context, since string, paths []string) bool {
	changed, known := b.changedSince(ctx, since)
	return !known || overlap(changed, paths)
}

// ownPaths lists the files that the task changed and none of the later ones did.
func (rec record) ownPaths(later []record) []string {
	return slices.DeleteFunc(slices.Clone(rec.ChangedPaths), func(path string) bool {
		return slices.ContainsFunc(later, func(other record) bool { return slices.Contains(other.ChangedPaths, path) })
	})
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// surveyPatches notes the patches that a person has committed.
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
		if states[i] == mirror.PatchPresent {
			committed[key] = b.Commit
			continue
		}
		// Later commits may have changed its lines. It stays for as long as the commit that had it does.
		if committed[key] == "" {
			continue
		}
		kept, err := b.mirror.Contains(ctx, b.Commit, committed[key])
		if err != nil {
			return err
		}
		if !kept || lacksEarlier {
			delete(committed, key)
		}
	}
	return r.progress.edit(func(h *header) { h.Committed = maps.Clone(committed) })
}
