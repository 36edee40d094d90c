package deliver

import (
	"context"
	"errors"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/verify"
)

// trial is what came of a change on one tip, with all the checks that must pass before it lands.
type trial struct {
	merged Outcome // has the Checked, or else a Failure and perhaps a Rework

	isThere bool                // the change adds nothing to the tip, so there is no commit
	commit  verify.Commit       // what would land
	blind   verify.BlindVerdict // zero if the blind tests are to run after the landing

	warnings []string // for the result, if this is the trial that counts
	flaky    error    // a [verify.FlakyError], which no second run may turn into a pass
}

// failedBlind reports whether the blind tests have run, and not passed.
func (t trial) failedBlind() bool { return t.blind.Commit() != "" && !t.blind.Clears(t.blind.Commit()) }

func (t trial) passed() bool { return t.flaky == nil && t.merged.Failure == nil && !t.failedBlind() }

// trials tries one checked change on any tip, and on none twice. A tip is a commit that the
// branch has or is expected to have, or "" for a branch that is yet to be made. All that it
// keeps is looked up by that tip, so nothing that was judged on one can land on another.
type trials struct {
	branch   Branch
	contract *contract.Contract
	checked  verify.Checked

	merges  map[string]mirror.Merged
	commits map[treeOn]string
	done    map[string]trial
}

// treeOn is a tree and the parent that it is committed on.
type treeOn struct{ parent, tree string }

func (b Branch) newTrials(c *contract.Contract, checked verify.Checked) *trials {
	return &trials{branch: b, contract: c, checked: checked, merges: map[string]mirror.Merged{}, commits: map[treeOn]string{}, done: map[string]trial{}}
}

// on returns the trial on a tip, which it runs if need be.
func (t *trials) on(ctx context.Context, tip string) (trial, error) {
	if known, ok := t.done[tip]; ok {
		return known, known.flaky
	}
	tried, err := t.run(ctx, tip)
	if ctx.Err() != nil { // a check that was cut short has given no verdict, and may have left its checkout half made
		t.branch.Verifier.Close()
		return trial{}, context.Cause(ctx)
	}
	if _, flaky := errors.AsType[*verify.FlakyError](err); flaky {
		tried.flaky = err
	}
	if err == nil || tried.flaky != nil {
		t.done[tip] = tried
	}
	return tried, err
}

func (t *trials) run(ctx context.Context, tip string) (tried trial, err error) {
	b := t.branch
	stopHolding := b.Progress.HoldWarnings()
	defer func() { tried.warnings = stopHolding() }()
	tried.merged, err = t.mergeAndJudge(ctx, tip)
	if err != nil || tried.merged.Failure != nil {
		return tried, err
	}

	checked := tried.merged.Checked
	tried.isThere, err = b.tipHas(tip, checked.Change())
	if err != nil {
		return trial{}, err
	}
	if tried.isThere {
		tried.blind, err = testDraft(ctx, b.Verifier, checked.Change())
		return tried, err
	}
	hash, err := t.commitOf(ctx, checked.Change())
	if err != nil {
		return trial{}, err
	}
	tried.commit, err = checked.As(b.Mirror, hash)
	if err == nil && t.contract.TestsFirst() {
		tried.blind, err = b.Verifier.BlindTests(ctx, hash)
	}
	return tried, err
}

// mergeAndJudge carries the change from its own base to the tip, and has it judged there.
// The Outcome has either the new Checked, or a Failure and perhaps a Rework.
func (t *trials) mergeAndJudge(ctx context.Context, tip string) (Outcome, error) {
	b := t.branch
	if !needsMerge(tip, t.checked) {
		return Outcome{Checked: t.checked}, nil
	}
	merged, err := t.merge(ctx, tip, b.hasMoved(tip))
	if err != nil {
		return b.notCarried(tip, err)
	}
	out, err := b.judgeMerge(ctx, t.contract, merged, t.checked)
	if err != nil {
		return b.notCarried(tip, err)
	}
	return out, nil
}

// merge carries the change over to a tip, and runs no command. If it has to, it says why.
func (t *trials) merge(ctx context.Context, tip, why string) (mirror.Merged, error) {
	if !needsMerge(tip, t.checked) {
		return mirror.Merged{Change: t.checked.Change()}, nil
	}
	if known, ok := t.merges[tip]; ok {
		return known, nil
	}
	merged, err := t.branch.merge(ctx, tip, t.checked, why)
	if err == nil {
		t.merges[tip] = merged
	}
	return merged, err
}

// commitOf gives the same commit each time, since others may have built on it.
func (t *trials) commitOf(ctx context.Context, c change.Change) (string, error) {
	key := treeOn{parent: c.Base().Parent, tree: c.Tree()}
	if known, ok := t.commits[key]; ok {
		return known, nil
	}
	job := t.contract.Job
	hash, err := verify.Author(ctx, t.branch.Mirror, c, lineage.Message(job.CommitMessage, job.JobID, job.TaskID), t.branch.Git)
	if err == nil {
		t.commits[key] = hash
	}
	return hash, err
}
