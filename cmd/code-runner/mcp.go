package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/mcpserver"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/skills"
)

func (a *app) mcpCommand() *cobra.Command {
	var f requestFlags
	var slots int
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let a planning agent hand over jobs, as an MCP server on stdio",
		Long: `Let a planning agent hand over jobs, as an MCP server on stdio. Its tools are
check, submit, wait, cancel and list_jobs.

Jobs are bound as a worker's are: to --repo or the config's repos, or else to the
repository in which this command starts. When the client goes away, the jobs that
run here are cancelled, and anything unverified is reverted.`,
		Example: `  claude mcp add code-runner -- code-runner mcp
  codex mcp add code-runner -- code-runner mcp
  code-runner mcp skill ~/.agents/skills`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if slots < 1 {
				return fmt.Errorf("--slots is %d: use 1 or more", slots)
			}
			return a.openMCP(cmd.Context(), f, slots)
		},
	}
	cmd.Flags().IntVar(&slots, "slots", 4, "run up to `N` jobs at once here, and as many checks")
	cmd.Flags().BoolVar(&f.fleet, "fleet", false, "run on workers, as --nats does, but at the configured or embedded server")
	cmd.Flags().StringVar(&f.queue, "queue", "", "the workers' `QUEUE`; implies --fleet")
	cmd.AddCommand(a.skillCommand())
	return cmd
}

// openMCP opens the sides that check and run the jobs, and serves them.
func (a *app) openMCP(ctx context.Context, f requestFlags, slots int) error {
	cfg, err := a.configFor(f)
	if err != nil {
		return err
	}
	if a.usesFleet(f) {
		cfg.UseWorkersModels()
	}
	folder, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("find the current folder: %w", err)
	}
	here, err := service.OpenBound(ctx, cfg, folder, slots, a.logger())
	leftToWorkers := a.usesFleet(f) && errors.Is(err, service.ErrNoRepository)
	if err != nil && !leftToWorkers {
		return err
	}
	options := mcpserver.Options{
		Here: here, Checks: slots, Confined: cfg.Sandbox.Mode != config.ModeNone && !cfg.Sandbox.AllowNetwork,
		Queue: f.queue, Folder: folder, Version: buildVersion(),
	}
	if a.usesFleet(f) {
		return a.withFleet(ctx, func(fleet *service.Fleet) error {
			options.Fleet = fleet
			return a.serveMCP(ctx, options)
		})
	}
	local, err := a.openLocal(ctx, cfg)
	if err != nil {
		return err
	}
	options.Recover = func(ctx context.Context) { a.recover(ctx, local) }
	return a.serveMCP(ctx, options)
}

// serveMCP returns once the client has gone or a signal has come, and the jobs that ran here have ended.
func (a *app) serveMCP(ctx context.Context, options mcpserver.Options) error {
	ctx, stop := a.interruptible(ctx)
	defer stop()
	if here := options.Here; here != nil {
		defer here.Close()
		stopTrimming := background.Start(ctx, func(ctx context.Context) { a.keepTrimmed(ctx, here.Local) })
		defer stopTrimming()
		// A client that has stopped reading can hold up the server's end, and must not hold up a revert.
		detach := context.AfterFunc(ctx, here.Close)
		defer detach()
	}
	err := mcpserver.Serve(ctx, &mcp.StdioTransport{}, options)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the connection to the MCP client broke: %w; stdin and stdout must carry JSON-RPC, one message a line", err)
	}
	return nil
}

// keepTrimmed trims while the server runs, since a client leaves it no time for that at the end.
func (a *app) keepTrimmed(ctx context.Context, local *service.Local) {
	for retry.Sleep(ctx, time.Minute) == nil {
		a.trim(ctx, local)
	}
}

func (a *app) skillCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skill [DIR]",
		Short: "Install the skill that teaches an agent to write jobs",
		Long: `Install the skill that teaches an agent to write jobs and act on corrections, as
DIR/code-runner/SKILL.md. That replaces an earlier one. Without DIR, print it.`,
		Example: `  code-runner mcp skill ~/.claude/skills
  code-runner mcp skill .agents/skills`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				_, err := io.WriteString(a.stdout, skills.CodeRunner)
				return err
			}
			return a.installSkill(filepath.Join(hostpath.Expand(args[0]), "code-runner", "SKILL.md"))
		},
	}
}

func (a *app) installSkill(file string) error {
	err := os.MkdirAll(filepath.Dir(file), 0o755)
	if err == nil {
		err = os.WriteFile(file, []byte(skills.CodeRunner), 0o644)
	}
	if err != nil {
		return fmt.Errorf("install the skill: %w; name a folder that you can write", err)
	}
	a.notef("Wrote %s.", file)
	return nil
}
