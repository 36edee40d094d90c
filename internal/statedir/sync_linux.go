package statedir

import (
	"os"

	"golang.org/x/sys/unix"
)

// SyncDisk is [Sync] for all that has been written to the disk of dir.
func SyncDisk(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(folder.Fd())))
}
