package deliver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lineage"
)

// test gives the commit that the branch has its verdict, and records that. A verdict
// is never passed on, so if a person rewrites the commit, every check runs again.
func (b Branch) test(ctx context.Context, turn *landing.Turn, out Outcome) (Outcome, error) {
	for !out.decided() {
		var err error
		out, err = look(ctx, turn, out)
		if err != nil || out.Landing.Fate.State != lineage.Standing || out.Landing.mayStay() {
			return out, err
		}
		out, err = b.testCommit(ctx, turn, out, out.Landing.Fate.Commit)
		if err != nil {
			return out, err
		}
	}
	return out, nil
}

func (b Branch) testCommit(ctx context.Context, turn *landing.Turn, out Outcome, commit string) (Outcome, error) {
	if commit != out.Landing.Candidate.Commit {
		judged, err := b.judgeRewritten(ctx, out, commit)
		if err != nil || judged.Failure != nil {
			return judged, err
		}
	}
	blind, err := b.Verifier.BlindTests(ctx, commit)
	if err != nil {
		return out, err
	}
	next := out
	next.Blind, next.Flaky = blind.Summary(), blind.Flaky()
	next.Landing.Verdict, next.Landing.Tested = journal.Failed, commit
	if blind.Clears(commit) {
		next.Landing.Verdict = journal.Passed
	}
	out, err = b.record(ctx, turn, out, next)
	if err != nil {
		return out, err
	}
	return out, fault.At(ctx, fault.VerdictRecorded)
}

// judgeRewritten runs the definition of done and the regression check on the commit that a
// person has made of the candidate. The Outcome has a Failure if that does not pass.
func (b Branch) judgeRewritten(ctx context.Context, out Outcome, commit string) (Outcome, error) {
	b.Progress.Warn(fmt.Sprintf("someone rewrote commit %s as %s before the job had ended, so the checks ran again on that", out.Landing.Candidate.Commit, commit))
	rewritten, err := b.Verifier.ChangeIn(ctx, commit)
	var verdict dod.Verdict
	if err == nil {
		verdict, err = b.Verifier.JudgeMerged(ctx, rewritten, out.Checked)
	}
	why := whyUnfit(err)
	if err != nil && why == "" {
		return out, fmt.Errorf("judge the rewritten commit %.12s: %w", commit, err)
	}
	if verdict.Passed {
		b.Progress.Warn(verdict.Warnings...)
		return out, nil
	}
	failure := moved(b.Name, fmt.Sprintf("the job's commit, rewritten as %s, no longer passes (%s)", commit, cmp.Or(why, verdict.Why)))
	failure.Evidence.FailingTests = verdict.Failing
	failure.Evidence.Output = verdict.Excerpt(excerptBytes)
	out.Failure, out.Regression = failure, verdict.Regression
	return out, nil
}

// record goes from out to next only if the journal takes it, since that write decides
// between a pass and a cancel. It may wait out an outage, so before a pass is acted
// on the branch is read again.
func (b Branch) record(ctx context.Context, turn *landing.Turn, out, next Outcome) (Outcome, error) {
	if err := b.Record(ctx, next); err != nil {
		out.Landing.Fate = lineage.Fate{}
		return out, err
	}
	next.Landing.Fate = lineage.Fate{}
	if next.Landing.Phase() != journal.Keeping {
		return next, nil
	}
	return next, turn.Refresh(ctx)
}
