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
}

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
