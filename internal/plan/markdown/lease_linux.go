package markdown

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// holdOffWriters makes whoever opens the file wait until it is closed, so that no
// save in place comes between a read and a write. The kernel refuses while another
// has the file open: an editor soon closes it, and a pager is not waited for.
func holdOffWriters(file *os.File) (held bool) {
	for range markTries {
		if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); !errors.Is(err, unix.EAGAIN) {
			return err == nil
		}
		time.Sleep(saveTime)
	}
	return false
}
