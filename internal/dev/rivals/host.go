package rivals

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// checkTimeout ends a check that a wrong edit has made endless.
const checkTimeout = 5 * time.Minute

// Host runs rivals and checks in the sandbox, with one build cache.
type Host struct {
	box *sandbox.Sandbox
	dir string
}

// NewHost keeps its files in dir, which the caller removes with [sandbox.RemoveAll].
// Of cfg it leaves out the services and the passed variables.
func NewHost(cfg config.Sandbox, dir string) (*Host, error) {
	cfg.Services = nil
	cfg.PassEnv = nil
	box, err := sandbox.New(cfg, nil)
	if err != nil {
		return nil, err
	}
	return &Host{box: box, dir: dir}, os.MkdirAll(dir, 0o700)
}

// Turn is one rival's go at a task.
type Turn struct {
	Task
	// Repo is a git repository. The rival works on a throwaway layer over it.
	Repo string
	// Model names a model at URL, a Chat Completions server on this host's loopback.
	Model, URL string
	// Timeout ends the rival's process. Zero means none.
	Timeout time.Duration
}

// Work is what came of a turn.
type Work struct {
	sandbox.Output
	Files Files
	// SaidDone is the rival's own verdict, if it gives one.
	SaidDone bool
}

// Run gives a rival its turn, and returns the files as it left them, however it ended.
func (h *Host) Run(ctx context.Context, r Rival, turn Turn) (Work, error) {
	if !h.box.Isolated() {
		return Work{}, fmt.Errorf("%s runs a model's commands, so it needs sandbox.mode: %s", r.Name, config.ModeNamespaces)
	}
	cmd, err := r.invocation(turn)
	if err != nil {
		return Work{}, err
	}
	session, scratch, err := h.open(r.venv)
	if err != nil {
		return Work{}, err
	}
	defer func() { _ = sandbox.RemoveAll(scratch) }() // what stays goes with the host's folder
	changes := filepath.Join(scratch, "changes")
	cmd.Mounts = []sandbox.Mount{{Target: turn.Repo, Lower: []string{turn.Repo}, Upper: changes}}
	cmd.Reports = filepath.Join(scratch, "reports")
	if err := errors.Join(os.Mkdir(changes, 0o755), os.Mkdir(cmd.Reports, 0o755)); err != nil {
		return Work{}, err
	}

	var work Work
	work.Output, err = session.Run(ctx, cmd)
	if err != nil {
		return work, err
	}
	reports, err := ReadFiles(cmd.Reports)
	if err != nil {
		return work, err
	}
	work.SaidDone = r.GivesVerdict() && r.saidDone(reports)
	work.Files, err = collect(ctx, session, sandbox.Mount{Target: turn.Repo, Lower: []string{changes, turn.Repo}}, filepath.Join(scratch, "left"))
	maps.DeleteFunc(work.Files, func(name, _ string) bool { return r.state != "" && strings.HasPrefix(name, r.state) })
	return work, err
}

// Warm fills the build cache by running a check in repo, which no model may have changed.
func (h *Host) Warm(ctx context.Context, repo, check string) error {
	session, scratch, err := h.open()
	if err != nil {
		return err
	}
	defer func() { _ = sandbox.RemoveAll(scratch) }() // what stays goes with the host's folder
	cmd := inFolder(repo, check)
	cmd.Keep = sandbox.KeepCaches
	_, err = session.Run(ctx, cmd)
	return err
}

// Check runs a command on a fresh copy of files.
func (h *Host) Check(ctx context.Context, files Files, command string) (sandbox.Output, error) {
	session, scratch, err := h.open()
	if err != nil {
		return sandbox.Output{}, err
	}
	defer func() { _ = sandbox.RemoveAll(scratch) }() // what stays goes with the host's folder
	dir := filepath.Join(scratch, "project")
	if err := files.Write(dir); err != nil {
		return sandbox.Output{}, err
	}
	return session.Run(ctx, inFolder(dir, command))
}

func (h *Host) open(venvs ...string) (session *sandbox.Session, scratch string, err error) {
	scratch, err = os.MkdirTemp(h.dir, "run-")
	if err != nil {
		return nil, "", err
	}
	session, err = h.box.Open(sandbox.SessionSpec{Dir: filepath.Join(scratch, "session"), Cache: filepath.Join(h.dir, "cache"), Tools: venvs})
	return session, scratch, err
}

func inFolder(dir, script string) sandbox.Command {
	return sandbox.Command{Script: script, Dir: dir, Timeout: checkTimeout, Mounts: []sandbox.Mount{{Target: dir, Lower: []string{dir}}}}
}
