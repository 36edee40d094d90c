package execute

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/dod"
)

// guarded runs the script in $1 beside a guard, which ends the process group when
// descriptor 3 closes. So nothing outlives a run, even one that is killed.
const guarded = `( (trap '' TERM; read -r -u 3; kill -TERM 0; sleep 2; kill -KILL 0) & ) </dev/null >/dev/null 2>&1
exec "$BASH" -c "$1" bash "${@:2}" 3<&-`

// keptBytes is how much of each end of a stream is judged.
const keptBytes = 2 << 20

// process is a shell script on the host.
type process struct {
	script  string
	args    []string
	dir     string
	env     []string
	timeout time.Duration
	logs    string // the streams go to files named after this, which a server can go on writing
}

// runProcess waits for the script alone. What that started lives until cut is called.
func runProcess(ctx context.Context, p process) (ran dod.Run, cut func(), err error) {
	var streams [2]*os.File
	for i, suffix := range []string{".stdout", ".stderr"} {
		_ = os.Remove(p.logs + suffix)
		if streams[i], err = os.OpenFile(p.logs+suffix, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return ran, func() {}, err
		}
		defer streams[i].Close()
	}
	guardEnd, lifeline, err := os.Pipe()
	if err != nil {
		return ran, func() {}, err
	}
	defer guardEnd.Close()
	cut = func() { _ = lifeline.Close() }

	timed, stop := context.WithTimeout(ctx, p.timeout)
	defer stop()
	cmd := exec.CommandContext(timed, "bash", append([]string{"-c", guarded, "bash", p.script}, p.args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = p.dir, p.env, streams[0], streams[1], []*os.File{guardEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = lifeline.Close, 2*time.Second
	if err := cmd.Start(); err != nil {
		return ran, cut, err
	}
	_ = cmd.Wait() // its state says how it ended
	ran.ExitCode, ran.TimedOut = cmd.ProcessState.ExitCode(), timed.Err() != nil
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		ran.ExitCode = 128 + int(status.Signal())
	}
	if ran.TimedOut {
		ran.ExitCode = cmp.Or(ran.ExitCode, 128+int(syscall.SIGTERM))
	}
	var clipped [2]bool
	ran.Stdout, clipped[0] = readEnds(streams[0])
	ran.Stderr, clipped[1] = readEnds(streams[1])
	ran.Output, ran.Truncated = ran.Stdout+ran.Stderr, clipped[0] || clipped[1]
	return ran, cut, nil
}

// readEnds returns a file's text, without its middle if it is long.
func readEnds(file *os.File) (text string, clipped bool) {
	read := func(from, length int64) string {
		data, _ := io.ReadAll(io.NewSectionReader(file, from, length))
		return string(data)
	}
	info, err := file.Stat()
	if err != nil || info.Size() <= 2*keptBytes {
		return read(0, 2*keptBytes), false
	}
	return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", read(0, keptBytes), info.Size()-2*keptBytes, read(info.Size()-keptBytes, keptBytes)), true
}

// lifelines holds what ends the processes and scratch folders of tasks.
type lifelines struct {
	mu    sync.Mutex
	tasks []string
	cuts  []func()
}

func (l *lifelines) add(taskID string, cut func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks, l.cuts = append(l.tasks, taskID), append(l.cuts, cut)
}

func (l *lifelines) holds(taskID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(l.tasks, taskID)
}

func (l *lifelines) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cut := range l.cuts {
		cut()
	}
	l.tasks, l.cuts = nil, nil
}
