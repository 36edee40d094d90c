package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/sandbox/pid1"
)

// insideID is the command's user and group. It is not 0, which initdb and others refuse.
const insideID = 1000

// runIsolated runs the command in new namespaces. The error is the cause of
// ctx's end, a *limitError, ErrTripped, or why the sandbox could not be built.
func (s *Session) runIsolated(ctx context.Context, cmd Command, scratch string, output *capture) (int, error) {
	forwards := newForwarder(ctx)
	defer forwards.close()
	var inside []Forward
	if !cmd.Network {
		inside = s.box.forwards(cmd)
	} else if err := forwards.serveOnHost(cmd.Forward); err != nil {
		return 0, err
	}
	layout, err := s.layOut(cmd, scratch, inside)
	if err != nil {
		return 0, err
	}

	// The kernel sends Pdeathsig when the starting thread ends, so hold on to it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	process := exec.CommandContext(ctx, "/proc/self/exe")
	process.Args = []string{pid1.Name}
	process.Env = []string{"GOMAXPROCS=1", "GOGC=off"}
	process.Dir = "/"
	process.SysProcAttr = namespaces(cmd.Network)
	drain, err := attach(process, cmd.Stdin, output)
	if err != nil {
		return 0, err
	}
	defer drain(time.Minute) // the streams close with the namespace
	handles, err := launch(process, &layout.plan)
	if err != nil {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return 0, explain(err, s.dir, readHostFacts())
	}
	defer closeAll(handles...)
	for i, forward := range inside {
		if listener, err := net.FileListener(handles[2+i]); err != nil {
			kill(fmt.Errorf("forward port %d: %w", forward.Port, err))
		} else {
			forwards.serve(listener, forward)
		}
	}
	meter := &meter{limits: s.box.cfg.Limits, proc: handles[0], stage: handles[1], folders: layout.written}
	stopWatching := meter.watch(kill)
	disarm := func() {}
	if cmd.Tripwire != "" {
		disarm = watchTripwire(handles[len(handles)-1], kill)
	}

	// PID 1 cannot be reaped before everything else in its namespace is gone.
	_ = process.Wait()
	stopWatching()
	disarm()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err := meter.checkDisk(); err != nil {
		return 0, err
	}
	return exitCode(process.ProcessState), s.keep(layout.keeps)
}

// forwards lists the ports inside. The command's own win over services.
func (s *Sandbox) forwards(cmd Command) []Forward {
	all := slices.Clone(cmd.Forward)
	for _, service := range s.services {
		if !slices.ContainsFunc(all, func(f Forward) bool { return f.Port == service.Port }) {
			all = append(all, service)
		}
	}
	return all
}

func namespaces(network bool) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: insideID, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: insideID, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: pid1.Capabilities,
		Pdeathsig:   syscall.SIGKILL,
		Setsid:      true, // away from the terminal and its Ctrl-C
	}
	if !network {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	if mapsEveryone() {
		// PID 1 can then mount layers from other users' folders, as root expects.
		everyone := []syscall.SysProcIDMap{
			{ContainerID: insideID, HostID: 0, Size: 1},
			{ContainerID: 0, HostID: insideID, Size: 1},
			{ContainerID: 1, HostID: 1, Size: insideID - 1},
			{ContainerID: insideID + 1, HostID: insideID + 1, Size: 1<<31 - 1 - insideID},
		}
		attr.UidMappings = everyone
		attr.GidMappings = everyone
		attr.GidMappingsEnableSetgroups = true
		attr.Credential = &syscall.Credential{Uid: insideID, Gid: insideID} // drops root's other groups
	}
	return attr
}

// mapsEveryone reports whether this process is the host's root, with the right to map any id.
var mapsEveryone = sync.OnceValue(func() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&needed == needed && os.Geteuid() == 0 && os.Getegid() == 0 &&
		slices.Equal(strings.Fields(readText("/proc/self/uid_map")), []string{"0", "0", "4294967295"})
})

// launch starts PID 1 and waits until it has built the sandbox. It returns the
// descriptors that come with pid1.Ready. After an error no process is left.
func launch(process *exec.Cmd, plan *pid1.Plan) ([]*os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer closeAll(ours)
	process.ExtraFiles = []*os.File{theirs}
	err = process.Start()
	closeAll(theirs)
	if err != nil {
		return nil, fmt.Errorf("create namespaces: %w", err)
	}
	handles, err := handshake(ours, plan)
	if err != nil {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	return handles, err
}

func handshake(control *os.File, plan *pid1.Plan) ([]*os.File, error) {
	if err := gob.NewEncoder(control).Encode(plan); err != nil {
		return nil, fmt.Errorf("send the plan: %w", err)
	}
	want := 2 + len(plan.Ports)
	if plan.Tripwire != "" {
		want++
	}
	reply := make([]byte, len(pid1.Ready))
	rights := make([]byte, unix.CmsgSpace(4*want))
	var n, rightsLen int
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		n, rightsLen, _, _, err = unix.Recvmsg(int(control.Fd()), reply, rights, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil || n == 0 {
		return nil, errors.New("its first process ended without a word")
	}
	if string(reply) != pid1.Ready {
		rest, _ := io.ReadAll(control)
		return nil, errors.New(string(reply) + string(rest))
	}
	var handles []*os.File
	if messages, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(messages) == 1 {
		fds, _ := unix.ParseUnixRights(&messages[0])
		for _, fd := range fds {
			handles = append(handles, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	if len(handles) != want {
		closeAll(handles...)
		return nil, errors.New("the worker is out of file descriptors; raise its limit (ulimit -n)")
	}
	return handles, nil
}
