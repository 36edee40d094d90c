package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	Key      string `json:"key"`
	Sequence int    `json:"sequence"` // of the last pass before it
}

var errGateNotRun = errors.New("the gate has not run since the last task passed")

// finalGate runs the plan's gate on the branch and every patch, unless it has passed on
// just those. Tasks that each passed do not show this: tests may have landed red,
// patches may clash, and people commit too. A run that only reads gives the last verdict.
func (r *run) finalGate(ctx context.Context) (*GateRun, error) {
	if r.plan.Gate == nil {
		return nil, nil
	}
	gate, start := r.gateTask(ctx)
	for _, t := range r.graph.Order {
		if r.source(ctx, t) == r.source(ctx, gate) && r.currentEvidence(ctx, t).Status == Passed {
			start.patches = append(start.patches, r.patchesOf(t)...)
		}
	}
	start.patches = r.unlanded(text.Unique(start.patches))

	tip := ""
	if c, local := r.checkoutOf(gate); local {
		tip = c.tip(ctx, start.branch)
	}
	check, _ := json.Marshal(r.plan.Gate) // it holds only text and numbers
	key := statedir.Key(slices.Concat([]string{tip, string(check)}, start.patches)...)
	earlier := r.progress.header.FinalGate
	isSame := earlier != nil && earlier.Key == key && tip != ""
	switch {
	case isSame && earlier.Passed:
		return &earlier.GateRun, nil
	case r.progress.readOnly && r.progress.lastRunPass() > cmp.Or(earlier, &gateRecord{}).Sequence:
		return nil, errGateNotRun
	case r.progress.readOnly && earlier == nil:
		return nil, nil
	case r.progress.readOnly:
		if !isSame {
			r.warnf("the gate's verdict is that of the last run, and may be for another tree; run the plan to have it judged again")
		}
		return &earlier.GateRun, nil
	}
	tr := &taskRunner{task: gate, base: &start, variables: variables(r.plan, gate), jobs: r.jobs()}
	ran, err := tr.runCheck(ctx, "gate", *r.plan.Gate)
	if err != nil {
		return nil, err
	}
	verdict := GateRun{Command: r.plan.Gate.Command, Passed: ran.Passed}
	if !ran.Passed {
		verdict.Output = ran.OutputTail
	}
	stored := &gateRecord{GateRun: verdict, Key: key, Sequence: r.progress.lastRunPass()}
	return &verdict, r.progress.edit(func(h *header) { h.FinalGate = stored })
}

// gateTask makes up a task for the gate, and says where it starts. It has the repository,
// the branch and the settings of the plan's last job, but the plan's own folder.
func (r *run) gateTask(ctx context.Context) (*plan.Task, base) {
	gate := &plan.Task{ID: "gate", Title: "The plan's gate"}
	atRoot := r.source(ctx, gate)
	start := base{cwd: r.root, branch: r.progress.branches()[atRoot]}
	for _, t := range slices.Backward(r.graph.Order) {
		if t.Runner.OnHost() {
			continue
		}
		gate.Job = t.Job
		start = base{cwd: r.cwd(t), repo: r.repo(t), branch: r.branchOf(ctx, t)}
		if r.source(ctx, t) == atRoot {
			start.cwd = r.root
		}
		break
	}
	return gate, start
}
