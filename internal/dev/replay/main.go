// Command replay gives a code-runner binary real fixes from a repository's history,
// and wrong patches made from them. It compares each verdict with that of a plain
// clone. `make replay` runs it; docs/replay.md explains it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/coderunner/code-runner/internal/terminal"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "replay:", terminal.Clean(err.Error()))
		os.Exit(1)
	}
}

type options struct {
	binary, dir, only string
	passEnv           []string
	wrong, parallel   int
	clonesOnly        bool

	// The fixes come from list, or else from repo, commits and commands.
	list, repo string
	commits    []string
	commands   commands
}

func parse(args []string) (options, error) {
	var o options
	flags := pflag.NewFlagSet("replay [FLAG]... [COMMIT]...", pflag.ContinueOnError)
	flags.StringVar(&o.binary, "binary", "bin/code-runner", "the `PROGRAM` to measure")
	flags.StringVar(&o.list, "list", "", "a YAML `FILE` of repositories and their fixes")
	flags.StringVar(&o.repo, "repo", "", "in place of --list, the `FOLDER` of the repository that has the commits")
	flags.StringVar(&o.commands.Test, "test", "", "with --repo, the `COMMAND` that runs the fixes' tests")
	flags.StringVar(&o.commands.Regression, "regression", "", "with --repo, the `COMMAND` that runs the whole suite")
	flags.StringVar(&o.commands.Setup, "setup", "", "with --repo, the jobs' setup `COMMAND`")
	flags.StringVar(&o.commands.Prepare, "prepare", "", "with --repo, a `COMMAND` that installs dependencies in each checkout")
	flags.StringVar(&o.commands.Network, "network", "", "with --repo, the jobs' network `SETTING`")
	flags.StringVar(&o.dir, "dir", "", "a `FOLDER` that keeps checkouts and the clones' verdicts for the next run (default: a temporary one)")
	flags.StringVar(&o.only, "only", "", "replay only the fixes whose NAME@COMMIT matches this `REGEXP`")
	flags.StringSliceVar(&o.passEnv, "pass-env", nil, "`NAMES` of more host variables that all commands see")
	flags.IntVar(&o.wrong, "wrong", len(mistakes), "the most wrong patches for each fix")
	flags.IntVar(&o.parallel, "parallel", 2, "repositories to replay at once")
	flags.BoolVar(&o.clonesOnly, "clones-only", false, "run no job: find the unusable fixes, and keep the clones' verdicts in --dir")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.commits = flags.Args()
	forOneRepo := o.repo != "" || len(o.commits) > 0 || !o.commands.empty()
	switch {
	case o.list != "" && forOneRepo:
		return o, errors.New("--list names the repositories, commits and commands itself; give none of them beside it")
	case o.list == "" && (o.repo == "" || o.commands.Test == "" || len(o.commits) == 0):
		return o, errors.New("there is nothing to replay; give --list FILE, or --repo FOLDER --test COMMAND and some commits")
	case o.wrong < 0 || o.parallel < 1:
		return o, errors.New("--wrong must be at least 0, and --parallel at least 1")
	}
	return o, nil
}

// repositories returns the chosen fixes, in a group for each repository.
func (o options) repositories() ([][]fix, error) {
	only, err := regexp.Compile(o.only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	if o.list == "" {
		return listOfOne(o.repo, o.commits, o.commands).fixes(only)
	}
	listed, err := readList(o.list)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.list, err)
	}
	return listed.fixes(only)
}

// run prints the counts, and returns an error if they miss the target or are incomplete.
func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	repositories, err := o.repositories()
	if err != nil {
		return err
	}
	l, err := openLab(o, repositories)
	if err != nil {
		return err
	}
	defer l.close()

	figures := &report{out: out}
	var group errgroup.Group
	group.SetLimit(o.parallel)
	for _, fixes := range repositories {
		// One repository's fixes share a checkout, so they take turns.
		group.Go(func() error {
			for _, f := range fixes {
				replayed := l.replay(ctx, f)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				figures.add(replayed)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if !o.clonesOnly {
		figures.print(l.trialsDir())
	}
	return figures.shortfall()
}
