package git

import (
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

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

// Lookup returns what tree holds at a path.
func (o *Objects) Lookup(tree, file string) (Entry, error) {
	entry := folder(tree)
	for name := range strings.SplitSeq(file, "/") {
		entries, err := o.children(entry)
		if err != nil {
			return Entry{}, err
		}
		entry = entries[name]
	}
	return entry, nil
}

// Diff lists the files that differ between two trees, reading only the folders
// that do.
func (o *Objects) Diff(from, to string) ([]Change, error) {
	return o.diff(nil, "", folder(from), folder(to))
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
		if changes, err = o.diff(changes, path.Join(at, name), before[name], after[name]); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// Rewrite returns tree with each change's New in place, writing only the
// folders on the way to them. Folders that become empty go.
func (o *Objects) Rewrite(tree string, changes []Change) (string, error) {
	root, err := o.rewrite(folder(tree), changes)
	if err != nil || root.Exists() {
		return root.Hash.String(), err
	}
	hash, err := o.write((&object.Tree{}).Encode)
	return hash.String(), err
}

func (o *Objects) rewrite(dir Entry, changes []Change) (Entry, error) {
	entries, err := o.children(dir)
	if err != nil {
		return Entry{}, err
	}
	below := map[string][]Change{}
	for _, change := range changes {
		if name, rest, nested := strings.Cut(change.Path, "/"); nested {
			below[name] = append(below[name], Change{Path: rest, New: change.New})
		} else {
			entries[name] = change.New
		}
	}
	for name, nested := range below {
		child, err := o.rewrite(entries[name], nested)
		if err != nil {
			return Entry{}, err
		}
		if child.Exists() || entries[name].IsDir() { // else a file has replaced the folder
			entries[name] = child
		}
	}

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
