// Package statedir owns the state directory's format version, and the ways in
// which processes share it: file locks, and files that change all at once.
package statedir

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/coderunner/code-runner/internal/diskspace"
)

const (
	format   = "1"
	lockPoll = 5 * time.Millisecond
)

// Open creates the state directory if need be, checks that this release can
// read it, and returns its absolute path with links resolved.
func Open(dir string) (string, error) {
	if err := MakeDurably(dir); err != nil {
		return "", fmt.Errorf("create the state directory: %w; choose another with --state-dir", err)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	version, err := readFormat(filepath.Join(dir, "format"))
	if err != nil {
		return "", fmt.Errorf("use the state directory: %w; choose another with --state-dir", err)
	}
	if version != format {
		return "", fmt.Errorf("the state directory %s has format %q and this release reads format %s; upgrade code-runner, or choose another with --state-dir", dir, version, format)
	}
	return dir, nil
}

// readFormat returns the version in the marker file. One that is missing or holds no number,
// as after a power cut, is written again: each thing in the directory has a version of its own too.
func readFormat(marker string) (string, error) {
	found, err := os.ReadFile(marker)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	version := strings.TrimSpace(string(found))
	if _, err := strconv.ParseFloat(version, 64); err == nil {
		return version, nil
	}
	if err := WriteFile(marker, []byte(format+"\n")); !diskspace.Refused(err) { // a full disk is for each job to report
		return format, err
	}
	return format, nil
}

// Key turns any text into a short name that is safe in a path or a subject.
func Key(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// WriteFile replaces a file so that a reader, or a killed process, leaves the old
// content or the new. Only the owner can read it.
func WriteFile(path string, data []byte) error {
	return replace(path, data, func(*os.File) error { return nil })
}

// WriteDurably is [WriteFile] for what must also outlast a power cut. It keeps the
// mode of a file that exists.
func WriteDurably(path string, data []byte) error {
	err := replace(path, data, func(f *os.File) error {
		if old, err := os.Stat(path); err == nil {
			return errors.Join(f.Chmod(old.Mode().Perm()), f.Sync())
		}
		return f.Sync()
	})
	if err != nil {
		return err
	}
	return syncPath(filepath.Dir(path)) // which holds the new file's name
}

// MakeDurably creates a folder, and those above it, so that they outlast a power cut.
func MakeDurably(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MakeDurably(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncPath(parent)
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) { // which says that this file system syncs no folders
		return err
	}
	return nil
}

func replace(path string, data []byte, finish func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	err = errors.Join(err, finish(f), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// Lock waits until it is the only holder of the lock file at path. A lock ends
// with its process, and unlock may be called twice.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	lock := flock.New(path)
	return wait(ctx, lock, lock.TryLockContext)
}

// Share waits until no Lock is held on path, and keeps any from being taken.
func Share(ctx context.Context, path string) (unlock func(), err error) {
	lock := flock.New(path)
	return wait(ctx, lock, lock.TryRLockContext)
}

// TryLock is Lock without the wait.
func TryLock(path string) (unlock func(), ok bool) {
	lock := flock.New(path)
	ok, _ = lock.TryLock()
	return func() { _ = lock.Unlock() }, ok
}

// IsLocked reports whether someone holds the Lock on path. Looking can make a [TryLock] fail, but only delays a [Lock].
func IsLocked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Unlock()
	return err == nil && !free
}

func wait(ctx context.Context, lock *flock.Flock, try func(context.Context, time.Duration) (bool, error)) (func(), error) {
	if err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err != nil {
		return nil, err
	}
	if ok, err := try(ctx, lockPoll); !ok {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}
