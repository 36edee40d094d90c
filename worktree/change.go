package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
)

// Changes stores the task's change in the mirror, as git itself would: with the
// line endings and filters that .gitattributes asks for.
func (t *Task) Changes(ctx context.Context) ([]git.Change, error) {
	if err := t.sync(); err != nil {
		return nil, err
	}
	var changes []git.Change
	for _, path := range t.editedPaths() {
		old, err := t.source.mirror.Objects.Lookup(t.baseTree, path)
		if err != nil {
			return nil, fmt.Errorf("find %s in the base: %w", path, err)
		}
		if old.IsDir() {
			old = git.Entry{}
		}
		changes = append(changes, git.Change{Path: path, Old: old})
	}

	store := t.storeRaw
	if attributes := t.attributeFiles(t.editedPaths()); len(attributes) > 0 {
		store = func(changes []git.Change) error { return t.storeFiltered(ctx, changes, attributes) }
	}
	if err := store(changes); err != nil {
		return nil, fmt.Errorf("store the change: %w", err)
	}
	return slices.DeleteFunc(changes, func(c git.Change) bool { return c.Old == c.New }), nil
}

// attributeFiles lists the .gitattributes files that bear on paths.
func (t *Task) attributeFiles(paths []string) []string {
	return slices.DeleteFunc(git.AttributeFiles(paths), func(file string) bool { return !t.unmasked().at(file).isFile() })
}

// filterTree makes a work tree that holds only some of the task's files, in which
// git can apply their attributes. The caller calls remove when done.
func (t *Task) filterTree(paths []string) (tree git.Repo, remove func(), err error) {
	dir, err := os.MkdirTemp(t.dir, "filter-")
	if err != nil {
		return git.Repo{}, nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	tree = t.source.mirror.WorkTree(filepath.Join(dir, "files"), filepath.Join(dir, "index"))
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		f, err := load(t.unmasked().at(path))
		if err == nil {
			err = f.store(filepath.Join(tree.Dir, path))
		}
		if err != nil {
			remove()
			return git.Repo{}, nil, fmt.Errorf("copy %s: %w", path, err)
		}
	}
	return tree, remove, nil
}

func (t *Task) storeRaw(changes []git.Change) error {
	for i, change := range changes {
		if f := t.edits[change.Path]; !f.deleted() {
			hash, err := t.source.mirror.Objects.WriteBlob([]byte(f.content))
			if err != nil {
				return err
			}
			changes[i].New = git.Entry{Mode: f.mode, Hash: hash}
		}
	}
	return nil
}

// storeFiltered has git add the edits in a work tree that holds only them and
// their attributes.
func (t *Task) storeFiltered(ctx context.Context, changes []git.Change, attributes []string) error {
	var written []string
	var originals []git.Change // text=auto depends on what the index held
	for _, change := range changes {
		if !t.edits[change.Path].deleted() {
			written = append(written, change.Path)
			originals = append(originals, git.Change{Path: change.Path, New: change.Old})
		}
	}
	tree, remove, err := t.filterTree(slices.Concat(written, attributes))
	if err != nil {
		return err
	}
	defer remove()
	if _, err := tree.Feed(ctx, git.IndexInfo(originals), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	if _, err := tree.Feed(ctx, git.JoinZ(written), "update-index", "--add", "-z", "--stdin"); err != nil {
		return t.source.explainCheckout(err)
	}
	index, err := git.ReadIndex(ctx, tree, nil)
	for i, change := range changes {
		changes[i].New = index[change.Path].Entry
	}
	return err
}

// Apply adds changes to the base, whose objects are in the mirror, to the task's
// change. It returns a [DeniedError], and adds none, unless all may be written.
func (t *Task) Apply(ctx context.Context, changes []git.Change) error {
	denied, err := t.Refusals(ctx, changes)
	if err != nil {
		return err
	}
	if len(denied) > 0 {
		return denied[0]
	}
	return t.add(ctx, changes)
}

// Load replaces the task's change by stored changes to its base, as a checkout
// would have them. It does not ask the allowlist, which judged them when they were made.
func (t *Task) Load(ctx context.Context, changes []git.Change) error {
	if i := slices.IndexFunc(changes, isSubmodule); i >= 0 {
		return t.deniedSubmodule(changes[i])
	}
	t.Restore(Snapshot{})
	return t.add(ctx, changes)
}

func (t *Task) add(ctx context.Context, changes []git.Change) error {
	var regular []git.Change
	for _, change := range changes {
		f := file{mode: change.New.Mode}
		if f.mode == filemode.Deprecated {
			f.mode = filemode.Regular
		}
		if change.New.Exists() {
			content, err := t.source.mirror.Objects.Blob(change.New.Hash)
			if err != nil {
				return fmt.Errorf("load %s: %w", change.Path, err)
			}
			f.content = string(content)
		}
		if change.New.IsRegular() {
			regular = append(regular, change)
		}
		t.put(change.Path, f)
	}
	if err := t.sync(); err != nil {
		return err
	}
	if err := t.loadFiltered(ctx, regular); err != nil {
		return fmt.Errorf("apply .gitattributes to the change: %w", err)
	}
	return nil
}

// loadFiltered gives files the line endings and filters that their attributes ask for, if they have any.
func (t *Task) loadFiltered(ctx context.Context, changes []git.Change) error {
	attributes := t.attributeFiles(git.Paths(changes))
	if len(attributes) == 0 {
		return nil
	}
	tree, remove, err := t.filterTree(attributes)
	if err != nil {
		return err
	}
	defer remove()
	if _, err := tree.Feed(ctx, git.IndexInfo(changes), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	if _, err := tree.Run(ctx, "checkout-index", "--all", "--force"); err != nil {
		return t.source.explainCheckout(err)
	}
	for _, change := range changes {
		f, err := load(stack{tree.Dir}.at(change.Path))
		if err != nil {
			return err
		}
		t.put(change.Path, f)
	}
	return nil
}

// Relative turns paths from the repository's root into paths from the job's folder.
func (s *Source) Relative(files []string) []string { return s.mirror.Source.Relative(files) }
