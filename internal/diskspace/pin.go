package diskspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ErrGone is wrapped, beside [ErrCannotWrite], by the error for files that did not last.
var ErrGone = errors.New("was deleted or changed while the job was using it")

// Gone returns the error for a path that is no longer what it was.
func Gone(path string) error {
	return fmt.Errorf("%w files that last: %s %w", ErrCannotWrite, path, ErrGone)
}

// Pin tells a folder from a later one of the same name. It holds the folder open,
// since a file system may give a free inode's number to the very next folder.
type Pin struct {
	dir  string
	held *os.File
	was  fs.FileInfo
}

// NewPin pins dir until [Pin.Release]. If there is no such folder, the Pin has nothing to report.
func NewPin(dir string) Pin {
	held, _ := os.Open(dir) // without it, the inode's number still tells much
	was, _ := os.Stat(dir)
	return Pin{dir: dir, held: held, was: was}
}

// Err returns an error if the folder has been deleted, moved or replaced.
func (p Pin) Err() error {
	if p.was == nil {
		return nil
	}
	if now, err := os.Stat(p.dir); err != nil || !os.SameFile(p.was, now) {
		return Gone(p.dir)
	}
	return nil
}

// Release may be called twice.
func (p Pin) Release() { _ = p.held.Close() }
