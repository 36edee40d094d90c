package worktree

import (
	"path"
	"slices"
	"strings"
)

// AllFiles returns what [Task.Files] yields for no glob, sorted as strings.
// It reads only the folders that the task has touched, and takes the rest from the base's index.
func (t *Task) AllFiles() []string {
	index, err := readRawIndex(t.slot.index())
	if err != nil {
		return slices.Sorted(t.Files(""))
	}
	dir, _, err := t.resolve(".", true)
	if err != nil || dir != t.cwd() {
		return slices.Sorted(t.Files(""))
	}
	files := t.list(make([]string, 0, len(index.under(dir))), index, t.tracked().at(dir), dir)
	if dir != "" {
		for i, file := range files {
			files[i] = strings.TrimPrefix(file, dir+"/")
		}
	}
	return files
}

// list appends, sorted, the files at or below n, whose own path is at.
func (t *Task) list(files []string, base rawIndex, n node, at string) []string {
	if n.isFile() {
		return append(files, at)
	}
	// A submodule's files are in no index.
	if slices.Equal(n.from, stack{path.Join(t.slot.files(), at)}) && !t.inSubmodule(at) {
		if listed := base.under(at); !slices.ContainsFunc(listed, rawEntry.isSubmodule) {
			return listed.appendPaths(files)
		}
	}
	children := n.children()
	slices.SortFunc(children, func(a, b namedNode) int { return strings.Compare(a.sortKey(), b.sortKey()) })
	for _, child := range children {
		files = t.list(files, base, child.node, path.Join(at, child.name))
	}
	return files
}

// sortKey orders the entries of a folder as the paths below them are ordered.
func (n namedNode) sortKey() string {
	if n.isDir() {
		return n.name + "/"
	}
	return n.name
}
