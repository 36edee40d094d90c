package sandbox

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// What a guard does to its process group.
const (
	killGroup      = "kill -KILL 0"
	terminateGroup = "kill -TERM 0; sleep 2; kill -KILL 0"
)

// escapeeWait is how long a child that left the process group may hold the command's streams.
const escapeeWait = 2 * time.Second

// guarded prepares a script to run on the host in a process group of its own,
// beside a guard. The guard waits for a pipe from this process to close, and then
// runs ending. So nothing outlives this process, even if that is killed outright.
// The pipe also closes when release is called, or ctx ends while the script runs.
func guarded(ctx context.Context, shell, ending, script string, args ...string) (process *exec.Cmd, release func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	wrapper := `( (trap '' TERM; read -r -u 3; ` + ending + `) & ) </dev/null >/dev/null 2>&1; exec "$BASH" -c "$1" bash "${@:2}" 3<&-`
	process = exec.CommandContext(ctx, shell, append([]string{"-c", wrapper, "bash", script}, args...)...)
	process.ExtraFiles = []*os.File{reader}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	process.Cancel = writer.Close
	process.WaitDelay = escapeeWait
	return process, func() { closeAll(reader, writer) }, nil
}

// attach connects the process's streams. It makes its own pipes, so that Wait
// does not hang on a child that holds them. Once the process has ended, drain
// reads what is left, for no longer than limit.
func attach(process *exec.Cmd, stdin []byte, output *capture) (drain func(limit time.Duration), err error) {
	outReader, outWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	errReader, errWriter, err := os.Pipe()
	if err != nil {
		closeAll(outReader, outWriter)
		return nil, err
	}
	process.Stdout, process.Stderr = outWriter, errWriter
	if len(stdin) > 0 {
		process.Stdin = bytes.NewReader(stdin)
	}
	stdout, stderr := output.writers()
	var readers sync.WaitGroup
	readers.Go(func() { _, _ = io.Copy(stdout, outReader) })
	readers.Go(func() { _, _ = io.Copy(stderr, errReader) })
	return func(limit time.Duration) {
		closeAll(outWriter, errWriter)
		deadline := time.Now().Add(limit)
		_ = outReader.SetReadDeadline(deadline)
		_ = errReader.SetReadDeadline(deadline)
		readers.Wait()
		closeAll(outReader, errReader)
	}, nil
}

func exitCode(state *os.ProcessState) int {
	if state == nil {
		return exitKilled
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
