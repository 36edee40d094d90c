package terminal

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/proto"
)

// next says what to do now: a command where there is one, else advice.
func (p *page) next(r *proto.Result) {
	c := r.CourseCorrection
	switch {
	case r.Status == proto.StatusPass && r.SourceCommit != "":
		p.verbatim(Cyan, "next", "git show "+short(r.SourceCommit))
	case r.Status == proto.StatusPass && r.PatchArtifact != "" && !r.ApplyToSource:
		p.verbatim(Cyan, "next", "git apply "+Quote(r.PatchArtifact))
	case r.Reason == proto.ReasonRevertFailed && c != nil && c.Evidence.Commit != "":
		p.verbatim(Cyan, "next", "git revert "+short(c.Evidence.Commit))
	case c != nil:
		p.row(Cyan, "next", advice(c)+" "+p.screen.Paint(Dim, "("+Line(string(c.RecommendedAction))+")"))
	}
}

func advice(c *proto.CourseCorrection) string {
	switch {
	case c.Reason == proto.ReasonBlindTestsFailed:
		return "Read the blind tests' logs among the files, and put what the change missed into the prompt or the definition of done."
	case c.Reason == proto.ReasonRegression:
		return "Say in the prompt what must keep working, or let the job change the tests that are meant to change."
	case c.Reason == proto.ReasonFlakyCheck:
		return "Make that test reliable, or leave it out of the check, then run the job again."
	case c.Reason == proto.ReasonSourceDirty:
		return "Commit or stash your changes to those paths, then run the job again."
	case c.Reason == proto.ReasonSandboxUnavailable, c.Reason == proto.ReasonBackendUnavailable:
		return "Run `code-runner doctor`, mend what it finds, then run the job again."
	case c.Retryable:
		return "Run the job again: it may pass as it is."
	case c.RecommendedAction == proto.ActionUseLocal && c.Reason == proto.ReasonDoDAlreadyPasses:
		return "There is nothing to fix. If work remains, write a definition of done that fails without it."
	case c.RecommendedAction == proto.ActionUseLocal:
		return "Run the command yourself, or add a prompt if a model should change code."
	case c.RecommendedAction == proto.ActionUseScillm:
		return "Ask a model directly, or add an allowlist and a definition of done."
	case c.RecommendedAction == proto.ActionSplitTask:
		return "Split the task into smaller ones."
	case c.RecommendedAction == proto.ActionAmendContract, c.Stage == proto.StagePreflight:
		return "Fix the problems above, then run it again."
	case c.Stage == proto.StageRounds:
		return "Read the transcript among the files, then sharpen the prompt or try a stronger backend."
	default:
		return "Mend the cause above, then run the job again."
	}
}

// Quote makes text one word of a command that a person may paste into bash.
func Quote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil { // it holds a NUL, which no command can take
		return Line(text)
	}
	return quoted
}
