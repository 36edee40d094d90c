//go:build !linux

package statedir

import "syscall"

// SyncDisk is [Sync] for all that has been written to any disk, as this system cannot name one.
func SyncDisk(string) error { return syscall.Sync() }
