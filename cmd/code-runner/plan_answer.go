package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/terminal"
)

// answerOutput lists the answers that were taken, as --json prints them.
type answerOutput struct {
	Answers []execute.Answer `json:"answers"`
}

func (a *app) planAnswerCommand() *cobra.Command {
	var o execute.Options
	var answers []execute.Answer
	cmd := &cobra.Command{
		Use:   "answer FILE ID=CHOICE...",
		Short: "Answer a plan's questions, for its next run",
		Long: `Answer a plan's questions, for its next run. The plan's text is not changed.

A task's question has the task's id, and takes one of these:
  approve     allow what it asks: a host command, a correction or a revision
  retry       try it again, also after a skip
  skip        leave it out, and go on with the tasks after it
  note:TEXT   try it again, and tell its model this

Open blockers are q1, q2 and so on, and take any text.`,
		Example: `  code-runner plan answer plan.yaml 3=approve
  code-runner plan answer tasks.md '2.1=note:use the existing parser' 2.2=skip
  code-runner plan answer plan.yaml 'q1=PostgreSQL 16'`,
	}
	a.readsRecordedPlan(cmd, &o, func(file string, p *plan.Plan) error {
		if err := a.needTasks(file, p); err != nil {
			return err
		}
		taken, err := execute.TakeAnswers(cmd.Context(), p, o, answers)
		switch {
		case err != nil:
			return fmt.Errorf("no answer was taken: %w", err)
		case a.json:
			return a.printJSON(answerOutput{taken})
		}
		return a.print(view.Answers(taken) + "Run the plan again to go on.\n")
	})
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if err := cobra.MinimumNArgs(2)(cmd, args); err != nil {
			return err
		}
		answers, err = parseAnswers(args[1:])
		return err
	}
	return cmd
}

func parseAnswers(args []string) (answers []execute.Answer, err error) {
	for _, arg := range args {
		id, choice, found := strings.Cut(arg, "=")
		if !found || id == "" {
			return nil, fmt.Errorf("%.60q is not ID=CHOICE; put an answer that has spaces in quotes", arg)
		}
		answers = append(answers, execute.Answer{ID: strings.TrimSpace(id), Choice: choice})
	}
	return answers, nil
}

// canAsk reports whether a person is there to read a question and type an answer.
func (a *app) canAsk() bool {
	in, isFile := a.stdin.(*os.File)
	return isFile && !a.json && a.stderr.IsTerminal() && terminal.InForeground(in)
}

// ask puts each question that takes an answer to the person, and reports whether any got one.
func (a *app) ask(ctx context.Context, p *plan.Plan, o execute.Options, questions []execute.Question) (answered bool) {
	lines := bufio.NewScanner(a.stdin)
	for _, q := range slices.DeleteFunc(slices.Clone(questions), func(q execute.Question) bool { return q.ID == "" }) {
		fmt.Fprint(a.stderr, view.Question(a.stderr, q))
		for {
			fmt.Fprint(a.stderr, view.Prompt(q))
			if !lines.Scan() {
				fmt.Fprintln(a.stderr)
				return false
			}
			if strings.TrimSpace(lines.Text()) == "" {
				break
			}
			taken, err := execute.TakeAnswers(ctx, p, o, []execute.Answer{{ID: q.ID, Choice: lines.Text()}})
			if err == nil {
				fmt.Fprint(a.stderr, view.Answers(taken))
				answered = true
				break
			}
			a.notef("%s", err)
		}
	}
	return answered
}
