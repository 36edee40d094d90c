package apply

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
)

// obstacles finds what writes would destroy or disturb, besides the edits that a merge sees.
func (s *scratch) obstacles(ctx context.Context, tree workingTree, writes []git.Change) ([]Obstacle, error) {
	if len(writes) == 0 {
		return nil, nil
	}
	found, err := s.filtered(ctx, tree, writes)
	if err != nil {
		return nil, err
	}
	deleted := map[string]bool{}
	for _, w := range writes {
		deleted[w.Path] = w.New == absent
	}
	for _, w := range writes {
		switch {
		case tree.staged[w.Path].Unmerged:
			found = append(found, Obstacle{Path: w.Path, Why: "it has a merge conflict that is not resolved"})
		case w.New.Mode == filemode.Submodule:
			found = append(found, Obstacle{Path: w.Path, Why: "it is a submodule, which has no place but in the index"})
		case w.Old == absent:
			for _, name := range s.occupying(w.Path) {
				if !deleted[name] {
					found = append(found, Obstacle{Path: name, Why: "it is in the way of the new file " + w.Path})
				}
			}
		}
	}
	return found, nil
}

// occupying lists all but the folders that would have to go for a new file to be written.
func (s *scratch) occupying(name string) []string {
	if above := s.nonFolderAbove(name); above != "" {
		return []string{above}
	}
	var found []string
	_ = filepath.WalkDir(s.path(name), func(path string, entry fs.DirEntry, err error) error {
		if entry != nil && (err != nil || !entry.IsDir()) {
			found = append(found, name+strings.TrimPrefix(path, s.path(name)))
		}
		return nil
	})
	return found
}

// filtered finds the files that hold more than git sees of them, such as a notebook
// whose outputs a filter strips. Line endings do not count.
func (s *scratch) filtered(ctx context.Context, tree workingTree, writes []git.Change) ([]Obstacle, error) {
	old := slices.DeleteFunc(slices.Clone(writes), func(w git.Change) bool { return !w.Old.IsRegular() })
	dir := s.newName()
	if err := checkOut(ctx, tree.index, git.Paths(old), dir); err != nil {
		return nil, err
	}
	var found []Obstacle
	for _, w := range old {
		theirs, err := withUnixLines(s.path(w.Path))
		if err != nil {
			return nil, err
		}
		gits, err := withUnixLines(filepath.Join(dir, w.Path))
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(theirs, gits) {
			found = append(found, Obstacle{Path: w.Path, Why: "it holds something that a filter keeps from git, and that would be lost"})
		}
	}
	return found, nil
}

func withUnixLines(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

// checkOut writes files of an index below dir, as git would write them in the working tree.
func checkOut(ctx context.Context, index git.Repo, paths []string, dir string) error {
	if _, err := index.Feed(ctx, git.JoinZ(paths), "checkout-index", "--prefix="+dir+"/", "-z", "--stdin"); err != nil {
		return fmt.Errorf("prepare the files: %w", err)
	}
	return nil
}
