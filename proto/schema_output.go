package proto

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

// VersionOutput is what `version` prints.
type VersionOutput struct {
	Arch          string `json:"arch"`
	Go            string `json:"go" jsonschema:"The version of Go that built the program."`
	OS            string `json:"os"`
	SchemaVersion int    `json:"schema_version"`
	Version       string `json:"version"`
}
