package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/sandbox/pid1"
)

// firstProcess is the PID 1 of one sandbox. It is sent a base and then a plan, and
// serves one command. It must be closed.
type firstProcess struct {
	network bool
	base    *pid1.Base // once it has been sent

	process *exec.Cmd
	control *os.File
	encoder *gob.Encoder
	output  capture
	drain   func(limit time.Duration)
	ended   chan struct{}
}

// startFirst makes the namespaces. After an error no process is left.
func startFirst(network bool, stdin []byte) (*firstProcess, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer closeAll(theirs)
	p := &firstProcess{network: network, control: ours, encoder: gob.NewEncoder(ours), ended: make(chan struct{})}
	p.process = &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{pid1.Name}, Env: []string{"GOMAXPROCS=1", "GOGC=off"}, Dir: "/",
		ExtraFiles: []*os.File{theirs}, SysProcAttr: namespaces(network),
	}
	p.drain, err = attach(p.process, stdin, &p.output)
	if err != nil {
		closeAll(ours)
		return nil, err
	}
	started := make(chan error)
	go p.live(started)
	if err := <-started; err != nil {
		p.close()
		return nil, fmt.Errorf("create namespaces: %w", err)
	}
	return p, nil
}

// live holds on to one thread for the process's whole life, since
// the kernel sends Pdeathsig when the starting thread ends.
func (p *firstProcess) live(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.ended)
	err := p.process.Start()
	started <- err
	if err == nil {
		// PID 1 cannot be reaped before everything else in its namespace is gone.
		_ = p.process.Wait()
	}
}

// kill ends every process of the sandbox, and does not wait for that.
func (p *firstProcess) kill() {
	if p.process.Process != nil {
		_ = p.process.Process.Kill()
	}
}

// close returns once every process is gone, and their output is complete.
func (p *firstProcess) close() {
	p.kill()
	<-p.ended
	p.drain(time.Minute) // the streams close with the namespace
	closeAll(p.control)
}

// canServe reports whether the process is alive, and has built nothing but what a command with this base needs.
func (p *firstProcess) canServe(base *pid1.Base) bool {
	select {
	case <-p.ended:
		return false
	default:
		return p.network != base.Loopback && (p.base == nil || reflect.DeepEqual(p.base, base))
	}
}

// sendBase has the process start to build, unless it has. A failure shows in [firstProcess.launch].
func (p *firstProcess) sendBase(base *pid1.Base) {
	if p.base == nil {
		p.base = base
		_ = p.encoder.Encode(base)
	}
}

// launch waits until the process has built the rest of the sandbox, and is about to
// start the command. It returns the descriptors that come with pid1.Ready.
func (p *firstProcess) launch(plan *pid1.Plan) ([]*os.File, error) {
	if err := p.encoder.Encode(plan); err != nil {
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
		n, rightsLen, _, _, err = unix.Recvmsg(int(p.control.Fd()), reply, rights, unix.MSG_CMSG_CLOEXEC)
	}
	if err != nil || n == 0 {
		return nil, errors.New("its first process ended without a word")
	}
	if string(reply) != pid1.Ready {
		rest, _ := io.ReadAll(p.control)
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
