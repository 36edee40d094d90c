package agent

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent/loop"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const (
	evidenceBytes = 2000
	maxTried      = 20
)

// correction says why the rounds failed, and what a planner can do about it.
func (c change) correction(result loop.Result) *proto.CourseCorrection {
	var advice *proto.CourseCorrection
	best := c.latest(result.Best)
	played := len(result.Rounds)
	rounds := text.Count(played, "round")
	wanted, trying := wantedPaths(result.Rounds)
	// Refusals in a single round may be a slip, unless the model did nothing else.
	persistent := trying >= 2 || trying == 1 && result.Stopped == "" && played-result.Idle <= 1
	switch {
	case result.Stopped == proto.ReasonBudgetExhausted:
		advice = c.atLimit(result, result.Shortfall.Limit, result.Shortfall.Error()+".")
	case result.Stopped == proto.ReasonTimeout:
		advice = c.atLimit(result, "timeout_seconds", fmt.Sprintf("The job ran out of time after starting %s.", rounds))
	case best.DoDPassed() && !best.Passed && result.Stopped == "":
		advice = correction.Regression(proto.StageRounds, "after "+rounds, *best.Regression)
	case persistent:
		advice = c.widerAllowlist(proto.ReasonAllowlistTooNarrow, wanted,
			fmt.Sprintf("%d of %s tried to change %s, which the allowlist does not cover.", trying, rounds, text.List(wanted)))
	case result.Stopped == proto.ReasonGaveUp:
		advice = c.widerAllowlist(proto.ReasonGaveUp, wanted, "The model gave up: "+result.Rounds[played-1].GaveUp)
	case best.Unmet != "":
		advice = c.withoutAssertion(best.Unmet)
	case played < c.goal.Rounds:
		advice = c.atLimit(result, "prompt",
			fmt.Sprintf("Stopped after %d of %d rounds, because the last %d changed nothing.", played, c.goal.Rounds, result.Idle))
	default:
		advice = c.atLimit(result, "max_rounds", fmt.Sprintf("The definition of done did not pass in %s.", rounds))
	}
	c.blameExcess(advice)
	advice.Evidence = evidence(result, best)
	return advice
}

// blameExcess puts first the writes that were dropped for their size, which no better prompt or model would mend.
func (c change) blameExcess(advice *proto.CourseCorrection) {
	for _, excess := range c.goal.Task.Excess() {
		advice.Rationale += " " + text.Sentence(excess.Cause)
		advice.Errors = slices.Insert(advice.Errors, 0, proto.FieldError{Field: "prompt", Error: excess.Cause, Fix: excess.Fix})
	}
}

func evidence(result loop.Result, best dod.Verdict) proto.Evidence {
	e := proto.Evidence{
		ChangedPaths: shortList(result.Best.Changed), FailingTests: shortList(best.Failing), FixedTests: shortList(best.Fixed),
		Expected: text.Fit(best.Unmet, evidenceBytes), Output: best.Excerpt(evidenceBytes),
	}
	var denied []string
	for i, r := range result.Rounds {
		denied = slices.Concat(denied, r.Wanted, r.Denied)
		if len(result.Rounds)-i <= maxTried {
			e.Tried = append(e.Tried, text.Fit(r.Summary(), 600))
		}
	}
	e.DeniedPaths = shortList(text.Unique(denied))
	return e
}

// wantedPaths returns what the model tried to write in vain, and in how many rounds.
func wantedPaths(rounds []*loop.Round) (paths []string, trying int) {
	for _, r := range rounds {
		paths = append(paths, r.Wanted...)
		trying += min(len(r.Wanted), 1)
	}
	slices.Sort(paths)
	return slices.Compact(paths), trying
}

// widerAllowlist returns a correction that adds the wanted paths, if there are any.
func (c change) widerAllowlist(reason proto.Reason, wanted []string, rationale string) *proto.CourseCorrection {
	advice := correction.New(proto.StageRounds, reason, rationale)
	if len(wanted) == 0 {
		return advice
	}
	wider := slices.Clone(c.job.Allowlist)
	for _, name := range wanted[:min(len(wanted), 50)] {
		wider = slices.DeleteFunc(wider, func(pattern string) bool { return excludes(pattern, name) })
		wider = append(wider, allowlist.Literal(name))
	}
	for _, name := range shortList(wanted) {
		advice.Errors = append(advice.Errors, proto.FieldError{Field: "allowlist", Error: name + " is not writable", Fix: "add it, or split the task"})
	}
	correction.Propose(advice, map[string]any{"allowlist": wider})
	return advice
}

// excludes reports whether pattern is an exclusion that covers name, and so would outweigh its being added.
func excludes(pattern, name string) bool {
	folder := strings.Repeat("cwd/", maxParents)                         // both are relative to the job's folder, and may lead up from it
	list, _ := allowlist.New(path.Clean(folder), []string{".", pattern}) // an exclusion cannot stand alone
	return list.Excludes(folder + name)
}

// withoutAssertion returns a correction that drops the assertion that was never met.
func (c change) withoutAssertion(unmet string) *proto.CourseCorrection {
	quoted := text.Fit(unmet, 200)
	advice := correction.New(proto.StageRounds, proto.ReasonAssertionUnmet,
		fmt.Sprintf("The command exits 0, but its output never met the assertion %q.", quoted))
	advice.Errors = append(advice.Errors, proto.FieldError{
		Field: "definition_of_done.assertion", Error: fmt.Sprintf("the output does not meet %q", quoted),
		Fix: "assert what the command prints when it succeeds (see evidence.output), or exit_code == 0",
	})
	all := c.job.DefinitionOfDone.Assertion
	rest := slices.DeleteFunc(slices.Clone(all), func(assertion string) bool { return strings.TrimSpace(assertion) == strings.TrimSpace(unmet) })
	var relaxed any = rest
	if len(rest) == 0 || len(rest) == len(all) {
		relaxed = "exit_code == 0"
	}
	correction.Propose(advice, map[string]any{"definition_of_done": map[string]any{"assertion": relaxed}})
	return advice
}

// atLimit returns the correction for rounds that stalled or ran into a limit.
// field is the job's field to change, unless the rounds point to another.
func (c change) atLimit(result loop.Result, field, rationale string) *proto.CourseCorrection {
	advice := correction.New(proto.StageRounds, cmp.Or(result.Stopped, proto.ReasonRoundsExhausted), rationale)
	best, baseline := c.latest(result.Best), c.goal.Baseline
	progressed := len(best.Fixed) > 0 || !baseline.Passed && best.Score > baseline.Score
	calledATool := slices.ContainsFunc(result.Rounds, func(r *loop.Round) bool { return len(r.Calls) > 0 })
	fault := proto.FieldError{Field: field, Error: rationale}
	switch {
	case progressed:
		correction.Progressed(advice)
		advice.Rationale += fmt.Sprintf(" The best attempt scored %.2f, from %.2f before.", best.Score, baseline.Score)
		fault.Fix = "make the rest a task of its own, with this job's patch in base_patches"
	case result.Stopped != "":
		fault.Fix = "raise it, or make the task smaller"
	case best.TimedOut:
		fault = proto.FieldError{Field: "definition_of_done.timeout_seconds", Error: best.Why, Fix: "raise it, unless the code hangs"}
	case !calledATool && len(result.Best.Changed) == 0:
		fault = proto.FieldError{Field: "backend", Error: "the model attempted no edit",
			Fix: "read its answer; if it cannot call tools, set edit_format: text on the backend"}
	default:
		fault.Fix = "say more in prompt or read_context, or name a stronger backend in escalation_chain"
	}
	advice.Errors = append(advice.Errors, fault)
	if best.DoDPassed() && !best.Passed {
		advice.Rationale += " " + text.Sentence(text.FitLine(best.Why, 500))
	} else if best.ExitCode == 0 && best.Why != "" { // the output looks like a pass
		advice.Rationale += " The command exited 0, but " + text.FitLine(best.Why, 500) + "."
	} else if len(best.Failing) > 0 {
		advice.Rationale += " Still failing: " + text.List(best.Failing) + "."
	}
	return advice
}
