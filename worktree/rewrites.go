package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/sandbox"
)

// rewrites is the layer to which setup's changes to tracked files are moved, so
// that no verdict rests on what the commit would not hold.
func (i *Installation) rewrites() string { return filepath.Join(i.dir, "rewrites") }

// rewriteLayers is that layer, if there is one.
func (i *Installation) rewriteLayers() stack {
	if len(i.rewritten) == 0 {
		return nil
	}
	return stack{i.rewrites()}
}

// withoutRewrites leaves out of layers the one that git is to show as modified files, as in a clone.
func (t *Task) withoutRewrites(layers stack) stack {
	return slices.DeleteFunc(slices.Clone(layers), func(layer string) bool { return layer == t.installed.rewrites() })
}

// Rewritten lists the tracked files that a run of setup changed or deleted.
func (t *Task) Rewritten(i *Installation) []string { return t.source.Relative(i.rewritten) }

// AdoptRewrites adds to the change the writable files that setup rewrote because of it, such as
// a lock file or generated code.
func (t *Task) AdoptRewrites(ctx context.Context, onChange, onBase *Installation) error {
	caused := slices.DeleteFunc(slices.Clone(onChange.rewritten), func(path string) bool {
		// What setup does on the base too may be meant for this host alone. Of an edited
		// file, that cannot be told from what it does for the change.
		_, edited := t.edits[path]
		alike := same(stack{onChange.rewrites()}.at(path), stack{onBase.rewrites()}.at(path))
		return slices.Contains(onBase.rewritten, path) && (edited || alike)
	})
	_, err := t.take(ctx, writesAt(stack{onChange.rewrites()}, caused), byCommand)
	return err
}

// writtenOver returns the tracked files and folders that a command's layer replaces, and the files among them that it changes.
func (t *Task) writtenOver(layer string) (covered, changed []string, err error) {
	tracked := stack{t.layer(editsLayer), t.slot.files()}
	after := slices.Concat(stack{layer}, tracked)
	covered, err = coveredBy(layer, "", tracked.at(""))
	if err != nil {
		return nil, nil, err
	}
	covered = slices.DeleteFunc(covered, func(name string) bool { // as chmod +x gradlew does
		_, edited := t.edits[name]
		return !edited && differInModeAlone(tracked.at(name), after.at(name))
	})
	for _, name := range covered {
		for file := range tracked.at(name).files(name) {
			if !t.spec.Hidden.Allows(file) && !same(tracked.at(file), after.at(file)) {
				changed = append(changed, file)
			}
		}
	}
	return covered, changed, nil
}

// setAsideTracked takes out of setup's own layer whatever lies over a tracked file.
func (t *Task) setAsideTracked(i *Installation) error {
	own, tracked := i.files[0], stack{t.layer(editsLayer), t.slot.files()}
	after := slices.Concat(stack{own}, tracked)
	covered, changed, err := t.writtenOver(own)
	if err != nil {
		return err
	}
	i.rewritten = append(i.rewritten, changed...)
	for _, file := range i.rewritten {
		aside := filepath.Join(i.rewrites(), file)
		if n := after.at(file); n.isFile() {
			err = move(n.from[0], aside)
		} else {
			err = makeWhiteout(aside, t.Isolated())
		}
		if err != nil {
			return err
		}
	}
	for _, name := range covered {
		if err := uncover(filepath.Join(own, name), tracked.at(name)); err != nil {
			return err
		}
	}
	return nil
}

func differInModeAlone(a, b node) bool {
	if !a.isFile() || !b.isFile() || a.isLink() || b.isLink() || a.size != b.size {
		return false
	}
	first, firstErr := load(a)
	second, secondErr := load(b)
	return firstErr == nil && secondErr == nil && first.content == second.content && first.mode != second.mode
}

// coveredBy lists the tracked files and folders that a folder of a layer replaces whole.
func coveredBy(host, at string, tracked node) ([]string, error) {
	if err := os.Chmod(host, 0o755); err != nil { // a command can lock its owner out
		return nil, err
	}
	found, err := os.ReadDir(host)
	if err != nil {
		return nil, err
	}
	var covered []string
	for _, entry := range found {
		name := entry.Name()
		old, written := tracked.child(name), filepath.Join(host, name)
		switch {
		case old.isDir() && entry.IsDir() && !isOpaque(written):
			below, err := coveredBy(written, path.Join(at, name), old)
			if err != nil {
				return nil, err
			}
			covered = append(covered, below...)
		case old.exists():
			covered = append(covered, path.Join(at, name))
		}
	}
	return covered, nil
}

// uncover lets what is tracked show through a layer's file or folder. New files in a folder stay.
func uncover(host string, tracked node) error {
	if info, err := os.Lstat(host); err != nil || !info.IsDir() || !tracked.isDir() {
		return sandbox.RemoveAll(host)
	}
	if isOpaque(host) {
		if err := unix.Lremovexattr(host, "user.overlay.opaque"); err != nil {
			return err
		}
	}
	for _, name := range tracked.names() {
		if old := tracked.child(name); old.exists() {
			if err := uncover(filepath.Join(host, name), old); err != nil {
				return err
			}
		}
	}
	return nil
}
