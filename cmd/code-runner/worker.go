package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/fleet"
)

func (a *app) workerCommand() *cobra.Command {
	var options fleet.WorkerOptions
	var listen, metrics string
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take jobs from NATS and run them",
		Long: `Take jobs from NATS and run them, one for each slot. Without --nats the worker is
its own NATS server, which commands with the same state directory find.

SIGTERM or Ctrl-C lets the running jobs finish. A second one reverts any commit
whose blind tests have not passed, and hands the jobs back to the queue.`,
		Example: `  code-runner worker --repo "$HOME/src/**"
  code-runner worker --nats nats://nats.example.com:4222 --queue linux --slots 8`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Config, err = a.config(); err != nil {
				return err
			}
			settings := &options.Config.Fleet
			settings.MetricsListen = cmp.Or(metrics, settings.MetricsListen)
			outside := cmp.Or(a.nats, settings.NATS.URL) != ""
			switch {
			case options.Slots < 1:
				return fmt.Errorf("--slots is %d: use 1 or more", options.Slots)
			case outside && cmd.Flags().Changed("listen"):
				return errors.New("--listen is for the embedded server, but --nats or fleet.nats.url names an outside one: drop one of them")
			case outside:
				listen = ""
			}
			options.Logger, options.Version = a.logger(), buildVersion()
			return a.work(cmd.Context(), options, listen)
		},
	}
	cmd.Flags().IntVar(&options.Slots, "slots", runtime.NumCPU(), "run up to `N` jobs at once")
	cmd.Flags().StringArrayVar(&options.Queues, "queue", []string{fleet.DefaultQueue}, "a `QUEUE` to take jobs from; repeatable")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:4222", "the embedded NATS server's `HOST:PORT`")
	cmd.Flags().StringVar(&metrics, "metrics", "", "serve /metrics, /healthz and /readyz at `HOST:PORT`")
	return cmd
}

// work runs a worker until it is told to stop, with an embedded server unless listen is empty.
func (a *app) work(ctx context.Context, options fleet.WorkerOptions, listen string) error {
	if err := options.Validate(); err != nil {
		return err
	}
	if _, err := a.openLocal(ctx, options.Config); err != nil {
		return err
	}
	if listen != "" {
		server, err := fleet.Embed(options.Config.StateDir, listen, options.Logger)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	client, err := fleet.Connect(ctx, options.Config, a.nats, options.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	worker, err := fleet.NewWorker(client, options)
	if err != nil {
		return err
	}
	ctx, stop := stopOnSignals(ctx, worker, options.Logger)
	defer stop()
	return worker.Run(ctx)
}

// stopOnSignals drains the worker at the first signal, and ends the context at the second.
func stopOnSignals(ctx context.Context, worker *fleet.Worker, log hclog.Logger) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	pipes, signals := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(pipes, syscall.SIGPIPE) // a closed log must not end a job
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		if _, ok := <-signals; !ok {
			return
		}
		worker.Drain()
		log.Info("draining: running jobs will finish; signal again to hand them back")
		if _, ok := <-signals; ok {
			log.Info("handing jobs back")
			cancel()
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		signal.Stop(pipes)
		close(signals)
		cancel()
	}
}
