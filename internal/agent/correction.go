package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/proto"
)

const (
	evidenceBytes = 2000
	maxTried      = 20
)

// correction says why the attempt failed, and what a planner can do about it.
func (a *attempt) correction() *proto.CourseCorrection {
	c := &proto.CourseCorrection{
		SchemaVersion: proto.SchemaVersion, Stage: proto.StageRounds, RecommendedAction: proto.ActionRerouteOrAmend,
		MissingFields: []string{}, Errors: []proto.FieldError{}, SplitTasks: []json.RawMessage{}, Evidence: a.evidence(),
	}
	wanted, trying := a.wantedPaths()
	// Refusals in a single round may be a slip, unless the model did nothing else.
	persistent := trying >= 2 || trying == 1 && a.ended == "" && len(a.rounds)-a.idle <= 1
	switch {
	case a.ended == proto.ReasonBudgetExhausted:
		c.Reason, c.Rationale = a.ended, a.shortfall.Error()+"."
		a.adviseOnLimit(c, a.shortfall.field)
	case a.ended == proto.ReasonTimeout:
		c.Reason, c.Rationale = a.ended, fmt.Sprintf("The job ran out of time after starting %s.", counted(len(a.rounds), "round"))
		a.adviseOnLimit(c, "timeout_seconds")
	case persistent:
		c.Reason, c.RecommendedAction = proto.ReasonAllowlistTooNarrow, proto.ActionAmendContract
		c.Rationale = fmt.Sprintf("%d of %s tried to change %s, which the allowlist does not cover.", trying, counted(len(a.rounds), "round"), inWords(wanted))
		a.widenAllowlist(c, wanted)
	case a.ended == proto.ReasonGaveUp:
		c.Reason, c.Rationale = a.ended, "The model gave up: "+a.last().gaveUp
		a.widenAllowlist(c, wanted)
	case a.best.verdict.Unmet != "":
		a.relaxAssertion(c)
	case len(a.rounds) < a.Rounds:
		c.Reason = proto.ReasonRoundsExhausted
		c.Rationale = fmt.Sprintf("Stopped after %d of %d rounds, because the last %d changed nothing.", len(a.rounds), a.Rounds, a.idle)
		a.adviseOnLimit(c, "")
	default:
		c.Reason, c.Rationale = proto.ReasonRoundsExhausted, fmt.Sprintf("The definition of done did not pass in %s.", counted(len(a.rounds), "round"))
		a.adviseOnLimit(c, "max_rounds")
	}
	return c
}

func (a *attempt) evidence() proto.Evidence {
	best := a.best.verdict
	e := proto.Evidence{
		ChangedPaths: shortList(a.best.changed), FailingTests: shortList(best.Failing), FixedTests: shortList(best.Fixed),
		Expected: head(best.Unmet, evidenceBytes), Output: best.Excerpt(evidenceBytes),
	}
	var all round
	for i, r := range a.rounds {
		for _, name := range slices.Concat(r.wanted, r.denied) {
			all.deny(name, false)
		}
		if len(a.rounds)-i <= maxTried {
			e.Tried = append(e.Tried, head(r.summary(), 600))
		}
	}
	e.DeniedPaths = shortList(all.denied)
	return e
}

// wantedPaths returns what the model tried to write in vain, and in how many rounds.
func (a *attempt) wantedPaths() (paths []string, rounds int) {
	for _, r := range a.rounds {
		paths = append(paths, r.wanted...)
		rounds += min(len(r.wanted), 1)
	}
	slices.Sort(paths)
	return slices.Compact(paths), rounds
}

func (a *attempt) widenAllowlist(c *proto.CourseCorrection, wanted []string) {
	if len(wanted) == 0 {
		return
	}
	wider := slices.Clone(a.job.Allowlist)
	for _, name := range wanted[:min(len(wanted), 50)] {
		wider = slices.DeleteFunc(wider, func(pattern string) bool { return excludes(pattern, name) })
		wider = append(wider, allowlist.Literal(name))
	}
	for _, name := range shortList(wanted) {
		c.Errors = append(c.Errors, proto.FieldError{Field: "allowlist", Error: name + " is not writable", Fix: "add it, or split the task"})
	}
	propose(c, "allowlist", wider)
}

// excludes reports whether pattern is an exclusion that covers name, and so would outweigh its being added.
func excludes(pattern, name string) bool {
	folder := strings.Repeat("cwd/", maxParents) // both are relative to the job's folder, and may lead up from it
	list, _ := allowlist.New(path.Clean(folder), []string{".", pattern})
	return list.Excludes(folder + name)
}

func (a *attempt) relaxAssertion(c *proto.CourseCorrection) {
	unmet := a.best.verdict.Unmet
	c.Reason, c.RecommendedAction = proto.ReasonAssertionUnmet, proto.ActionAmendContract
	c.Rationale = fmt.Sprintf("The command exits 0, but its output never met the assertion %q.", head(unmet, 200))
	c.Errors = append(c.Errors, proto.FieldError{
		Field: "definition_of_done.assertion", Error: fmt.Sprintf("the output does not meet %q", head(unmet, 200)),
		Fix: "assert what the command prints when it succeeds (see evidence.output), or exit_code == 0",
	})
	all := a.job.DefinitionOfDone.Assertion
	rest := slices.DeleteFunc(slices.Clone(all), func(assertion string) bool { return strings.TrimSpace(assertion) == strings.TrimSpace(unmet) })
	var relaxed any = rest
	if len(rest) == 0 || len(rest) == len(all) {
		relaxed = "exit_code == 0"
	}
	propose(c, "definition_of_done", map[string]any{"assertion": relaxed})
}

// propose sets a plan_patch. Those made here all widen writes or weaken a check.
func propose(c *proto.CourseCorrection, field string, value any) {
	c.PlanPatch, _ = json.Marshal(map[string]any{"job_id": nil, field: value}) // strings always encode
	c.NeedsApproval = true
}

// adviseOnLimit completes the correction of an attempt that ran into the job's
// field of that name, or "" if it merely stalled.
func (a *attempt) adviseOnLimit(c *proto.CourseCorrection, limit string) {
	best := a.best.verdict
	problem := proto.FieldError{Field: cmp.Or(limit, "prompt"), Error: c.Rationale}
	switch progressed := len(best.Fixed) > 0 || !a.Baseline.Passed && best.Score > a.Baseline.Score; {
	case progressed:
		c.RecommendedAction = proto.ActionSplitTask
		c.Rationale += fmt.Sprintf(" The best attempt scored %.2f, from %.2f before.", best.Score, a.Baseline.Score)
		problem.Fix = "make the rest a task of its own, with this job's patch in base_patches"
	case a.ended != "":
		problem.Fix = "raise it, or make the task smaller"
	case best.TimedOut:
		problem = proto.FieldError{Field: "definition_of_done.timeout_seconds", Error: best.Why,
			Fix: "raise it, unless the code hangs"}
	case !slices.ContainsFunc(a.rounds, func(r *round) bool { return len(r.calls) > 0 }) && len(a.best.changed) == 0:
		problem = proto.FieldError{Field: "backend", Error: "the model attempted no edit",
			Fix: "read its answer; if it cannot call tools, set edit_format: text on the backend"}
	default:
		problem.Fix = "say more in prompt or read_context, or name a stronger backend in escalation_chain"
	}
	c.Errors = append(c.Errors, problem)
	if best.ExitCode == 0 && best.Why != "" { // the output looks like a pass
		c.Rationale += " The command exited 0, but " + oneLine(best.Why, 500) + "."
	} else if len(best.Failing) > 0 {
		c.Rationale += " Still failing: " + inWords(best.Failing) + "."
	}
}
