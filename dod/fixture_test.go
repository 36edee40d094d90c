package dod_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

func newCheck(t testing.TB, command string, assertions ...string) *dod.Check {
	t.Helper()
	return fromSpec(t, proto.Check{Command: command, Assertion: assertions})
}

func fromSpec(t testing.TB, spec proto.Check) *dod.Check {
	t.Helper()
	check, err := dod.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return check
}

func printed(exitCode int, stdout string) dod.Run {
	return dod.Run{ExitCode: exitCode, Stdout: stdout, Output: stdout}
}

// folder makes a folder of files. One that starts with #! is executable.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		testenv.At(t, dir).Write(name, text)
	}
	return dir
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

// execute runs a script as a worker does, but with no sandbox.
func execute(t *testing.T, script, dir string) dod.Run {
	t.Helper()
	var stdout, stderr strings.Builder
	var both lockedBuffer
	reports := filepath.Join(t.TempDir(), "the reports")
	if err := os.Mkdir(reports, 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
	cmd.Dir, cmd.Env = dir, append(testenv.Env(t), "CODE_RUNNER_REPORTS="+reports, "PYTHONDONTWRITEBYTECODE=1", "GOPROXY=off", "GOCACHE="+os.Getenv("GOCACHE"))
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&stdout, &both), io.MultiWriter(&stderr, &both)
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return dod.Run{
		ExitCode: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String(), Output: both.text.String(),
		Reports: os.DirFS(reports), Written: os.DirFS(dir),
	}
}

// expect checks a verdict. An empty why means a pass.
func expect(t *testing.T, what string, v dod.Verdict, why string) {
	t.Helper()
	if v.Passed != (why == "") || !strings.Contains(v.Why, why) || v.Passed != (v.Score == 1) {
		t.Errorf("%s: passed %t with score %.2f because %q, want %q\n%s", what, v.Passed, v.Score, v.Why, why, v.Output)
	}
}
