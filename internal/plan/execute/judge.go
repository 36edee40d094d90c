package execute

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

// judgeAtEnd gives the closure of a run. If the file has been edited meanwhile, it is
// judged as it is now, and nothing more is stored or run.
func (r *run) judgeAtEnd(stoppable context.Context, report *plan.Report) (*Closure, error) {
	ctx := context.WithoutCancel(stoppable)
	if !r.reconciled { // the plan is invalid, so even its ids may not be fit to store
		r.progress.readOnly = true
		if err := r.reconcile(ctx); err != nil {
			return nil, err
		}
	}
	edited := r.editedPlan(ctx)
	if edited == nil {
		c, err := r.judge(stoppable, report, r.ran)
		if err != nil || c.Outcome != GoalAchieved {
			return c, err
		}
		edited = r.editedPlan(ctx) // the last checks may have taken long
		if edited == nil {
			return c, nil
		}
	}
	r.warnf("the plan was edited during the run, and is judged as it is now; the next run does what is left")
	r.progress.readOnly = true
	r.options.Redo = nil
	r.use(edited)
	if err := r.reconcile(ctx); err != nil {
		return nil, err
	}
	return r.judge(ctx, plan.Validate(r.plan, HostOf(r.options.Config)), r.ran)
}

// judge decides the closure on the branches as they are. ran holds the tasks that this
// process started, and is nil if it runs none: then no task counts as earlier.
func (r *run) judge(stoppable context.Context, report *plan.Report, ran map[string]bool) (*Closure, error) {
	ctx := context.WithoutCancel(stoppable)
	c := r.assess(ctx, report, ran)
	if c.Outcome == GoalAchieved {
		gate, err := r.checkBranches(stoppable, ran != nil)
		c = r.assess(ctx, report, ran)
		c.Gate = gate
		switch {
		case errors.Is(err, errUnchecked), err != nil && stoppable.Err() != nil:
			c.Outcome, c.Action = InsufficientEvidence, AskHuman
			r.warnf("the branch has yet to be checked as it is now; run the plan again")
		case err != nil:
			return nil, err
		default:
			c.Outcome, c.Action = c.decide(report.Valid)
		}
	}
	c.Warnings = slices.Concat(r.warnings, r.strayCheckouts(ctx), r.doubts(c))
	c.Questions = r.questions(ctx, c)
	return c, nil
}

// doubts names what may be work that nobody did, though it bars nothing.
func (r *run) doubts(c *Closure) (warnings []string) {
	var lines, unworked []string
	for _, box := range c.LeftOut {
		if !box.Done && !box.BarsGoal() {
			lines = append(lines, strconv.Itoa(box.Line))
		}
	}
	if len(lines) > 0 {
		warnings = append(warnings, "open boxes that are no task were not run, on these lines: "+text.List(lines)+"; `plan dag` says why")
	}
	for _, t := range r.plan.Tasks {
		rec := r.progress.record(t.ID)
		isWork := !t.Repeats() && !t.Once && !t.Runner.OnHost()
		if isWork && c.Evidence[t.ID].Status == Passed && !rec.ByMark && len(rec.Jobs) == 0 {
			unworked = append(unworked, t.ID)
		}
	}
	if len(unworked) > 0 {
		warnings = append(warnings, "an older release passed these tasks as gates, with no model: "+text.List(unworked)+"; if one is work, do it with --redo")
	}
	return warnings
}

var errUnchecked = errors.New("a check is due, and none may run")

// checkBranches confirms the passes of all tasks. A branch may have been reset even during the run.
// Where nothing may run, a verdict on an older tree gives a warning, or if strict, errUnchecked.
func (r *run) checkBranches(stoppable context.Context, strict bool) (*GateRun, error) {
	err := r.eachBranch(context.WithoutCancel(stoppable), func(ctx context.Context, b *branch) error {
		if err := r.surveyCommits(ctx, b); err != nil {
			return err
		}
		return r.recheck(stoppable, b, strict)
	})
	if err != nil {
		return nil, err
	}
	return r.finalGate(stoppable, strict)
}
