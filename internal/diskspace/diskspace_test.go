package diskspace

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
)

func TestWhatCountsAsARefusedWrite(t *testing.T) {
	for err, want := range map[error]bool{
		nil:            false,
		syscall.EDQUOT: true,
		&fs.PathError{Op: "open", Path: "ENOSPC.txt", Err: syscall.ENOENT}:                    false,
		errors.New("git commit-tree: fatal: unable to write: No space left on device"):        true,
		errors.New("git commit-tree: fatal: unable to write: Disk quota exceeded"):            true,
		errors.New("git commit-tree: unable to create temporary file: Read-only file system"): true,
		errors.New("git read-tree: fatal: unable to write new index file"):                    true,
		errors.New("git commit-tree: gpg failed to sign the data"):                            false,
	} {
		if got := Refused(err); got != want {
			t.Errorf("%v: got %v", err, got)
		}
	}
}
