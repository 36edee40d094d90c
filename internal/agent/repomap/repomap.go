// Package repomap sums up a list of paths in a few lines, whether it has ten or a hundred thousand.
package repomap

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// folder is one line of a map.
type folder struct {
	path    string // with a closing slash, or "" for the top
	files   []string
	folders map[string]*folder
	total   int // the files at any depth
}

// Draw returns a map in at most room bytes. Each line is a folder: its own folders with the
// number of files in each, and then its files. The top comes first in the choice of
// folders, then those that hold the paths in focus, and then the rest, level by level.
func Draw(paths, focus []string, room int) string {
	top := tree(paths)
	queue := []*folder{top}
	for _, name := range focus {
		if f := top.find(path.Dir(name)); f != nil && !slices.Contains(queue, f) {
			queue = append(queue, f)
		}
	}
	const shortestLine = 80
	longest := max(room/3, shortestLine)
	if len(top.folders) == 0 {
		longest = room
	}
	lines := map[string]string{}
	for i := 0; i < len(queue) && room >= shortestLine/2; i++ {
		f := queue[i]
		if _, drawn := lines[f.path]; drawn || f.total == 0 {
			continue
		}
		line := f.line(min(longest, room))
		if len(line) > room {
			continue
		}
		lines[f.path] = line
		room -= len(line)
		queue = append(queue, slices.DeleteFunc(f.children(), isDotted)...)
	}
	var drawn strings.Builder
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		drawn.WriteString(lines[name])
	}
	return drawn.String()
}

func tree(paths []string) *folder {
	top := &folder{folders: map[string]*folder{}}
	for len(paths) > 0 { // a folder's files mostly come together, and are added together
		dir, _ := path.Split(paths[0])
		count := 1
		for count < len(paths) && isIn(dir, paths[count]) {
			count++
		}
		top.add(dir, paths[:count])
		paths = paths[count:]
	}
	return top
}

// isIn reports whether a file is directly in dir, which has a closing slash or is "".
func isIn(dir, file string) bool {
	name, below := strings.CutPrefix(file, dir)
	return below && !strings.Contains(name, "/")
}

// add puts below f some files that are all directly in dir.
func (f *folder) add(dir string, files []string) {
	f.total += len(files)
	if step, _, nested := strings.Cut(dir[len(f.path):], "/"); nested {
		if f.folders[step] == nil {
			f.folders[step] = &folder{path: f.path + step + "/", folders: map[string]*folder{}}
		}
		f.folders[step].add(dir, files)
		return
	}
	f.files = slices.Grow(f.files, len(files))
	for _, file := range files {
		f.files = append(f.files, file[len(dir):])
	}
}

func (f *folder) find(name string) *folder {
	for step := range strings.SplitSeq(name, "/") {
		if f != nil && step != "." {
			f = f.folders[step]
		}
	}
	return f
}

func isDotted(f *folder) bool { return strings.HasPrefix(f.path, ".") }

// children returns the folders in f, the largest first. A chain such as main/java/org is taken as one.
func (f *folder) children() (children []*folder) {
	for _, child := range f.folders {
		for len(child.files) == 0 && len(child.folders) == 1 {
			child = slices.Collect(maps.Values(child.folders))[0]
		}
		children = append(children, child)
	}
	slices.SortFunc(children, func(a, b *folder) int { return cmp.Or(b.total-a.total, strings.Compare(a.path, b.path)) })
	return children
}

// line lists as much of a folder as fits in limit bytes, and counts the rest. Dotted names come last.
func (f *folder) line(limit int) string {
	var plain, dotted []string
	add := func(entry string) {
		if strings.HasPrefix(entry, ".") {
			dotted = append(dotted, entry)
		} else {
			plain = append(plain, entry)
		}
	}
	for _, child := range f.children() {
		add(fmt.Sprintf("%s (%d)", child.path[len(f.path):], child.total))
	}
	for _, name := range f.files {
		add(name)
	}
	entries := slices.Concat(plain, dotted)
	line := cmp.Or(f.path, "./") + ":"
	for i, entry := range entries {
		if len(line)+len(entry)+len(", and 100000 more\n") > limit {
			return fmt.Sprintf("%s and %d more\n", line, len(entries)-i)
		}
		line += " " + entry + ","
	}
	return strings.TrimSuffix(line, ",") + "\n"
}
