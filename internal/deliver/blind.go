package deliver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/verify"
)

// test gives a landed commit its verdict, unless it has one, and records that. A
// pass is only ever for the commit that the branch has once the tests have ended.
// So if a person rewrites it meanwhile, every check runs again on the new commit.
func (b Branch) test(ctx context.Context, turn *landing.Turn, out Outcome) (Outcome, error) {
	if out.Verdict != "" || out.Failure != nil || out.Passed {
		return out, nil
	}
	var blind verify.BlindVerdict
	for {
		var err error
		out, err = look(ctx, turn, out)
		if err != nil || out.Fate.State != landing.Standing {
			return out, err
		}
		commit := out.Fate.Commit
		if blind.Clears(commit) {
			return b.recordVerdict(ctx, out, journal.Passed)
		}
		if commit != out.Candidate.Commit {
			out, err = b.judgeRewritten(ctx, out)
			if err != nil || out.Failure != nil {
				return out, err
			}
		}
		blind, err = b.Verifier.BlindTests(ctx, commit)
		if err != nil {
			return out, err
		}
		out.Blind = blind.Summary()
		if !blind.Clears(commit) {
			return b.recordVerdict(ctx, out, journal.Failed)
		}
		if err := turn.Refresh(ctx); err != nil {
			return out, err
		}
	}
}

// judgeRewritten runs the definition of done on the commit that a person has made of the candidate.
func (b Branch) judgeRewritten(ctx context.Context, out Outcome) (Outcome, error) {
	commit := out.Fate.Commit
	b.Progress.Warn(fmt.Sprintf("someone rewrote commit %s as %s before it had its verdict, so the checks ran again on that", out.Candidate.Commit, commit))
	rewritten, err := b.Verifier.ChangeIn(ctx, commit)
	var verdict dod.Verdict
	if err == nil {
		verdict, err = b.Verifier.JudgeMerged(ctx, rewritten, out.Checked)
	}
	why := whyUnfit(err)
	switch {
	case err != nil && why == "":
		return out, err
	case err == nil && verdict.Passed:
		out.Retested = commit
		return out, nil
	}
	out.Failure = moved(b.Name, fmt.Sprintf("the job's commit, rewritten as %s, no longer passes (%s)", commit, cmp.Or(why, verdict.Why)))
	out.Failure.Evidence.FailingTests, out.Failure.Evidence.Output = verdict.Failing, verdict.Excerpt(excerptBytes)
	return out, nil
}

// recordVerdict gives out a verdict only if the journal takes it, since that write
// is what decides between a pass and a cancel.
func (b Branch) recordVerdict(ctx context.Context, out Outcome, verdict journal.Verdict) (Outcome, error) {
	next := out
	next.Verdict = verdict
	if err := b.Record(ctx, next); err != nil {
		return out, err
	}
	return next, fault.At(ctx, fault.VerdictRecorded)
}
