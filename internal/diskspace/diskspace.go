// Package diskspace asks the kernel whether a folder can be written, now or
// throughout some piece of work.
package diskspace

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/text"
)

// ErrCannotWrite is wrapped by each error of this package.
var ErrCannotWrite = errors.New("this host cannot write")

// Amount is room on a disk.
type Amount struct{ Bytes, Files int64 }

// nearlyNone is the room under which a disk counts as full. File systems refuse
// writes a little before they report none.
var nearlyNone = Amount{Bytes: 256 << 10, Files: 4}

// probeBytes is more than a file system keeps in an inode.
const probeBytes = 16 << 10

// Measure returns the room on the disk of dir, as df shows it, and that disk's size.
// What the file system does not count is without limit.
func Measure(dir string) (free, total Amount) {
	free = Amount{Bytes: math.MaxInt64, Files: math.MaxInt64}
	total = free
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil {
		return free, total
	}
	if disk.Blocks > 0 {
		free.Bytes = product(disk.Bavail, uint64(disk.Bsize))
		total.Bytes = product(disk.Blocks, uint64(disk.Bsize))
	}
	if disk.Files > 0 {
		free.Files = product(disk.Ffree, 1)
		total.Files = product(disk.Files, 1)
	}
	return free, total
}

// Volumes returns the first folder, and each later one that exists and is on yet another disk.
func Volumes(dirs ...string) []string {
	var volumes []string
	var seen []unix.Stat_t
	for i, dir := range dirs {
		var info unix.Stat_t
		exists := unix.Stat(dir, &info) == nil
		sameDisk := func(other unix.Stat_t) bool { return other.Dev == info.Dev }
		if i == 0 || exists && !slices.ContainsFunc(seen, sameDisk) {
			volumes = append(volumes, dir)
			seen = append(seen, info)
		}
	}
	return volumes
}

// product does not overflow, though some network file systems report the largest number that they can.
func product(count, size uint64) int64 {
	if size == 0 || count > math.MaxInt64/size {
		return math.MaxInt64
	}
	return int64(count * size)
}

// Check returns an error unless the disk of dir has that much room and takes a small
// file there. Only a write shows a quota, or a disk that has turned read-only.
func Check(dir string, need Amount) error {
	free, _ := Measure(dir)
	if err := shortage(dir, free, need); err != nil {
		return err
	}
	return Try(dir, probeBytes)
}

func shortage(dir string, free, need Amount) error {
	switch {
	case free.Bytes < need.Bytes:
		return fmt.Errorf("%w to %s: its disk is full, with %d KiB free where %d KiB are needed", ErrCannotWrite, dir, free.Bytes>>10, need.Bytes>>10)
	case free.Files < need.Files:
		return fmt.Errorf("%w to %s: its disk is full, with %d inodes free where %d are needed", ErrCannotWrite, dir, free.Files, need.Files)
	}
	return nil
}

// Try writes a file of that size in dir, and deletes it. It reports only what is the
// fault of the disk or the folder, and not of this process.
func Try(dir string, bytes int64) error {
	file, err := os.CreateTemp(dir, ".probe-*")
	if err == nil {
		_ = os.Remove(file.Name())
		zeros := make([]byte, min(bytes, 1<<20))
		for left := bytes; left > 0 && err == nil; left -= int64(len(zeros)) {
			_, err = file.Write(zeros[:min(left, int64(len(zeros)))])
		}
		err = errors.Join(err, file.Close())
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	if slices.Contains(refusals, errno) || slices.Contains([]syscall.Errno{unix.EIO, unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.EPERM}, errno) {
		return fmt.Errorf("%w to %s: %w", ErrCannotWrite, dir, errno)
	}
	return nil
}

// refusals are the kernel's answers to a write for which a disk has no room.
var refusals = []syscall.Errno{unix.ENOSPC, unix.EDQUOT, unix.EROFS}

// fullWords are how programs tell of a full disk.
var fullWords = []string{"o space left on device", "ENOSPC", "disk is full"}

// refusedWords are how git tells of the other refusals, or of a write whose cause it leaves out.
// A sandboxed command meets these on a healthy host, so they do not count in its output.
var refusedWords = []string{"quota exceeded", "ead-only file system", "unable to write file", "unable to write new", "couldn't write"}

// Refused reports whether err is that of a write to a disk that is full, over quota or read-only.
// The write may be this process's own, or that of git on this host, which leaves only words.
func Refused(err error) bool {
	if err == nil {
		return false
	}
	if errors.Is(err, ErrCannotWrite) {
		return true
	}
	if _, fromKernel := errors.AsType[syscall.Errno](err); fromKernel {
		return slices.ContainsFunc(refusals, func(errno syscall.Errno) bool { return errors.Is(err, errno) })
	}
	return Mentioned(err.Error()) || text.HasAny(err.Error(), refusedWords...)
}

// Mentioned reports whether a command's output holds the system's words for a full disk.
// Anyone can print those, so alone they prove nothing.
func Mentioned(output string) bool { return text.HasAny(output, fullWords...) }
