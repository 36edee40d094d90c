package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/demo"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
)

func (a *app) demoCommand() *cobra.Command {
	var keep, showUI bool
	var ui uiFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch three tasks run on a sample repository; needs no key",
		Long: `Start an embedded server and a worker, and run three tasks on a sample repository
in a temporary folder. The first goes from a sentence to a commit, as with do. The
second is reverted, and the third is rerouted.

With --ui, run jobs and plans into every state instead, and serve the web view of
them until Ctrl-C.

The model's replies are scripted unless you type --model. Your config and git
settings are ignored, except for the sandbox section of a --config that you type.
The exit status is 0 when every job ends as the demo says it will.`,
		Example: `  code-runner demo
  code-runner demo --ui
  code-runner demo --keep
  code-runner demo --model ollama/qwen3-coder`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkDemoFlags(cmd, showUI); err != nil {
				return usageError(cmd, err)
			}
			cfg, err := a.demoConfig(cmd)
			if err != nil {
				return err
			}
			options := demo.Options{Config: cfg, Keep: keep, Logger: a.logger(), Story: a.stdout, Progress: a.progress, Result: a.stdout.Outcome}
			if a.json {
				options.Story = a.stderr
				options.Result = a.printResult
			}
			ctx, stop := a.interruptible(cmd.Context())
			defer stop()
			if showUI {
				err = a.demoUI(ctx, options, ui)
			} else {
				err = demo.Run(ctx, options)
			}
			if errors.Is(err, demo.ErrWrongEnding) {
				a.notef("%v", err)
				return errNotPassed
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the temporary folder, to look at the jobs, commits and results")
	cmd.Flags().BoolVar(&showUI, "ui", false, "show the web view, with jobs and plans in every state")
	ui.declare(cmd)
	return cmd
}

func checkDemoFlags(cmd *cobra.Command, showUI bool) error {
	typed := cmd.Flags().Changed
	switch {
	case showUI && (typed("model") || typed("base-url")):
		return errors.New("--ui needs jobs that end as they are scripted to: leave out --model and --base-url")
	case !showUI && (typed("listen") || typed("host")):
		return errors.New("--listen and --host are for the web view: add --ui")
	}
	return nil
}

func (a *app) demoUI(ctx context.Context, options demo.Options, f uiFlags) error {
	listener, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	a.nats = "" // the demo's own server, whatever the environment names
	options.Story = a.stderr
	return demo.Night(ctx, options, func(ctx context.Context, cfg *config.Config, configFile string) error {
		a.stdout.Remember(terminal.Typed{Place: []string{"--config", configFile}})
		local, err := service.OpenLocal(cfg, a.logger()) // with no recovery, which would end the job that was killed
		if err != nil {
			return err
		}
		return a.serveUI(ctx, cfg, local, listener, f)
	})
}

// demoConfig heeds only typed flags: a variable left in a shell profile must not
// make the demo spend money.
func (a *app) demoConfig(cmd *cobra.Command) (*config.Config, error) {
	cfg := config.Default()
	if cmd.Flags().Changed("config") {
		theirs, err := config.Load(a.configFile)
		if err != nil {
			return nil, err
		}
		cfg.Sandbox = theirs.Sandbox
	}
	if cmd.Flags().Changed("model") || cmd.Flags().Changed("base-url") {
		return cfg, a.useModel(cfg)
	}
	return cfg, nil
}
