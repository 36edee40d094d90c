package verify

import (
	"context"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/proto"
)

// Try runs any check once on a change's tree, with no baseline, and says so with message.
// Its verdict is remembered nowhere, and so can let nothing land.
func (v *Verifier) Try(ctx context.Context, c change.Change, check *dod.Check, message string) (dod.Verdict, error) {
	task, unload, err := v.load(ctx, c)
	if err != nil {
		return verdictOfError(err)
	}
	defer unload()
	v.progress.Say(proto.Event{Kind: proto.EventCheck, Message: message})
	verdict, err := task.Judge(ctx, check, nil)
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run a check: %w", err)
	}
	return verdict, nil
}

// SuiteOnBase runs the regression check on a base, as a baseline: the build caches that it
// fills are kept. No model's command may fill them, so without this each would compile everything.
func (v *Verifier) SuiteOnBase(ctx context.Context, base change.Base) (dod.Verdict, error) {
	w, err := v.ready(ctx, base)
	if err != nil {
		return dod.Verdict{}, err
	}
	defer v.progress.Visit(proto.StageBaseline)()
	v.progress.Say(proto.Event{Kind: proto.EventCheck, Message: "running the regression check before any change"})
	verdict, err := w.task.Baseline(ctx, v.contract.Regression.KeepGoing())
	if err != nil {
		return dod.Verdict{}, fmt.Errorf("run the regression check: %w", err)
	}
	return verdict, nil
}
