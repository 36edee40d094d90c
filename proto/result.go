package proto

import "encoding/json"

// Result is the one outcome of a job. It never quotes a blind test. Paths in
// the repository are relative to the job's cwd; commits are full hashes, or empty.
type Result struct {
	SchemaVersion int             `json:"schema_version"`
	JobID         string          `json:"job_id"`
	TaskID        string          `json:"task_id"`
	Title         string          `json:"title"`
	Role          Role            `json:"model_role,omitempty" jsonschema:"The job's role, unless that is change."`
	RetryOf       string          `json:"retry_of,omitempty" jsonschema:"The job that this one went on from."`
	Backend       string          `json:"backend"`
	Metadata      json.RawMessage `json:"metadata,omitempty"`
	Worker        string          `json:"worker" jsonschema:"host:pid of the process that ended the job."`
	Sandbox       string          `json:"sandbox" jsonschema:"namespaces, or none."`

	Status Status `json:"status"`
	Reason Reason `json:"reason"`
	Error  string `json:"error"`

	Baseline     *CheckRun   `json:"baseline,omitempty" jsonschema:"The definition of done before the change, if it ran."`
	DoDPassed    bool        `json:"dod_passed"`
	TestResults  TestResults `json:"test_results,omitempty" jsonschema:"off when the job switched off the judging of test results."`
	FixedTests   []string    `json:"fixed_tests" jsonschema:"The tests that went from red to green."`
	Rounds       int         `json:"rounds"`
	BestScore    float64     `json:"best_score"`
	RoundDetails []Round     `json:"round_details"`
	Answer       string      `json:"answer,omitempty" jsonschema:"The model's closing words."`

	ChangedPaths  []string     `json:"changed_paths"`
	Diffstat      Diffstat     `json:"diffstat"`
	PatchArtifact string       `json:"patch_artifact"`
	BlindTests    BlindSummary `json:"blind_tests"`

	RegressionCheck *RegressionSummary `json:"regression_check,omitempty" jsonschema:"What the regression check said of the change, if it ran."`

	ModelWritten  []string      `json:"model_written,omitempty" jsonschema:"The checks with origin: model: definition_of_done, regression_check, and blind tests by name."`
	NotProved     bool          `json:"not_proved,omitempty" jsonschema:"No check shows that the task is done, only that nothing broke."`
	UntestedHunks []Hunk        `json:"untested_hunks,omitzero" jsonschema:"With strength, the hunks whose removal turns no check red."`
	Proposal      *Proposal     `json:"proposal,omitempty" jsonschema:"What a job of the tests role hands in with its patch."`
	PlanProposal  *PlanProposal `json:"plan_proposal,omitempty" jsonschema:"What a job of the plan role last handed in, even if that was refused."`
	PullRequest   *PullRequest  `json:"pull_request,omitempty"`

	ApplyToSource         bool   `json:"apply_to_source"`
	Source                string `json:"source,omitempty" jsonschema:"The repository: its path on the worker, or its URL without credentials."`
	Branch                string `json:"branch,omitempty" jsonschema:"The branch landed on, or else started from."`
	SourceHeadBefore      string `json:"source_head_before"`
	SourceHeadAfter       string `json:"source_head_after"`
	SourceCommit          string `json:"source_commit"`
	SourcePatchApplied    bool   `json:"source_patch_applied"`
	SourceDoDPassed       bool   `json:"source_dod_passed"`
	SourceRollbackApplied bool   `json:"source_rollback_applied"`
	RevertCommit          string `json:"revert_commit"`

	Usage            Usage             `json:"usage"`
	DraftingUsage    Usage             `json:"drafting_usage,omitzero" jsonschema:"The part of usage that earlier jobs spent on writing this one."`
	Timings          map[string]int64  `json:"timings" jsonschema:"Milliseconds for each stage, and the total."`
	Warnings         []string          `json:"warnings"`
	Artifacts        map[string]string `json:"artifacts" jsonschema:"Each artifact's file name, and its path on the worker."`
	JobArtifact      string            `json:"job_artifact,omitempty" jsonschema:"The path on the worker of the job itself, which a retry needs. It holds the blind tests."`
	CourseCorrection *CourseCorrection `json:"course_correction,omitempty"`
}

// OwnUsage is what the job itself spent. Add this up over several jobs, since
// Usage also holds what the jobs that drafted it spent.
func (r *Result) OwnUsage() Usage {
	all, before := r.Usage, r.DraftingUsage
	return Usage{
		Calls:            all.Calls - before.Calls,
		InputTokens:      all.InputTokens - before.InputTokens,
		OutputTokens:     all.OutputTokens - before.OutputTokens,
		CacheReadTokens:  all.CacheReadTokens - before.CacheReadTokens,
		CacheWriteTokens: all.CacheWriteTokens - before.CacheWriteTokens,
		TotalTokens:      all.TotalTokens - before.TotalTokens,
		CostUSD:          max(all.CostUSD-before.CostUSD, 0),
		Estimated:        all.Estimated,
	}
}

// Hunk is a run of lines in a file as the change leaves it, counted from 1. For lines
// that were only deleted, it is the line before them. Both are 0 for a file as a whole.
type Hunk struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
}

// CheckRun is one run of the definition of done.
type CheckRun struct {
	Passed       bool     `json:"passed"`
	ExitCode     int      `json:"exit_code"`
	Runner       string   `json:"runner,omitempty" jsonschema:"The test runner that was recognised."`
	FailingTests []string `json:"failing_tests,omitempty"`
	OutputTail   string   `json:"output_tail"`
}

// Round is one turn of model edits and the definition of done that followed.
type Round struct {
	Round        int      `json:"round"`
	Status       string   `json:"status" jsonschema:"pass, fail, regressed, unchanged, gave_up or interrupted."`
	DoDPassed    bool     `json:"dod_passed"`
	Score        float64  `json:"score"`
	Strategy     string   `json:"strategy"`
	Backend      string   `json:"backend,omitempty"`
	ChangedPaths []string `json:"changed_paths"`
	DeniedPaths  []string `json:"denied_paths"`
	FailingTests []string `json:"failing_tests,omitempty"`
	ExitCode     int      `json:"exit_code"`
	StdoutTail   string   `json:"stdout_tail"`
	StderrTail   string   `json:"stderr_tail"`
}

// Diffstat counts a patch's files and lines.
type Diffstat struct {
	Files      int `json:"files"`
	Insertions int `json:"insertions"`
	Deletions  int `json:"deletions"`
}

// RegressionSummary says whose fault each red test of a regression check is.
type RegressionSummary struct {
	Passed         bool     `json:"passed"`
	Broken         []string `json:"broken" jsonschema:"The tests that the change broke, removed or made skip."`
	AlreadyFailing []string `json:"already_failing" jsonschema:"The tests that fail without the change too."`
	Flaky          []string `json:"flaky" jsonschema:"The tests that both failed and passed with the change."`
}

// BlindSummary is all that leaves the worker about a run of the blind tests.
type BlindSummary struct {
	Passed int          `json:"passed"`
	Failed int          `json:"failed"`
	Total  int          `json:"total"`
	Checks []BlindCheck `json:"checks"`
}

// BlindCheck is one blind test's verdict.
type BlindCheck struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Origin Origin `json:"origin,omitempty"`
}

// Usage is what a job spent on models. InputTokens includes the cached ones.
type Usage struct {
	Calls            int     `json:"calls"`
	InputTokens      int64   `json:"input_tokens"`
	OutputTokens     int64   `json:"output_tokens"`
	CacheReadTokens  int64   `json:"cache_read_tokens"`
	CacheWriteTokens int64   `json:"cache_write_tokens"`
	TotalTokens      int64   `json:"total_tokens"`
	CostUSD          float64 `json:"cost_usd"`
	Estimated        bool    `json:"estimated,omitempty" jsonschema:"A server reported no usage, so part of this is an estimate."`
}

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		Calls:            u.Calls + v.Calls,
		InputTokens:      u.InputTokens + v.InputTokens,
		OutputTokens:     u.OutputTokens + v.OutputTokens,
		CacheReadTokens:  u.CacheReadTokens + v.CacheReadTokens,
		CacheWriteTokens: u.CacheWriteTokens + v.CacheWriteTokens,
		TotalTokens:      u.TotalTokens + v.TotalTokens,
		CostUSD:          u.CostUSD + v.CostUSD,
		Estimated:        u.Estimated || v.Estimated,
	}
}
