package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/internal/text"
)

var planGroups = []group{
	{"Writing a plan", []string{"draft", "tasks", "new"}},
	{"Checking it", []string{"review", "validate", "dag"}},
	{"Running it", []string{"run", "answer", "assess"}},
	{"Editing and converting it", []string{"add-task", "remove-task", "convert", "render"}},
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Write, check, run and edit plans of many tasks",
		Long: `Write, check, run and edit plans of many tasks. A plan is YAML, or Markdown in
one of these formats: tasks.md, Kiro, spec-kit, OpenSpec, task headings, numbered
phases or TDDAB. The file's content decides which, and not its name.`,
		Example: `  code-runner plan draft "Cache entries expire" -o plan.yaml
  code-runner plan review plan.yaml
  code-runner plan run plan.yaml`,
	}
	addGrouped(cmd, planGroups, slices.Concat(
		[]*cobra.Command{a.planDraftCommand(), a.planTasksCommand(), a.planReviewCommand()},
		[]*cobra.Command{a.planValidateCommand(), a.planDagCommand(), a.planRunCommand(), a.planAnswerCommand(), a.planAssessCommand()},
		a.planEditCommands(),
	))
	return cmd
}

// readsPlan makes cmd take one plan, and the flags that shape how it is read.
func (a *app) readsPlan(cmd *cobra.Command, o *planfile.Options, do func(file string, p *plan.Plan) error) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	cmd.ValidArgsFunction = completePlanFile
	cmd.Flags().StringVar(&o.Gate, "gate", "", "a `COMMAND` that every editing task must pass")
	cmd.Flags().BoolVar(&o.WriteTests, "write-tests", false, "have models write tests for each code task that has no blind test")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := a.loadPlan(cmd, args[0], *o)
		if err != nil {
			return err
		}
		return do(args[0], p)
	}
	return cmd
}

// readsRecordedPlan is readsPlan for a command that looks back at a run. It fills in
// the config, and reads the plan as that run did, unless another gate is given.
func (a *app) readsRecordedPlan(cmd *cobra.Command, o *execute.Options, do func(file string, p *plan.Plan) error) *cobra.Command {
	var read planfile.Options
	declarePlace(cmd, o)
	return a.readsPlan(cmd, &read, func(file string, p *plan.Plan) (err error) {
		o.Config, err = a.config()
		if err != nil {
			return err
		}
		if last := execute.RecordedReading(p, *o); last != (execute.Reading{}) {
			read.Gate = cmp.Or(read.Gate, last.Gate)
			read.WriteTests = read.WriteTests || last.WriteTests
			p, err = a.loadPlan(cmd, file, read)
			if err != nil {
				return err
			}
		}
		return do(file, p)
	})
}

// loadPlan reads the plan that cmd was given.
func (a *app) loadPlan(cmd *cobra.Command, file string, o planfile.Options) (*plan.Plan, error) {
	cwd, _ := cmd.Flags().GetString("cwd")        // not every command has it
	dir, err := execute.Root(new(plan.Plan), cwd) // only Markdown needs this, and that names no folder
	if err == nil {
		o = o.WithTestsOf(cmd.Context(), dir)
	}
	return planfile.Load(file, o)
}

var completePlanFile = cobra.FixedCompletions([]string{"yaml", "yml", "json", "md"}, cobra.ShellCompDirectiveFilterFileExt)

func (a *app) planValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate FILE",
		Short: "List every problem of a plan, with its line and its fix",
		Long: `List every problem of a plan, with its line and its fix. Nothing is run, and no
repository is needed. The exit status is 1 if the plan is invalid.`,
	}
	return a.readsPlan(cmd, new(planfile.Options), func(file string, p *plan.Plan) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		p = execute.WithBlockersAnswered(p, execute.Options{Config: cfg})
		return a.printReport(file, p, plan.Validate(p, execute.HostOf(cfg)))
	})
}

func (a *app) printReport(file string, p *plan.Plan, report *plan.Report) (err error) {
	var status error
	verdict := a.stdout.Paint(terminal.Green, "✓ valid")
	if !report.Valid {
		status = errNotPassed
		verdict = a.stdout.Paint(terminal.Red, "✗ invalid")
	}
	if a.json {
		return cmp.Or(a.printJSON(report), status)
	}
	_, err = fmt.Fprintf(a.stdout, "%s%s  %s, %s, %s\n", view.Findings(a.stdout, file, slices.Concat(report.Warnings, report.Errors)), verdict,
		text.Count(len(p.Tasks), "task"), text.Count(len(report.Errors), "error"), text.Count(len(report.Warnings), "warning"))
	return cmp.Or(err, status)
}

func (a *app) planDagCommand() *cobra.Command {
	var mermaid bool
	cmd := &cobra.Command{
		Use:   "dag FILE",
		Short: "Show the order of a plan's tasks, as text, Mermaid or JSON",
		Long: `Show a plan's tasks in waves, in the order of their dependencies, with the runner
of each. The plan need not be valid: faults in its graph go to stderr.`,
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "draw a Mermaid flowchart")
	return a.readsPlan(cmd, new(planfile.Options), func(file string, p *plan.Plan) error {
		if err := a.needTasks(file, p); err != nil {
			return err
		}
		fmt.Fprint(a.stderr, view.Findings(a.stderr, file, p.CheckGraph(p.Graph())))
		switch {
		case a.json:
			return a.printJSON(view.GraphOf(p))
		case mermaid:
			return a.print(view.Mermaid(p))
		}
		return a.print(view.Waves(a.stdout, p, nil))
	})
}

// needTasks says why a file gave no tasks.
func (a *app) needTasks(file string, p *plan.Plan) error {
	if len(p.Tasks) > 0 {
		return nil
	}
	report := plan.Validate(p, plan.Host{})
	fmt.Fprint(a.stderr, view.Findings(a.stderr, file, report.Errors))
	if a.json {
		return cmp.Or(a.printJSON(report), errNotPassed)
	}
	return errNotPassed
}

func (a *app) print(output string) error {
	_, err := io.WriteString(a.stdout, output)
	return err
}
