package sandbox

import (
	"cmp"
	"context"
	"io"
	"os"
	"syscall"
	"time"
)

// UserCommand is a script that the user wrote, and that no sandbox confines.
type UserCommand struct {
	Script  string // for bash -c
	Args    []string
	Dir     string
	Env     []string // the whole environment, as NAME=value
	Timeout time.Duration
	// Logs is a path to which .stdout and .stderr are added. The streams go to those
	// files, so a server that the script starts can go on writing.
	Logs string
}

// RunUnconfined waits for the script alone. What the script started lives until
// stop is called, or this process dies. Output.Combined is stdout and then stderr.
func RunUnconfined(ctx context.Context, cmd UserCommand) (out Output, stop func(), err error) {
	stdout, err := createLog(cmd.Logs + ".stdout")
	if err != nil {
		return Output{}, nil, err
	}
	defer closeAll(stdout)
	stderr, err := createLog(cmd.Logs + ".stderr")
	if err != nil {
		return Output{}, nil, err
	}
	defer closeAll(stderr)

	ctx, cancel := context.WithTimeout(ctx, cmd.Timeout)
	defer cancel()
	process, stop, err := guarded(ctx, "bash", terminateGroup, cmd.Script, cmd.Args...)
	if err != nil {
		return Output{}, nil, err
	}
	process.Dir = cmd.Dir
	process.Env = cmd.Env
	process.Stdout, process.Stderr = stdout, stderr
	if err := process.Start(); err != nil {
		stop()
		return Output{}, nil, err
	}
	_ = process.Wait() // its state says how it ended

	out = Output{ExitCode: exitCode(process.ProcessState), TimedOut: ctx.Err() != nil}
	if out.TimedOut {
		out.ExitCode = cmp.Or(out.ExitCode, 128+int(syscall.SIGTERM))
	}
	outText, errText := readLog(stdout), readLog(stderr)
	out.Stdout, out.Stderr = outText.String(), errText.String()
	out.Combined = out.Stdout + out.Stderr
	out.Truncated = outText.truncated() || errText.truncated()
	return out, stop, nil
}

// createLog makes a new file, since an earlier command's server may still write the old one.
func createLog(path string) (*os.File, error) {
	_ = os.Remove(path)
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

// readLog reads what the file holds at present, though it may still grow.
func readLog(file *os.File) *clip {
	var text clip
	if info, err := file.Stat(); err == nil {
		_, _ = io.Copy(&text, io.NewSectionReader(file, 0, info.Size()))
	}
	return &text
}
