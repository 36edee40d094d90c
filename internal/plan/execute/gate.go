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
	Key      string `json:"key"`
	Sequence int    `json:"sequence"` // of the last pass before it
}

// finalGate runs the plan's gate on each branch with its patches, unless it has passed on
// just those. Tasks that each passed do not show this: tests may have landed red,
// patches may clash, and people commit too. A run that only reads gives the last verdict.
func (r *run) finalGate(ctx context.Context, strict bool) (*GateRun, error) {
	if r.plan.Gate == nil {
		return nil, nil
	}
	trees := r.gatedTrees(ctx)
	key := r.gateKey(ctx, trees)
	earlier := r.progress.header.FinalGate
	isSame := earlier != nil && earlier.Key == key && key != ""
	switch {
	case isSame && earlier.Passed:
		return &earlier.GateRun, nil
	case r.progress.readOnly && strict && !isSame:
		return nil, errUnchecked
	case r.progress.readOnly:
		return r.earlierGate(isSame)
	}
	verdict, err := r.runGate(ctx, trees)
	if err != nil {
		return nil, err
	}
	stored := &gateRecord{GateRun: verdict, Key: key, Sequence: r.progress.lastRunPass()}
	return &verdict, r.progress.edit(func(h *header) { h.FinalGate = stored })
}

func (r *run) earlierGate(isSame bool) (*GateRun, error) {
	earlier := r.progress.header.FinalGate
	switch {
	case earlier == nil && r.progress.isUnnumbered():
		return nil, nil
	case earlier == nil || earlier.Command != r.plan.Gate.Command || r.progress.lastRunPass() > earlier.Sequence:
		return nil, errUnchecked
	case !isSame:
		r.warnf("the gate's verdict is that of the last run, and may be for another tree; run the plan to have it judged again")
	}
	return &earlier.GateRun, nil
}

// runGate hides no file from the gate, so it keeps no output that could quote a hidden test.
func (r *run) runGate(ctx context.Context, trees []gatedTree) (GateRun, error) {
	verdict := GateRun{Command: r.plan.Gate.Command, Passed: true}
	for _, tree := range trees {
		tr := &taskRunner{task: tree.task, base: &tree.base, variables: variables(r.plan, tree.task), jobs: r.jobs()}
		ran, err := tr.runCheck(ctx, "gate", *r.plan.Gate)
		if err != nil {
			return GateRun{}, err
		}
		if ran.Passed {
			continue
		}
		verdict.Passed = false
		if !slices.ContainsFunc(r.plan.Tasks, func(t *plan.Task) bool { return len(t.Job.Hidden) > 0 }) {
			verdict.Output = ran.OutputTail
		}
		break
	}
	return verdict, nil
}

// gatedTree is a branch with the patches that have yet to land on it.
type gatedTree struct {
	base base
	task *plan.Task // made up, with the settings of the last job that passed there
}

// gatedTrees lists the branches that have the plan's work, in its own repository. A plan that works
// only elsewhere has those of its last task's, and one that changed nothing has those that it ran on.
func (r *run) gatedTrees(ctx context.Context) []gatedTree {
	passed := slices.DeleteFunc(slices.Clone(r.graph.Order), func(t *plan.Task) bool { return r.currentEvidence(ctx, t).Status != Passed })
	if slices.ContainsFunc(passed, r.mayHaveWork) {
		passed = slices.DeleteFunc(passed, func(t *plan.Task) bool { return !r.mayHaveWork(t) })
	}
	home := &plan.Task{}
	atHome := func(t *plan.Task) bool { return r.source(ctx, t) == r.source(ctx, home) }
	if len(passed) > 0 && !slices.ContainsFunc(passed, atHome) {
		home = passed[len(passed)-1]
	}
	var trees []gatedTree
	for _, t := range passed {
		if !atHome(t) {
			continue
		}
		branch := r.branchOf(ctx, t)
		i := slices.IndexFunc(trees, func(tree gatedTree) bool { return tree.base.branch == branch })
		if i < 0 {
			i = len(trees)
			trees = append(trees, gatedTree{base{cwd: r.cwd(home), repo: r.repo(home), branch: branch}, &plan.Task{ID: "gate", Title: "The plan's gate"}})
		}
		tree := &trees[i]
		tree.base.patches = r.unlanded(text.Unique(append(tree.base.patches, r.patchesOf(t)...)))
		if !t.Runner.OnHost() {
			tree.task.Job = t.Job
			tree.task.Job.Hidden = nil
		}
	}
	return trees
}

// mayHaveWork is false for a check or a command that has left neither a commit nor a patch.
func (r *run) mayHaveWork(t *plan.Task) bool {
	isCheck := t.Repeats() || t.Runner.OnHost()
	return !isCheck || r.progress.record(t.ID).lastCommit() != "" || len(r.patchesOf(t)) > 0
}

// gateKey identifies the gate and the trees. It is empty if one is not on this host.
func (r *run) gateKey(ctx context.Context, trees []gatedTree) string {
	check, _ := json.Marshal(r.plan.Gate) // it holds only text and numbers
	parts := []string{string(check)}
	for _, tree := range trees {
		if tree.base.repo != "" {
			return ""
		}
		parts = append(parts, checkout{tree.base.cwd}.tip(ctx, tree.base.branch))
		parts = append(parts, tree.base.patches...)
	}
	return statedir.Key(parts...)
}
