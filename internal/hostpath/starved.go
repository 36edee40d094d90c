package hostpath

import (
	"errors"
	"syscall"
)

// Starved reports whether err comes of a lack of descriptors or memory, and so says nothing of a file.
func Starved(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
