// Command eval measures a model on small tasks in Go, Python and JavaScript, under
// code-runner and under other coding agents. docs/eval.md explains it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/coderunner/code-runner/internal/terminal"
)

// version is set by the Makefile.
var version string

var errTimeCap = errors.New("the time cap was reached")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "eval:", terminal.Clean(err.Error()))
		os.Exit(1)
	}
}

// run prints the figures. A task that the model fails is one of them, but a task
// that could not be put to it is an error.
func run(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	tasks, err := loadTasks(o.set, o.tasks)
	if err != nil {
		return err
	}
	l, err := openLab(o)
	if err != nil {
		return err
	}
	defer l.close()
	if o.timeCap > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, o.timeCap, errTimeCap)
		defer stop()
	}

	figures := &report{out: out}
	figures.begin(l)
	err = measure(ctx, l, tasks, figures)
	figures.end(l.agents, tasks)
	if err != nil {
		fmt.Fprintf(out, "To go on, run the same command with --dir %s\n", l.store.dir)
	}
	if errors.Is(err, errTimeCap) {
		fmt.Fprintln(out, "It", err)
		return nil
	}
	return err
}

// measure gives each task to every agent before it starts the next, so that all
// have had the same tasks whenever it stops.
func measure(ctx context.Context, l *lab, tasks []task, figures *report) error {
	failures := 0
	for _, t := range tasks {
		for _, a := range l.agents {
			if earlier, found := l.store.find(t.name, a.name); found {
				figures.add(earlier)
				continue
			}
			r, err := l.attempt(ctx, t, a)
			if err != nil && ctx.Err() != nil {
				return fmt.Errorf("stopped in %s, with %s: %w", t.name, a.name, context.Cause(ctx))
			}
			if err != nil {
				figures.addError(t.name, a.name, err)
				failures++
				continue
			}
			if err := l.store.save(r); err != nil {
				return err
			}
			figures.add(r)
		}
	}
	if failures > 0 {
		return fmt.Errorf("%d of %d attempts ended in an error, so the figures are incomplete", failures, len(tasks)*len(l.agents))
	}
	return nil
}
