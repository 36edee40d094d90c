// Package correction turns the reason for which a job did not pass into what a
// planner should do about it: an action, and perhaps a patch to the job.
package correction

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/proto"
)

// MaxRemedyBytes bounds a plan_patch, and each of the split tasks, so that a
// result fits one NATS message.
const MaxRemedyBytes = 64 << 10

// actions holds each reason's action, where that is not reroute_or_amend.
var actions = map[proto.Reason]proto.Action{
	proto.ReasonNotACodeTask:       proto.ActionUseLocal,
	proto.ReasonDoDAlreadyPasses:   proto.ActionUseLocal,
	proto.ReasonNoContract:         proto.ActionUseScillm,
	proto.ReasonLiveEndpoint:       proto.ActionSplitTask,
	proto.ReasonIncompleteContract: proto.ActionAmendContract,
	proto.ReasonInvalidJob:         proto.ActionAmendContract,
	proto.ReasonSetupFailed:        proto.ActionAmendContract,
	proto.ReasonDoDBroken:          proto.ActionAmendContract,
	proto.ReasonBlindTestBroken:    proto.ActionAmendContract,
	proto.ReasonDoDTooWeak:         proto.ActionAmendContract,
	proto.ReasonAllowlistTooNarrow: proto.ActionAmendContract,
	proto.ReasonAssertionUnmet:     proto.ActionAmendContract,
	proto.ReasonBlindTestsFailed:   proto.ActionAmendContract,
}

// retryable lists the reasons for which the same job may pass later.
var retryable = []proto.Reason{
	proto.ReasonSourceDirty, proto.ReasonConflict, proto.ReasonWorkerLost,
	proto.ReasonBackendUnavailable, proto.ReasonSourceUnavailable,
}

// New starts a correction with the action that goes with its reason. The caller
// knows two things better: rounds_exhausted, budget_exhausted and timeout call for
// split_task if there was progress, and an outage that will not end is not retryable.
func New(stage proto.Stage, reason proto.Reason, rationale string) *proto.CourseCorrection {
	return &proto.CourseCorrection{
		SchemaVersion:     proto.SchemaVersion,
		Stage:             stage,
		Reason:            reason,
		Rationale:         rationale,
		RecommendedAction: cmp.Or(actions[reason], proto.ActionRerouteOrAmend),
		Retryable:         slices.Contains(retryable, reason),
		MissingFields:     []string{},
		Errors:            []proto.FieldError{},
		SplitTasks:        []json.RawMessage{},
	}
}

// Patch returns a plan_patch that sets fields and clears job_id. It returns nil,
// which means no patch, if that would not be JSON or would be too large to send.
func Patch(fields map[string]any) json.RawMessage {
	patch := map[string]any{}
	maps.Copy(patch, fields)
	patch["job_id"] = nil
	text, err := json.Marshal(patch)
	if err != nil || len(text) > MaxRemedyBytes {
		return nil
	}
	return text
}
