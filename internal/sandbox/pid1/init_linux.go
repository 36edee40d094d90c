package pid1

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	controlFD = 3
	// cannotRun is the shell's status for a command that it could not start.
	cannotRun = 126
)

// Init functions run locked to the main thread. Confinement relies on that:
// it changes one thread, and the command is forked from the same one.
func init() {
	if len(os.Args) == 1 && os.Args[0] == Name && os.Getpid() == 1 {
		unix.Exit(run())
	}
}

func run() int {
	control := os.NewFile(controlFD, "control")
	decoder := gob.NewDecoder(control)
	var base Base
	if decoder.Decode(&base) != nil {
		return 1 // the worker is gone
	}
	root, handles, err := buildBase(&base)
	var plan Plan
	if decoder.Decode(&plan) != nil { // the worker listens for an error only after it has sent this
		return 1
	}
	if err == nil {
		handles, err = prepare(root, handles, &plan)
	}
	if err == nil {
		err = unix.Sendmsg(controlFD, []byte(Ready), unix.UnixRights(handles...), nil, 0)
	}
	if err != nil {
		_, _ = control.WriteString(err.Error())
		return 1
	}
	_ = control.Close()
	return supervise(&plan)
}

// buildBase returns the root so far, and the first descriptors that go with Ready.
func buildBase(base *Base) (*builder, []int, error) {
	root, handles, err := beginRoot(base)
	if err != nil {
		return nil, nil, err
	}
	if err := unix.Sethostname([]byte("sandbox")); err != nil {
		return nil, nil, fmt.Errorf("set the host name: %w", err)
	}
	if base.Loopback {
		if err := raiseLoopback(); err != nil {
			return nil, nil, fmt.Errorf("bring up loopback: %w", err)
		}
	}
	return root, handles, nil
}

// prepare builds the rest of the sandbox, and adds to handles the other descriptors that go with Ready.
func prepare(root *builder, handles []int, plan *Plan) ([]int, error) {
	if err := root.finish(plan.Steps); err != nil {
		return nil, err
	}
	for _, port := range plan.Ports {
		fd, err := listen(port)
		if err != nil {
			return nil, fmt.Errorf("listen on port %d: %w", port, err)
		}
		handles = append(handles, fd)
	}
	if plan.Tripwire != "" {
		fd, err := lease(plan.Tripwire)
		if err != nil {
			return nil, fmt.Errorf("watch %s: %w", plan.Tripwire, err)
		}
		handles = append(handles, fd)
	}
	return handles, confine(plan)
}

// supervise starts the command, reaps orphans, and returns the command's status.
func supervise(plan *Plan) int {
	pid, err := syscall.ForkExec(plan.Args[0], plan.Args, &syscall.ProcAttr{
		Dir:   plan.Dir,
		Env:   plan.Env,
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		fmt.Fprintf(os.Stderr, "code-runner: cannot start the command in %s: %v\n", plan.Dir, err)
		return cannotRun
	}
	for {
		var status unix.WaitStatus
		ended, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return cannotRun
		case ended != pid:
		case status.Signaled():
			return 128 + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}

// lease opens a file so that whoever opens it next must wait for the descriptor's
// holder. Where the kernel grants no lease, it looks to the holder as if someone had.
func lease(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	}
	return fd, err
}

func closeFD(fd int) { _ = unix.Close(fd) }
