package statedir

import (
	"errors"
	"io/fs"
	"sync"
	"syscall"
)

// Sync makes a few files and folders outlast a power cut, and passes over those that are
// not there. It asks for all at once, so that the disk can serve them with one flush.
func Sync(paths []string) error {
	errs := make([]error, len(paths))
	var all sync.WaitGroup
	for i, path := range paths {
		all.Go(func() {
			if err := syncPath(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				errs[i] = err
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}
