package mcpserver

import (
	"encoding/json"
	"slices"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// result is what a planner needs of a [proto.Result], under the same names. It lists its
// fields, so that one which is added there reaches no client until it is added here.
type result struct {
	JobID  string       `json:"job_id,omitempty"`
	TaskID string       `json:"task_id"`
	Role   proto.Role   `json:"model_role,omitempty"`
	Status proto.Status `json:"status"`
	Reason proto.Reason `json:"reason"`
	Error  string       `json:"error"`

	Baseline        *proto.CheckRun          `json:"baseline,omitempty"`
	DoDPassed       bool                     `json:"dod_passed"`
	Rounds          int                      `json:"rounds"`
	Answer          string                   `json:"answer,omitempty"`
	FixedTests      []string                 `json:"fixed_tests"`
	ChangedPaths    []string                 `json:"changed_paths"`
	Diffstat        proto.Diffstat           `json:"diffstat,omitzero"`
	PatchArtifact   string                   `json:"patch_artifact,omitempty"`
	BlindTests      proto.BlindSummary       `json:"blind_tests"`
	RegressionCheck *proto.RegressionSummary `json:"regression_check,omitempty"`
	ModelWritten    []string                 `json:"model_written,omitempty"`
	NotProved       bool                     `json:"not_proved,omitempty"`
	UntestedHunks   []proto.Hunk             `json:"untested_hunks,omitzero"`
	Proposal        json.RawMessage          `json:"proposal,omitempty"`
	PlanProposal    json.RawMessage          `json:"plan_proposal,omitempty"`

	Branch                string             `json:"branch,omitempty"`
	SourceCommit          string             `json:"source_commit"`
	SourceRollbackApplied bool               `json:"source_rollback_applied"`
	RevertCommit          string             `json:"revert_commit,omitempty"`
	PullRequest           *proto.PullRequest `json:"pull_request,omitempty"`

	Usage            proto.Usage `json:"usage,omitzero"`
	Warnings         []string    `json:"warnings"`
	CourseCorrection *correction `json:"course_correction,omitempty"`

	// LeftOut counts, for each field that was too long, the items that it lacks.
	LeftOut map[string]int `json:"left_out,omitempty"`
}

// correction is a [proto.CourseCorrection] without the ids that its result has.
type correction struct {
	Stage             proto.Stage        `json:"stage"`
	Reason            proto.Reason       `json:"reason"`
	RecommendedAction proto.Action       `json:"recommended_action"`
	Rationale         string             `json:"rationale"`
	Retryable         bool               `json:"retryable"`
	NeedsApproval     bool               `json:"needs_approval"`
	MissingFields     []string           `json:"missing_fields,omitempty"`
	Errors            []proto.FieldError `json:"errors"`
	PlanPatch         json.RawMessage    `json:"plan_patch,omitempty"`
	SplitTasks        json.RawMessage    `json:"split_tasks,omitempty"`
	Evidence          proto.Evidence     `json:"evidence"`
}

// shorten leaves r as it is, since others who wait for the job share it.
func shorten(r *proto.Result) *result {
	c := clipper{leftOut: map[string]int{}}
	short := &result{
		JobID: r.JobID, TaskID: r.TaskID, Role: r.Role, Status: r.Status, Reason: r.Reason, Error: sentence(r.Error),
		Baseline: c.baseline(r), DoDPassed: r.DoDPassed, Rounds: r.Rounds,
		FixedTests: c.names("fixed_tests", r.FixedTests), ChangedPaths: c.names("changed_paths", r.ChangedPaths),
		Diffstat: r.Diffstat, PatchArtifact: r.PatchArtifact,
		BlindTests: c.blindTests(r.BlindTests), RegressionCheck: c.regression(r.RegressionCheck),
		ModelWritten: c.names("model_written", r.ModelWritten), NotProved: r.NotProved,
		Branch: r.Branch, SourceCommit: r.SourceCommit, PullRequest: r.PullRequest,
		SourceRollbackApplied: r.SourceRollbackApplied, RevertCommit: r.RevertCommit,
		Usage: r.Usage, Warnings: first(c, "warnings", each(r.Warnings, sentence), proseBytes),
		CourseCorrection: c.correction(r.CourseCorrection), LeftOut: c.leftOut,
	}
	if r.Role != proto.RoleBlindTests {
		short.Answer = text.Fit(r.Answer, proseBytes)
	}
	if r.UntestedHunks != nil {
		short.UntestedHunks = first(c, "untested_hunks", r.UntestedHunks, listBytes)
	}
	if r.Proposal != nil {
		short.Proposal = c.whole("proposal", r.Proposal)
	}
	if r.PlanProposal != nil {
		plan := *r.PlanProposal
		plan.Read = nil
		short.PlanProposal = c.whole("plan_proposal", plan)
	}
	return short
}

// baseline is given only if no round followed it. A planner then has to see why it was red, or green.
func (c clipper) baseline(r *proto.Result) *proto.CheckRun {
	if r.Baseline == nil || r.Rounds > 0 {
		return nil
	}
	run := *r.Baseline
	run.FailingTests = c.names("baseline.failing_tests", run.FailingTests)
	run.OutputTail = text.Excerpt(run.OutputTail, outputBytes)
	return &run
}

// blindTests keeps the failed ones rather than the others, if not all fit.
func (c clipper) blindTests(all proto.BlindSummary) proto.BlindSummary {
	checks := all.Checks
	if size(checks) > listBytes {
		failed := slices.DeleteFunc(slices.Clone(checks), func(test proto.BlindCheck) bool { return test.Passed })
		passed := slices.DeleteFunc(slices.Clone(checks), func(test proto.BlindCheck) bool { return !test.Passed })
		checks = slices.Concat(failed, passed)
	}
	all.Checks = first(c, "blind_tests.checks", checks, listBytes)
	return all
}

func (c clipper) regression(r *proto.RegressionSummary) *proto.RegressionSummary {
	if r == nil {
		return nil
	}
	return &proto.RegressionSummary{
		Passed:         r.Passed,
		Broken:         c.names("regression_check.broken", r.Broken),
		AlreadyFailing: c.names("regression_check.already_failing", r.AlreadyFailing),
		Flaky:          c.names("regression_check.flaky", r.Flaky),
	}
}

func (c clipper) correction(full *proto.CourseCorrection) *correction {
	if full == nil {
		return nil
	}
	faults := each(full.Errors, func(e proto.FieldError) proto.FieldError {
		return proto.FieldError{Field: text.Fit(e.Field, nameBytes), Error: sentence(e.Error), Fix: sentence(e.Fix)}
	})
	short := &correction{
		Stage: full.Stage, Reason: full.Reason, RecommendedAction: full.RecommendedAction, Rationale: sentence(full.Rationale),
		Retryable: full.Retryable, NeedsApproval: full.NeedsApproval, MissingFields: full.MissingFields,
		Errors: first(c, "errors", faults, proseBytes), Evidence: c.evidence(full.Evidence),
	}
	if len(full.PlanPatch) > 0 {
		short.PlanPatch = c.whole("plan_patch", full.PlanPatch)
	}
	if len(full.SplitTasks) > 0 {
		short.SplitTasks = c.whole("split_tasks", full.SplitTasks)
	}
	return short
}

func (c clipper) evidence(e proto.Evidence) proto.Evidence {
	return proto.Evidence{
		DeniedPaths:      c.names("evidence.denied_paths", e.DeniedPaths),
		ChangedPaths:     c.names("evidence.changed_paths", e.ChangedPaths),
		DirtyPaths:       c.names("evidence.dirty_paths", e.DirtyPaths),
		ConflictPaths:    c.names("evidence.conflict_paths", e.ConflictPaths),
		FailingTests:     c.names("evidence.failing_tests", e.FailingTests),
		FixedTests:       c.names("evidence.fixed_tests", e.FixedTests),
		FailedBlindTests: c.names("evidence.failed_blind_tests", e.FailedBlindTests),
		Tried:            c.names("evidence.tried", e.Tried),
		Expected:         sentence(e.Expected),
		Output:           text.Excerpt(e.Output, outputBytes),
		Commit:           e.Commit,
	}
}
