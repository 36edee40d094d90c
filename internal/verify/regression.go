package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// regression gives the regression check's word on a change that has passed the definition of done. If
// the job has new tests, it runs without those too, since they could keep an old test from failing.
func (v *Verifier) regression(ctx context.Context, c change.Change, pass dod.Verdict) (dod.Regression, error) {
	base, err := v.withoutNewTests(ctx, c.Base())
	if err != nil {
		return dod.Regression{}, err
	}
	outcome, err := v.regressionOf(ctx, c, base, pass)
	if err != nil || !outcome.Passed || base.Empty() {
		return outcome, err
	}
	code, err := v.lessNewTests(ctx, c)
	if err != nil {
		return dod.Regression{}, err
	}
	v.progress.Say(proto.Event{Kind: proto.EventNote, Message: "taking the new tests out, to run the old ones as they were"})
	alone, err := v.regressionOf(ctx, code, base, pass)
	if err != nil || !alone.Passed {
		return alone, err
	}
	return outcome, nil
}

// regressionOf runs the regression check on one tree: once, and again if that is red. It runs on base only
// if the outcome depends on it. That lacks the job's new tests, so that it excuses neither them nor what they break.
func (v *Verifier) regressionOf(ctx context.Context, c, base change.Change, pass dod.Verdict) (dod.Regression, error) {
	runs := dod.RegressionRuns{DoD: pass}
	for _, message := range []string{"running the regression check", "running the regression check again"} {
		verdict, err := v.runRegression(ctx, c, message)
		if err != nil {
			return dod.Regression{}, err
		}
		if verdict.TimedOut {
			mended, err := v.tryRegressionWithCI(ctx, base)
			if err != nil {
				return dod.Regression{}, err
			}
			if mended {
				return v.regressionOf(ctx, c, base, pass)
			}
		}
		runs.Change = append(runs.Change, verdict)
		if verdict.Passed {
			break
		}
	}
	if !runs.NeedParent() {
		return runs.Decide(), nil
	}
	outcome, err := v.againstParent(ctx, c, base, runs)
	isExcused := outcome.Passed && !runs.Change[len(runs.Change)-1].Passed
	if err != nil || !isExcused || !v.speaksForPullRequest() {
		return outcome, err
	}
	return v.againstFork(ctx, c, runs, outcome)
}

// speaksForPullRequest reports whether the job's pass will stand for earlier commits on its branch too.
func (v *Verifier) speaksForPullRequest() bool {
	return v.contract.Start.Fork != "" && v.contract.Job.Retry != nil
}

// againstFork takes back an outcome that excuses a failure which the pull request itself has
// brought in. Tests that people have removed or renamed there stay their own affair.
func (v *Verifier) againstFork(ctx context.Context, c change.Change, runs dod.RegressionRuns, excused dod.Regression) (dod.Regression, error) {
	fork, err := v.changeTo(c.Base(), v.contract.Start.Fork)
	if err != nil {
		return dod.Regression{}, err
	}
	whole, err := v.againstParent(ctx, c, fork, runs)
	if err != nil {
		return dod.Regression{}, err
	}
	wasExcused := func(test string) bool { return slices.Contains(excused.AlreadyFailing, test) }
	if !whole.Passed && (len(excused.AlreadyFailing) == 0 || slices.ContainsFunc(whole.Broken, wasExcused)) {
		return whole, nil
	}
	return excused, nil
}

// regressionCheck returns the job's regression check, with CI=true if it hangs without.
func (v *Verifier) regressionCheck() *dod.Check {
	if v.memory.needsCI {
		v.progress.Warn("regression_check hung without the change too, but ended with CI=true, so it ran with that; set it in env to save the wait")
		return v.contract.Regression.WithCI()
	}
	return v.contract.Regression
}

// tryRegressionWithCI reports whether the regression check hangs on a base, and ends there
// with CI=true. Its later runs then have that. It is tried once in a job.
func (v *Verifier) tryRegressionWithCI(ctx context.Context, base change.Change) (bool, error) {
	if _, set := v.contract.Job.Env["CI"]; set || v.memory.triedCI {
		return false, nil
	}
	parent, err := v.parent(ctx, base)
	if err != nil || !parent.TimedOut {
		return false, err
	}
	parent, err = v.tryRegression(ctx, base, v.contract.Regression.WithCI(), "the regression check hangs, so it is tried with CI=true")
	v.memory.triedCI = err == nil
	if err != nil || parent.TimedOut {
		return false, err
	}
	v.memory.needsCI = true
	v.memory.parents = table[string, dod.Verdict]{base.Tree(): parent}
	return true, nil
}

// parent gives the regression check's verdict on a base. It runs once for each tree.
func (v *Verifier) parent(ctx context.Context, base change.Change) (dod.Verdict, error) {
	if verdict, ok := v.memory.parents[base.Tree()]; ok {
		return verdict, nil
	}
	check, done := v.regressionCheck(), v.contract.DoD
	if check.SameAs(done) && base.Empty() {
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
	check := v.regressionCheck()
	verdict, err := v.judgeRegression(ctx, task, check, message)
	if err != nil {
		return dod.Verdict{}, err
	}
	if _, err := v.note(ctx, task, c, check, verdict); err != nil {
		return dod.Verdict{}, err
	}
	return verdict, v.steady(c, verdict)
}

// tryRegression gives the verdict of a variant of the regression check. Since that is not
// what the job asked for, it is not held against the definition of done.
func (v *Verifier) tryRegression(ctx context.Context, c change.Change, variant *dod.Check, message string) (dod.Verdict, error) {
	task, unload, err := v.loadCommit(ctx, c, "")
	if err != nil {
		return verdictOfError(err)
	}
	defer unload()
	return v.judgeRegression(ctx, task, variant, message)
}

func (v *Verifier) judgeRegression(ctx context.Context, task *worktree.Task, check *dod.Check, message string) (dod.Verdict, error) {
	v.progress.Say(proto.Event{Kind: proto.EventNote, Message: message})
	check = check.KeepGoing()
	verdict, err := check.Repeated(func() (dod.Verdict, error) { return task.Judge(ctx, check, nil) })
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run the regression check: %w", err)
	}
	return verdict, nil
}
