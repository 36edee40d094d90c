package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan/draft"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/plan/review"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/internal/terminal"
	"github.com/coderunner/code-runner/proto"
)

func (a *app) planDraftCommand() *cobra.Command {
	var f requestFlags
	var file, persona string
	cmd := &cobra.Command{
		Use:   "draft GOAL",
		Short: "Turn a goal into a reviewed YAML plan, for you to approve",
		Long: `Turn a goal into a reviewed YAML plan, and stop. A model reads this repository,
its earlier results and its skills, and proposes tasks or questions. If the plan fails
its review, the model tries again, three times at most. Nothing else in the repository changes.

GOAL may be - for stdin, or an issue's URL. A draft that still fails, or that Ctrl-C
or the budget stops, is saved as it is, and the exit status is 1.`,
		Example: `  code-runner plan draft "Cache entries expire" -o plan.yaml
  code-runner plan run plan.yaml --apply`,
		Args: oneText,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := canCreate(file, newPlan); err != nil {
				return err
			}
			return a.withRequest(cmd, args[0], f, func(ctx context.Context, as assignment) error {
				r, err := a.draftRequest(ctx, as, file)
				if err != nil {
					return err
				}
				d, err := r.FromGoal(ctx, persona)
				return a.concludeDraft(ctx, as, r, drafted{Draft: d, err: err, file: file}, func() error { return newPlan.create(file, d.Text) })
			})
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "plan.yaml", "the plan's `FILE`, which must not exist")
	cmd.Flags().StringVar(&persona, "persona", "", "`WHO` the work is for, such as \"an operator on call\"")
	f.declarePlanning(cmd)
	return cmd
}

// draftRequest adds to an assignment what any plan is written from.
func (a *app) draftRequest(ctx context.Context, as assignment, file string) (draft.Request, error) {
	path, err := filepath.Abs(file)
	if err != nil {
		return draft.Request{}, err
	}
	local, runsHere := as.execution.Jobs.(*service.Local)
	if !runsHere {
		local, err = service.OpenLocal(as.config, a.logger())
	}
	r := draft.Request{Task: as.Task, File: hostpath.Real(path), Steps: as.execution, Run: execute.Options{Config: as.config, Cwd: as.Task.Cwd, Local: local}, Say: a.notef}
	if own := as.Task.RegressionCheck; own != nil {
		r.Suite = own.Command
	} else if named := planfile.RegressionCheck(ctx, as.Task.Cwd); named != nil {
		r.Suite = named.Command
	}
	return r, err
}

// drafted is how the drafting of a plan ended.
type drafted struct {
	draft.Draft
	err      error
	file     string   // as the person named it
	runFlags []string // that `plan run` will need
}

// draftOutput is what `plan draft` and `plan tasks` print with --json.
type draftOutput struct {
	File string `json:"file"` // empty if nothing was saved
	// Accepted says that no fault is left. Questions may still be open.
	Accepted  bool               `json:"accepted"`
	Error     string             `json:"error,omitempty"`
	Faults    []string           `json:"faults"`
	Tasks     []view.Node        `json:"tasks"`
	Questions []execute.Question `json:"questions"`
	Review    *review.Report     `json:"review,omitempty"`
	JobID     string             `json:"job_id,omitempty"`
	Usage     proto.Usage        `json:"usage"`
}

// concludeDraft saves what there is, whatever stopped the drafting, and shows it.
func (a *app) concludeDraft(ctx context.Context, as assignment, r draft.Request, d drafted, save func() error) error {
	out := draftOutput{Faults: append([]string{}, d.Faults...), Tasks: []view.Node{}, Questions: []execute.Question{}}
	if d.Last != nil {
		out.JobID, out.Usage, out.Error = d.Last.JobID, d.Last.Usage, d.Last.Error
	}
	if d.Text == nil {
		return a.printNoDraft(as, d, out)
	}
	if err := save(); err != nil {
		return err
	}
	as.execution.Forget()
	if stop := cmp.Or(context.Cause(ctx), d.err); stop != nil {
		out.Error = "Drafting stopped: " + stop.Error() + "."
	}
	out.File, out.Tasks, out.Review = d.file, view.GraphOf(d.Plan).Tasks, d.Review
	out.Review.File = d.file
	out.Accepted = len(d.Faults) == 0 && out.Error == ""
	questions, err := execute.OpenQuestions(context.WithoutCancel(ctx), d.Plan, r.Run)
	if err != nil {
		return err
	}
	out.Questions = append(out.Questions, questions...)
	var status error
	if !out.Accepted {
		status = errNotPassed
	}
	if a.json {
		return cmp.Or(a.printJSON(out), status)
	}
	return cmp.Or(a.printDraft(d, out), status)
}

func (a *app) printDraft(d drafted, out draftOutput) error {
	command := func(name string) string {
		return a.stdout.Command("plan", append([]string{name, d.file}, d.runFlags...)...)
	}
	advice, next := "Read it. Nothing runs until you do this:", command("run")
	if !out.Accepted {
		advice = terminal.Line(cmp.Or(out.Error, "It still has faults.")) + " It is saved as it is. Mend it, and then:"
		next = command("review")
	}
	shown := view.Waves(a.stdout, d.Plan, nil) + "\n" + view.Review(a.stdout, d.file, d.Review) + view.Questions(a.stdout, command("answer"), out.Questions)
	return a.print(fmt.Sprintf("%s\nWrote %s, for %s. %s\n  %s\n", shown, terminal.Line(d.file), terminal.Spend(out.Usage), advice, next))
}

// printNoDraft says why there is no plan to save.
func (a *app) printNoDraft(as assignment, d drafted, out draftOutput) error {
	if d.err != nil || d.Last == nil {
		return cmp.Or(d.err, errors.New("no job has run"))
	}
	if d.Last.Status == proto.StatusPass {
		as.execution.Forget()
		out.Error = "The model proposed no work, so nothing was written."
		for _, question := range d.Proposal.Questions {
			out.Questions = append(out.Questions, execute.Question{Question: question})
		}
	}
	switch {
	case a.json:
		return cmp.Or(a.printJSON(out), outcome(d.Last, nil), errNotPassed)
	case d.Last.Reason == proto.ReasonBudgetExhausted:
		return outcome(d.Last, a.stdout.SummaryThen(d.Last, "No plan was proposed within the budget.", a.stdout.Again(as.flags.doubledBudget()...)))
	case d.Last.Status != proto.StatusPass:
		return outcome(d.Last, a.printResult(d.Last))
	}
	shown := out.Error + "\n"
	for _, q := range out.Questions {
		shown += "It asks: " + terminal.Line(q.Question) + "\n"
	}
	return cmp.Or(a.print(shown+"Say more in the design, and try again.\n"), errNotPassed)
}
