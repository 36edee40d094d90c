package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is os.RemoveAll for what commands leave behind: it also removes
// folders that their owner may not write or list. It follows no link.
func RemoveAll(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	path = filepath.Clean(path)
	if info, statErr := os.Lstat(path); statErr != nil || !info.IsDir() {
		return err
	}
	_ = os.Chmod(path, 0o700)
	if root, err := os.OpenRoot(path); err == nil {
		unlock(root)
	}
	return os.RemoveAll(path)
}

// unlock opens up every folder under root, and closes root. It goes by
// descriptor, since a tree can be deeper than the longest path. What it fails
// on, the removal that follows reports.
func unlock(root *os.Root) {
	defer func() { _ = root.Close() }()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		_ = root.Chmod(entry.Name(), 0o700)
		if child, err := root.OpenRoot(entry.Name()); err == nil {
			unlock(child)
		}
	}
}
