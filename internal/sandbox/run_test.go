package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/retry"
)

func TestRunReportsStatusAndStreams(t *testing.T) {
	inBothModes(t, func(t *testing.T, session *Session) {
		reports := tempDir(t)
		out := run(t, session, Command{
			Script:  `cat; echo "$WORD" >/dev/stderr; cd "$CODE_RUNNER_REPORTS"; printf '#!/bin/sh\nexit 3' >r; chmod +x r; ./r`,
			Stdin:   []byte("in\n"),
			Env:     map[string]string{"WORD": "$(text) stays"},
			Reports: reports,
		})
		if out.ExitCode != 3 || out.Stdout != "in\n" || out.Stderr != "$(text) stays\n" || len(out.Combined) != 17 || !hostpath.Exists(reports+"/r") {
			t.Errorf("got %+v", out)
		}
		for cmd, want := range map[*Command]int{
			{Script: "kill -TERM $$"}:                    143,
			{Script: "cat; wait"}:                        0,
			{Script: "true", Dir: "/no/such"}:            126,
			{Script: "echo \x00"}:                        126,
			{Script: strings.Repeat(":;", 100_000)}:      126,
			{Script: "true", Stdin: make([]byte, 1<<20)}: 0,
		} {
			if out := run(t, session, *cmd); out.ExitCode != want {
				t.Errorf("%.20q: got %+v, want exit %d", cmd.Script, out, want)
			}
		}
	})
}

func TestEnvironmentIsExplicit(t *testing.T) {
	t.Setenv("API_KEY", "secret")
	t.Setenv("PASSED", "passed")
	t.Setenv("HTTPS_PROXY", "http://user:secret@proxy.invalid")
	for _, mode := range []string{config.ModeNamespaces, config.ModeNone} {
		session := open(t, config.Sandbox{Mode: mode, PassEnv: []string{"PASSED", "UNSET"}})
		expect(t, session, Command{Network: true, Script: `env | grep secret; echo $PASSED ${UNSET-unset} $PYTHONDONTWRITEBYTECODE`}, "passed unset 1")
	}
}

// tether is a port inside the sandbox. A connection to it ends only when every
// process that holds it is gone.
func tether(t *testing.T) (forward Forward, accept func() net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	forward, err = forwardTo(listener.Addr().String())
	must(t, err)
	return forward, func() net.Conn {
		conn, err := listener.Accept()
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func awaitEnd(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("a process outlived its command: %v", err)
	}
}

func hold(port int) string {
	return fmt.Sprintf("exec 5<>/dev/tcp/127.0.0.1/%d; trap '' TERM HUP INT; ", port)
}

func TestNothingOutlivesItsCommand(t *testing.T) {
	inBothModes(t, func(t *testing.T, session *Session) {
		child := "sleep 600 & "
		if session.box.Isolated() {
			child = "setsid " + child
		}
		line, accept := tether(t)

		expect(t, session, Command{Network: true, Script: hold(line.Port) + child + "echo done"}, "done")
		awaitEnd(t, accept())

		ctx, cancel := context.WithCancelCause(t.Context())
		cause, ended := errors.New("interrupted"), make(chan error)
		go func() {
			_, err := session.Run(ctx, Command{Network: true, Script: hold(line.Port) + child + "wait"})
			ended <- err
		}()
		conn := accept()
		cancel(cause)
		if err := <-ended; !errors.Is(err, cause) {
			t.Errorf("got %v, want the cause", err)
		}
		awaitEnd(t, conn)

		if out := run(t, session, Command{Script: "trap '' TERM; " + child + "wait", Timeout: 100 * time.Millisecond}); !out.TimedOut || out.ExitCode == 0 {
			t.Errorf("got %+v, want a timeout", out)
		}
	})
}

// TestAsWorker is the process that TestWorkerIsKilled kills.
func TestAsWorker(t *testing.T) {
	port, err := strconv.Atoi(os.Getenv("WORKER_PORT"))
	if err != nil {
		t.Skip("started by TestWorkerIsKilled")
	}
	session := open(t, config.Sandbox{Mode: os.Getenv("WORKER_MODE")})
	run(t, session, Command{Network: true, Script: hold(port) + "sleep 600 & echo $$ >&5; wait"})
}

func TestWorkerIsKilled(t *testing.T) {
	inBothModes(t, func(t *testing.T, session *Session) {
		line, accept := tether(t)
		worker := exec.Command(os.Args[0], "-test.run=^TestAsWorker$")
		worker.Env = []string{"WORKER_PORT=" + strconv.Itoa(line.Port), "WORKER_MODE=" + session.box.cfg.Mode, "TMPDIR=" + tempDir(t)}
		must(t, worker.Start())
		conn := accept()
		var pid int
		_, err := fmt.Fscanln(conn, &pid)
		must(t, errors.Join(err, worker.Process.Kill()))
		_ = worker.Wait()
		awaitEnd(t, conn)
	})
}

// A terminal sends Ctrl-C to its foreground process group.
func TestChildrenLeaveTheWorkersProcessGroup(t *testing.T) {
	if !hostpath.Exists(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())) {
		t.Skip("this kernel does not list a process's children")
	}
	inBothModes(t, func(t *testing.T, session *Session) {
		line, accept := tether(t)
		ended := make(chan error)
		go func() {
			_, err := session.Run(t.Context(), Command{Network: true, Script: hold(line.Port) + "read <&5"})
			ended <- err
		}()
		conn := accept()
		// Any child is in the group from its fork until its setsid, and the next sandbox may be just there.
		err := retry.Policy{First: time.Millisecond, Within: 10 * time.Second}.Do(t.Context(), childrenAreApart)
		must(t, errors.Join(err, conn.Close(), <-ended))
	})
}

func childrenAreApart() error {
	var groups []int
	for _, list := range hostpath.Glob("/proc/self/task", "*/children") {
		for child := range strings.FieldsSeq(readText(list)) {
			pid, _ := strconv.Atoi(child)
			group, _ := syscall.Getpgid(pid)
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 || slices.Contains(groups, syscall.Getpgrp()) {
		return fmt.Errorf("the children's groups are %v, and the worker's is %d", groups, syscall.Getpgrp())
	}
	return nil
}

func TestHomeLastsOnlyWhenKept(t *testing.T) {
	inBothModes(t, func(t *testing.T, session *Session) {
		run(t, session, Command{Script: "touch ~/setup", Keep: KeepHome})
		run(t, session, Command{Script: "touch ~/private", Keep: KeepHomePrivate})
		run(t, session, Command{Script: "touch ~/baseline", Keep: KeepCaches})
		run(t, session, Command{Script: "touch ~/blind $TMPDIR/blind", Blind: true})
		expect(t, session, Command{Script: "cd; ls -d setup private baseline blind $TMPDIR/blind | xargs"}, "private setup")
	})
}

// TestAsOrdinaryUser runs this package's tests again without root's rights.
func TestAsOrdinaryUser(t *testing.T) {
	testenv.Slow(t)
	if os.Geteuid() != 0 {
		t.Skip("the tests already run as an ordinary user")
	}
	const user = 54321
	dir, err := os.MkdirTemp("/tmp", "ordinary-")
	must(t, err)
	t.Cleanup(func() { must(t, RemoveAll(dir)) })
	binary, err := os.ReadFile(os.Args[0])
	must(t, err)
	must(t, errors.Join(os.WriteFile(dir+"/test", binary, 0o755), os.Chown(dir, user, user)))

	tests := exec.CommandContext(t.Context(), dir+"/test", "-test.v", "-test.short")
	tests.Dir, tests.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=/usr/local/bin:/usr/bin:/bin"}
	tests.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	if out, err := tests.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestRunReportsStatusAndStreams") {
		t.Errorf("%v\n%s", err, out)
	}
}
