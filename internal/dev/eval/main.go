// Command eval measures a backend on small tasks in Go, Python and JavaScript.
// Each is a real job: it lands on a fresh repository, and faces a blind test.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"syscall"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/spf13/pflag"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "eval:", terminal.Clean(err.Error()))
		os.Exit(1)
	}
}

type options struct {
	config, model, baseURL, backend string
	tasks                           string
	rounds, timeoutSeconds          int
}

func parse(args []string) (o options, err error) {
	flags := pflag.NewFlagSet("eval", pflag.ContinueOnError)
	flags.StringVar(&o.config, "config", os.Getenv("CODE_RUNNER_CONFIG"), "the config `FILE`, for its backends and sandbox")
	flags.StringVar(&o.backend, "backend", "", "a configured backend's `NAME`, if not the default one")
	flags.StringVar(&o.model, "model", "", "a `PROVIDER/NAME`, in place of the configured backends")
	flags.StringVar(&o.baseURL, "base-url", "", "the `URL` of --model's server")
	flags.StringVar(&o.tasks, "tasks", "", "run only the tasks whose names match this `REGEXP`")
	flags.IntVar(&o.rounds, "rounds", 3, "each job's max_rounds")
	flags.IntVar(&o.timeoutSeconds, "timeout-seconds", 1800, "each job's timeout_seconds")
	err = flags.Parse(args)
	switch {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; choose tasks with --tasks", flags.Arg(0))
	case o.rounds < 1 || o.timeoutSeconds < 1:
		return o, errors.New("--rounds and --timeout-seconds must be at least 1")
	case o.baseURL != "" && o.model == "":
		return o, errors.New("--base-url needs a model to go with it: add --model local/NAME")
	}
	return o, nil
}

// settings takes only the backends and the sandbox from the user's config: its
// git settings and state directory are for real work.
func (o options) settings() (*config.Config, error) {
	theirs, err := config.Load(o.config)
	if err != nil {
		return nil, err
	}
	cfg := config.Default()
	cfg.Backends = theirs.Backends
	cfg.DefaultBackend = theirs.DefaultBackend
	cfg.Sandbox = theirs.Sandbox
	if o.model != "" {
		err = cfg.UseModel(o.model, o.baseURL)
	}
	return cfg, err
}

// run prints the figures. A task that the model fails is one of them, but a task
// that could not be put to it is also an error.
func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	tasks, err := loadTasks(o.tasks)
	if err != nil {
		return err
	}
	cfg, err := o.settings()
	if err != nil {
		return err
	}
	name, backend, err := cfg.Backend(o.backend)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "code-runner-eval-")
	if err != nil {
		return err
	}
	dir = hostpath.Real(dir)
	cfg.StateDir = filepath.Join(dir, "state")
	defer func() { _ = sandbox.RemoveAll(cfg.StateDir) }() // only caches are left in it
	fmt.Fprintf(out, "%s on the backend %s (%s), max_rounds %d\nResults and transcripts: %s\n\n",
		backend.Model, name, backend.API, o.rounds, filepath.Join(dir, "results"))

	figures := &report{out: out}
	figures.begin()
	err = measure(ctx, o, cfg, tasks, dir, figures)
	figures.end()
	if err == nil && figures.errors > 0 {
		err = fmt.Errorf("%d of %d tasks ended in an error, so the figures are incomplete", figures.errors, len(tasks))
	}
	return err
}

func measure(ctx context.Context, o options, cfg *config.Config, tasks []task, dir string, figures *report) error {
	repo := filepath.Join(dir, "repo")
	if err := createRepository(ctx, repo, tasks); err != nil {
		return err
	}
	jobs, err := service.OpenLocal(cfg, nil)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		job := t.job(filepath.Join(repo, t.name))
		job.Backend = o.backend
		job.MaxRounds = o.rounds
		job.TimeoutSeconds = o.timeoutSeconds
		job.OutputDir = filepath.Join(dir, "results")
		text, err := json.Marshal(job)
		if err != nil {
			return err
		}
		result, err := jobs.Run(ctx, service.Job{Text: text}, nil)
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return fmt.Errorf("stopped in %s: %w", t.name, err)
		}
		figures.add(result)
	}
	return nil
}

// createRepository gives each project a folder in one repository, so that they share a build cache.
func createRepository(ctx context.Context, dir string, tasks []task) error {
	var archive txtar.Archive
	for _, t := range tasks {
		for name, text := range t.project {
			archive.Files = append(archive.Files, txtar.File{Name: path.Join(t.name, name), Data: []byte(text)})
		}
	}
	if err := txtar.Write(&archive, dir); err != nil {
		return err
	}
	repo := git.Repo{Dir: dir, Config: []string{"user.name=code-runner eval", "user.email=eval@example.com", "commit.gpgSign=false", "core.hooksPath=" + os.DevNull}}
	for _, args := range [][]string{{"init", "-b", "main", "--template="}, {"add", "--force", "."}, {"commit", "-m", "Add the tasks' projects"}} {
		if _, err := repo.Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
