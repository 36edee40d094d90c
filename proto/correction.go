package proto

import "encoding/json"

// CourseCorrection tells a planner what to do about a job that did not pass.
// It never quotes a blind test.
type CourseCorrection struct {
	SchemaVersion     int    `json:"schema_version"`
	JobID             string `json:"job_id"`
	TaskID            string `json:"task_id"`
	Stage             Stage  `json:"stage"`
	Reason            Reason `json:"reason"`
	RecommendedAction Action `json:"recommended_action"`
	Rationale         string `json:"rationale"`
	Retryable         bool   `json:"retryable" jsonschema:"The same job, under a new job_id, may pass later."`
	NeedsApproval     bool   `json:"needs_approval" jsonschema:"plan_patch widens writes or weakens a check."`

	MissingFields []string          `json:"missing_fields"`
	Errors        []FieldError      `json:"errors"`
	PlanPatch     json.RawMessage   `json:"plan_patch,omitempty" jsonschema:"An RFC 7386 merge patch on the job. It always clears job_id."`
	SplitTasks    []json.RawMessage `json:"split_tasks" jsonschema:"Plan tasks that replace this one, in order."`
	Evidence      Evidence          `json:"evidence"`
}

// FieldError is one problem with a job, and its remedy.
type FieldError struct {
	Field string `json:"field"`
	Error string `json:"error"`
	Fix   string `json:"fix"`
}

// Evidence is what a planner needs in order to act without the logs.
type Evidence struct {
	DeniedPaths      []string `json:"denied_paths,omitempty" jsonschema:"What the model wanted to write and could not."`
	ChangedPaths     []string `json:"changed_paths,omitempty" jsonschema:"What the best attempt changed."`
	DirtyPaths       []string `json:"dirty_paths,omitempty"`
	ConflictPaths    []string `json:"conflict_paths,omitempty"`
	FailingTests     []string `json:"failing_tests,omitempty"`
	FixedTests       []string `json:"fixed_tests,omitempty"`
	FailedBlindTests []string `json:"failed_blind_tests,omitempty" jsonschema:"Their names only."`
	Tried            []string `json:"tried,omitempty" jsonschema:"One line for each round."`
	Expected         string   `json:"expected,omitempty" jsonschema:"The assertion that was not met."`
	Output           string   `json:"output,omitempty" jsonschema:"The part of the failing output that matters."`
	Commit           string   `json:"commit,omitempty" jsonschema:"With revert_failed, the commit that is still on the branch."`
}

// Action is what a planner should do with a task.
type Action string

// The actions are a closed set.
const (
	ActionUseLocal       Action = "use_local"
	ActionUseScillm      Action = "use_scillm"
	ActionAmendContract  Action = "amend_code_runner_contract"
	ActionSplitTask      Action = "split_task"
	ActionRerouteOrAmend Action = "reroute_or_amend"
)
