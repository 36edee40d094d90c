package execute

import (
	"cmp"
	"time"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/proto"
)

// Status is how far a task has come.
type Status string

// The statuses. A task that is Pending or Running has no recorded end.
const (
	Pending Status = "pending"
	Running Status = "running"
	Passed  Status = "passed"
	Failed  Status = "failed"
	Blocked Status = "blocked"
	Skipped Status = "skipped" // it comes before --from or a person said so, and does not count
)

// Evidence is what is known of one task. It never quotes a blind test.
type Evidence struct {
	Status   Status      `json:"status"`
	Title    string      `json:"title"`
	Runner   plan.Runner `json:"runner"`
	Optional bool        `json:"optional,omitempty"`
	// Earlier says that the task had passed before this run.
	Earlier bool `json:"passed_earlier,omitempty"`

	Reason     string                  `json:"reason,omitempty"` // a job's, or one of those below
	Why        string                  `json:"error,omitempty"`
	Output     string                  `json:"output,omitempty"`
	Correction *proto.CourseCorrection `json:"course_correction,omitempty"`

	Commits      []string            `json:"commits,omitempty"`
	Branch       string              `json:"branch,omitempty"`
	PullRequest  *proto.PullRequest  `json:"pull_request,omitempty"`
	Patch        string              `json:"patch,omitempty"` // the change, if it passed and has not landed
	ChangedPaths []string            `json:"changed_paths,omitempty"`
	BlindTests   *proto.BlindSummary `json:"blind_tests,omitempty"`
	Answer       string              `json:"answer,omitempty"`
	RestsOn      []plan.Ground       `json:"rests_on,omitempty"` // what its verdict rests on
	Criteria     []plan.Criterion    `json:"criteria,omitempty"`
	ModelJudged  []string            `json:"model_judged,omitempty"`
	ModelWritten []string            `json:"model_written,omitempty"` // the checks that no person has confirmed
	NotProved    bool                `json:"not_proved,omitempty"`    // no check shows that it is done
	Facts        map[string]string   `json:"facts,omitempty"`
	Notes        []string            `json:"notes,omitempty"`
	Warnings     []string            `json:"warnings,omitempty"`

	Jobs       []string    `json:"jobs,omitempty"`
	Rounds     int         `json:"rounds,omitempty"`
	Usage      proto.Usage `json:"usage,omitzero"`
	DurationMS int64       `json:"duration_ms,omitempty"`
	Artifacts  string      `json:"artifacts,omitempty"` // a folder
}

// The reasons that are not a job's.
const (
	reasonPrecondition = "precondition_failed"
	reasonCommand      = "command_failed"
	reasonDone         = "dod_failed"
	reasonCannotStart  = "cannot_start"
	reasonDependency   = "dependency_failed"
	reasonBranch       = "branch_changed"
	reasonReview       = "review_failed"
	reasonStopped      = "plan_stopped"
	reasonApproval     = "needs_approval"
	reasonNoTests      = "tests_not_written"
)

// record is a task's evidence, and what a later run needs besides.
type record struct {
	Version int    `json:"version"`
	Task    string `json:"task"`
	Digest  string `json:"digest"`
	Evidence

	// Try counts the times that the task was started afresh. One try may span several runs.
	Try   int             `json:"attempt"`
	Steps map[string]step `json:"steps,omitempty"` // of a try that has no end yet
	// Basis identifies the patches that the try rests on.
	Basis string `json:"basis,omitempty"`
	// Carried is where older progress names the patches that landed in this task's commit. See [header.Committed].
	Carried []string `json:"carried,omitempty"`
	// Reuse is the patch with which the task passed before. It is checked again before any model is called.
	Reuse string `json:"reuse,omitempty"`
	// Unproposed says that the task's commit is on its branch at the forge, and awaits its pull request.
	Unproposed bool `json:"unproposed,omitempty"`
	// Prior is what the task had landed when it was opened again.
	Prior work `json:"prior,omitzero"`

	// Moved is set if the task's host commands moved the branch.
	Moved *move `json:"moved,omitempty"`

	// Sequence orders the passes of one plan. A check holds while none that it follows has a higher one.
	Sequence int `json:"sequence,omitempty"`
	// Repeat says that the task had passed, and runs again only for a later task's sake.
	Repeat bool `json:"repeat,omitempty"`
	// Tip is a commit that the task was last judged on, if that is not its own.
	Tip string `json:"tip,omitempty"`
	// Seen is a tip of the branch at which its work was found.
	Seen string `json:"seen,omitempty"`
	// Broken says why a pass does not hold for the branch as the last run found it.
	Broken *breakage `json:"broken,omitempty"`

	ByMark    bool `json:"by_mark,omitempty"`   // it passed only by its box, or by done: true
	TickOwed  bool `json:"tick_owed,omitempty"` // it has passed, and its box has yet to be ticked
	Overruled bool `json:"overruled,omitempty"` // it was opened again, and its mark could not be removed

	// NearSecrets says that its host commands ran where they could come upon a blind test.
	NearSecrets bool `json:"near_secrets,omitempty"`

	Dropped  bool     `json:"dropped,omitempty"`  // a person answered skip
	Guidance []string `json:"guidance,omitempty"` // a person's notes, until it passes

	// Tests are the jobs that wrote the task's tests, by their steps' names. Replace the map to change it.
	Tests map[string]step `json:"tests,omitempty"`
	// WrittenCheck runs those of them that are visible. It stands for a definition of done that the task lacks.
	WrittenCheck *proto.Check `json:"written_check,omitempty"`
	// WithoutTests says that a person has let the task run though no tests could be written.
	WithoutTests bool `json:"without_tests,omitempty"`
	// Proposed and PlannerAsks are what the plan role has made of a failure, and left for a person.
	Proposed    *orchestrate.Amendment `json:"proposed,omitempty"`
	PlannerAsks []string               `json:"planner_asks,omitempty"`
}

// work is what a task has landed.
type work struct {
	Commits []string `json:"commits,omitempty"`
	Branch  string   `json:"branch,omitempty"`
	Paths   []string `json:"paths,omitempty"`
}

// work is what the task has landed in this try, or else before it.
func (rec record) work() work {
	if len(rec.Commits) == 0 {
		return rec.Prior
	}
	return work{rec.Commits, rec.Branch, rec.ChangedPaths}
}

type move struct {
	From  string   `json:"from"`
	To    string   `json:"to"`
	Paths []string `json:"paths,omitempty"`
}

type breakage struct {
	Why    string `json:"why"`
	Output string `json:"output,omitempty"`
}

// judgedOn is the newest commit for which the record's verdict is known to hold, or "".
func (rec record) judgedOn() string { return cmp.Or(rec.Tip, rec.lastCommit()) }

// lastCommit is the newest commit that the task made, or "".
func (rec record) lastCommit() string {
	switch {
	case len(rec.Commits) > 0:
		return rec.Commits[len(rec.Commits)-1]
	case rec.Moved != nil:
		return rec.Moved.To
	}
	return ""
}

// end puts a task's outcome on record.
func (rec *record) end(outcome plan.Outcome, took time.Duration) {
	switch {
	case outcome.Passed:
		rec.Status = Passed
		rec.Reason = ""
		rec.Correction = nil
		rec.Reuse = ""
		rec.Guidance = nil
		rec.Overruled = false
	case outcome.Blocked:
		rec.Status = Blocked
	default:
		rec.Status = Failed
	}
	rec.Why, rec.Output = outcome.Why, outcome.Output
	rec.ModelJudged, rec.Facts, rec.Notes = outcome.ModelJudged, outcome.Facts, outcome.Notes
	rec.Criteria, rec.Answer = outcome.Criteria, outcome.Answer
	rec.DurationMS = took.Milliseconds()
	rec.Steps = nil
	rec.forgetStaleTests()
}

// step is a job or a check. A job is on record before it starts.
type step struct {
	JobID   string          `json:"job_id,omitempty"`
	OnFleet bool            `json:"on_fleet,omitempty"`
	Result  string          `json:"result,omitempty"` // a file, once the job has ended
	Check   *proto.CheckRun `json:"check,omitempty"`
}

// open reports whether the step is a job that has no result on record.
func (s step) open() bool { return s.JobID != "" && s.Result == "" }
