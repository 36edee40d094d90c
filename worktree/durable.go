package worktree

import (
	"io/fs"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/statedir"
)

// mostSyncs is the number of files from which it is quicker to sync their whole disk.
const mostSyncs = 100

// sync puts a new checkout on the disk, so that its record cannot outlast a power cut without it.
func (s *slot) sync() error {
	var paths []string
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() != fs.ModeSymlink {
			paths = append(paths, path)
		}
		if len(paths) > mostSyncs {
			return fs.SkipAll
		}
		return nil
	})
	return s.syncPaths(paths)
}

// syncChanges is sync for a checkout that has only been moved by these changes.
func (s *slot) syncChanges(changes []git.Change) error {
	paths := []string{s.index()}
	listed := map[string]bool{}
	for _, change := range changes {
		if change.New.IsRegular() {
			paths = append(paths, filepath.Join(s.files(), change.Path))
		}
		for dir := filepath.Dir(change.Path); !listed[dir]; dir = filepath.Dir(dir) {
			listed[dir] = true
			if dir == "." || (stack{s.files()}).at(dir).isDir() { // a link may have taken its place, and may lead anywhere
				paths = append(paths, filepath.Join(s.files(), dir))
			}
		}
	}
	return s.syncPaths(paths)
}

func (s *slot) syncPaths(paths []string) error {
	if len(paths) > mostSyncs {
		return statedir.SyncDisk(s.dir)
	}
	return statedir.Sync(paths)
}
