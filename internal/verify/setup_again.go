package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// setUpAgain runs setup on a change, in the first of several ways that the base can do too.
// Each is less like a fresh clone than the one before.
func (v *Verifier) setUpAgain(ctx context.Context, w *workspace, c change.Change) (treeSetup, error) {
	leave := v.progress.Visit(proto.StageSetup)
	defer leave()
	v.progress.Say(proto.Event{Kind: proto.EventSetup, Message: "running setup on the change"})
	head, err := v.headFor(c, "")
	if err != nil {
		return treeSetup{}, err
	}
	w.task.ShowCommitted(head) // setup may build from HEAD
	defer w.task.ShowCommitted("")

	var onBase sandbox.Output
	for _, reuse := range v.freshWays(w, c) {
		outcome, err := v.trySetup(ctx, w, reuse)
		if outcome.made != nil {
			outcome.doubts = v.leftovers(w, c, outcome.made, reuse)
		}
		if err != nil || outcome.made != nil || outcome.err != nil {
			return outcome, err
		}
		onBase = w.setups.onBase[reuse]
	}
	return v.useFirstOutput(ctx, w, c, v.cannotRunAgain(onBase))
}

// freshWays lists what setup may start with that holds none of its own earlier files in the worktree.
func (v *Verifier) freshWays(w *workspace, c change.Change) []worktree.Reuse {
	first := w.setups.first
	homes := []*worktree.Installation{nil}
	if v.contract.Job.Network == proto.NetworkSetup {
		homes = append(homes, first) // it has what the first run downloaded
	}
	// To do without the checkout's dependency folders is slow, and matters only if they can be out of date.
	lent, written := w.task.Lent(first)
	lendings := []bool{true}
	if len(lent) > 0 && len(v.manifestsIn(c)) > 0 || len(written) > 0 && deletes(c) {
		lendings = []bool{false, true}
	}
	var ways []worktree.Reuse
	for _, lend := range lendings {
		for _, home := range homes {
			ways = append(ways, worktree.Reuse{Lent: lend, Home: home})
		}
	}
	return ways
}

func deletes(c change.Change) bool {
	return slices.ContainsFunc(c.Files(), func(file git.Change) bool { return !file.New.Exists() })
}

// leftovers warns if setup started with something that may still hold what a change has dropped.
func (v *Verifier) leftovers(w *workspace, c change.Change, made *worktree.Installation, reuse worktree.Reuse) []string {
	const mayRemain = ", so what the change drops may still be there"
	var doubts []string
	if reuse.Home != nil && (deletes(c) || len(v.manifestsIn(c)) > 0) {
		doubts = append(doubts, "setup could run offline only over what its first run had left in HOME"+mayRemain+"; network: dependencies gives it a fresh one")
	}
	if _, written := w.task.Lent(made); len(written) > 0 && deletes(c) {
		doubts = append(doubts, "setup could run only over the checkout's "+text.List(written)+mayRemain)
	}
	return doubts
}

// useFirstOutput is the last resort, for a setup that cannot run afresh. It runs over what it
// made from the base, and failing that, those files stand as they are.
func (v *Verifier) useFirstOutput(ctx context.Context, w *workspace, c change.Change, cannot *problem.Problem) (outcome treeSetup, err error) {
	first := w.setups.first
	if touched := v.manifestsIn(c); len(touched) > 0 {
		cannot.Cause = fmt.Sprintf("the change touches %s, so it cannot be judged on what setup installed before, and %s", text.List(touched), cannot.Cause)
		return treeSetup{err: cannot}, nil
	}
	if w.task.Isolated() {
		outcome, err = v.trySetup(ctx, w, worktree.Reuse{Lent: true, Home: first, Files: first})
	}
	switch {
	case err != nil || outcome.err != nil:
		return outcome, err
	case outcome.made != nil:
		cannot.Cause = "setup ran on the change over what it had made from the base, some of which may be out of date, as " + cannot.Cause
	default:
		cannot.Cause = "the checks used what setup had made from the base, which may be out of date, as " + cannot.Cause
		outcome.made = first
	}
	v.progress.Warn(cannot.Warning())
	return outcome, nil
}

// trySetup runs setup on the task's change in one way. The outcome is empty if that
// fails on the base too, and so says nothing of the change.
func (v *Verifier) trySetup(ctx context.Context, w *workspace, reuse worktree.Reuse) (treeSetup, error) {
	if onBase, tried := w.setups.onBase[reuse]; tried && onBase.ExitCode != 0 {
		return treeSetup{}, nil
	}
	made, err := v.runSetup(ctx, w, v.contract.ChangeGoesOnline(), reuse)
	if err != nil {
		return treeSetup{}, err
	}
	if made.Output.ExitCode == 0 {
		return treeSetup{made: made}, nil
	}
	made.Discard()
	onBase, err := v.tryOnBase(ctx, w, reuse)
	if err != nil || onBase.ExitCode != 0 {
		return treeSetup{}, err
	}
	out := made.Output
	return treeSetup{err: &BuildError{Verdict: dod.Verdict{
		Why:      fmt.Sprintf("setup works without the change, but with it exits with status %d", out.ExitCode),
		ExitCode: out.ExitCode, Stdout: out.Stdout, Stderr: out.Stderr, Output: out.Combined,
	}}}, nil
}

func (v *Verifier) tryOnBase(ctx context.Context, w *workspace, reuse worktree.Reuse) (sandbox.Output, error) {
	if out, tried := w.setups.onBase[reuse]; tried {
		return out, nil
	}
	defer w.task.Restore(w.task.Snapshot())
	w.task.Restore(worktree.Snapshot{})
	shown := w.task.ShowCommitted("")
	defer w.task.ShowCommitted(shown)
	made, err := v.runSetup(ctx, w, v.contract.ChangeGoesOnline(), reuse)
	if err != nil {
		return sandbox.Output{}, err
	}
	made.Discard()
	w.setups.onBase[reuse] = made.Output
	return made.Output, nil
}

// cannotRunAgain words setup's failure to run a second time on the base.
func (v *Verifier) cannotRunAgain(onBase sandbox.Output) *problem.Problem {
	how := failure(onBase)
	p := &problem.Problem{
		Code: problem.Code(proto.ReasonEnvironment), Field: "setup",
		Cause: "setup fails when it runs a second time, even on the base (" + how + ")", Fix: "make it safe to run twice",
	}
	if v.contract.Job.Network == proto.NetworkSetup {
		p.Field = "network"
		p.Cause = "setup does not work without the network, even on the base (" + how + ")"
		p.Fix = "set network: dependencies, which also gives the network to the change's own code while setup runs"
	}
	return p
}
