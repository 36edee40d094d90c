// Command code-runner hands code tasks to a model, and keeps only the changes
// that pass their checks. This package reads the flags, calls a service, and
// prints what it returns.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/terminal"
)

// errNotPassed makes the exit status 1: there is an answer, it has been
// printed, and it is not a pass. Any other error is printed, and makes it 2.
var errNotPassed = errors.New("not passed")

func main() {
	a := newApp(os.Stdin, os.Stdout, os.Stderr)
	err := a.root().ExecuteContext(context.Background())
	switch {
	case errors.Is(err, errNotPassed):
		os.Exit(1)
	case err != nil:
		signal.Ignore(syscall.SIGPIPE) // the status must stand even if stderr is closed
		fmt.Fprintln(a.stderr, a.stderr.Paint(terminal.Red, "code-runner:"), terminal.Clean(err.Error()))
		os.Exit(2)
	}
}

// commandGroups orders the help. The first group has the five commands that most people need.
var commandGroups = []group{
	{"Common commands", []string{"do", "retry", "show", "apply", "run"}},
	{"Getting started", []string{"demo", "init", "doctor"}},
	{"Writing jobs and plans", []string{"draft", "check", "plan", "schema"}},
	{"Looking at jobs", []string{"ui", "status", "logs", "artifacts"}},
	{"Serving and queueing jobs", []string{"worker", "submit", "cancel", "mcp"}},
}

func (a *app) commands() []*cobra.Command {
	return slices.Concat(
		[]*cobra.Command{a.demoCommand(), a.initCommand()},
		a.jobCommands(),
		[]*cobra.Command{a.showCommand(), a.applyCommand(), a.planCommand()},
		[]*cobra.Command{a.workerCommand(), a.submitCommand(), a.statusCommand(), a.uiCommand(), a.logsCommand(), a.artifactsCommand(), a.cancelCommand()},
		[]*cobra.Command{a.mcpCommand(), a.doctorCommand(), a.schemaCommand(), a.versionCommand()},
	)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "code-runner",
		Short: "Hand code tasks to a model, and keep only the changes that pass",
		Long: `Hand code tasks to a model, and keep only the changes that pass.

A change passes only if it touched nothing but the job's allowlist, turned a
failing check green on a clean copy, and passed the blind tests, which the model
never saw. Otherwise your files are as they were, and the result says what to do.

Each global flag also reads CODE_RUNNER_<NAME>, such as CODE_RUNNER_STATE_DIR.
A flag beats the environment, which beats the config file.

Exit status: 0 when every result is a pass, 1 for any other result, and 2 when
no result could be made.`,
		Example: `  code-runner demo                        # see it work; needs no key
  code-runner do "add(2, 3) gives -1"     # in your repository; makes a patch
  code-runner show                        # read it
  code-runner retry "Handle floats too"   # ask for more
  code-runner apply                       # put it in your working tree`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			a.stdout.Remember(typed(cmd, args))
			return a.prepare(cmd, args)
		},
	}
	cobra.EnableCommandSorting = false
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("code-runner {{.Version}}\n")
	layOutHelp(root)
	root.SetFlagErrorFunc(usageError)
	a.declareFlags(root)
	addGrouped(root, commandGroups, a.commands())
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		explainMisuse(cmd)
	}
	return root
}

// explainMisuse makes wrong arguments an error that shows the right ones. Left
// alone, cobra answers an unknown subcommand with help and exit status 0.
func explainMisuse(cmd *cobra.Command) {
	if !cmd.Runnable() {
		cmd.Args = noSuchCommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	check := cmd.Args
	if check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			err := check(cmd, args)
			if err == nil {
				return nil
			}
			// The words after the command's name are its arguments, the optional ones in brackets.
			wanted := strings.Fields(cmd.Use)[1:]
			if len(args) < len(wanted) && !strings.HasPrefix(wanted[len(args)], "[") {
				err = fmt.Errorf("%s is missing", strings.TrimSuffix(wanted[len(args)], "..."))
			}
			return usageError(cmd, err)
		}
	}
	for _, sub := range cmd.Commands() {
		explainMisuse(sub)
	}
}

// noSuchCommand refuses any argument of a command that only holds others, and suggests the nearest of those.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	err := cobra.NoArgs(cmd, args)
	if err == nil {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%w; did you mean %s?", err, strings.Join(near, " or "))
	}
	return err
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee '%s --help'", err, cmd.UseLine(), cmd.CommandPath())
}
