package git

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Entry is what a tree holds at one path. The zero Entry is nothing.
type Entry struct {
	Mode filemode.FileMode
	Hash plumbing.Hash
}

// Exists reports whether there is anything at the path.
func (e Entry) Exists() bool { return e != Entry{} }

// IsDir reports whether the entry is a folder.
func (e Entry) IsDir() bool { return e.Mode == filemode.Dir }

// IsRegular reports whether the entry is a file that is not a link or submodule.
func (e Entry) IsRegular() bool { return e.Mode.IsRegular() || e.Mode == filemode.Executable }

// Change is one file that differs between two trees.
type Change struct {
	Path     string
	Old, New Entry
}

// Paths lists the paths of changes.
func Paths(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

func folder(tree string) Entry { return Entry{Mode: filemode.Dir, Hash: plumbing.NewHash(tree)} }

// children lists a folder by name. Anything else has none.
func (o *Objects) children(dir Entry) (map[string]Entry, error) {
	if !dir.IsDir() || dir == folder(EmptyTree) {
		return map[string]Entry{}, nil
	}
	var tree object.Tree
	if err := o.read(plumbing.TreeObject, dir.Hash, tree.Decode); err != nil {
		return nil, err
	}
	entries := make(map[string]Entry, len(tree.Entries))
	for _, e := range tree.Entries {
		entries[e.Name] = Entry{Mode: e.Mode, Hash: e.Hash}
	}
	return entries, nil
}

// Lookup returns what tree holds at a path. It reads each folder on the way, so use a [Tree] for many paths.
func (o *Objects) Lookup(tree, file string) (Entry, error) { return o.Tree(tree).Lookup(file) }

// Tree looks up paths in one tree, and reads each of its folders at most once. It is safe for concurrent use.
type Tree struct {
	objects *Objects
	root    Entry

	mu      sync.Mutex
	folders map[plumbing.Hash]map[string]Entry
}

// Tree returns a tree of which nothing has been read yet.
func (o *Objects) Tree(hash string) *Tree {
	return &Tree{objects: o, root: folder(hash), folders: map[plumbing.Hash]map[string]Entry{}}
}

// Lookup returns what the tree holds at a path.
func (t *Tree) Lookup(file string) (Entry, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.root
	for name := range strings.SplitSeq(file, "/") {
		if !entry.IsDir() {
			return Entry{}, nil
		}
		if t.folders[entry.Hash] == nil {
			entries, err := t.objects.children(entry)
			if err != nil {
				return Entry{}, err
			}
			t.folders[entry.Hash] = entries
		}
		entry = t.folders[entry.Hash][name]
	}
	return entry, nil
}

// Glob lists the files of tree that match patterns, whose wildcards are all in their last part.
func (o *Objects) Glob(tree string, patterns []string) ([]string, error) {
	top, err := o.children(folder(tree))
	if err != nil {
		return nil, err
	}
	var found []string
	for _, pattern := range patterns {
		entries := top
		names := strings.Split(pattern, "/")
		for _, name := range names[:len(names)-1] {
			entries, err = o.children(entries[name])
			if err != nil {
				return nil, err
			}
		}
		for name, entry := range entries {
			if matched, _ := path.Match(path.Base(pattern), name); matched && !entry.IsDir() {
				found = append(found, path.Join(path.Dir(pattern), name))
			}
		}
	}
	slices.Sort(found)
	return found, nil
}

// Diff lists the files that differ between two trees, reading only the folders
// that do.
func (o *Objects) Diff(from, to string) ([]Change, error) {
	return o.diff(nil, "", folder(from), folder(to))
}

// Between is Diff for two commits.
func (o *Objects) Between(from, to string) ([]Change, error) {
	before, err := o.Commit(from)
	if err != nil {
		return nil, err
	}
	after, err := o.Commit(to)
	if err != nil {
		return nil, err
	}
	return o.Diff(before.Tree, after.Tree)
}

func (o *Objects) diff(changes []Change, at string, from, to Entry) ([]Change, error) {
	if from == to {
		return changes, nil
	}
	change := Change{Path: at}
	if !from.IsDir() {
		change.Old = from
	}
	if !to.IsDir() {
		change.New = to
	}
	if change.Old != change.New {
		changes = append(changes, change)
	}
	before, err := o.children(from)
	if err != nil {
		return nil, err
	}
	after, err := o.children(to)
	if err != nil {
		return nil, err
	}
	names := maps.Clone(before)
	maps.Copy(names, after)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		changes, err = o.diff(changes, path.Join(at, name), before[name], after[name])
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// ErrNotItsBase means that changes were made against another tree.
var ErrNotItsBase = errors.New("the tree does not hold what the change replaces")

// Rewrite returns tree with each change's New in place of its Old, writing only
// the folders on the way to them. Folders that become empty go.
//
// It returns [ErrNotItsBase] rather than overwrite anything that is not a
// change's Old, so a change cannot erase an edit that it never saw.
func (o *Objects) Rewrite(tree string, changes []Change) (string, error) {
	root, err := o.rewrite("", folder(tree), changes)
	if err != nil || root.Exists() {
		return root.Hash.String(), err
	}
	hash, err := o.write((&object.Tree{}).Encode)
	return hash.String(), err
}

// rewrite applies changes, whose paths start from dir, to dir. Its own path is at.
func (o *Objects) rewrite(at string, dir Entry, changes []Change) (Entry, error) {
	entries, err := o.children(dir)
	if err != nil {
		return Entry{}, err
	}
	here, below := map[string]Change{}, map[string][]Change{}
	for _, change := range changes {
		if name, rest, nested := strings.Cut(change.Path, "/"); nested {
			below[name] = append(below[name], Change{Path: rest, Old: change.Old, New: change.New})
		} else {
			here[name] = change
		}
	}
	mismatch := func(name string) error { return fmt.Errorf("%s: %w", path.Join(at, name), ErrNotItsBase) }

	// Old files go first and new files come last, so that a file and a folder can swap places.
	for name, change := range here {
		if change.Old.Exists() {
			if entries[name] != change.Old {
				return Entry{}, mismatch(name)
			}
			delete(entries, name)
		}
	}
	for name, nested := range below {
		if entries[name].Exists() && !entries[name].IsDir() {
			return Entry{}, mismatch(name)
		}
		entries[name], err = o.rewrite(path.Join(at, name), entries[name], nested)
		if err != nil {
			return Entry{}, err
		}
	}
	for name, change := range here {
		if change.New.Exists() {
			if entries[name].Exists() {
				return Entry{}, mismatch(name)
			}
			entries[name] = change.New
		}
	}
	return o.writeFolder(entries)
}

// writeFolder stores the entries that exist. With none, there is no folder.
func (o *Objects) writeFolder(entries map[string]Entry) (Entry, error) {
	var tree object.Tree
	for name, entry := range entries {
		if entry.Exists() {
			tree.Entries = append(tree.Entries, object.TreeEntry{Name: name, Mode: entry.Mode, Hash: entry.Hash})
		}
	}
	if len(tree.Entries) == 0 {
		return Entry{}, nil
	}
	sort.Sort(object.TreeEntrySorter(tree.Entries))
	hash, err := o.write(tree.Encode)
	return Entry{Mode: filemode.Dir, Hash: hash}, err
}
