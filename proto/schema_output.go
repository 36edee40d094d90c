package proto

import "encoding/json"

// These are the lines that commands print with --json, besides results and events.
// Their fields are in alphabetical order, as they are printed.

// SubmitOutput is what `submit` prints for each job that it queues, without --wait.
type SubmitOutput struct {
	File          string `json:"file" jsonschema:"The job's file, as it was typed."`
	JobID         string `json:"job_id"`
	Queue         string `json:"queue"`
	SchemaVersion int    `json:"schema_version"`
}

// CancelOutput is what `cancel` prints for each job.
type CancelOutput struct {
	CancelRequested bool   `json:"cancel_requested" jsonschema:"False if the job had ended. The job's result says whether a request came in time."`
	JobID           string `json:"job_id"`
	SchemaVersion   int    `json:"schema_version"`
	State           string `json:"state" jsonschema:"Before the request: queued, running or ended."`
}

// ArtifactsOutput is what `artifacts` prints when it lists or downloads a job's files.
type ArtifactsOutput struct {
	Artifacts     []string `json:"artifacts" jsonschema:"Their names, or with --output the paths that were saved."`
	JobID         string   `json:"job_id"`
	SchemaVersion int      `json:"schema_version"`
}

// ArtifactOutput is what `artifacts` prints for one named file.
type ArtifactOutput struct {
	Base64        string `json:"base64" jsonschema:"The file's bytes, in standard base64."`
	JobID         string `json:"job_id"`
	Name          string `json:"name"`
	SchemaVersion int    `json:"schema_version"`
}

// UIOutput is what `ui` prints once it serves.
type UIOutput struct {
	SchemaVersion int    `json:"schema_version"`
	URL           string `json:"url" jsonschema:"The link that logs a browser in."`
}

// VersionOutput is what `version` prints.
type VersionOutput struct {
	Arch          string `json:"arch"`
	Go            string `json:"go" jsonschema:"The version of Go that built the program."`
	OS            string `json:"os"`
	SchemaVersion int    `json:"schema_version"`
	Version       string `json:"version"`
}

// ShowOutput is what `show` prints. It holds nothing of a secret artifact but its name.
type ShowOutput struct {
	Diff            string            `json:"diff" jsonschema:"The whole change, or empty. The patch artifact has the exact bytes."`
	JobID           string            `json:"job_id"`
	Result          *Result           `json:"result" jsonschema:"With the verdicts, and the model's closing words as its answer."`
	SchemaVersion   int               `json:"schema_version"`
	SecretArtifacts []string          `json:"secret_artifacts" jsonschema:"The names of the files that are not shown."`
	Transcript      []json.RawMessage `json:"transcript,omitzero" jsonschema:"With --transcript, the lines of that artifact."`
}

// ApplyOutput is what `apply` prints. Its paths start at the repository's root.
type ApplyOutput struct {
	Conflicts     []ApplyConflict `json:"conflicts"`
	Error         string          `json:"error,omitempty"`
	Fix           string          `json:"fix,omitempty"`
	JobID         string          `json:"job_id"`
	MergedPaths   []string        `json:"merged_paths" jsonschema:"Those of paths that keep edits which the job never saw."`
	Outcome       ApplyOutcome    `json:"outcome"`
	Paths         []string        `json:"paths" jsonschema:"What was written or deleted."`
	Reason        string          `json:"reason,omitempty" jsonschema:"With refused: conflict, no_repository, wrong_repository, no_patch or blind_tests."`
	Replaced      []string        `json:"replaced" jsonschema:"The earlier jobs whose changes made way for this retry's."`
	Root          string          `json:"root" jsonschema:"The top of the working tree. Empty with refused."`
	SchemaVersion int             `json:"schema_version"`
	Warnings      []string        `json:"warnings"`
}

// ApplyOutcome says whether a working tree holds a change after `apply`.
type ApplyOutcome string

// The outcomes. Only Applied has changed anything.
const (
	Applied        ApplyOutcome = "applied"
	AlreadyApplied ApplyOutcome = "already_applied"
	NotApplied     ApplyOutcome = "refused"
)

// ApplyConflict is a path that is in a change's way.
type ApplyConflict struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}
