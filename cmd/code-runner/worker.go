package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/fleet/worker"
	"github.com/coderunner/code-runner/internal/service"
)

func (a *app) workerCommand() *cobra.Command {
	var options worker.Options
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			cfg.Fleet.MetricsListen = cmp.Or(metrics, cfg.Fleet.MetricsListen)
			outside := cmp.Or(a.nats, cfg.Fleet.NATS.URL) != ""
			switch {
			case options.Slots < 1:
				return fmt.Errorf("--slots is %d: use 1 or more", options.Slots)
			case outside && cmd.Flags().Changed("listen"):
				return errors.New("--listen is for the embedded server, but --nats or fleet.nats.url names an outside one: drop one of them")
			case outside:
				listen = ""
			}
			options.Config = cfg
			options.URL = a.nats
			options.Logger = a.logger()
			options.Version = buildVersion()
			return a.work(cmd.Context(), options, listen)
		},
	}
	cmd.Flags().IntVar(&options.Slots, "slots", runtime.NumCPU(), "run up to `N` jobs at once")
	cmd.Flags().StringArrayVar(&options.Queues, "queue", []string{service.DefaultQueue}, "a `QUEUE` to take jobs from; repeatable")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:4222", "the embedded NATS server's `HOST:PORT`")
	cmd.Flags().StringVar(&metrics, "metrics", "", "serve /metrics, /healthz and /readyz at `HOST:PORT`")
	return cmd
}

// work runs a worker until it is told to stop, with an embedded server unless listen is empty.
func (a *app) work(ctx context.Context, options worker.Options, listen string) error {
	if err := options.Validate(); err != nil {
		return err
	}
	if _, err := a.openLocal(ctx, options.Config); err != nil {
		return err
	}
	var serverFailed <-chan error
	if listen != "" {
		server, err := embedded.Start(options.Config.StateDir, listen, options.Logger)
		if err != nil {
			return err
		}
		defer server.Close()
		serverFailed = server.Failed()
		stopLimiting := embedded.LimitMemory()
		defer stopLimiting()
	}
	w, err := worker.Connect(ctx, options)
	if err != nil {
		return err
	}
	defer w.Close()
	ctx, stop := stopOnSignals(ctx, w, options.Logger)
	defer stop()
	ctx, shutDown := context.WithCancel(ctx)
	defer shutDown()
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	select {
	case err := <-ended:
		return err
	case err := <-serverFailed:
		shutDown()
		return errors.Join(err, <-ended)
	}
}

// stopOnSignals drains the worker at the first signal, and ends the context at the second.
func stopOnSignals(ctx context.Context, w *worker.Worker, log hclog.Logger) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals, release := catchSignals()
	go func() {
		if _, ok := <-signals; !ok {
			return
		}
		w.Drain()
		log.Info("draining: running jobs will finish; signal again to hand them back")
		if _, ok := <-signals; ok {
			log.Info("handing jobs back")
			cancel()
		}
	}()
	return ctx, func() {
		release()
		cancel()
	}
}
