package execute

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
)

// GateRun is the verdict of the plan's gate on all that the plan has made.
type GateRun struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	Output  string `json:"output,omitempty"`
}

// gateRecord ties a gate's verdict to the commit, the patches and the check that gave it.
type gateRecord struct {
	GateRun
	Key string `json:"key"`
}

// finalGate runs the plan's gate on the branch and every patch, unless it has passed on
// just those. Tasks that each passed do not show this: tests may have landed red,
// patches may clash, and people commit too. A run that only reads gives the last verdict.
func (r *run) finalGate(ctx context.Context) (*GateRun, error) {
	last := r.lastJob()
	if r.plan.Gate == nil || last == nil {
		return nil, nil
	}
	start := r.baseOf(ctx, last)
	start.patches = nil
	for _, t := range r.graph.Order {
		if r.source(ctx, t) == r.source(ctx, last) && r.currentEvidence(ctx, t).Status == Passed {
			start.patches = append(start.patches, r.patchesOf(t)...)
		}
	}
	start.patches = r.unlanded(text.Unique(start.patches))

	tip := ""
	if c, local := r.checkoutOf(last); local {
		tip = c.tip(ctx, start.branch)
	}
	check, _ := json.Marshal(r.plan.Gate) // it holds only text and numbers
	key := statedir.Key(slices.Concat([]string{tip, string(check)}, start.patches)...)
	earlier := r.progress.header.FinalGate
	isSame := earlier != nil && earlier.Key == key && tip != ""
	switch {
	case isSame && earlier.Passed:
		return &earlier.GateRun, nil
	case r.progress.readOnly && earlier == nil:
		return nil, nil
	case r.progress.readOnly:
		if !isSame {
			r.warnf("the gate's verdict is that of the last run, and may be for another tree; run the plan to have it judged again")
		}
		return &earlier.GateRun, nil
	}
	ran, err := r.newTaskRunner(last, &start, record{}).runCheck(ctx, "gate", *r.plan.Gate)
	if err != nil {
		return nil, err
	}
	verdict := GateRun{Command: r.plan.Gate.Command, Passed: ran.Passed}
	if !ran.Passed {
		verdict.Output = ran.OutputTail
	}
	return &verdict, r.progress.edit(func(h *header) { h.FinalGate = &gateRecord{verdict, key} })
}

// lastJob returns the last task that does not run on the host, whose folder and settings the gate takes.
func (r *run) lastJob() *plan.Task {
	for _, t := range slices.Backward(r.graph.Order) {
		if !t.Runner.OnHost() {
			return t
		}
	}
	return nil
}
