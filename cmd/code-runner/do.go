package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/request"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) doCommand() *cobra.Command {
	var f requestFlags
	cmd := &cobra.Command{
		Use:   "do TEXT",
		Short: "Turn a sentence into a tested change in this repository",
		Long: `Turn a sentence into a tested change in this repository. A model writes a test,
which is seen to fail, and then blind tests. Its change must pass both, and the
project's suite. You get a patch, unless you ask for a commit or a pull
request.

TEXT may be - for stdin, or the URL of an issue on a configured forge. If the
command is killed, type it again: it goes on from the last job that passed.`,
		Example: `  code-runner do "add(2, 3) gives -1"
  code-runner do "add(2, 3) gives -1" --pr
  code-runner do https://github.com/acme/calc/issues/7 --pr --max-tokens 500000`,
		Args: oneText,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withRequest(cmd, args[0], f, a.do)
		},
	}
	f.declare(cmd)
	f.declareDrafting(cmd)
	return cmd
}

// oneText explains the commonest slip.
func oneText(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("the task came as several arguments: put it in quotes")
	}
	return cobra.ExactArgs(1)(cmd, args)
}

// assignment is a request, with all that its command has opened for it.
type assignment struct {
	*request.Request
	execution *request.Execution
	flags     requestFlags
	config    *config.Config
}

// withRequest reads the task, says what is doubtful about it, and calls work with a way to run its jobs.
func (a *app) withRequest(cmd *cobra.Command, typed string, f requestFlags, work func(context.Context, assignment) error) error {
	return a.withAssignment(cmd, ".", func(cfg *config.Config) (request.Words, error) { return a.readWords(cmd.Context(), cfg, typed) }, f, work)
}

// withAssignment is withRequest for a task in any folder, and from any source.
func (a *app) withAssignment(cmd *cobra.Command, dir string, read func(*config.Config) (request.Words, error), f requestFlags, work func(context.Context, assignment) error) error {
	cfg, err := a.configFor(f)
	if err != nil {
		return err
	}
	if err := f.check(); err != nil {
		return usageError(cmd, err)
	}
	words, err := read(cfg)
	if err != nil {
		return err
	}
	asked, err := request.New(cmd.Context(), dir, words, f.Options)
	if err != nil {
		return err
	}
	a.warn(asked.Task.Drafting.Warnings)
	return a.withService(cmd.Context(), cfg, f, func(ctx context.Context, jobs service.Service) error {
		execution, err := asked.Begin(cfg.StateDir, jobs)
		if err != nil {
			return err
		}
		defer execution.Close()
		execution.Queue = f.queue
		execution.Show = func(doing string) (func(proto.Event), func()) {
			a.notef("%s", doing)
			return a.progress()
		}
		return work(ctx, assignment{Request: asked, execution: execution, flags: f, config: cfg})
	})
}

// contract drafts the assignment's job.
func (as assignment) contract(ctx context.Context) (drafting.Draft, error) {
	if as.flags.notProved {
		return drafting.Draft{Job: drafting.NotProved(as.Task, as.Scope)}, nil
	}
	return drafting.Write(ctx, as.execution, as.Task, drafting.Options{Scope: as.Scope, NoBlindTests: as.flags.noBlindTests})
}

func (a *app) do(ctx context.Context, as assignment) error {
	draft, err := as.contract(ctx)
	if err != nil {
		return err
	}
	if draft.Stopped != nil {
		return outcome(draft.Stopped, a.printStopped(draft.Stopped, as))
	}
	result, err := as.execution.Job(ctx, "change", draft.Job)
	if err != nil {
		return err
	}
	if result.Status != proto.StatusPass && result.Status != proto.StatusFail {
		return outcome(result, a.printStopped(result, as))
	}
	if !slices.Contains(notTheTestsFault, result.Reason) {
		as.execution.Forget()
	}
	return outcome(result, a.printResult(result))
}

// notTheTestsFault lists the failures of a change after which the same command keeps the drafted tests.
var notTheTestsFault = []proto.Reason{proto.ReasonBudgetExhausted, proto.ReasonTimeout, proto.ReasonSourceDirty, proto.ReasonConflict}

// printStopped prints the result of a job that the same command can go on from, with the way to do so.
func (a *app) printStopped(r *proto.Result, as assignment) error {
	if a.json || r.SourceCommit != "" {
		return a.printResult(r)
	}
	if r.Role.WritesTests() && r.Reason == proto.ReasonDoDAlreadyPasses {
		return a.stdout.SummaryThen(r, "Feedback adds a commit to it. With none, a missing pull request is opened.", a.stdout.JobCommand("retry", r.JobID, "…"))
	}
	modelFailed := r.Status == proto.StatusFail && slices.Contains([]proto.Reason{proto.ReasonGaveUp, proto.ReasonRoundsExhausted}, r.Reason)
	advice, more := "Mend the cause above. The same command then goes on, and pays for no job that has passed.", []string{}
	switch {
	case r.Status == proto.StatusCancelled:
		advice = "The same command goes on, and pays for no job that has passed."
	case r.Reason == proto.ReasonBudgetExhausted:
		advice, more = "With a larger budget the command goes on, and pays for no job that has passed.", as.flags.doubledBudget()
	case modelFailed && r.Role == proto.RoleTests:
		advice = "Nothing was changed. If a test can show this task, say more about it. If none can, this makes the change without proof: " + offer(as.Task)
		more = []string{"--not-proved"}
	case modelFailed && r.Role == proto.RoleBlindTests:
		advice = "The visible test is kept. Run the same command again, or go on without blind tests:"
		more = []string{"--no-blind-tests"}
	}
	return a.stdout.SummaryThen(r, advice, a.stdout.Again(more...))
}

// offer says what can be checked of work that no test can show.
func offer(task proto.Job) string {
	const files = "it checks that no test, CI file or hook changes"
	if check := task.RegressionCheck; check != nil {
		return fmt.Sprintf("%s, and that `%s` gets no worse.", files, check.Command)
	}
	return files + ", and that the repository's regression_check, if it has one, gets no worse."
}
