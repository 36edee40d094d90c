// Package verify is where verdicts are made, and holds the rule that the product
// rests on:
//
//	A verdict belongs to one tree. Only a tree with a verdict can become a
//	commit, and only on the base that it was judged on.
//
// The types keep it. A [Checked] is made only by [Verifier.Judge], which loads the
// change from git's own objects into a checkout of its base and sees the definition
// of done pass, and the regression check hold. A [Commit] is made only from a Checked, and a branch takes nothing
// else. A [BlindVerdict] names the commit that it is about.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/proto"
)

// Checked is a change whose very tree has passed the definition of done, and the
// regression check if the job has one.
type Checked struct {
	change   change.Change
	verdict  dod.Verdict
	baseline dod.Verdict // the failing tests that the change had to fix
}

// Change is the change that passed.
func (c Checked) Change() change.Change { return c.change }

// Verdict is what those checks said of it.
func (c Checked) Verdict() dod.Verdict { return c.verdict }

// subject is what a verdict belongs to.
type subject struct {
	base change.Base
	tree string
}

func subjectOf(c change.Change) subject { return subject{base: c.Base(), tree: c.Tree()} }

// Verify returns a change as Checked. It fails unless the change passes its checks,
// which it runs only if [Verifier.Judge] has not seen that already.
func (v *Verifier) Verify(ctx context.Context, c change.Change) (Checked, error) {
	verdict, err := v.Judge(ctx, c)
	if err != nil {
		return Checked{}, err
	}
	if !verdict.Passed {
		return Checked{}, errors.New("the change does not pass its checks: " + verdict.Why)
	}
	return v.passed[subjectOf(c)], nil
}

// Judge gives the verdict on a change: that of the definition of done, against the
// baseline of the change's own base, and once that is green the regression check's. A
// tree that has come that far on that base is not run again. The error may be a [FlakyError].
func (v *Verifier) Judge(ctx context.Context, c change.Change) (dod.Verdict, error) {
	if verdict, ok := v.known(c); ok {
		return verdict, nil
	}
	baseline, err := v.Baseline(ctx, c.Base())
	if err != nil {
		return dod.Verdict{}, err
	}
	if c.Empty() { // its tree is the base's
		return v.conclude(ctx, c, baseline, baseline)
	}
	verdict, err := v.run(ctx, c, &baseline)
	if err != nil {
		return dod.Verdict{}, err
	}
	return v.concludeAgainst(ctx, c, verdict, baseline)
}

// JudgeMerged is Judge for what a checked change has become on another base. It is
// held to the tests that the original had to fix. Only if it falls short is the new
// base measured, since those tests may have changed.
func (v *Verifier) JudgeMerged(ctx context.Context, merged change.Change, original Checked) (dod.Verdict, error) {
	if _, ok := v.known(merged); ok || !original.change.Exists() {
		return v.Judge(ctx, merged)
	}
	verdict, err := v.run(ctx, merged, &original.baseline)
	if err != nil {
		return dod.Verdict{}, err
	}
	if verdict.Passed {
		return v.conclude(ctx, merged, verdict, original.baseline)
	}
	baseline, err := v.Baseline(ctx, merged.Base())
	if err != nil {
		return dod.Verdict{}, err
	}
	return v.concludeAgainst(ctx, merged, v.contract.DoD.Against(verdict, baseline), baseline)
}

// known returns the verdict on a tree that has passed the definition of done before.
func (v *Verifier) known(c change.Change) (dod.Verdict, bool) {
	if checked, ok := v.passed[subjectOf(c)]; ok {
		return checked.verdict, true
	}
	verdict, ok := v.memory.regressed[subjectOf(c)]
	return verdict, ok
}

// run runs the definition of done on exactly a change's tree. The baseline may be nil.
func (v *Verifier) run(ctx context.Context, c change.Change, baseline *dod.Verdict) (dod.Verdict, error) {
	task, unload, err := v.load(ctx, c)
	if err != nil {
		return verdictOfError(err)
	}
	defer unload()
	check := v.contract.DoD
	verdict, err := check.Repeated(func() (dod.Verdict, error) { return task.Judge(ctx, check, baseline) })
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run the definition of done: %w", err)
	}
	v.memory.seen(subjectOf(c)).AddOwn(verdict)
	return verdict, v.steady(c, verdict)
}

// verdictOfError makes a change that breaks setup a failure, and returns any other error.
func verdictOfError(err error) (dod.Verdict, error) {
	if broke, ok := errors.AsType[*BuildError](err); ok {
		return broke.Verdict, nil
	}
	return dod.Verdict{}, err
}

// concludeAgainst is conclude for a verdict against the baseline of the change's own base.
// If some ids have gone and others are new, the base runs once more to show which vary.
func (v *Verifier) concludeAgainst(ctx context.Context, c change.Change, verdict, baseline dod.Verdict) (dod.Verdict, error) {
	if !verdict.Unsure {
		return v.conclude(ctx, c, verdict, baseline)
	}
	base, err := v.unchanged(c.Base())
	if err != nil {
		return dod.Verdict{}, err
	}
	v.progress.Say(proto.Event{Kind: proto.EventNote, Message: "running the definition of done without the change again, to see which test ids vary"})
	again, err := v.run(ctx, base, nil)
	if err != nil {
		return dod.Verdict{}, err
	}
	baseline = baseline.And(again)
	v.last.baseline = &baseline
	return v.conclude(ctx, c, v.contract.DoD.Against(verdict, baseline), baseline)
}

// conclude goes on from the verdict of the definition of done. It is the one place
// where a [Checked] is made.
func (v *Verifier) conclude(ctx context.Context, c change.Change, verdict, baseline dod.Verdict) (dod.Verdict, error) {
	if !verdict.Passed {
		return v.scaled(verdict), nil
	}
	if v.contract.Regression != nil && (!c.Empty() || v.speaksForPullRequest()) {
		regression, err := v.regression(ctx, c, verdict)
		if err != nil {
			return dod.Verdict{}, err
		}
		verdict = verdict.WithRegression(regression)
	}
	if !verdict.Passed {
		v.memory.regressed.put(subjectOf(c), verdict)
		return verdict, nil
	}
	suspicions, err := v.tampering(c)
	if err != nil {
		return dod.Verdict{}, err
	}
	verdict.Warnings = slices.Concat(verdict.Warnings, suspicions)
	v.passed[subjectOf(c)] = Checked{change: c, verdict: verdict, baseline: baseline}
	return verdict, nil
}

// scaled leaves room, above the score of a failure, for changes that only the regression check holds back.
func (v *Verifier) scaled(verdict dod.Verdict) dod.Verdict {
	if v.contract.Regression == nil {
		return verdict
	}
	return verdict.BeforeRegression()
}

// Baseline gives the definition of done's verdict on a base with no change. The
// error may be a [FlakyError].
func (v *Verifier) Baseline(ctx context.Context, base change.Base) (dod.Verdict, error) {
	w, err := v.ready(ctx, base)
	if err != nil {
		return dod.Verdict{}, err
	}
	if w.baseline != nil {
		return *w.baseline, nil
	}
	c, err := v.unchanged(base)
	if err != nil {
		return dod.Verdict{}, err
	}
	task, unload, err := v.load(ctx, c)
	if err != nil {
		return dod.Verdict{}, err
	}
	defer unload()

	leave := v.progress.Visit(proto.StageBaseline)
	v.progress.Say(proto.Event{Kind: proto.EventCheck, Message: "running the definition of done before any change"})
	check := v.contract.DoD
	verdict, err := check.Repeated(func() (dod.Verdict, error) { return task.Baseline(ctx, check) })
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run the baseline: %w", err)
	}
	if !verdict.TimedOut || verdict.Flaky { // a base that only hangs has given no verdict to contradict
		v.memory.seen(subjectOf(c)).AddOwn(verdict)
	}
	if err := v.steady(c, verdict); err != nil {
		return dod.Verdict{}, err
	}
	leave()
	verdict = v.scaled(verdict)
	w.baseline = &verdict
	return verdict, nil
}

// unchanged returns the change that leaves a base as it is.
func (v *Verifier) unchanged(base change.Base) (change.Change, error) {
	return change.New(v.mirror.Objects, base, nil)
}
