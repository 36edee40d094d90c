package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/text"
)

// againstParent decides on the regression check's runs on a change, by what it says of base.
func (v *Verifier) againstParent(ctx context.Context, c, base change.Change, runs dod.RegressionRuns) (outcome dod.Regression, err error) {
	runs.Parent, err = v.parent(ctx, base)
	if err != nil {
		return dod.Regression{}, err
	}
	outcome, err = decide(&runs, func() (dod.Verdict, error) { return v.runRegression(ctx, base, idsMayVary) })
	if err != nil {
		return dod.Regression{}, err
	}
	v.memory.parents.put(base.Tree(), runs.Parent)
	if whole := v.regressionCheck().PastFailedTests(runs, outcome); whole != nil {
		outcome, err = v.pastFailedTests(ctx, c, base, whole, &runs, outcome)
		if err != nil {
			return dod.Regression{}, err
		}
	}
	unreached, err := v.unreachedTests(c, "regression_check", runs.Parent)
	outcome.Warnings = slices.Concat(outcome.Warnings, unreached, v.basePatchWarnings(c.Base(), outcome))
	return outcome, err
}

const idsMayVary = "running the regression check without the change again, to see which test ids vary"

// decide gives the outcome of the runs. Before it blames the change for ids that may
// vary by themselves, it adds another run on the parent.
func decide(runs *dod.RegressionRuns, runParent func() (dod.Verdict, error)) (dod.Regression, error) {
	outcome := runs.Decide()
	if outcome.Passed || !outcome.Unsure {
		return outcome, nil
	}
	again, err := runParent()
	if err != nil {
		return dod.Regression{}, err
	}
	runs.Parent = runs.Parent.And(again)
	return runs.Decide(), nil
}

// pastFailedTests decides anew, on runs that no failed test has stopped. whole is the check
// that gives those, and plain the outcome so far. Both sides run in the same way, since what
// only one of them reached cannot be compared.
func (v *Verifier) pastFailedTests(ctx context.Context, c, base change.Change, whole *dod.Check, runs *dod.RegressionRuns, plain dod.Regression) (dod.Regression, error) {
	if !plain.Passed && len(plain.Broken) == 0 && runs.Parent.ExitCode == 0 {
		return plain, nil // no failed test gave the parent its status
	}
	parent, err := v.wholeParent(ctx, base, whole, runs.Parent)
	if err != nil || parent.TimedOut && !runs.Parent.TimedOut || !parent.HasResults() && runs.Parent.HasResults() {
		return plain, err
	}
	runs.Parent = parent
	if len(plain.Broken) > 0 && containsAll(runs.Decide().Broken, plain.Broken) {
		return plain, nil // the parent excuses none of them, so no further run on the change could
	}
	if runs.ChangeFailsByNamedTests() {
		if err := v.runWholeChange(ctx, c, whole, runs); err != nil {
			return dod.Regression{}, err
		}
	}
	outcome, err := decide(runs, func() (dod.Verdict, error) { return v.tryRegression(ctx, base, whole, idsMayVary) })
	if err != nil {
		return dod.Regression{}, err
	}
	v.memory.wholeParents.put(base.Tree(), runs.Parent)
	outcome.Flaky = text.Unique(slices.Concat(plain.Flaky, outcome.Flaky))
	return outcome, nil
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(list, name) })
}

// wholeParent gives whole's verdict on a base, once for each tree. The plain verdict is that, unless it has failed tests.
func (v *Verifier) wholeParent(ctx context.Context, base change.Change, whole *dod.Check, plain dod.Verdict) (dod.Verdict, error) {
	if verdict, known := v.memory.wholeParents[base.Tree()]; known {
		return verdict, nil
	}
	if !plain.FailsByNamedTests() {
		return plain, nil
	}
	verdict, err := v.tryRegression(ctx, base, whole, "running the regression check without the change again, past its failed tests")
	if err != nil {
		return dod.Verdict{}, err
	}
	v.memory.wholeParents.put(base.Tree(), verdict)
	return verdict, nil
}

// runWholeChange replaces the verdicts on a change with whole's: one, and a second if that one would fail it.
func (v *Verifier) runWholeChange(ctx context.Context, c change.Change, whole *dod.Check, runs *dod.RegressionRuns) error {
	runs.Change = nil
	for range 2 {
		verdict, err := v.tryRegression(ctx, c, whole, "running the regression check again, past its failed tests")
		if err != nil {
			return err
		}
		runs.Change = append(runs.Change, verdict)
		if runs.Decide().Passed {
			break
		}
	}
	return nil
}

// basePatchWarnings says that old failures may be new to the branch, since the check's parent has the base patches.
func (v *Verifier) basePatchWarnings(base change.Base, outcome dod.Regression) []string {
	if base.Commit == base.Parent || len(v.contract.BasePatches) == 0 || !v.contract.Job.ApplyToSource || len(outcome.AlreadyFailing) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("base_patches may be what broke %s: they land with the change, but regression_check ran only with them applied", text.List(outcome.AlreadyFailing))}
}
