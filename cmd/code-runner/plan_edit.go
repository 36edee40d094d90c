package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/terminal"
)

func (a *app) planEditCommands() []*cobra.Command {
	return []*cobra.Command{
		a.planNewCommand(),
		a.planAddCommand(),
		a.planRemoveCommand(),
		a.planWriterCommand("convert FILE", "Write a plan of any format as YAML", orchestrate.Write),
		a.planWriterCommand("render FILE", "Write a plan as Markdown, for people to review",
			func(p *plan.Plan) ([]byte, error) { return []byte(view.Markdown(p)), nil }),
	}
}

func (a *app) planNewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new [FILE]",
		Short: "Write an example plan to edit, to a new file or stdout",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.writeNew(cmp.Or(args...), []byte(orchestrate.Example))
		},
	}
}

func (a *app) planAddCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "add-task FILE FIELD=VALUE...",
		Short: "Add a task to the end of a YAML plan",
		Long: `Add a task to the end of a YAML plan, and keep the rest of the file as it is. Its
id is the next number, unless you give one. Repeat a field to make a list, and join
nested fields with a dot. A task that would not validate is refused.`,
		Example: `  code-runner plan add-task plan.yaml depends_on=1,2 command='make lint'`,
		Args:    cobra.MinimumNArgs(2), ValidArgsFunction: completePlanFile,
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			return a.editPlan(args[0], "Added", func(e *orchestrate.Editor) (string, error) { return e.Add(args[1:], execute.HostOf(cfg)) })
		},
	}
}

func (a *app) planRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove-task FILE ID",
		Short: "Remove a task from a YAML plan, and keep the order of the rest",
		Long: `Remove a task from a YAML plan, and keep the rest of the file as it is. The tasks
that depended on it then depend on what it did, so their order holds.`,
		Args: cobra.ExactArgs(2), ValidArgsFunction: completePlanFile,
		RunE: func(_ *cobra.Command, args []string) error {
			return a.editPlan(args[0], "Removed", func(e *orchestrate.Editor) (string, error) { return args[1], e.Remove(args[1]) })
		},
	}
}

// editOutput names the task that was added or removed, as --json prints it.
type editOutput struct {
	Task string `json:"task"`
}

func (a *app) editPlan(file, verb string, change func(*orchestrate.Editor) (id string, err error)) error {
	id, err := planfile.Edit(file, change)
	switch {
	case err != nil:
		return fmt.Errorf("%s is unchanged: %w", file, err)
	case a.json:
		return a.printJSON(editOutput{Task: id})
	}
	return a.print(fmt.Sprintf("%s task %s.\n", verb, terminal.Line(id)))
}

// planWriterCommand refuses a plan that was not read whole, since part of it would be lost.
func (a *app) planWriterCommand(use, short string, write func(*plan.Plan) ([]byte, error)) *cobra.Command {
	var output string
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.Flags().StringVarP(&output, "output", "o", "", "a new `FILE` to write, in place of stdout")
	return a.readsPlan(cmd, new(planfile.Options), func(file string, p *plan.Plan) error {
		if err := a.needTasks(file, p); err != nil {
			return err
		}
		if faults := p.Misread(); len(faults) > 0 {
			fmt.Fprint(a.stderr, view.Findings(a.stderr, file, faults))
			if slices.ContainsFunc(faults, func(f plan.Finding) bool { return !f.Warning }) {
				return errNotPassed
			}
		}
		if output != "" && output != "-" {
			p.MoveTo(output)
		}
		text, err := write(p)
		if err != nil {
			return err
		}
		return a.writeNew(output, text)
	})
}

// textOutput is a plan's text, as --json prints it.
type textOutput struct {
	Text string `json:"text"`
}

// writeNew writes text to a new file, or to stdout if path is empty or -.
func (a *app) writeNew(path string, text []byte) error {
	if path == "" || path == "-" {
		if a.json {
			return a.printJSON(textOutput{Text: string(text)})
		}
		return a.print(string(text))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; remove it, or name another file", path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(path) // half a plan could pass for a whole one
		return err
	}
	a.notef("Wrote %s.", path)
	return nil
}
