package verify

import (
	"context"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/proto"
)

// regression runs the regression check on a change that has passed the definition of
// done: once, and again if that is red. The parent runs only if the outcome depends on it.
func (v *Verifier) regression(ctx context.Context, c change.Change, pass dod.Verdict) (dod.Regression, error) {
	runs := dod.RegressionRuns{DoD: pass}
	for _, message := range []string{"running the regression check", "running the regression check again"} {
		verdict, err := v.runRegression(ctx, c, message)
		if err != nil {
			return dod.Regression{}, err
		}
		runs.Change = append(runs.Change, verdict)
		if verdict.Passed {
			break
		}
	}
	if !runs.NeedParent() {
		return runs.Decide(), nil
	}

	base, err := v.unchanged(c.Base())
	if err != nil {
		return dod.Regression{}, err
	}
	runs.Parent, err = v.parent(ctx, base)
	if err != nil {
		return dod.Regression{}, err
	}
	outcome := runs.Decide()
	if outcome.Passed || !outcome.Unsure {
		return outcome, nil
	}
	again, err := v.runRegression(ctx, base, "running the regression check without the change again, to see which test ids vary")
	if err != nil {
		return dod.Regression{}, err
	}
	runs.Parent = runs.Parent.And(again)
	v.memory.parents.put(base.Tree(), runs.Parent)
	return runs.Decide(), nil
}

// parent gives the regression check's verdict on a base. It runs once for each tree.
func (v *Verifier) parent(ctx context.Context, base change.Change) (dod.Verdict, error) {
	if verdict, ok := v.memory.parents[base.Tree()]; ok {
		return verdict, nil
	}
	if check, done := v.contract.Regression, v.contract.DoD; check.SameAs(done) {
		baseline, err := v.Baseline(ctx, base.Base())
		mayEndNow := baseline.TimedOut && check.Timeout() > done.Timeout()
		if err != nil || !mayEndNow {
			return baseline, err
		}
	}
	verdict, err := v.runRegression(ctx, base, "running the regression check without the change")
	if err != nil {
		return dod.Verdict{}, err
	}
	v.memory.parents.put(base.Tree(), verdict)
	return verdict, nil
}

// runRegression gives one verdict of the regression check, with no baseline.
func (v *Verifier) runRegression(ctx context.Context, c change.Change, message string) (dod.Verdict, error) {
	task, unload, err := v.loadCommit(ctx, c, "")
	if err != nil {
		return verdictOfError(err)
	}
	defer unload()
	v.progress.Say(proto.Event{Kind: proto.EventNote, Message: message})
	check := v.contract.Regression.KeepGoing()
	verdict, err := check.Repeated(func() (dod.Verdict, error) { return task.Judge(ctx, check, nil) })
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run the regression check: %w", err)
	}
	if _, err := v.note(ctx, task, c, check, verdict); err != nil {
		return dod.Verdict{}, err
	}
	return verdict, v.steady(c, verdict)
}
