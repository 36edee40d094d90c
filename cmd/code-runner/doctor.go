package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/doctor"
	"github.com/coderunner/code-runner/internal/terminal"
)

func (a *app) doctorCommand() *cobra.Command {
	var noTokens bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host and its models, and say how to fix each fault",
		Long: `Check git, bash, the state directory, the sandbox, each configured backend and
forge, and NATS, and say how to fix each fault. NATS is checked only when --nats or
the config names a server, or a worker has embedded one in this state directory.

Each backend's model gets two requests, which test the key, tool calls and the
context window. They take about 6,500 tokens, and minutes on a CPU.

The exit status is 1 if a check fails. A warning leaves it 0.`,
		Example: `  code-runner doctor
  code-runner doctor --model ollama/qwen3-coder
  code-runner doctor --no-tokens
  code-runner doctor --json | jq '.findings[] | select(.status != "ok")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), noTokens) },
	}
	cmd.Flags().BoolVar(&noTokens, "no-tokens", false, "call no model: only see that each server answers")
	return cmd
}

func (a *app) doctor(ctx context.Context, noTokens bool) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	// Whatever else keeps the state from opening is among the findings.
	if _, err := a.openLocal(ctx, cfg); errors.Is(err, errInterrupted) {
		return err
	}
	ctx, stop := a.interruptible(ctx)
	defer stop()
	activity := " checking"
	if !noTokens && len(cfg.Backends) > 0 {
		activity += "; a model on a CPU takes minutes, which --no-tokens skips"
	}
	stopSpinner := a.stderr.Live(func() []string { return []string{terminal.Spinner() + activity} })
	report := doctor.Examine(ctx, cfg, doctor.Options{NATSURL: a.nats, NoTokens: noTokens})
	stopSpinner()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := a.printFindings(report); err != nil {
		return err
	}
	if !report.OK {
		return errNotPassed
	}
	return nil
}

func (a *app) printFindings(report doctor.Report) error {
	if a.json {
		return a.printJSON(report)
	}
	marks := map[doctor.Status]string{
		doctor.OK:      a.stdout.Paint(terminal.Green, "✓"),
		doctor.Warning: a.stdout.Paint(terminal.Yellow, "!"),
		doctor.Failed:  a.stdout.Paint(terminal.Red, "✗"),
	}
	for _, f := range report.Findings {
		if err := a.stdout.Finding(marks[f.Status], f.Name, f.Detail, f.Fix); err != nil {
			return err
		}
	}
	return nil
}
