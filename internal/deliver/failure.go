package deliver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/deliver/landing"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	excerptBytes = 4000
	notApplied   = "It was not applied."
)

// describe says what the branch shows of the candidate, once nothing of it stands.
func describe(branch string, out Outcome) string {
	fate := out.Landing.Fate
	switch {
	case fate.State == lineage.NeverLanded:
		return fmt.Sprintf("It is not on %s.", branch)
	case fate.Tip == "":
		return fmt.Sprintf("The branch %s was deleted or renamed, so nothing was reverted. To see whether another has the change, run git branch --contains %s.",
			branch, out.Landing.Candidate.Commit)
	case fate.State == lineage.Removed:
		return fmt.Sprintf("Someone has taken commit %s off %s, or undone it.", out.Landing.Candidate.Commit, branch)
	case len(fate.Remains) > 0:
		return fmt.Sprintf("It was reverted by %s, but a later commit has made the same change to %s.", fate.Revert, text.List(fate.Remains))
	case !fate.RevertedByUs:
		return fmt.Sprintf("Someone has reverted it, in %s.", fate.Revert)
	}
	return "It was reverted."
}

// EarlierCommit is the warning for a job that lands again after a revert.
func EarlierCommit(fate lineage.Fate) string {
	return fmt.Sprintf("an earlier commit of this job, %s, was reverted by %s", fate.Commit, fate.Revert)
}

func blindFailure(summary proto.BlindSummary, fate string) *proto.CourseCorrection {
	var names []string
	for _, check := range summary.Checks {
		if !check.Passed {
			names = append(names, check.Name)
		}
	}
	c := correction.New(proto.StageBlindTests, proto.ReasonBlindTestsFailed, fmt.Sprintf(
		"The change passed the definition of done but failed %d of %d blind tests (%s). %s", len(names), summary.Total, text.List(names), fate))
	c.Errors = []proto.FieldError{{
		Field: "definition_of_done",
		Error: "it let through a change that fails " + strings.Join(names, ", "),
		Fix:   "say in the prompt what was missed, or strengthen the check; or give each blind test a hint and raise blind_attempts",
	}}
	c.Evidence.FailedBlindTests = names
	return c
}

// flakyFailure names only the blind tests, since what they run is secret.
func flakyFailure(names []string, fate string) *proto.CourseCorrection {
	c := correction.Flaky(proto.StageBlindTests, "blind_tests", fmt.Sprintf(
		"A blind test (%s), or a test that it shares with the definition of done, both passed and failed on one tree, so the change has no verdict. %s",
		text.List(names), fate))
	c.Evidence.FailedBlindTests = names
	return c
}

// mergeFailure says why a change that had passed does not on the branch's new tip.
func mergeFailure(branch string, verdict dod.Verdict) *proto.CourseCorrection {
	if verdict.DoDPassed() {
		return correction.Regression(proto.StageLanding, "once merged onto "+branch+", which moved during the job", *verdict.Regression)
	}
	c := moved(branch, "the merged change no longer passes the definition of done")
	c.Evidence.FailingTests = verdict.Failing
	c.Evidence.Output = verdict.Excerpt(excerptBytes)
	return c
}

func conflict(format string, args ...any) *proto.CourseCorrection {
	return correction.New(proto.StageLanding, proto.ReasonConflict, fmt.Sprintf(format, args...))
}

func moved(branch, consequence string) *proto.CourseCorrection {
	return conflict("The branch %s moved during the job, and %s.", branch, consequence)
}

func takenOff(branch string, out Outcome) *proto.CourseCorrection {
	if out.Landing.Fate.Tip == "" {
		return branchDeleted(branch)
	}
	return conflict("The change landed, but is no longer on the branch. %s It was not landed again, as that may have been meant.", describe(branch, out))
}

func branchDeleted(branch string) *proto.CourseCorrection {
	c := conflict("The branch %s was deleted or renamed during the job, and was not made again.", branch)
	c.Errors = []proto.FieldError{{Field: "branch", Error: branch + " has gone", Fix: "restore it, or name another branch"}}
	c.Retryable = false
	return c
}

func starved(branch string, races int) *proto.CourseCorrection {
	c := conflict("The branch %s moves faster than the change can be merged and checked: the job lost %s to other pushes, and nothing landed.",
		branch, text.Count(races, "race"))
	c.Errors = []proto.FieldError{{Field: "target_branch", Error: branch + " kept moving",
		Fix: "submit the job again when it is quieter, make the checks quicker, or land on a target_branch of the job's own"}}
	return c
}

func sourceDirty(c *contract.Contract, dirty *mirror.DirtyError) *proto.CourseCorrection {
	failure := correction.New(proto.StageLanding, proto.ReasonSourceDirty, dirty.Error()+". They were left alone, and nothing landed.")
	failure.Errors = []proto.FieldError{DirtyProblem(dirty)}
	failure.Evidence.DirtyPaths = c.Source.Relative(dirty.Paths)
	return failure
}

// DirtyProblem words uncommitted work in a landing's way for the job's author.
func DirtyProblem(dirty *mirror.DirtyError) proto.FieldError {
	return proto.FieldError{Field: "allowlist", Error: dirty.Error(), Fix: "commit or stash them, or set apply_to_source to false to get a patch"}
}

func revertFailed(stuck *landing.RevertError, l Landing) *proto.CourseCorrection {
	fate := stuck.Fate
	fault := "that has not passed its checks as it now is"
	if l.Phase() == journal.Reverting {
		fault = "whose blind tests did not pass"
	}
	remedy := proto.FieldError{Field: "branch", Error: "it holds a commit " + fault, Fix: "run git revert " + fate.Commit}
	switch {
	case len(fate.Remains) > 0:
		remedy.Error = "it holds a part of a change " + fault
		remedy.Fix = fmt.Sprintf("compare %s with the job's patch, and take out what should not stay", text.List(fate.Remains))
	case fate.Commit != l.Candidate.Commit:
		remedy.Fix += ", or, if someone has added to that commit, git apply --reverse with the job's patch"
	}
	c := correction.New(proto.StageRevert, proto.ReasonRevertFailed, text.Sentence(stuck.Error()))
	c.Errors = []proto.FieldError{remedy}
	c.Evidence.Commit = cmp.Or(fate.Commit, fate.Tip)
	c.Evidence.ConflictPaths = fate.Remains
	return c
}
