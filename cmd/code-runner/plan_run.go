package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) planRunCommand() *cobra.Command {
	var read planfile.Options
	var o execute.Options
	var dry, onFleet bool
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a plan, or resume it",
		Long: `Run a plan to its closure. Running it again resumes: what passed is skipped, and
what failed or was edited runs. The exit status is 0 only for goal_achieved.

Local and skill tasks, and preconditions, run here with no sandbox, even with
--nats. See what they are with --dry-run before you run someone else's plan. What a
model wrote for the host waits for ` + "`plan answer`" + `.`,
		Example: `  code-runner plan run plan.yaml --dry-run
  code-runner plan run plan.yaml --apply --max-replans 2
  code-runner plan run tasks.md --gate 'make test' --nats nats://queue:4222`,
	}
	flags := cmd.Flags()
	declarePlace(cmd, &o)
	flags.StringVar(&o.From, "from", "", "skip the tasks before this `ID`")
	flags.StringVar(&o.From, "phase", "", "the same as --from, for phase `N`")
	flags.StringSliceVar(&o.Redo, "redo", nil, "do the task with this `ID` again, though it has passed; repeatable")
	flags.StringVar(&o.Branch, "branch", "", "go on with this `BRANCH`, in place of the one that the plan began on")
	flags.BoolVar(&o.Apply, "apply", false, "land every task's change, in place of one combined patch")
	flags.BoolVar(&o.Restart, "restart", false, "forget earlier progress; a ticked box still counts")
	flags.IntVar(&o.MaxReplans, "max-replans", 0, "correct or replan what failed and go on, up to `N` times")
	flags.BoolVar(&dry, "dry-run", false, "validate, and say what would run")
	flags.BoolVar(&onFleet, "fleet", false, "run code tasks on workers, as --nats does, but at the configured or embedded server")
	flags.StringVar(&o.Queue, "queue", "", "the `QUEUE` for code tasks; implies --fleet")
	return a.readsPlan(cmd, &read, func(file string, p *plan.Plan) (err error) {
		runsHere := a.nats == "" && !onFleet && o.Queue == ""
		a.modelFromKey = runsHere && slices.ContainsFunc(p.Tasks, func(t *plan.Task) bool { return t.Origin == proto.OriginModel }) // it runs wherever it was drafted
		o.Config, err = a.config()
		if err != nil {
			return err
		}
		a.noteKey()
		// A run that dropped the flag by a slip would land what the written tests have refused.
		if !cmd.Flags().Changed("write-tests") && !o.Restart && execute.RecordedReading(p, o).WriteTests {
			a.notef("The last run had --write-tests, so this one has. --write-tests=false goes on without.")
			read.WriteTests = true
			p, err = a.loadPlan(cmd, file, read)
			if err != nil {
				return err
			}
		}
		report := plan.Validate(execute.WithBlockersAnswered(p, o), execute.HostOf(o.Config))
		if err := cmp.Or(needTask(file, p, "--from", o.From), needTask(file, p, "--redo", o.Redo...)); err != nil {
			return err
		}
		switch {
		case o.MaxReplans < 0:
			return usageError(cmd, errors.New("--max-replans cannot be negative"))
		case dry:
			return a.dryRun(file, p, report, o)
		}
		root, err := execute.Root(p, o.Cwd)
		if err == nil && (report.Valid || o.MaxReplans > 0) {
			_, err = os.ReadDir(root)
		}
		if err != nil {
			return fmt.Errorf("the plan's folder cannot be used: %w; name one with --cwd", err)
		}
		fmt.Fprint(a.stderr, view.Findings(a.stderr, file, report.Warnings))
		o.Reading = execute.Reading{Gate: read.Gate, WriteTests: read.WriteTests}
		words := typed(cmd, nil)
		o.GlobalFlags = slices.Concat(words.Place, words.Model)
		o.Reread = func() (*plan.Plan, error) { return a.loadPlan(cmd, file, read) }
		if runsHere {
			return a.runPlan(cmd.Context(), file, p, o)
		}
		return a.withFleet(cmd.Context(), func(fleet *service.Fleet) error {
			o.Fleet = fleet
			o.Queue = cmp.Or(o.Queue, service.DefaultQueue)
			a.warnIfUnserved(cmd.Context(), fleet, o.Queue)
			return a.runPlan(cmd.Context(), file, p, o)
		})
	})
}

// needTask refuses a flag that names a task which the plan lacks.
func needTask(file string, p *plan.Plan, flag string, ids ...string) error {
	for _, id := range ids {
		if id != "" && len(p.Tasks) > 0 && !slices.ContainsFunc(p.Tasks, func(t *plan.Task) bool { return t.ID == id }) {
			return fmt.Errorf("%s: the plan has no task %q; `code-runner plan dag %s` lists the ids", flag, id, terminal.Quote(file))
		}
	}
	return nil
}

func declarePlace(cmd *cobra.Command, o *execute.Options) {
	cmd.Flags().StringVar(&o.Cwd, "cwd", "", "the `DIR` to work in (default: the plan's repo_root, or else this one)")
	cmd.Flags().StringVar(&o.RunDir, "run-dir", "", "the `DIR` for progress and evidence (default: one in the state directory)")
	_ = cmd.MarkFlagDirname("cwd")
	_ = cmd.MarkFlagDirname("run-dir")
}

func (a *app) runPlan(ctx context.Context, file string, p *plan.Plan, o execute.Options) (err error) {
	o.Local, err = a.openLocal(ctx, o.Config)
	if err != nil {
		return err
	}
	for {
		questions, status := a.runPlanOnce(ctx, file, p, o)
		if len(questions) == 0 || !a.canAsk() {
			return status
		}
		p, err = o.Reread() // the run has ticked its boxes
		if err != nil || !a.ask(ctx, p, o, questions) {
			return status
		}
		o.Restart, o.Redo = false, nil
	}
}

// runPlanOnce prints a run's closure, and returns its questions unless it was interrupted.
func (a *app) runPlanOnce(ctx context.Context, file string, p *plan.Plan, o execute.Options) (_ []execute.Question, status error) {
	ctx, stop := a.interruptible(ctx)
	defer stop()
	table, hide := view.NewTable(a.stderr)
	o.Observer = table
	closure, err := execute.Run(ctx, p, o)
	hide()
	if err != nil {
		return nil, err
	}
	status = a.printClosure(file, closure)
	a.trim(ctx, o.Local)
	if ctx.Err() != nil || !errors.Is(status, errNotPassed) {
		return nil, status
	}
	return closure.Questions, status
}

// dryRunOutput has the JSON fields of both `plan dag` and `plan validate`.
type dryRunOutput struct {
	view.Graph
	*plan.Report
}

func (a *app) dryRun(file string, p *plan.Plan, report *plan.Report, o execute.Options) error {
	from := slices.IndexFunc(p.Tasks, func(t *plan.Task) bool { return t.ID == o.From })
	g := p.Graph()
	isOpen := func(t *plan.Task) bool { return !t.Done || slices.Contains(o.Redo, t.ID) }
	steps := func(t *plan.Task) []string {
		switch {
		case slices.Index(p.Tasks, t) < from:
			return []string{"skipped"}
		case isOpen(t):
		case t.Repeats() && (slices.ContainsFunc(g.Ancestors(t), isOpen) || t.KeepRunning && slices.ContainsFunc(p.Tasks, isOpen)):
			return append([]string{"done, but may run again with the open tasks:"}, view.Steps(t, o.Apply)...)
		default:
			return []string{"skipped"}
		}
		return view.Steps(t, o.Apply)
	}
	if !a.json {
		drawing := ""
		if len(p.Tasks) > 0 {
			drawing = view.Waves(a.stdout, p, steps) + "\n"
		}
		for _, note := range p.Notes {
			drawing += terminal.Line(note) + "\n"
		}
		return cmp.Or(a.print(drawing), a.printReport(file, p, report))
	}
	graph := view.GraphOf(p)
	for i, t := range p.Tasks {
		graph.Tasks[i].Steps = steps(t)
	}
	err := a.printJSON(dryRunOutput{graph, report})
	if err == nil && !report.Valid {
		return errNotPassed
	}
	return err
}

func (a *app) planAssessCommand() *cobra.Command {
	var o execute.Options
	cmd := &cobra.Command{
		Use:   "assess FILE",
		Short: "Give the closure of an earlier run, and run nothing",
		Long: `Give the closure of an earlier run, from its evidence and its branch. Nothing is
run, and its progress is not changed. The exit status is 0 only for goal_achieved.`,
	}
	return a.readsRecordedPlan(cmd, &o, func(file string, p *plan.Plan) error {
		closure, err := execute.Assess(cmd.Context(), p, o)
		if err != nil {
			return err
		}
		return a.printClosure(file, closure)
	})
}

// printClosure returns the error that gives the closure its exit status.
func (a *app) printClosure(file string, c *execute.Closure) (err error) {
	if a.json {
		err = a.printJSON(c)
	} else {
		err = a.print(view.Summary(a.stdout, file, c))
	}
	switch {
	case err != nil:
		return fmt.Errorf("the plan ended as %s, but its closure could not be printed: %w", c.Outcome, err)
	case c.Outcome != execute.GoalAchieved:
		return errNotPassed
	}
	return nil
}
