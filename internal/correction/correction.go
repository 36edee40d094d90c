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
	proto.ReasonRegression:         proto.ActionAmendContract,
	proto.ReasonFlakyCheck:         proto.ActionAmendContract,
	proto.ReasonEnvironment:        proto.ActionAmendContract,
}

// retryable lists the reasons for which the same job may pass later.
var retryable = []proto.Reason{
	proto.ReasonSourceDirty, proto.ReasonConflict, proto.ReasonWorkerLost,
	proto.ReasonBackendUnavailable, proto.ReasonSourceUnavailable, proto.ReasonForgeUnavailable,
}

// New starts a correction with the action that goes with its reason. The caller
// adds what only it knows: that the job has [Progressed], or that an outage will
// not end and so is not retryable.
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

// loosening lists the fields that a patch cannot set without widening writes or weakening a check.
var loosening = []string{"allowlist", "apply_to_source", "commit_on_success", "allow_no_blind_tests", "baseline", "network"}

// safeguards lists the fields that a patch can neither set nor remove without perhaps weakening a check.
var safeguards = []string{"regression_check", "format"}

// Propose gives c the [Patch] that sets fields. It needs a person's approval if it
// widens writes or weakens a check.
func Propose(c *proto.CourseCorrection, fields map[string]any) {
	c.PlanPatch = Patch(fields)
	loosens := slices.ContainsFunc(loosening, func(field string) bool { return fields[field] != nil })
	dropsAssertion := c.Reason == proto.ReasonAssertionUnmet
	c.NeedsApproval = c.PlanPatch != nil && (loosens || dropsAssertion || touchesSafeguard(fields))
}

func touchesSafeguard(fields map[string]any) bool {
	done, _ := fields["definition_of_done"].(map[string]any)
	_, changesRepeat := done["repeat"]
	return changesRepeat || slices.ContainsFunc(safeguards, func(field string) bool {
		_, changed := fields[field]
		return changed
	})
}

// Split gives c the plan tasks that are to replace the job. It leaves out a task's
// largest fields until the task is small enough to send.
func Split(c *proto.CourseCorrection, tasks []map[string]any) {
	for _, task := range tasks {
		fields := map[string]json.RawMessage{}
		size := 0
		for name, value := range task {
			fields[name], _ = json.Marshal(value) // a job's fields were read from JSON or YAML, so they encode
			size += len(fields[name])
		}
		for size > MaxRemedyBytes {
			largest := slices.MaxFunc(slices.Sorted(maps.Keys(fields)), func(a, b string) int { return len(fields[a]) - len(fields[b]) })
			size -= len(fields[largest])
			delete(fields, largest)
		}
		encoded, _ := json.Marshal(fields)
		c.SplitTasks = append(c.SplitTasks, encoded)
	}
}

// Progressed marks a job that reached a limit although it was getting somewhere.
// The rest of its work is then best made a task of its own.
func Progressed(c *proto.CourseCorrection) { c.RecommendedAction = proto.ActionSplitTask }
