package preflight

import (
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/proto"
)

// precedence orders the reasons for refusing a job.
var precedence = []proto.Reason{
	proto.ReasonNotACodeTask, proto.ReasonNoContract, proto.ReasonIncompleteContract, proto.ReasonInvalidJob,
	proto.ReasonLiveEndpoint, proto.ReasonRepoNotAllowed, proto.ReasonRepoUnusable, proto.ReasonSourceDirty,
	proto.ReasonSetupFailed, proto.ReasonDoDBroken, proto.ReasonBlindTestBroken,
	proto.ReasonDoDTooWeak, proto.ReasonDoDAlreadyPasses,
}

func rank(reason proto.Reason) int {
	if i := slices.Index(precedence, reason); i >= 0 {
		return i
	}
	return len(precedence)
}

// Correction returns nil unless the job is refused. It carries a plan_patch only
// if that mends every problem. The caller fills in the ids.
func (r *Report) Correction() *proto.CourseCorrection {
	problems := r.Problems()
	if len(problems) == 0 {
		return nil
	}
	c := correction.New(proto.StagePreflight, problems[0].Reason, rationale(problems))
	c.MissingFields, c.Evidence = append(c.MissingFields, r.missing...), r.evidence
	mended := true
	for _, p := range problems {
		c.Errors = append(c.Errors, p.FieldError)
		mended = mended && p.mended
		c.Retryable = c.Retryable && p.Reason == c.Reason // waiting cures no other problem
	}
	if mended {
		c.PlanPatch = correction.Patch(r.patch)
		c.NeedsApproval = r.needsApproval && c.PlanPatch != nil
	}
	if c.Reason == proto.ReasonLiveEndpoint {
		c.SplitTasks = encodeTasks(r.split)
	}
	return c
}

func rationale(problems []Problem) string {
	text := problems[0].Error
	if field := problems[0].Field; field != "" && field != "job" {
		text = field + ": " + text
	}
	switch more := len(problems) - 1; more {
	case 0:
		return text
	case 1:
		return text + " (and 1 more problem)"
	default:
		return fmt.Sprintf("%s (and %d more problems)", text, more)
	}
}
