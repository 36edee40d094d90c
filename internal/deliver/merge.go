package deliver

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

func needsMerge(tip string, checked verify.Checked) bool {
	return tip != "" && tip != checked.Change().Base().Parent
}

func (b Branch) hasMoved(tip string) string {
	return fmt.Sprintf("%s has moved to %.12s; merging onto it", b.Name, tip)
}

func (b Branch) merge(ctx context.Context, tip string, checked verify.Checked, why string) (mirror.Merged, error) {
	b.Progress.Say(proto.Event{Kind: proto.EventMerge, Branch: b.Name, Commit: tip, Message: why})
	base, err := b.Verifier.Base(ctx, tip)
	if err != nil {
		return mirror.Merged{}, err
	}
	merged, err := b.Mirror.Merge(ctx, checked.Change(), base)
	if err != nil {
		return mirror.Merged{}, err
	}
	return merged, fault.At(ctx, fault.Merged)
}

// notCarried makes an error a failure of the job if the contract no longer fits the tip.
func (b Branch) notCarried(tip string, err error) (Outcome, error) {
	if why := whyUnfit(err); why != "" {
		return Outcome{Failure: moved(b.Name, why)}, nil
	}
	return Outcome{}, fmt.Errorf("carry the change over to %.12s: %w", tip, err)
}

func (b Branch) judgeMerge(ctx context.Context, c *contract.Contract, merged mirror.Merged, checked verify.Checked) (_ Outcome, err error) {
	if err := b.checkPaths(ctx, c, merged.Change); err != nil {
		return Outcome{}, err
	}
	if len(merged.Conflicts) > 0 {
		return b.conflicted(c, checked.Change(), merged), nil
	}

	merged.Change, err = b.Verifier.Format(ctx, merged.Change)
	if err != nil {
		return Outcome{}, err
	}
	verdict, err := b.Verifier.JudgeMerged(ctx, merged.Change, checked)
	if err != nil {
		return Outcome{}, err
	}
	if !verdict.Passed {
		const note = "The branch moved while you worked. Your change was merged onto it, and no longer passes."
		return Outcome{Failure: mergeFailure(b.Name, verdict), Regression: verdict.Regression, Rework: &Rework{Change: merged.Change, Note: note}}, nil
	}
	b.Progress.Warn(verdict.Warnings...)
	rechecked, err := b.Verifier.Verify(ctx, merged.Change)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Checked: rechecked}, fault.At(ctx, fault.Verified)
}

// checkPaths holds a merged change to the contract. The allowlist follows a file
// that a person has renamed, but not to where the job may never write.
func (b Branch) checkPaths(ctx context.Context, c *contract.Contract, merged change.Change) error {
	task, err := b.Verifier.Task(ctx, merged.Base())
	if err != nil {
		return err
	}
	refusals, err := task.Refusals(ctx, merged.Files())
	if err != nil {
		return err
	}
	var renamed []string
	for _, denied := range refusals {
		if !denied.Widenable || c.Allow.Excludes(path.Join(c.Source.Dir, denied.Path)) {
			return denied
		}
		renamed = append(renamed, denied.Path)
	}
	if len(renamed) > 0 {
		b.Progress.Warn(fmt.Sprintf("files were renamed on the branch meanwhile, so the change followed them to %s, which the allowlist does not name", text.List(renamed)))
	}
	return nil
}

func (b Branch) conflicted(c *contract.Contract, original change.Change, merged mirror.Merged) Outcome {
	conflicts := c.Source.Relative(merged.Conflicts)
	why := "the change no longer merges in " + text.List(conflicts)
	if len(merged.Revivals) > 0 {
		why += " (merge=union would bring back lines that the branch has removed)"
	}
	failure := moved(b.Name, why)
	failure.Evidence.ConflictPaths = conflicts

	kept := merged.Change.Paths()
	dropped := slices.DeleteFunc(original.Paths(), func(path string) bool { return slices.Contains(kept, path) })
	note := fmt.Sprintf("The branch moved while you worked. Your changes to %s clashed with it and were dropped; any others were kept. "+
		"Read those files again and finish the task.", text.List(c.Source.Relative(dropped)))
	return Outcome{Failure: failure, Rework: &Rework{Change: merged.Change, Note: note}}
}

// whyUnfit words an error that shows that the contract no longer fits the branch.
// It returns "" for any other.
func whyUnfit(err error) string {
	if rejected, ok := errors.AsType[*mirror.PatchError](err); ok {
		return "base " + rejected.Error()
	}
	if failed, ok := errors.AsType[*verify.SetupError](err); ok {
		return "setup no longer works: " + failed.Error()
	}
	if denied, ok := errors.AsType[*worktree.DeniedError](err); ok {
		return denied.Error()
	}
	return ""
}
