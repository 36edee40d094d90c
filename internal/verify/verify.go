// Package verify is where verdicts are made, and holds the rule that the product
// rests on:
//
//	A verdict belongs to one tree. Only a tree with a verdict can become a
//	commit, and only on the base that it was judged on.
//
// The types keep it. A [Checked] is made only by [Verifier.Judge], which loads the
// change from git's own objects into a checkout of its base and sees the definition
// of done pass. A [Commit] is made only from a Checked, and a branch takes nothing
// else. A [BlindVerdict] names the commit that it is about.
package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/proto"
)

// Checked is a change whose very tree has passed the definition of done.
type Checked struct {
	change   change.Change
	verdict  dod.Verdict
	baseline dod.Verdict // the failing tests that the change had to fix
}

// Change is the change that passed.
func (c Checked) Change() change.Change { return c.change }

// Verdict is what the definition of done said of it.
func (c Checked) Verdict() dod.Verdict { return c.verdict }

// subject is what a verdict belongs to.
type subject struct {
	base change.Base
	tree string
}

func subjectOf(c change.Change) subject { return subject{base: c.Base(), tree: c.Tree()} }

// Verify returns a change as Checked. It fails unless the change passes the
// definition of done, which it runs only if [Verifier.Judge] has not seen that already.
func (v *Verifier) Verify(ctx context.Context, c change.Change) (Checked, error) {
	verdict, err := v.Judge(ctx, c)
	if err != nil {
		return Checked{}, err
	}
	if !verdict.Passed {
		return Checked{}, errors.New("the change does not pass the definition of done: " + verdict.Why)
	}
	return v.passed[subjectOf(c)], nil
}

// Judge gives the definition of done's verdict on a change, against the baseline
// of the change's own base. A tree that has passed on that base is not run again.
func (v *Verifier) Judge(ctx context.Context, c change.Change) (dod.Verdict, error) {
	if checked, ok := v.passed[subjectOf(c)]; ok {
		return checked.verdict, nil
	}
	baseline, err := v.Baseline(ctx, c.Base())
	if err != nil {
		return dod.Verdict{}, err
	}
	if c.Empty() { // its tree is the base's
		v.remember(c, baseline, baseline)
		return baseline, nil
	}
	return v.run(ctx, c, baseline)
}

// JudgeMerged is Judge for what a checked change has become on another base. It is
// held to the tests that the original had to fix. Only if it falls short is the new
// base measured, since those tests may have changed.
func (v *Verifier) JudgeMerged(ctx context.Context, merged change.Change, original Checked) (dod.Verdict, error) {
	if _, ok := v.passed[subjectOf(merged)]; !ok && original.change.Exists() {
		if _, err := v.run(ctx, merged, original.baseline); err != nil {
			return dod.Verdict{}, err
		}
	}
	return v.Judge(ctx, merged)
}

// run runs the definition of done on exactly a change's tree.
func (v *Verifier) run(ctx context.Context, c change.Change, baseline dod.Verdict) (dod.Verdict, error) {
	task, unload, err := v.load(ctx, c)
	if err != nil {
		return dod.Verdict{}, err
	}
	defer unload()
	verdict, err := task.Judge(ctx, v.contract.DoD, &baseline)
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run the definition of done: %w", err)
	}
	v.remember(c, verdict, baseline)
	return verdict, nil
}

func (v *Verifier) remember(c change.Change, verdict, baseline dod.Verdict) {
	if verdict.Passed {
		v.passed[subjectOf(c)] = Checked{change: c, verdict: verdict, baseline: baseline}
	}
}

// Baseline gives the definition of done's verdict on a base with no change.
func (v *Verifier) Baseline(ctx context.Context, base change.Base) (dod.Verdict, error) {
	w, err := v.ready(ctx, base)
	if err != nil {
		return dod.Verdict{}, err
	}
	if w.baseline != nil {
		return *w.baseline, nil
	}
	leave := v.progress.Visit(proto.StageBaseline)
	v.progress.Say(proto.Event{Kind: proto.EventCheck, Message: "running the definition of done before any change"})
	verdict, err := w.task.Baseline(ctx, v.contract.DoD)
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run the baseline: %w", err)
	}
	leave()
	w.baseline = &verdict
	return verdict, nil
}
