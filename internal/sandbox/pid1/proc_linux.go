package pid1

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// hostFacts are the entries of /proc that describe the host's boot, keys,
// kernel memory or other processes.
var hostFacts = []string{
	"acpi", "asound", "cmdline", "bootconfig", "kallsyms", "kcore", "key-users", "keys", "kmsg", "kpagecgroup", "kpagecount",
	"kpageflags", "latency_stats", "pagetypeinfo", "sched_debug", "scsi", "slabinfo", "timer_list", "vmallocinfo",
}

// mountProc gives the command a /proc that lists only its own processes. It
// ends up read-only, since the kernel lets a root worker's commands write the
// host's settings there even without capabilities.
func (b *builder) mountProc(maxPID int) (int, error) {
	proc := filepath.Join(b.root, "proc")
	if err := b.makeFolder(proc); err != nil {
		return 0, err
	}
	if err := unix.Mount("proc", proc, "proc", plainFlags|unix.MS_NOEXEC, "hidepid=ptraceable"); err != nil {
		return 0, err
	}
	settings := map[string]int{
		"self/oom_score_adj":           1000, // short of memory, the kernel ends commands before the worker
		"sys/user/max_user_namespaces": 0,    // a nested one would hand the command capabilities again
	}
	if maxPID > 0 {
		settings["sys/kernel/pid_max"] = maxPID
	}
	for name, value := range settings {
		err := os.WriteFile(filepath.Join(proc, name), []byte(strconv.Itoa(value)), 0)
		if err != nil && name == "sys/user/max_user_namespaces" { // the others only back up the worker's own checks
			return 0, err
		}
	}
	for _, name := range hostFacts {
		if err := b.mask(filepath.Join(proc, name)); err != nil {
			return 0, err
		}
	}
	fd, err := openFolder(proc)
	b.unsealed = append(b.unsealed, fd)
	return fd, err
}
