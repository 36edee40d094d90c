package sandbox

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// attach connects the process's streams. It makes its own pipes, so that Wait
// does not hang on a child that holds them. Once the process has ended, drain
// reads what is left, for no longer than patience.
func attach(process *exec.Cmd, stdin []byte, output *capture) (drain func(patience time.Duration), err error) {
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
	return func(patience time.Duration) {
		closeAll(outWriter, errWriter)
		deadline := time.Now().Add(patience)
		_, _ = outReader.SetReadDeadline(deadline), errReader.SetReadDeadline(deadline)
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
