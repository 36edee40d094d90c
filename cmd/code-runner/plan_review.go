package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/review"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/service"
)

func (a *app) planReviewCommand() *cobra.Command {
	var o execute.Options
	cmd := &cobra.Command{
		Use:   "review FILE",
		Short: "Grade a plan against its repository, with no model",
		Long: `Grade a plan against its repository and this host: all that validate finds, and
then its paths, dependencies, skills, backends and checks. The tasks that could
start now have their checks tried, in the sandbox. No model is called, and nothing
runs on the host. The exit status is 1 if any finding is a FAIL.`,
		Example: `  code-runner plan review plan.yaml
  code-runner plan review specs/cache/tasks.md --json`,
	}
	return a.readsRecordedPlan(cmd, &o, func(file string, p *plan.Plan) (err error) {
		o.Local, err = service.OpenLocal(o.Config, a.logger())
		if err != nil {
			return err
		}
		ctx, stop := a.interruptible(cmd.Context())
		defer stop()
		report, err := review.Review(ctx, p, o)
		if err != nil {
			return err
		}
		report.File = file
		var status error
		if report.Fail > 0 {
			status = errNotPassed
		}
		if a.json {
			return cmp.Or(a.printJSON(report), status)
		}
		return cmp.Or(a.print(view.Review(a.stdout, file, report)), status)
	})
}
