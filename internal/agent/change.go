package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// maxParents is the most folders above the job's own that are looked at.
const maxParents = 12

// minCommandTimeout applies to the model's commands when the definition of done is given less.
const minCommandTimeout = 2 * time.Minute

// change is the role that edits the allowlist's files until the definition of done passes.
type change struct {
	job       *proto.Job
	goal      Goal
	workspace tools.Workspace
	log       *loop.Transcript
	sandbox   sandboxFacts
	// told is the failure that the conversation saw last.
	told *failure
}

func newChange(o Options, goal Goal, log *loop.Transcript) change {
	workspace := newWorkspace(o.Job, goal.Task, max(o.Check.Timeout(), minCommandTimeout))
	return change{job: o.Job, goal: goal, workspace: workspace, log: log, sandbox: sandboxOf(o, goal.Task), told: &failure{}}
}

func (c change) role() loop.Role {
	role := loop.Role{
		Task:        c.goal.Task,
		Tools:       c.workspace.Tools(),
		Tidy:        c.goal.Tidy,
		Judge:       c.judge,
		JudgeReply:  c.judgeReply,
		System:      systemPrompt,
		Opening:     c.openingPrompt,
		FollowUp:    c.followUpPrompt,
		ReadCalls:   c.workspace.ReadCalls,
		BreaksOff:   tools.BreaksOff,
		WordResults: func(results []string) string { return render("results_text.txt", results) },
		LikelyFiles: c.workspace.LikelyFiles,
	}
	if cmp.Or(c.job.Edits, proto.EditsRequired) == proto.EditsRequired { // otherwise the text may be an answer that quotes a call
		role.WrittenCalls = tools.WrittenEdits
	}
	return role
}

// judge runs the definition of done, unless the files are the baseline's. An empty change never passes.
func (c change) judge(ctx context.Context, s loop.State) (loop.Verdict, error) {
	if len(s.Changed) > 0 {
		c.log.Tell(proto.Event{Kind: proto.EventCheck, Message: "running the definition of done"})
		verdict, err := c.goal.Judge(ctx)
		return forLoop(verdict), err
	}
	verdict := c.goal.Baseline
	if verdict.Passed {
		verdict.Passed = false
		verdict.Score = 0
		verdict.Why = "it passes as it is, but no file has been changed, so the task is not done"
		if c.feedback() != "" {
			verdict.Why = "it passes, but the feedback has not been acted on yet"
		} else if c.job.Edits == proto.EditsOptional || c.job.Edits == proto.EditsNone {
			verdict.Why = "it passes as it is, which does not show whether anything is left to do"
		}
	}
	return forLoop(verdict), nil
}

// judgeReply lets the baseline's verdict stand if the job needs no change, and the
// model has not tried to make one.
func (c change) judgeReply(r *loop.Round) loop.Verdict {
	needsNoChange := c.job.Edits == proto.EditsNone || c.job.Edits == proto.EditsOptional && len(r.Wanted) == 0
	if !needsNoChange || len(r.State.Changed) > 0 {
		return loop.Verdict{}
	}
	return forLoop(c.goal.Baseline)
}

// forLoop words a check's verdict in the loop's terms.
func forLoop(v dod.Verdict) loop.Verdict {
	verdict := loop.Verdict{Passed: v.Passed, Score: v.Score, Detail: v}
	if v.Passed {
		return verdict
	}
	if len(v.Failing) > 0 {
		verdict.Fingerprint = fmt.Sprintf("status %d, tests %q", v.ExitCode, slices.Sorted(slices.Values(v.Failing)))
	} else {
		verdict.Fingerprint = fmt.Sprintf("status %d, output %s", v.ExitCode, loop.Stable(v.Excerpt(evidenceBytes)))
	}
	if len(v.Failing) > 0 && v.DoDPassed() {
		verdict.Summary = "passed the definition of done, but broke " + text.List(v.Failing)
	} else if len(v.Failing) > 0 && v.ExitCode != 0 { // after a status of 0, the tests' names do not say why it failed
		verdict.Summary = "failing: " + text.List(v.Failing)
	} else {
		verdict.Summary = strings.TrimSuffix(text.FitLine(v.Why, 200), ".")
	}
	return verdict
}

// verdictOn undoes [forLoop]. For a state that was never judged, it returns unjudged.
func verdictOn(s loop.State, unjudged dod.Verdict) dod.Verdict {
	if verdict, ok := s.Verdict.Detail.(dod.Verdict); ok {
		return verdict
	}
	return unjudged
}

// latest is the check's verdict on a state, or else the baseline's.
func (c change) latest(s loop.State) dod.Verdict { return verdictOn(s, c.goal.Baseline) }
