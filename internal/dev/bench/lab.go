package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
)

// lab is what the measures share: a folder, an environment and a scripted model.
type lab struct {
	options options
	ctx     context.Context
	scratch string // deleted at the end, unlike a dir that was asked for
	env     []string
	model   *scripted.Server
}

func openLab(ctx context.Context, o options) (l *lab, err error) {
	l = &lab{options: o, ctx: ctx}
	l.options.binary, err = filepath.Abs(o.binary)
	if err != nil {
		return nil, err
	}
	if o.dir != "" {
		l.options.dir, err = filepath.Abs(o.dir)
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(l.options.dir, 0o755); err != nil {
			return nil, err
		}
	}
	l.scratch, err = os.MkdirTemp(l.options.dir, "code-runner-bench-")
	if err != nil {
		return nil, err
	}
	if o.dir == "" {
		l.options.dir = l.scratch
	}
	l.model, err = scripted.Start()
	if err != nil {
		return nil, err
	}
	l.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "XDG_CONFIG_HOME=" + l.scratch,
		"GIT_CONFIG_GLOBAL=" + filepath.Join(l.scratch, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1",
		"CODE_RUNNER_MODEL=local/scripted", "CODE_RUNNER_BASE_URL=" + l.model.URL(),
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "GO") && !strings.ContainsRune(name, '_') && name != "GOAUTH" {
			l.env = append(l.env, variable)
		}
	}
	const gitConfig = "[user]\nname = bench\nemail = bench@localhost\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
	return l, os.WriteFile(filepath.Join(l.scratch, "gitconfig"), []byte(gitConfig), 0o644)
}

func (l *lab) close() {
	l.model.Close()
	_ = sandbox.RemoveAll(l.scratch)
}

func (l *lab) command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = l.env
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// output runs cmd, and puts the end of what it printed in any error.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		all := stdout.String() + stderr.String()
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, all[max(0, len(all)-4000):])
	}
	return strings.TrimSpace(stdout.String()), nil
}

// shell runs a constant script; args become $1, $2, ...
func (l *lab) shell(dir, script string, args ...string) error {
	_, err := output(l.command(dir, "bash", append([]string{"-euc", script, "bash"}, args...)...))
	return err
}

// runJob is one whole `code-runner run`, which must pass.
func (l *lab) runJob(binary, state string, job proto.Job) (func() error, error) {
	data, err := json.Marshal(job)
	return func() error {
		cmd := l.command(l.scratch, binary, "run", "-", "--json", "--state-dir", state)
		cmd.Stdin = bytes.NewReader(data)
		_, err := output(cmd)
		return err
	}, err
}
