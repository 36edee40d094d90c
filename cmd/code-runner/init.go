package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/starter"
	"github.com/coderunner/code-runner/internal/terminal"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [JOB]",
		Short: "Write a starter config, a job, and this repository's settings",
		Long: `Write a starter config, and a commented job (job.yaml unless named) with this
repository's test command filled in. The config goes outside the repository, and
takes its backend from --model. The repository gets a .code-runner.yaml, in which
guesses are comments. A file that exists is left as it is.`,
		Example: `  code-runner init --model ollama/qwen3-coder
  code-runner init --model local/my-model --base-url http://127.0.0.1:8080/v1
  code-runner init jobs/fix-parser.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.writeStarter(cmd.Context(), append(args, "job.yaml")[0])
		},
	}
}

func (a *app) writeStarter(ctx context.Context, jobFile string) error {
	flags := config.Default()
	if err := a.applyFlags(flags); err != nil {
		return err
	}
	options := starter.Options{Dir: ".", JobFile: jobFile, ConfigFile: cmp.Or(a.configFile, config.DefaultPath()), Repos: flags.Repos}
	if _, backend, err := flags.Backend(""); err == nil {
		options.Backend = &backend
	}
	report, err := starter.Write(ctx, options)
	if err != nil {
		return err
	}
	if options.Backend != nil && !report.Config.Created {
		a.notef("The config was there already, so --model is not saved in it.")
	}
	if a.json {
		return a.printJSON(report)
	}
	return a.printStarter(report)
}

func (a *app) printStarter(report *starter.Report) error {
	var text strings.Builder
	for _, file := range []starter.File{report.Config, report.Job, report.Repository} {
		if file.Created {
			fmt.Fprintf(&text, "Wrote %s\n", file.Path)
		} else {
			fmt.Fprintf(&text, "Kept %s, which was there already\n", file.Path)
		}
	}
	if report.Job.Created && report.TestCommand != "" {
		fmt.Fprintf(&text, "This looks like a %s project, tested with: %s\n", report.Project, report.TestCommand)
	} else if report.Job.Created {
		text.WriteString("No test command was recognised: write yours under definition_of_done.\n")
	}
	if report.Repository.Created {
		fmt.Fprintf(&text, "Read %s and commit it: until then it has no effect.\n", report.Repository.Path)
	}
	arguments := terminal.Quote(report.Job.Path)
	if a.configFile != "" {
		arguments += " --config " + terminal.Quote(a.configFile)
	}
	switch {
	case report.Config.Created && a.model == "":
		arguments += " --model PROVIDER/NAME"
	case !report.Config.Created && a.model != "":
		arguments += " --model " + terminal.Quote(a.model)
		if a.baseURL != "" {
			arguments += " --base-url " + terminal.Quote(a.baseURL)
		}
	}
	fmt.Fprintf(&text, "\nNext, commit a failing test, describe the task in the job, then:\n  code-runner check %[1]s\n  code-runner run %[1]s\n", arguments)
	_, err := fmt.Fprint(a.stdout, terminal.Clean(text.String()))
	return err
}
