package terminal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/proto"
)

// mostAllowed is how many denied paths a suggested retry names.
const mostAllowed = 8

// nextStep is the command to type next, and what to know or do before it.
type nextStep struct{ advice, command string }

// next ends a summary. The command stands alone on the last line, so that it can be copied.
func (p *page) next(r *proto.Result, s nextStep) {
	c := r.CourseCorrection
	if c != nil && s.advice != "" {
		s.advice += " " + p.screen.Paint(Dim, "("+Line(string(c.RecommendedAction))+")")
	}
	p.row(Cyan, "advice", s.advice)
	p.verbatim(Cyan, "next", s.command)
}

// Next is what a summary ends with: what to know or do, which may be empty, and the command to type.
func (s *Screen) Next(r *proto.Result) (advice, command string) {
	step := s.stepAfter(r)
	return step.advice, step.command
}

func (s *Screen) stepAfter(r *proto.Result) nextStep {
	c := cmp.Or(r.CourseCorrection, &proto.CourseCorrection{})
	switch {
	case r.Status == proto.StatusPass:
		return s.afterPass(r)
	case r.Status == proto.StatusPreflightFail:
		return nextStep{adviceOnRefusal(r.Reason, c), s.again(s.JobCommand("artifacts", r.JobID, artifact.Correction.Suffix))}
	case r.Role == proto.RoleBlindTests:
		return nextStep{"No blind test was written. What the model said is secret, and is among the job's files.", s.JobCommand("artifacts", r.JobID)}
	case r.Role == proto.RolePlan && r.Status == proto.StatusFail:
		return nextStep{"No plan was accepted. See what the model tried, then state the goal more exactly.", s.JobCommand("show", r.JobID, "--transcript")}
	case r.Role == proto.RolePlan:
		return nextStep{"No plan was accepted. Mend any cause above, then start again.", s.again(s.JobCommand("logs", r.JobID))}
	case r.Role == proto.RoleTests && r.Status == proto.StatusFail:
		return nextStep{"No test was written. See what the model tried, then describe the task more exactly.", s.JobCommand("show", r.JobID, "--transcript")}
	case r.Role == proto.RoleTests:
		return nextStep{"No test was written. Mend any cause above, then start again.", s.again(s.JobCommand("logs", r.JobID))}
	case r.Status == proto.StatusFail:
		return s.afterFailure(r, c)
	}
	return s.afterError(r, c)
}

// again is the command that was typed, if that started the job.
func (s *Screen) again(otherwise string) string {
	if len(s.typed.Again) == 0 {
		return otherwise
	}
	return s.Again()
}

func (s *Screen) afterPass(r *proto.Result) nextStep {
	show := s.JobCommand("show", r.JobID)
	switch {
	case r.Role == proto.RoleBlindTests:
		return nextStep{"Its tests are secret: show them to nobody who writes the change.", s.JobCommand("artifacts", r.JobID, artifact.BlindTest.Suffix)}
	case r.PullRequest != nil:
		return nextStep{"Review the pull request. Feedback adds a commit to it.", s.JobCommand("retry", r.JobID, feedback)}
	case r.PatchArtifact == "", r.ApplyToSource, r.Role == proto.RoleTests:
		return nextStep{command: show}
	case r.NotProved:
		return nextStep{"Read the change first, with `" + show + "`.", s.JobCommand("apply", r.JobID)}
	}
	return nextStep{command: s.JobCommand("apply", r.JobID)}
}

func adviceOnRefusal(reason proto.Reason, c *proto.CourseCorrection) string {
	switch {
	case reason == proto.ReasonSourceDirty:
		return "Commit or stash your changes to those paths, then run the job again."
	case reason == proto.ReasonDoDAlreadyPasses && c.RecommendedAction == proto.ActionUseLocal:
		return "There is nothing to fix. If work remains, write a definition of done that fails without it."
	case c.RecommendedAction == proto.ActionUseLocal:
		return "Run the command yourself, or add a prompt if a model should change code."
	case c.RecommendedAction == proto.ActionUseScillm:
		return "Ask a model directly, or add an allowlist and a definition of done."
	}
	return "Fix the problems above, then run it again."
}

func (s *Screen) afterFailure(r *proto.Result, c *proto.CourseCorrection) nextStep {
	retry := s.JobCommand("retry", r.JobID)
	withFeedback := s.JobCommand("retry", r.JobID, feedback)
	switch {
	case r.Reason == proto.ReasonBlindTestsFailed:
		return s.afterBlindTests(r)
	case r.Reason == proto.ReasonAllowlistTooNarrow:
		return nextStep{"If the model may write the denied paths, allow them.", s.JobCommand("retry", r.JobID, allowing(c.Evidence.DeniedPaths)...)}
	case r.Reason == proto.ReasonRegression:
		return nextStep{"Say what must keep working, or let the job change the tests that are meant to change.", withFeedback}
	case r.Reason == proto.ReasonFlakyCheck:
		return nextStep{"Make that test reliable, or leave it out of the check.", s.again(retry)}
	case r.Reason == proto.ReasonSourceDirty:
		return nextStep{"Commit or stash your changes to those paths first.", retry}
	case c.Retryable:
		return nextStep{"It may pass as it is.", retry}
	case c.RecommendedAction == proto.ActionSplitTask:
		return nextStep{"Split the task into smaller ones, or say where to go on from here.", withFeedback}
	case r.Reason == proto.ReasonBudgetExhausted, r.Reason == proto.ReasonTimeout:
		return nextStep{"Raise the job's limit, or let a new job go on from here.", retry}
	}
	return nextStep{"See what the model tried, with `" + s.JobCommand("show", r.JobID, "--transcript") + "`. Then say what it missed, or try a stronger model.", withFeedback}
}

func allowing(denied []string) []string {
	if len(denied) == 0 {
		return []string{"--allow", "GLOB"}
	}
	var flags []string
	for _, path := range denied[:min(len(denied), mostAllowed)] {
		flags = append(flags, "--allow", path)
	}
	return flags
}

// afterBlindTests sends a person to the log of a failed test that a model wrote, since
// no feedback helps if that test is wrong.
func (s *Screen) afterBlindTests(r *proto.Result) nextStep {
	logOf := func(i int) string { return s.JobCommand("artifacts", r.JobID, artifact.BlindLog(i+1).Suffix) }
	withFeedback := s.JobCommand("retry", r.JobID, feedback)
	checks := r.BlindTests.Checks
	doubtful := slices.IndexFunc(checks, func(c proto.BlindCheck) bool { return !c.Passed && c.Origin == proto.OriginModel })
	if doubtful >= 0 {
		const advice = "A model wrote that blind test, so read its log first. If the test is wrong, `%s`. If the change is, `%s`."
		return nextStep{fmt.Sprintf(advice, s.JobCommand("apply", r.JobID), withFeedback), logOf(doubtful)}
	}
	failed := slices.IndexFunc(checks, func(c proto.BlindCheck) bool { return !c.Passed })
	return nextStep{"Read the blind test's log, with `" + logOf(max(failed, 0)) + "`. Then say what the change missed.", withFeedback}
}

// afterError is also for a job that was cancelled.
func (s *Screen) afterError(r *proto.Result, c *proto.CourseCorrection) nextStep {
	retry := s.JobCommand("retry", r.JobID)
	commit := cmp.Or(c.Evidence.Commit, r.SourceCommit)
	switch {
	case r.Reason == proto.ReasonRevertFailed && commit != "":
		return nextStep{"Revert that commit by hand, on " + Line(cmp.Or(r.Branch, "its branch")) + ".", "git revert " + Quote(short(commit))}
	case r.Status == proto.StatusCancelled:
		return nextStep{command: retry}
	case r.Reason == proto.ReasonSandboxUnavailable:
		return nextStep{"Mend what the doctor finds, then run the job again.", s.Command("doctor")}
	case r.Reason == proto.ReasonBackendUnavailable:
		return nextStep{"If the model stays out of reach, `" + s.Command("doctor") + "` says why.", retry}
	case r.Reason == proto.ReasonEnvironment:
		return nextStep{"Fix the problems above, then run it again.", s.again(retry)}
	case c.Retryable:
		return nextStep{"It may pass as it is.", retry}
	}
	return nextStep{"Mend the cause above first.", retry}
}
