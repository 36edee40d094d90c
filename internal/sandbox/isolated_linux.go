package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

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

	first, err := s.firstProcessFor(cmd, &layout.base)
	if err != nil {
		return 0, explain(err, s.dir, readHostFacts())
	}
	defer func() {
		first.close()
		output.take(&first.output)
	}()
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	defer context.AfterFunc(ctx, first.kill)()
	first.sendBase(&layout.base)
	handles, err := first.launch(&layout.plan)
	if err != nil {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return 0, explain(err, s.dir, readHostFacts())
	}
	// Blind tests are mostly a job's last commands, and one that keeps HOME changes the next one's base.
	if !cmd.Blind && !cmd.Keep.home() {
		s.standby.start(cmd.Network, &layout.base)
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
	stopWatching := meter.watch(ctx, kill)
	disarm := func() {}
	if cmd.Tripwire != "" {
		disarm = watchTripwire(ctx, handles[len(handles)-1], kill)
	}

	<-first.ended
	stopWatching()
	disarm()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err := meter.checkDisk(); err != nil {
		return 0, err
	}
	return exitCode(first.process.ProcessState), s.keep(layout.keeps)
}

// firstProcessFor returns the process that is standing by if that can serve, and else a new one.
func (s *Session) firstProcessFor(cmd Command, base *pid1.Base) (*firstProcess, error) {
	if len(cmd.Stdin) > 0 { // one that stands by has no input
		return startFirst(cmd.Network, cmd.Stdin)
	}
	if waiting := s.standby.take(); waiting != nil {
		if waiting.canServe(base) {
			return waiting, nil
		}
		waiting.close()
	}
	return startFirst(cmd.Network, nil)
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
