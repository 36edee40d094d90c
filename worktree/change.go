package worktree

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

// Changes stores the task's change in the mirror, as git add would: with the line
// endings, encodings and filters that the attributes ask for.
func (t *Task) Changes(ctx context.Context) ([]git.Change, error) {
	if err := t.sync(); err != nil {
		return nil, err
	}
	conversions, err := t.conversions(ctx, t.changedFile, t.editedPaths())
	if err != nil {
		return nil, err
	}
	var changes, ordinary []git.Change
	for _, path := range t.editedPaths() {
		old, err := t.baseEntries.Lookup(path)
		if err != nil {
			return nil, fmt.Errorf("find %s in the base: %w", path, err)
		}
		if old.IsDir() {
			old = git.Entry{}
		}
		change, f, c := git.Change{Path: path, Old: old}, t.edits[path], conversions[path]
		switch {
		case f.deleted():
		case !f.isRegular() || !c.isUsers() && !c.fromBase:
			ordinary = append(ordinary, change)
			continue
		case old.IsRegular() && f.content == t.original(path).content:
			change.New = git.Entry{Mode: f.mode, Hash: old.Hash}
		default:
			hash, err := t.clean(ctx, c, f.content)
			if err == nil && !c.fromBase { // loading it may decrypt it
				err = t.comesBack(ctx, c, f.content, hash)
			}
			if err != nil {
				return nil, fmt.Errorf("store %s: %w", path, err)
			}
			change.New = git.Entry{Mode: f.mode, Hash: hash}
		}
		changes = append(changes, change)
	}
	if err := t.store(ctx, ordinary); err != nil {
		return nil, fmt.Errorf("store the change: %w", err)
	}
	changes = slices.DeleteFunc(append(changes, ordinary...), func(c git.Change) bool { return c.Old == c.New })
	slices.SortFunc(changes, func(a, b git.Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}

// store sets the New of changes that need none of the user's filters. It starts git
// only if there are attributes or settings that could alter a file.
func (t *Task) store(ctx context.Context, changes []git.Change) error {
	m := t.source.mirror
	rules := ruleFiles(t.changedFile, attributesFile, git.Paths(changes))
	hasCRLF := func(change git.Change) bool { return strings.Contains(t.edits[change.Path].content, "\r\n") }
	if len(changes) > 0 && t.attributesText(rules) != "" || m.NormalizesLineEnds() && slices.ContainsFunc(changes, hasCRLF) {
		return t.storeByGit(ctx, changes, rules)
	}
	for i, change := range changes {
		f := t.edits[change.Path]
		hash, err := m.Objects.WriteBlob([]byte(f.content))
		if err != nil {
			return err
		}
		changes[i].New = git.Entry{Mode: f.mode, Hash: hash}
	}
	return nil
}

// storeByGit has git add the edits in a work tree that holds only them and their attributes.
func (t *Task) storeByGit(ctx context.Context, changes []git.Change, rules map[string]file) error {
	files := maps.Clone(rules)
	var originals []git.Change // text=auto depends on what the index held
	for _, change := range changes {
		files[change.Path] = t.edits[change.Path]
		originals = append(originals, git.Change{Path: change.Path, New: change.Old})
	}
	s, err := t.newSketch(files)
	if err != nil {
		return err
	}
	defer s.remove()
	r := t.gitIn(s)
	if t.source.mirror.NormalizesLineEnds() {
		r = r.Set("core.autocrlf=input")
	}
	if _, err := r.Feed(ctx, git.IndexInfo(originals), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	if _, err := r.Feed(ctx, git.JoinZ(git.Paths(changes)), "update-index", "--add", "-z", "--stdin"); err != nil {
		return t.source.explainCheckout(err)
	}
	index, err := git.ReadIndex(ctx, r, nil)
	for i, change := range changes {
		changes[i].New = index[change.Path].Entry
	}
	return err
}

// Relative turns paths from the repository's root into paths from the job's folder.
func (s *Source) Relative(files []string) []string { return s.mirror.Source.Relative(files) }
