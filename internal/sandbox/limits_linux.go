package sandbox

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/sandbox/pid1"
)

const (
	sampleEvery = 100 * time.Millisecond
	// restFactor spaces out a costly measurement, to a twentieth of one core.
	restFactor = 20
	// taskHeadroom lets the meter see a command pass the limit before the kernel refuses it.
	taskHeadroom = 64
	// reservedPIDs are the low numbers, which the kernel does not hand out twice.
	reservedPIDs = 300
)

// setKernelLimits sets the hard stops that hold between the meter's samples.
func setKernelLimits(base *pid1.Base, plan *pid1.Plan, limits config.Limits) {
	plan.MaxFileBytes = int64(limits.Scratch)
	base.StageBytes = stageBytes(limits)
	if limits.Processes == 0 {
		return
	}
	if kernelAtLeast(5, 14) { // before that, it counted all of the user's processes
		plan.MaxTasks = limits.Processes + taskHeadroom
	}
	if kernelAtLeast(6, 14) { // before that, pid_max was the whole host's
		base.MaxPID = limits.Processes + taskHeadroom + reservedPIDs
	}
}

// stageBytes is the size of the in-memory scratch space, which both limits bound.
func stageBytes(limits config.Limits) int64 {
	if limits.Memory == 0 || limits.Scratch == 0 {
		return int64(max(limits.Memory, limits.Scratch))
	}
	return int64(min(limits.Memory, limits.Scratch))
}

// meter measures a running command against the limits.
type meter struct {
	limits      config.Limits
	proc, stage *os.File // the sandbox's /proc and in-memory scratch space
	folders     []string // where it writes on disk
}

// watch calls exceeded once the command passes a limit.
func (m *meter) watch(ctx context.Context, exceeded func(error)) (stop func()) {
	sampling := func(check func() error, longestRest time.Duration) func(context.Context) {
		return func(ctx context.Context) {
			rest := sampleEvery
			for retry.Sleep(ctx, rest) == nil {
				start := time.Now()
				if err := check(); err != nil {
					exceeded(err)
					return
				}
				rest = min(max(sampleEvery, restFactor*time.Since(start)), longestRest)
			}
		}
	}
	return background.Start(ctx, sampling(m.checkProcesses, time.Second), sampling(m.checkDisk, 5*time.Second))
}

// checkProcesses checks both the number of tasks and their memory.
func (m *meter) checkProcesses() error {
	pids := m.pids()
	var tasks, memory int64
	for _, pid := range pids {
		status := m.read(pid + "/status")
		tasks += field(status, "Threads")
		memory += (field(status, "RssAnon") + field(status, "RssShmem") + field(status, "VmSwap")) << 10
	}
	if m.limits.Processes > 0 && tasks > int64(m.limits.Processes) {
		return &limitError{"processes", "processes", strconv.Itoa(m.limits.Processes)}
	}
	if m.limits.Memory > 0 && memory > int64(m.limits.Memory) && m.exactMemory(pids) > int64(m.limits.Memory) {
		return &limitError{"memory", "memory", m.limits.Memory.String()}
	}
	return nil
}

// exactMemory counts a page that processes share only once. It is slow.
func (m *meter) exactMemory(pids []string) (bytes int64) {
	for _, pid := range pids {
		rollup := m.read(pid + "/smaps_rollup")
		bytes += (field(rollup, "Pss_Anon") + field(rollup, "Pss_Shmem") + field(rollup, "SwapPss")) << 10
	}
	return bytes
}

func (m *meter) checkDisk() error {
	var used int64
	var stage unix.Statfs_t
	if unix.Fstatfs(int(m.stage.Fd()), &stage) == nil {
		used = int64(stage.Blocks-stage.Bfree) * stage.Bsize
	}
	if m.limits.Memory > 0 && used >= int64(m.limits.Memory) && m.limits.Memory != m.limits.Scratch {
		return &limitError{"memory", "memory", m.limits.Memory.String() + ", which /tmp and HOME count against"}
	}
	if m.limits.Scratch == 0 {
		return nil
	}
	for _, folder := range m.folders {
		used += diskUsage(folder)
	}
	if used >= int64(m.limits.Scratch) {
		return &limitError{"disk", "scratch", m.limits.Scratch.String()}
	}
	return nil
}

// diskUsage counts a file with several names once, and an empty one as a block.
func diskUsage(folder string) (bytes int64) {
	linked := map[uint64]bool{}
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // files come and go while the command runs
		}
		if info, err := entry.Info(); err == nil {
			if stat, ok := info.Sys().(*syscall.Stat_t); ok && !linked[stat.Ino] {
				bytes += max(stat.Blocks*512, 4096)
				if stat.Nlink > 1 {
					linked[stat.Ino] = true
				}
			}
		}
		return nil
	})
	return bytes
}

// pids lists the command's processes, without the sandbox's own PID 1.
func (m *meter) pids() (pids []string) {
	folder, err := m.open(".")
	if err != nil {
		return nil
	}
	defer closeAll(folder)
	names, _ := folder.Readdirnames(-1)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid > 1 {
			pids = append(pids, name)
		}
	}
	return pids
}

func (m *meter) open(name string) (*os.File, error) {
	fd, err := unix.Openat(int(m.proc.Fd()), name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// read returns nothing for a process that has ended.
func (m *meter) read(name string) string {
	file, err := m.open(name)
	if err != nil {
		return ""
	}
	defer closeAll(file)
	text, _ := io.ReadAll(file)
	return string(text)
}

// field finds the number in a line such as "RssAnon:  120 kB".
func field(text, name string) int64 {
	_, rest, _ := strings.Cut(text, "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 10, 64)
	return value
}

var kernelVersion = sync.OnceValue(func() (version [2]int) {
	var name unix.Utsname
	if unix.Uname(&name) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &version[0], &version[1])
	}
	return version
})

func kernelAtLeast(major, minor int) bool {
	version := kernelVersion()
	return version[0] > major || version[0] == major && version[1] >= minor
}
