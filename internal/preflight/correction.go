package preflight

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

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

// NewCorrection starts a correction with the action that goes with its reason.
// The caller knows two things better: rounds_exhausted, budget_exhausted and
// timeout call for split_task if there was progress, and an outage that will not
// pass is not retryable.
func NewCorrection(stage proto.Stage, reason proto.Reason, rationale string) *proto.CourseCorrection {
	c := &proto.CourseCorrection{
		SchemaVersion: proto.SchemaVersion, Stage: stage, Reason: reason, Rationale: rationale,
		RecommendedAction: proto.ActionRerouteOrAmend,
		MissingFields:     []string{}, Errors: []proto.FieldError{}, SplitTasks: []json.RawMessage{},
	}
	switch reason {
	case proto.ReasonNotACodeTask, proto.ReasonDoDAlreadyPasses:
		c.RecommendedAction = proto.ActionUseLocal
	case proto.ReasonNoContract:
		c.RecommendedAction = proto.ActionUseScillm
	case proto.ReasonLiveEndpoint:
		c.RecommendedAction = proto.ActionSplitTask
	case proto.ReasonIncompleteContract, proto.ReasonInvalidJob, proto.ReasonSetupFailed, proto.ReasonDoDBroken,
		proto.ReasonBlindTestBroken, proto.ReasonDoDTooWeak,
		proto.ReasonAllowlistTooNarrow, proto.ReasonAssertionUnmet, proto.ReasonBlindTestsFailed:
		c.RecommendedAction = proto.ActionAmendContract
	case proto.ReasonSourceDirty, proto.ReasonConflict, proto.ReasonWorkerLost,
		proto.ReasonBackendUnavailable, proto.ReasonSourceUnavailable:
		c.Retryable = true
	default:
	}
	return c
}

// Patch returns a plan_patch that sets fields and clears job_id. It returns nil,
// which means no patch, if that would not be JSON or would be too large to send.
func Patch(fields map[string]any) json.RawMessage {
	patch := map[string]any{}
	maps.Copy(patch, fields)
	patch["job_id"] = nil
	text, err := json.Marshal(patch)
	if err != nil || len(text) > maxRemedy {
		return nil
	}
	return text
}

// Correction returns nil unless the job is refused. It carries a plan_patch only
// if that mends every problem. The caller fills in the ids.
func (r *Report) Correction() *proto.CourseCorrection {
	problems := r.Problems()
	if len(problems) == 0 {
		return nil
	}
	c := NewCorrection(proto.StagePreflight, problems[0].Reason, rationale(problems))
	c.MissingFields, c.Evidence = append(c.MissingFields, r.missing...), r.evidence
	mended := true
	for _, p := range problems {
		c.Errors = append(c.Errors, p.FieldError)
		mended = mended && p.mended
		c.Retryable = c.Retryable && p.Reason == c.Reason // waiting cures no other problem
	}
	if mended {
		c.PlanPatch = Patch(r.patch)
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
