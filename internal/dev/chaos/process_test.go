package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// process is a child that the test may kill, and that cannot outlive the test.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func start(t *testing.T, env []string, program string, args ...string) *process {
	t.Helper()
	dir, kept := logDirs[t]
	if !kept {
		dir = t.TempDir()
	}
	log, err := os.CreateTemp(dir, "log")
	check(t, err)
	defer log.Close()
	p := &process{t: t, cmd: exec.Command(program, args...), log: log.Name(), exited: make(chan struct{})}
	p.cmd.Env = env
	p.cmd.Stdout, p.cmd.Stderr = log, log
	check(t, p.cmd.Start())
	if kept {
		p.log = filepath.Join(dir, fmt.Sprintf("%s-%d.log", filepath.Base(program), p.cmd.Process.Pid))
		check(t, os.Rename(log.Name(), p.log))
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.output(); t.Failed() && !kept && text != "" {
			t.Logf("log of process %d:\n%s", p.cmd.Process.Pid, text[max(len(text)-4000, 0):])
		}
	})
	return p
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) } // it may have exited

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// dumpStacks ends the process, with every goroutine's stack in its log.
func (p *process) dumpStacks() {
	p.signal(syscall.SIGCONT)
	p.signal(syscall.SIGABRT)
	<-p.exited
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// says waits for text in the log.
func (p *process) says(text string) *process {
	p.t.Helper()
	eventually(p.t, "a log line with "+text, func() bool { return !p.alive() || strings.Contains(p.output(), text) })
	if !strings.Contains(p.output(), text) {
		p.t.Fatalf("the process exited without saying %q", text)
	}
	return p
}

// exits waits for a clean exit.
func (p *process) exits() {
	p.t.Helper()
	receive(p.t, "the process to exit", p.exited)
	if !p.cmd.ProcessState.Success() {
		p.t.Fatalf("the process ended with %s", p.cmd.ProcessState)
	}
}
