package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

// InForeground reports whether a file is a terminal that this process may read. A
// read by a process in the background would stop it.
func InForeground(file *os.File) bool {
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
