package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// hostFacts are the settings that commonly stop a sandbox.
type hostFacts struct {
	oldKernel, apparmorRestricts, namespacesOff, inContainer bool
}

func readHostFacts() hostFacts {
	setting := func(name string) string { return strings.TrimSpace(readText("/proc/sys/" + name)) }
	return hostFacts{
		oldKernel:         !kernelAtLeast(5, 12),
		apparmorRestricts: setting("kernel/apparmor_restrict_unprivileged_userns") == "1" && os.Geteuid() != 0,
		namespacesOff:     setting("user/max_user_namespaces") == "0" || setting("kernel/unprivileged_userns_clone") == "0" && os.Geteuid() != 0,
		inContainer:       hostpath.Exists("/.dockerenv") || hostpath.Exists("/run/.containerenv") || os.Getenv("KUBERNETES_SERVICE_HOST") != "",
	}
}

// explain adds the likely cause and its fix to a failure to build the sandbox.
// PID 1's errors arrive as text.
func explain(err error, scratchDir string, facts hostFacts) error {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	because := func(cause, fix string) error {
		return hostLacks(fix+", "+orModeNone, "%s (%w)", cause, err)
	}
	refused := says(unix.EPERM.Error()) || says(unix.EACCES.Error()) || says(unix.ENOSYS.Error())
	switch {
	case facts.oldKernel:
		return because("the kernel is older than Linux 5.12", "upgrade it")
	case says("mount the overlay"):
		return cmp.Or(checkScratch(scratchDir), err)
	case says("create namespaces") && (facts.namespacesOff || says(unix.ENOSPC.Error())):
		return because("user namespaces are switched off or used up",
			"run `sudo sysctl -w user.max_user_namespaces=16384` (and kernel.unprivileged_userns_clone=1, where that exists)")
	case refused && facts.inContainer:
		return because("this container forbids user namespaces or mounts in them",
			"start it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined` and a volume for the state directory")
	case refused && facts.apparmorRestricts:
		program, _ := os.Executable()
		return because("AppArmor restricts user namespaces, as it does by default from Ubuntu 24.04",
			fmt.Sprintf("put `abi <abi/4.0>, profile code-runner %q flags=(unconfined) { userns, }` in /etc/apparmor.d/code-runner and run `sudo apparmor_parser -r /etc/apparmor.d/code-runner`", program))
	case refused:
		return because("the host refuses user namespaces or mounts in them",
			"allow them (under systemd, drop RestrictNamespaces, SystemCallFilter, ProtectKernelTunables and ProtectProc from the unit)")
	}
	return err
}

// checkScratch reports a folder whose file system cannot take overlay's writes.
func checkScratch(dir string) error {
	var info unix.Statfs_t
	if err := unix.Statfs(dir, &info); err != nil {
		return err
	}
	kind := map[uint32]string{
		unix.OVERLAYFS_SUPER_MAGIC: "overlayfs, as a container's own files are",
		unix.NFS_SUPER_MAGIC:       "NFS",
		unix.FUSE_SUPER_MAGIC:      "a FUSE file system",
		unix.V9FS_MAGIC:            "9p",
		unix.SMB2_SUPER_MAGIC:      "SMB",
		unix.CIFS_SUPER_MAGIC:      "SMB",
		unix.ECRYPTFS_SUPER_MAGIC:  "eCryptfs",
	}[uint32(info.Type)]
	if kind == "" && unix.Setxattr(dir, "user.code-runner", []byte("1"), 0) != nil {
		kind = "a file system without extended attributes"
	}
	if kind == "" {
		return nil
	}
	return hostLacks("set state_dir (or --state-dir) to a folder on ext4, XFS or Btrfs; in a container, use a volume",
		"copy-on-write layers cannot be kept in %s, which is on %s", dir, kind)
}

func (s *Sandbox) describeLimits() []Finding {
	limits := s.cfg.Limits
	memory, processes, scratch := "none", "none", "none"
	if limits.Memory > 0 {
		memory = limits.Memory.String() + " a command, by sampling: a fast allocation overshoots before it is killed"
	}
	if limits.Processes > 0 {
		processes = fmt.Sprintf("%d a command with threads, by sampling", limits.Processes)
		if kernelAtLeast(6, 14) || kernelAtLeast(5, 14) && os.Geteuid() != 0 {
			processes += ", and the kernel refuses more soon after"
		} else {
			processes += " alone, so a fork bomb overshoots: the kernel helps from Linux 5.14, or 6.14 for root"
		}
	}
	if limits.Scratch > 0 {
		scratch = limits.Scratch.String() + " a command: the kernel caps /tmp and each file, and the total is sampled, so it can overshoot"
	}
	return []Finding{
		{Name: "memory limit", Detail: memory},
		{Name: "process limit", Detail: processes},
		{Name: "scratch limit", Detail: scratch},
	}
}
