// Package demo shows the whole product at work with nothing to set up: an
// embedded server, a worker and some jobs, on a sample in a temporary folder.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/fleet/worker"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

// ErrWrongEnding means that a job did not end as the demo said it would.
var ErrWrongEnding = errors.New("the demo went wrong")

// Options says how the demo runs, and where it is shown.
type Options struct {
	Config *config.Config // the demo fills in the rest; with no backend, replies are scripted
	Keep   bool           // leave the temporary folder
	Logger hclog.Logger

	Story    *terminal.Screen
	Progress func() (show func(proto.Event), stop func())
	Result   func(*proto.Result) error
}

type demo struct {
	options Options
	sample  sample
	model   *scripted.Server // nil with a real model
	jobs    *service.Fleet
}

// Run plays the demo and cleans up. It changes the process's environment for
// good, so that the user's git settings play no part.
func Run(ctx context.Context, o Options) error {
	return inFolder(o, func(d *demo, dir string) (err error) {
		if len(d.options.Config.Backends) > 0 {
			d.say("A real model does the jobs (%s), so they may end otherwise than told.", d.options.Config.DefaultBackend)
		} else {
			d.say("The model's replies are scripted, so no key is needed. The queue, worker, git and tests are real.")
			d.model, err = scripted.Start()
			if err != nil {
				return err
			}
			defer d.model.Close()
			if err := d.options.Config.UseModel("local/scripted", d.model.URL()); err != nil {
				return err
			}
		}
		if err := d.prepare(ctx, dir); err != nil {
			return err
		}
		return d.withFleet(ctx, 1, d.play)
	})
}

// inFolder calls play with a temporary folder, and cleans up.
func inFolder(o Options, play func(d *demo, dir string) error) error {
	for _, program := range []string{"git", "bash"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("the demo needs %s, which is not on PATH: install it", program)
		}
	}
	dir, err := os.MkdirTemp("", "code-runner-demo-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that you can write", err)
	}
	d := &demo{options: o}
	err = play(d, dir)
	return errors.Join(err, d.cleanUp(dir))
}

// prepare unpacks the sample that this machine can test, and points the config at it.
func (d *demo) prepare(ctx context.Context, dir string) error {
	dir = hostpath.Real(dir)
	if err := forgetGitSettings(); err != nil {
		return err
	}
	d.options.Config.StateDir = filepath.Join(dir, "state")
	d.options.Config.Git.Author = author
	box, err := d.chooseSandbox(ctx, dir)
	if err != nil {
		return err
	}
	archive := goSample
	if box.HasProgram("go") {
		d.say("The sample is a small Go library. Its first test run compiles from a cold cache, which can take half a minute.")
	} else {
		archive = shellSample
		d.say("Go is not installed, so the sample library and its tests are in bash instead.")
	}
	d.sample, err = unpack(ctx, archive, dir)
	if err != nil {
		return err
	}
	d.options.Config.Repos = []string{allowlist.Literal(d.sample.repo())}
	return nil
}

// chooseSandbox does without isolation only when every command is the demo's own.
func (d *demo) chooseSandbox(ctx context.Context, dir string) (*sandbox.Sandbox, error) {
	box, err := sandbox.New(d.options.Config.Sandbox, nil)
	if err == nil {
		err = box.Probe(ctx, dir)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil:
		if !box.Isolated() {
			d.say("Commands run without a sandbox, as your config asks.")
		}
		return box, nil
	case d.model == nil:
		return nil, fmt.Errorf("a real model's commands need the sandbox, or a --config with `sandbox: {mode: none}`: %w", err)
	}
	d.say("The sandbox cannot start here, so the demo's own commands run without one. A real job would refuse, "+
		"unless your config says `sandbox: {mode: none}`. The cause: %v", err)
	d.options.Config.Sandbox.Mode = config.ModeNone
	return sandbox.New(d.options.Config.Sandbox, nil)
}

// withFleet calls play while a server and a worker run, and returns once both have stopped.
func (d *demo) withFleet(ctx context.Context, slots int, play func(context.Context) error) error {
	server, err := embedded.Start(d.options.Config.StateDir, "127.0.0.1:0", d.options.Logger)
	if err != nil {
		return err
	}
	defer server.Close()
	jobs, err := service.Connect(ctx, d.options.Config, "", d.options.Logger)
	if err != nil {
		return err
	}
	defer jobs.Close()
	d.jobs = jobs
	w, err := worker.Connect(ctx, worker.Options{Config: d.options.Config, Slots: slots, Logger: d.options.Logger})
	if err != nil {
		return err
	}
	defer w.Close()

	// The worker outlasts play, which may have jobs to cancel.
	ctx, end := context.WithCancelCause(ctx)
	stop := background.Start(context.WithoutCancel(ctx), func(ctx context.Context) { end(w.Run(ctx)) })
	defer stop()
	err = play(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (d *demo) cleanUp(dir string) error {
	if d.options.Keep {
		d.say("The repository, jobs and results are kept in %s", dir)
		return nil
	}
	return sandbox.RemoveAll(dir)
}

func (d *demo) say(format string, args ...any) {
	d.options.Story.Say(terminal.Line(fmt.Sprintf(format, args...)))
}
