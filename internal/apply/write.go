package apply

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// write makes every new file first, and then only moves files. If a move fails, the
// others are undone. The end of ctx does not stop the moves.
func (s *scratch) write(ctx context.Context, tree workingTree, writes []git.Change) error {
	if len(writes) == 0 {
		return nil
	}
	stage, err := os.MkdirTemp(s.root, ".code-runner-apply-") // a move cannot leave its file system
	if err != nil {
		return s.withFix(fmt.Errorf("nothing was changed, since the working tree cannot be written: %w", err))
	}
	var m moves
	err = s.prepare(ctx, tree, writes, filepath.Join(stage, "new"))
	if err == nil {
		err = s.swap(&m, tree, writes, stage)
	}
	if err == nil {
		s.prune(writes)
		return os.RemoveAll(stage)
	}
	if undoErr := m.undo(); undoErr != nil {
		return fmt.Errorf("the change is there in part, and the files that it replaced are in %s: %w", stage, errors.Join(err, undoErr))
	}
	_ = os.RemoveAll(stage)
	return s.withFix(fmt.Errorf("nothing was changed: %w", err))
}

// withFix says what to do about a write that the disk refused, since git leaves the cause out.
func (s *scratch) withFix(err error) error {
	if !diskspace.Refused(err) {
		return err
	}
	return fmt.Errorf("%w; make room on the disk of %s, which is full or read-only, then apply again", err, s.root)
}

// prepare writes the new files below dir. Each keeps the permissions of the one that it replaces.
func (s *scratch) prepare(ctx context.Context, tree workingTree, writes []git.Change, dir string) error {
	kept := slices.DeleteFunc(slices.Clone(writes), func(w git.Change) bool { return w.New == absent })
	targets := files{}
	for _, w := range kept {
		targets[w.Path] = w.New
	}
	index, err := s.indexOf(ctx, targets)
	if err != nil {
		return err
	}
	if err := checkOut(ctx, index, git.Paths(kept), dir); err != nil {
		return err
	}
	for _, w := range kept {
		if w.Old.IsRegular() && w.New.IsRegular() {
			err = errors.Join(err, os.Chmod(filepath.Join(dir, w.Path), permissions(tree.infos[w.Path].Mode().Perm(), w)))
		}
	}
	return err
}

func permissions(old fs.FileMode, w git.Change) fs.FileMode {
	const readable, executable = 0o444, 0o111
	switch {
	case w.Old.Mode == w.New.Mode:
		return old
	case w.New.Mode&executable == 0:
		return old &^ executable
	}
	return old | (old&readable)>>2
}

// swap moves the old files into the stage, and then the new ones out of it.
func (s *scratch) swap(m *moves, tree workingTree, writes []git.Change, stage string) error {
	for _, w := range writes {
		if w.Old == absent {
			continue
		}
		aside := filepath.Join(stage, "old", w.Path)
		if err := m.move(s.path(w.Path), aside); err != nil {
			return err
		}
		if !unchanged(tree.infos[w.Path], aside) {
			return fmt.Errorf("%s was saved just now: try again", w.Path)
		}
	}
	for i, w := range writes {
		if w.New == absent {
			continue
		}
		if hostpath.Exists(s.path(w.Path)) && len(s.occupying(w.Path)) == 0 { // only empty folders are left there
			if err := m.move(s.path(w.Path), filepath.Join(stage, "empty", strconv.Itoa(i))); err != nil {
				return err
			}
		}
		if err := m.move(filepath.Join(stage, "new", w.Path), s.path(w.Path)); err != nil {
			return err
		}
	}
	return nil
}

func unchanged(before fs.FileInfo, path string) bool {
	now, err := os.Lstat(path)
	return err == nil && os.SameFile(before, now) && now.Size() == before.Size() && now.ModTime().Equal(before.ModTime())
}

// prune removes the folders that deletions have emptied, but not the one that the person is in.
func (s *scratch) prune(writes []git.Change) {
	start := hostpath.Real(s.start)
	for _, w := range writes {
		for dir := path.Dir(w.Path); w.New == absent && dir != "."; dir = path.Dir(dir) {
			if s.path(dir) == start || syscall.Rmdir(s.path(dir)) != nil {
				break
			}
		}
	}
}

// moves holds, for each step that was taken, the one that undoes it.
type moves []func() error

// move renames a file to a path where there is none, and makes the folders above that.
func (m *moves) move(from, to string) error {
	if hostpath.Exists(to) {
		return fmt.Errorf("%s has appeared just now: try again", to)
	}
	if err := m.makeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	*m = append(*m, func() error { return os.Rename(to, from) })
	return nil
}

func (m *moves) makeFolder(dir string) error {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := m.makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil { //nolint:gosec // the umask decides, as for git
		return err
	}
	*m = append(*m, func() error { return os.Remove(dir) })
	return nil
}

func (m *moves) undo() error {
	var err error
	for _, step := range slices.Backward(*m) {
		err = errors.Join(err, step())
	}
	return err
}
