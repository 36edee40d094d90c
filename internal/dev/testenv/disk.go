package testenv

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const ownMounts = "CODE_RUNNER_TEST_OWN_MOUNTS"

// InOwnMounts reports whether the test runs in a mount namespace of its own. If it
// does not, InOwnMounts runs it again in one, and the caller has only to return.
func InOwnMounts(t *testing.T) bool {
	t.Helper()
	if HasOwnMounts() {
		return true
	}
	NeedTool(t, "unshare", "mount", "umount")
	again := exec.CommandContext(t.Context(), "unshare", append(unshareFlags(), os.Args[0], "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")...)
	again.Env = append(os.Environ(), ownMounts+"=1")
	if out, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
	return false
}

// HasOwnMounts reports whether this process has been given a mount namespace of its own.
func HasOwnMounts() bool { return os.Getenv(ownMounts) != "" }

// EnterOwnMounts starts this process afresh in a mount namespace of its own, with the same
// arguments and output. It is for a TestMain, and returns only if it is in one already or cannot be.
func EnterOwnMounts() error {
	if HasOwnMounts() {
		return nil
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	args := slices.Concat([]string{unshare}, unshareFlags(), os.Args)
	return syscall.Exec(unshare, args, append(os.Environ(), ownMounts+"=1"))
}

func unshareFlags() []string {
	flags := []string{"--mount", "--propagation=private"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-root-user")
	}
	return flags
}

// Disk is a small file system that lasts as long as a test.
type Disk struct {
	Dir string
	t   *testing.T
}

// NewDisk mounts a tmpfs with options such as size=8m. It needs [InOwnMounts].
func NewDisk(t *testing.T, options string) *Disk {
	t.Helper()
	if !HasOwnMounts() {
		t.Fatal("a test may mount only in a namespace of its own: call InOwnMounts first")
	}
	d := &Disk{Dir: t.TempDir(), t: t}
	d.run("mount", "-n", "-t", "tmpfs", "-o", options, "tmpfs", d.Dir)
	t.Cleanup(func() { d.run("umount", "-n", "-l", d.Dir) })
	return d
}

// Show mounts a folder of the disk at another path too, which it makes if need be.
func (d *Disk) Show(folder, at string) {
	d.t.Helper()
	d.run("mkdir", "-p", at)
	d.run("mount", "-n", "--bind", folder, at)
	d.t.Cleanup(func() { d.run("umount", "-n", "-l", at) })
}

// Remount changes the disk's options, such as to ro.
func (d *Disk) Remount(options string) { d.run("mount", "-n", "-o", "remount,"+options, d.Dir) }

// Fill leaves only that many bytes free, until [Disk.Free].
func (d *Disk) Fill(leave int64) {
	d.t.Helper()
	d.Free()
	var disk syscall.Statfs_t
	err := syscall.Statfs(d.Dir, &disk)
	if err == nil {
		err = os.WriteFile(d.filler(), make([]byte, int64(disk.Bavail)*int64(disk.Bsize)-leave), 0o600) //nolint:unconvert // the types vary by system
	}
	isFullAsAsked := leave == 0 && errors.Is(err, syscall.ENOSPC) // the code under test may have taken some room meanwhile
	if err != nil && !isFullAsAsked {
		d.t.Error(err)
	}
}

// Free undoes [Disk.Fill].
func (d *Disk) Free() { _ = os.Remove(d.filler()) }

func (d *Disk) filler() string { return filepath.Join(d.Dir, "filler") }

func (d *Disk) run(program string, args ...string) {
	d.t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil { //nolint:noctx // it also runs in a clean-up
		d.t.Fatalf("%s %s: %v: %s", program, strings.Join(args, " "), err, out)
	}
}
