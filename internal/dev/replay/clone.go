package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	stepPrepare    = "prepare"
	stepSetup      = "setup"
	stepTest       = "test"
	stepRegression = "regression"

	outputLimit  = 8000
	excerptLimit = 1500
)

// truth is what a plain clone of one commit says, by exit statuses alone.
type truth struct {
	// Failed is the first step that did not exit 0, or is empty.
	Failed   string `json:"failed"`
	TimedOut bool   `json:"timed_out"`
	// Output is that of the last step that ran.
	Output string `json:"output"`

	// file is where it is kept for later runs.
	file string
}

func (t truth) green() bool { return t.Failed == "" }

// excerpt is as much of the output as a terminal should get.
func (t truth) excerpt() string { return text.Excerpt(t.Output, excerptLimit) }

func (t truth) String() string {
	switch {
	case t.green():
		return "green"
	case t.TimedOut:
		return "red (" + t.Failed + " timed out)"
	}
	return "red (" + t.Failed + " failed)"
}

// truthOf returns the verdict of a fresh clone of a commit in repo. One that was
// kept for the same tree and commands stands in for it.
func (l *lab) truthOf(ctx context.Context, repo, commit string, c commands) (truth, error) {
	tree, err := gitIn(repo).Run(ctx, "rev-parse", commit+"^{tree}")
	if err != nil {
		return truth{}, err
	}
	file := filepath.Join(l.kept, "verdicts", digest(tree, c.Prepare, c.Setup, c.Test, c.Regression, digest(c.variables()...))+".json")
	kept := truth{file: file}
	if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &kept) == nil {
		return kept, nil
	}
	found, err := l.runInClone(ctx, repo, commit, c)
	found.file = file
	// A timeout may only mean that the host was busy.
	if err != nil || found.TimedOut {
		return found, err
	}
	return found, writeJSON(file, found)
}

// forget makes the next run find this verdict anew.
func (t truth) forget() { _ = os.Remove(t.file) }

func (l *lab) runInClone(ctx context.Context, repo, commit string, c commands) (truth, error) {
	dir, err := os.MkdirTemp(l.scratch, "clone-")
	if err != nil {
		return truth{}, err
	}
	defer func() { _ = sandbox.RemoveAll(dir) }()
	// A local clone copies every object, so it has commit although no branch may lead there.
	if _, err := gitIn(dir).Run(ctx, "clone", "--no-checkout", "--template=", repo, "."); err != nil {
		return truth{}, err
	}
	if _, err := gitIn(dir).Run(ctx, "checkout", "--force", "-B", branch, commit); err != nil {
		return truth{}, err
	}
	return l.runSteps(ctx, dir, c, []step{{stepPrepare, c.Prepare}, {stepSetup, c.Setup}, {stepTest, c.Test}, {stepRegression, c.Regression}})
}

type step struct{ name, script string }

// runSteps runs scripts in a checkout with no sandbox, until one fails.
func (l *lab) runSteps(ctx context.Context, dir string, c commands, steps []step) (truth, error) {
	// A person activates the project's environment before running its tools.
	folders := []string{filepath.Join(dir, ".venv", "bin"), filepath.Join(dir, "node_modules", ".bin"), os.Getenv("PATH")}
	env := slices.Concat(l.env, []string{"PATH=" + strings.Join(folders, string(os.PathListSeparator))}, c.variables())
	var found truth
	for _, s := range steps {
		if s.script == "" {
			continue
		}
		out, stop, err := sandbox.RunUnconfined(ctx, sandbox.UserCommand{
			Script: s.script, Dir: dir, Env: env, Timeout: time.Duration(c.TimeoutSeconds) * time.Second,
			Logs: filepath.Join(l.scratch, "log-"+digest(dir)),
		})
		if err != nil {
			return truth{}, fmt.Errorf("starting %s: %w", s.name, err)
		}
		defer stop() // a server that one step starts is there for the next
		if ctx.Err() != nil {
			return truth{}, context.Cause(ctx)
		}
		found.Output = text.Excerpt(out.Combined, outputLimit)
		if out.ExitCode != 0 {
			found.Failed = s.name
			found.TimedOut = out.TimedOut
			break
		}
	}
	return found, nil
}

// variables is Env as NAME=value, in a fixed order.
func (c commands) variables() []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		list = append(list, name+"="+c.Env[name])
	}
	return list
}
