package pid1

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

func (b *builder) makeFile(path, text string) error {
	if err := b.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return b.create(path, func() error {
		fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
		if err != nil {
			return err
		}
		defer closeFD(fd)
		_, err = unix.Write(fd, []byte(text))
		return err
	})
}

// makeFolder makes a folder, and those above it that lie in the stage. It never makes the stage:
// if that has been deleted, our mounts have gone with it, and we would write on the host's disk.
func (b *builder) makeFolder(path string) error {
	var info unix.Stat_t
	if err := unix.Lstat(path, &info); !errors.Is(err, fs.ErrNotExist) || path == b.stage {
		return err
	}
	if strings.HasPrefix(path, b.stage+"/") {
		if err := b.makeFolder(filepath.Dir(path)); err != nil {
			return err
		}
	}
	return b.create(path, func() error { return unix.Mkdir(path, 0o755) })
}

// create adds path to its folder. If that is a read-only host folder, it is
// first replaced by one of ours that shows the same entries.
func (b *builder) create(path string, add func() error) error {
	if err := add(); !errors.Is(err, unix.EROFS) || !strings.HasPrefix(path, b.root+"/") {
		return err
	}
	folder := filepath.Dir(path)
	original, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer func() { _ = original.Close() }()
	entries, err := original.ReadDir(-1)
	if err != nil {
		return err
	}
	if err := b.blank(folder); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := b.mirror(int(original.Fd()), entry, filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return add()
}

func (b *builder) mirror(folder int, entry fs.DirEntry, target string) error {
	if entry.Type() != fs.ModeSymlink {
		return b.bind(folder, entry.Name(), target, unix.MOUNT_ATTR_NOSUID) // it is read-only already
	}
	text := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(folder, entry.Name(), text)
	if err != nil {
		return err
	}
	return os.Symlink(string(text[:n]), target)
}
