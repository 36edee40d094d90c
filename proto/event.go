package proto

import "time"

// Event is one line of a job's progress. It never quotes a blind test.
type Event struct {
	SchemaVersion int       `json:"schema_version"`
	Time          time.Time `json:"time"`
	JobID         string    `json:"job_id"`
	TaskID        string    `json:"task_id"`
	Stage         Stage     `json:"stage"`
	Message       string    `json:"message"`
	Round         int       `json:"round,omitempty"`
	Usage         Usage     `json:"usage,omitzero" jsonschema:"The job's spend so far."`

	// Kind says which of the fields below are set.
	Kind    EventKind `json:"kind,omitempty" jsonschema:"What happened. Later versions may add kinds, and the first release sent none."`
	Backend string    `json:"backend,omitempty" jsonschema:"The backend of this round."`
	Tool    string    `json:"tool,omitempty" jsonschema:"With tool_call, the tool's name."`
	Branch  string    `json:"branch,omitempty"`
	Commit  string    `json:"commit,omitempty" jsonschema:"The commit that is checked out, merged onto, landed, tested or reverted."`
	Passed  int       `json:"passed,omitempty" jsonschema:"With blind_verdict, how many blind tests passed."`
	Total   int       `json:"total,omitempty" jsonschema:"With blind_verdict, how many there are."`
	Outcome string    `json:"outcome,omitempty" jsonschema:"With round_end, the round's status. With end, the job's."`
	Reason  Reason    `json:"reason,omitempty" jsonschema:"With end, why the job did not pass."`
}

// EventKind says what an event tells of, so that no program need read its message.
type EventKind string

// The kinds, each with the fields that it sets. Those of a round also set Round and Backend.
const (
	EventAdmit        EventKind = "admit"
	EventCheckout     EventKind = "checkout" // Commit
	EventSetup        EventKind = "setup"
	EventCheck        EventKind = "check" // the definition of done starts
	EventRoundStart   EventKind = "round_start"
	EventToolCall     EventKind = "tool_call"     // Tool
	EventRoundEnd     EventKind = "round_end"     // Outcome
	EventWait         EventKind = "wait"          // Branch
	EventMerge        EventKind = "merge"         // Branch, Commit
	EventLand         EventKind = "land"          // Branch, Commit
	EventResume       EventKind = "resume"        // Branch, Commit
	EventBlindTests   EventKind = "blind_tests"   // Commit; they start
	EventBlindVerdict EventKind = "blind_verdict" // Commit, Passed, Total
	EventRevert       EventKind = "revert"        // Branch, Commit
	EventNote         EventKind = "note"
	EventEnd          EventKind = "end" // Outcome, Reason
)

// Stage is a step of a job.
type Stage string

// The stages, in their usual order. StageDone is a job's last event.
const (
	StagePreflight  Stage = "preflight"
	StageWorktree   Stage = "worktree"
	StageSetup      Stage = "setup"
	StageBaseline   Stage = "baseline"
	StageRounds     Stage = "rounds"
	StageTurn       Stage = "turn"
	StageLanding    Stage = "landing"
	StageBlindTests Stage = "blind_tests"
	StageRevert     Stage = "revert"
	StageDone       Stage = "done"
)
