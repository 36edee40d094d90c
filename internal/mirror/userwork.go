package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// work lists the changed paths at which a user has something to lose.
type work struct {
	all    []string
	staged []string // those of all where it is in the index
	sparse bool     // the checkout leaves out one of the changed files
}

// userWork finds the paths whose file or index entry is neither side of its
// change. It goes by content, as git status overlooks ignored files and those
// marked assume-unchanged.
func (c checkout) userWork(ctx context.Context, changes []git.Change) (work, error) {
	paths := git.Paths(changes)
	index, err := git.ReadIndex(ctx, c.git, paths)
	if err != nil {
		return work{}, fmt.Errorf("read the index of %s: %w", c.root, err)
	}
	changed := map[string]bool{}
	for _, path := range paths {
		changed[path] = true
	}
	var w work
	for _, change := range changes {
		entry := index[change.Path]
		w.sparse = w.sparse || entry.Sparse
		switch {
		case entry.Entry != change.Old && entry.Entry != change.New:
			w.all = append(w.all, change.Path)
			w.staged = append(w.staged, change.Path)
		case entry.Sparse && !hostpath.Exists(c.root, change.Path):
		case c.obstructed(change, changed) || !c.holds(ctx, change.Path, change.Old) && !c.holds(ctx, change.Path, change.New):
			w.all = append(w.all, change.Path)
		}
	}
	return w, nil
}

// obstructed reports whether a file that is not among changed lies where the
// change needs a folder, or in a folder where it needs a file.
func (c checkout) obstructed(change git.Change, changed map[string]bool) bool {
	for dir := filepath.Dir(change.Path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(c.root, dir)); err == nil && !info.IsDir() && !changed[dir] {
			return true
		}
	}
	found := false
	_ = filepath.WalkDir(filepath.Join(c.root, change.Path), func(path string, entry fs.DirEntry, err error) error {
		rel, _ := filepath.Rel(c.root, path)
		found = err == nil && change.New.Exists() && !entry.IsDir() && !changed[rel]
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// holds reports whether git would store the file at path as want.
func (c checkout) holds(ctx context.Context, path string, want git.Entry) bool {
	file := filepath.Join(c.root, path)
	info, err := os.Lstat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && info.IsDir():
		return !want.Exists()
	case err != nil:
		return false
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(file)
		return err == nil && want == git.Entry{Mode: filemode.Symlink, Hash: plumbing.ComputeHash(plumbing.BlobObject, []byte(target))}
	case !info.Mode().IsRegular() || !want.IsRegular():
		return false
	}
	if executable := info.Mode()&0o100 != 0; executable != (want.Mode == filemode.Executable) {
		if trusted, _ := c.git.Run(ctx, "config", "--type=bool", "core.fileMode"); trusted != "false" {
			return false
		}
	}
	if content, err := os.ReadFile(file); err == nil && plumbing.ComputeHash(plumbing.BlobObject, content) == want.Hash {
		return true
	}
	filtered, err := c.git.Run(ctx, "hash-object", "--", path)
	return err == nil && filtered == want.Hash.String()
}
