package pid1

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Capabilities are what the first process needs, within its own user namespace.
var Capabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE, unix.CAP_SETPCAP, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE,
	// Overlay copies files up with the rights of whoever mounted it.
	unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID, unix.CAP_MKNOD,
}

// confine sets up what the command inherits from this thread, and puts this
// process out of the command's reach.
func confine(plan *Plan) error {
	resetSignals()
	err := errors.Join(
		closeInheritedOnExec(),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
		lowerLimit(unix.RLIMIT_FSIZE, uint64(plan.MaxFileBytes)),
		lowerLimit(unix.RLIMIT_NPROC, uint64(plan.MaxTasks)),
		withholdCapabilities(),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		filterCalls(),
	)
	if err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	return nil
}

// resetSignals removes Go's handlers. The kernel drops a signal sent to PID 1
// from inside its namespace unless it has one.
func resetSignals() {
	var defaultAction [8]uint64 // a zeroed struct sigaction, on any architecture
	for signal := uintptr(1); signal <= 64; signal++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
	}
}

// closeInheritedOnExec covers descriptors that the worker's own parent left open.
func closeInheritedOnExec() error {
	return unix.CloseRange(controlFD, ^uint(0)>>1, unix.CLOSE_RANGE_CLOEXEC)
}

func lowerLimit(resource int, value uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil || value == 0 {
		return err
	}
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit.Cur, value), Max: min(limit.Max, value)})
}

// withholdCapabilities empties the sets that survive exec. This process keeps
// its own, which is one more reason why the command cannot trace it.
func withholdCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break
		}
		if err != nil {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0 // which empties the ambient set too
	return unix.Capset(&header, &sets[0])
}

// filterCalls refuses the ways to the host that no namespace closes: the
// kernel's keyrings, vsock, and io_uring, which could open a vsock unseen.
func filterCalls() error {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil
	}
	const (
		numberAt, archAt, firstArgumentAt = 0, 4, 16 // in struct seccomp_data
		x32Calls                          = 1 << 30
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
	}
	refuse := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}

	program := []unix.SockFilter{
		load(archAt), jump(unix.BPF_JEQ, arch, 1, 0), refuse,
		load(numberAt), jump(unix.BPF_JGE, x32Calls, 0, 1), refuse,
	}
	for _, call := range []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP} {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 1), refuse)
	}
	program = append(program,
		jump(unix.BPF_JEQ, unix.SYS_SOCKET, 0, 3), load(firstArgumentAt), jump(unix.BPF_JEQ, unix.AF_VSOCK, 0, 1), refuse, allow)

	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return errno
	}
	return nil
}
