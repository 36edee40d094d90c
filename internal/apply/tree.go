package apply

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/git"
)

// workingTree is some paths of the working tree at one moment.
type workingTree struct {
	paths  []string
	files  files                  // as git add would store them, whether tracked, untracked or ignored
	index  git.Repo               // holds just files
	infos  map[string]fs.FileInfo // of each of files that is not absent
	staged map[string]git.Staged  // the person's own index
}

func (s *scratch) snapshot(ctx context.Context, paths []string) (workingTree, error) {
	staged, err := git.ReadIndex(ctx, s.theirs, paths)
	if err != nil {
		return workingTree{}, err
	}
	tree := workingTree{paths: paths, infos: map[string]fs.FileInfo{}, staged: staged}
	// Git reads a file in the light of its staged entry: for line endings, and for modes that it cannot see.
	known := files{}
	var present []string
	for _, name := range paths {
		info, err := s.lstat(name)
		if err != nil {
			return workingTree{}, err
		}
		if info != nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink) {
			tree.infos[name] = info
			known[name] = staged[name].Entry
			present = append(present, name)
		}
	}
	tree.index, err = s.indexOf(ctx, known)
	if err != nil {
		return workingTree{}, err
	}
	if _, err := tree.index.Feed(ctx, git.JoinZ(present), "update-index", "--add", "-z", "--stdin"); err != nil {
		return workingTree{}, err
	}
	tree.files, err = filesIn(ctx, tree.index, paths)
	return tree, err
}

// lstat describes what is at a path, or returns nil. Like git, it does not look beyond a link.
func (s *scratch) lstat(name string) (fs.FileInfo, error) {
	if s.nonFolderAbove(name) != "" {
		return nil, nil
	}
	info, err := os.Lstat(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

// nonFolderAbove returns the file or link, if any, that stands where a path needs a folder.
func (s *scratch) nonFolderAbove(name string) string {
	parent := path.Dir(name)
	if parent == "." {
		return ""
	}
	if higher := s.nonFolderAbove(parent); higher != "" {
		return higher
	}
	if info, err := os.Lstat(s.path(parent)); err == nil && !info.IsDir() {
		return parent
	}
	return ""
}

func (s *scratch) path(name string) string { return filepath.Join(s.root, name) }
