package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch three tasks run on a sample repository; needs no key",
		Long: `Start an embedded server and a worker, and run three tasks on a sample repository
in a temporary folder. The first goes from a sentence to a commit, as with do. The
second is reverted, and the third is rerouted.

The model's replies are scripted unless you type --model. Your config and git
settings are ignored, except for the sandbox section of a --config that you type.
The exit status is 0 when every job ends as the demo says it will.`,
		Example: `  code-runner demo
  code-runner demo --keep
  code-runner demo --model ollama/qwen3-coder`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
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
			err = demo.Run(ctx, options)
			if errors.Is(err, demo.ErrWrongEnding) {
				a.notef("%v", err)
				return errNotPassed
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the temporary folder, to look at the jobs, commits and results")
	return cmd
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
