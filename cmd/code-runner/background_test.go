package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// startedProgram is a command that a script signals while it runs. Like a shell's
// job it has a process group of its own, which Ctrl-C reaches as a whole.
type startedProgram struct {
	cmd            *exec.Cmd
	stdout, stderr string // files
	ended          chan struct{}
	err            error
}

func cmdStart(ts *testscript.TestScript, neg bool, args []string) {
	closed := len(args) > 0 && args[0] == "-closed"
	if closed {
		args = args[1:]
	}
	usage(ts, !neg && len(args) > 0, "start [-closed] PROGRAM ARG...")
	b := &startedProgram{cmd: exec.Command(args[0], args[1:]...), ended: make(chan struct{})}
	b.cmd.Dir, b.cmd.SysProcAttr = ts.MkAbs("."), &syscall.SysProcAttr{Setpgid: true}
	// testscript gives out its variables only one by one, or to a program.
	ts.Check(ts.Exec("/bin/sh", "-c", `/usr/bin/env >"$WORK/.environment"`))
	b.cmd.Env = strings.Split(strings.TrimSpace(ts.ReadFile(ts.Getenv("WORK")+"/.environment")), "\n")

	open := func(name *string) *os.File {
		file, err := os.CreateTemp(ts.Getenv("WORK"), "output")
		ts.Check(err)
		ts.Defer(func() { file.Close() })
		*name = file.Name()
		return file
	}
	b.cmd.Stdout, b.cmd.Stderr = open(&b.stdout), open(&b.stderr)
	if closed {
		reader, writer, err := os.Pipe()
		ts.Check(err)
		reader.Close()
		defer writer.Close()
		b.cmd.Stdout, b.cmd.Stderr = writer, writer
	}
	ts.Check(b.cmd.Start())
	go func() {
		b.err = b.cmd.Wait()
		close(b.ended)
	}()
	ts.Defer(func() {
		if !isClosed(b.ended) {
			_ = syscall.Kill(-b.cmd.Process.Pid, syscall.SIGKILL)
			<-b.ended
		}
	})
	scenarioOf(ts).background = b
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func cmdAwait(ts *testscript.TestScript, neg bool, args []string) {
	s := scenarioOf(ts)
	const form = "await model | await stderr REGEXP | await [!]running TEXT | await output REGEXP PROGRAM ARG..."
	usage(ts, !neg && len(args) > 0, form)
	switch {
	case args[0] == "model":
		s.background.until(ts, true, func() bool { return isClosed(s.hung) })
	case args[0] == "stderr" && len(args) == 2:
		pattern := regexp.MustCompile(args[1])
		s.background.until(ts, true, func() bool { return pattern.MatchString(ts.ReadFile(s.background.stderr)) })
	case args[0] == "running" && len(args) == 2:
		s.background.until(ts, true, func() bool { return running(ts, args[1]) })
	case args[0] == "!running" && len(args) == 2:
		s.background.until(ts, false, func() bool { return !running(ts, args[1]) })
	case args[0] == "output" && len(args) > 2:
		pattern := regexp.MustCompile(args[1])
		s.background.until(ts, true, func() bool {
			ts.Check(ts.Exec(args[2], args[3:]...))
			return pattern.MatchString(ts.ReadFile("stdout"))
		})
	default:
		usage(ts, false, form)
	}
}

// until waits for a condition. If that needs the command alive, its end fails the wait at once.
func (b *startedProgram) until(ts *testscript.TestScript, needsCommand bool, condition func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		hopeless := needsCommand && isClosed(b.ended) || time.Now().After(deadline)
		if condition() {
			return
		}
		if hopeless {
			ts.Fatalf("it never happened\n[stdout]\n%s[stderr]\n%s", ts.ReadFile(b.stdout), ts.ReadFile(b.stderr))
		}
	}
}

func cmdSignal(ts *testscript.TestScript, neg bool, args []string) {
	signals := map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "KILL": syscall.SIGKILL}
	usage(ts, !neg && len(args) == 1 && signals[args[0]] != 0, "signal INT|TERM|HUP|KILL")
	ts.Check(syscall.Kill(-scenarioOf(ts).background.cmd.Process.Pid, signals[args[0]]))
}

func cmdFinish(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "finish STATUS|signal")
	b := scenarioOf(ts).background
	b.until(ts, false, func() bool { return isClosed(b.ended) })
	_, _ = io.WriteString(ts.Stdout(), ts.ReadFile(b.stdout))
	_, _ = io.WriteString(ts.Stderr(), ts.ReadFile(b.stderr))
	wantStatus(ts, b.err, args[0])
}

func cmdRunning(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) == 1, "[!] running TEXT")
	if found := running(ts, args[0]); found == neg {
		ts.Fatalf("%q is running: %t", args[0], found)
	}
}

// running reports whether some process has exactly this command line.
func running(ts *testscript.TestScript, command string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	if len(files) == 0 {
		ts.Fatalf("there is no /proc: skip this script with [!linux]")
	}
	want := []byte(strings.ReplaceAll(command, " ", "\x00") + "\x00")
	return slices.ContainsFunc(files, func(file string) bool {
		got, _ := os.ReadFile(file)
		return bytes.Equal(got, want)
	})
}
