package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/glob"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// mostLinks is how many links the kernel follows in one path.
const mostLinks = 40

var (
	errOutside       = errors.New("it leads outside the worktree")
	errFolder        = errors.New("it is a folder")
	errUnreadable    = errors.New("it cannot be read")
	errLinkedModules = errors.New("git refuses to check out a link of that name")
)

// Read returns a file as commands see it. A hidden file does not exist.
func (t *Task) Read(name string) ([]byte, error) {
	_, n, err := t.resolve(name, true)
	switch {
	case err != nil:
	case !n.exists():
		err = fs.ErrNotExist
	case n.isDir():
		err = errFolder
	default:
		var f file
		f, err = load(n)
		if err == nil {
			return []byte(f.content), nil
		}
	}
	return nil, &fs.PathError{Op: "read", Path: name, Err: err}
}

// Write creates or replaces a file, and keeps its mode. It returns a
// [DeniedError] unless the path, with links resolved, may be written.
func (t *Task) Write(ctx context.Context, name string, content []byte) error {
	path, n, err := t.resolve(name, true)
	if err != nil {
		return t.denyUnresolved(name, err)
	}
	if n.isDir() {
		return &fs.PathError{Op: "write", Path: name, Err: errFolder}
	}
	if why := t.misfit(path, int64(len(content))); why != nil && t.writable(path) {
		return &fs.PathError{Op: "write", Path: name, Err: why}
	}
	f := regular(string(content))
	if n.mode&0o100 != 0 {
		f.mode = filemode.Executable
	}
	return t.takeOne(ctx, path, f)
}

func (t *Task) takeOne(ctx context.Context, path string, f file) error {
	refusals, err := t.take(ctx, writes{path: {file: f}}, byFileTool)
	if refusal := refusals[path]; refusal != nil {
		return refusal
	}
	return err
}

// Delete removes a file or link. It returns a [DeniedError] unless the path may
// be written.
func (t *Task) Delete(ctx context.Context, name string) error {
	path, n, err := t.resolve(name, false)
	switch {
	case err != nil:
		return t.denyUnresolved(name, err)
	case !n.exists() && t.held[path].deleted():
		return &fs.PathError{Op: "delete", Path: name, Err: fs.ErrNotExist}
	case n.isDir():
		return &fs.PathError{Op: "delete", Path: name, Err: errFolder}
	}
	return t.takeOne(ctx, path, file{})
}

func (t *Task) denyUnresolved(name string, err error) error {
	if errors.Is(err, errOutside) {
		return &DeniedError{Path: name, Why: err.Error()}
	}
	return &fs.PathError{Op: "write", Path: name, Err: err}
}

// resolve follows name through the task's view as the kernel would in the
// sandbox, but never out of the worktree. It returns the path from the root.
func (t *Task) resolve(name string, followLast bool) (string, node, error) {
	if err := t.sync(); err != nil {
		return "", node{}, err
	}
	at, rest, err := t.anchor(t.cwd(), name)
	here := t.visible(at)
	for links := 0; err == nil && len(rest) > 0; {
		step := rest[0]
		rest = rest[1:]
		switch {
		case step == "" || step == ".":
			continue
		case step == ".." && at == "":
			return "", node{}, errOutside
		case step == "..":
			at = parent(at)
			here = t.visible(at)
			continue
		}
		at = path.Join(at, step)
		here = t.visibleIn(here, at)
		if here.isLink() && (followLast || len(rest) > 0) {
			target, linkErr := os.Readlink(here.from[0])
			links++
			if links > mostLinks || linkErr != nil {
				return "", node{}, errors.New("it is a loop of links")
			}
			var steps []string
			at, steps, err = t.anchor(parent(at), target)
			rest = append(steps, rest...)
			here = t.visible(at)
		}
	}
	return at, here, err
}

// anchor splits name into steps, and says where they start: dir, or the root for
// an absolute path inside the worktree.
func (t *Task) anchor(dir, name string) (string, []string, error) {
	if !path.IsAbs(name) {
		return dir, strings.Split(name, "/"), nil
	}
	for _, root := range []string{t.stage.root(), t.source.Root()} {
		if hostpath.Within(name, root) {
			return "", strings.Split(name[len(root):], "/"), nil
		}
	}
	return "", nil, errOutside
}

func (t *Task) visible(file string) node {
	if hostpath.Within(file, ".git") {
		return node{}
	}
	if d, inside := t.dependencyAt(file); d != nil {
		return d.layers.at(inside)
	}
	return t.view().at(file)
}

// visibleIn is visible for a file whose folder has been looked up, and so need not be again.
func (t *Task) visibleIn(folder node, file string) node {
	if d, _ := t.dependencyAt(file); d != nil || hostpath.Within(file, ".git") {
		return t.visible(file)
	}
	return folder.child(path.Base(file))
}

// Files yields, in order, the tracked and new files that match a doublestar
// glob, or those under the job's folder if it is empty.
// Brackets and braces in it also stand for themselves.
func (t *Task) Files(pattern string) iter.Seq[string] {
	start, rest := doublestar.SplitPattern(cmp.Or(pattern, "**"))
	readings := glob.Readings(rest)
	return func(yield func(string) bool) {
		dir, _, err := t.resolve(start, true)
		if err != nil {
			return
		}
		for file := range t.tracked().at(dir).files(dir) {
			below := strings.TrimPrefix(file[len(dir):], "/")
			if glob.Match(readings, below) && !yield(t.relative(file)) {
				return
			}
		}
	}
}

// Writable yields the existing files that the allowlist covers.
func (t *Task) Writable() iter.Seq[string] {
	return func(yield func(string) bool) {
		if t.sync() != nil {
			return
		}
		for file := range matching(t.tracked(), t.spec.Allow) {
			if !t.inSubmodule(file) && !yield(t.relative(file)) {
				return
			}
		}
	}
}

// tracked is the view without what setup made or the source lent.
func (t *Task) tracked() stack { return t.masked(stack{t.layer(editsLayer), t.slot.files()}) }

// matching yields the files of a stack that list covers, each once.
func matching(in stack, list *allowlist.List) iter.Seq[string] {
	return func(yield func(string) bool) {
		if list == nil {
			return
		}
		var done []string
		for _, root := range slices.Sorted(slices.Values(list.Roots())) {
			if hostpath.WithinAny(root, done) {
				continue
			}
			done = append(done, root)
			for file := range in.at(root).files(root) {
				if list.Allows(file) && !yield(file) {
					return
				}
			}
		}
	}
}

// misfit says why a file of some size cannot be put at path, or returns nil.
func (t *Task) misfit(path string, size int64) error {
	if err := t.checkRoom(path, size); err != nil {
		return err
	}
	stays := func(file string) bool {
		if f, edited := t.edits[file]; edited {
			return !f.deleted()
		}
		return t.base().at(file).isFile()
	}
	for dir := parent(path); dir != ""; dir = parent(dir) {
		if stays(dir) {
			return fmt.Errorf("%s is a file", t.relative(dir))
		}
	}
	for file := range t.unmasked().at(path).files(path) {
		if file != path && stays(file) {
			return errFolder
		}
	}
	return nil
}
