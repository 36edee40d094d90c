package worktree

import (
	"context"
	"os"
	"path"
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
	mirror := t.source.mirror
	var changes []git.Change
	for _, path := range t.editedPaths() {
		old, err := mirror.Lookup(t.baseTree, path)
		if err != nil {
			return nil, err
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
		return nil, err
	}
	return slices.DeleteFunc(changes, func(c git.Change) bool { return c.Old == c.New }), nil
}

// attributeFiles lists the .gitattributes files that bear on paths.
func (t *Task) attributeFiles(paths []string) []string {
	var found []string
	seen := map[string]bool{}
	for _, dir := range paths {
		for dir != "" && !seen[parent(dir)] {
			dir = parent(dir)
			seen[dir] = true
			if file := path.Join(dir, ".gitattributes"); t.unmasked().at(file).isFile() {
				found = append(found, file)
			}
		}
	}
	return found
}

func (t *Task) storeRaw(changes []git.Change) error {
	for i, change := range changes {
		if f := t.edits[change.Path]; !f.deleted() {
			hash, err := t.source.mirror.WriteBlob([]byte(f.content))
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
	dir, err := os.MkdirTemp(t.dir, "add-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	tree := t.source.mirror.WorkTree(filepath.Join(dir, "files"), filepath.Join(dir, "index"))

	var written []string
	var originals []git.Change // text=auto depends on what the index held
	for _, change := range changes {
		if !t.edits[change.Path].deleted() {
			written = append(written, change.Path)
			originals = append(originals, git.Change{Path: change.Path, New: change.Old})
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(written, attributes)))) {
		f, err := load(t.unmasked().at(path))
		if err != nil {
			return err
		}
		if err := f.store(filepath.Join(tree.Dir, path)); err != nil {
			return err
		}
	}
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
	paths := git.Paths(changes)
	refusals, err := t.refusals(ctx, slices.Clone(paths))
	if err != nil {
		return err
	}
	for _, change := range changes {
		if denied := refusals[change.Path]; denied != nil {
			return denied
		}
		if change.New.Mode == filemode.Submodule || change.Old.Mode == filemode.Submodule {
			return &DeniedError{Path: t.relative(change.Path), Why: "it is a submodule"}
		}
	}
	filtered := len(t.attributeFiles(paths)) > 0
	for _, change := range changes {
		var content []byte
		switch {
		case filtered && change.New.IsRegular():
			content, err = t.source.git(t.slot).Feed(ctx, nil, "cat-file", "--filters", "--path="+change.Path, change.New.Hash.String())
		case change.New.Exists():
			content, err = t.source.mirror.Blob(change.New.Hash)
		}
		if err != nil {
			return err
		}
		f := file{mode: change.New.Mode, content: string(content)}
		if f.mode == filemode.Deprecated {
			f.mode = filemode.Regular
		}
		t.put(change.Path, f)
	}
	return nil
}

// Relative turns paths from the repository's root into paths from the job's folder.
func (s *Source) Relative(files []string) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = s.relative(file)
	}
	return paths
}

func (s *Source) relative(file string) string {
	rel, err := filepath.Rel("/"+s.mirror.Dir, "/"+file)
	if err != nil {
		return file
	}
	return rel
}
