package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/proto"
)

// Patch returns a job's whole change, or nothing if it made none.
func Patch(ctx context.Context, s Service, r *proto.Result) ([]byte, error) {
	name := NameOf(r, artifact.Patch)
	if name == "" || r.PatchArtifact == "" { // a shared output_dir may list another job's
		return nil, nil
	}
	return s.Artifact(ctx, r.JobID, name)
}

// Show gathers what anybody may see of a job that has ended, and so reads no secret
// artifact. With an error, it still returns all that it could read.
func Show(ctx context.Context, s Service, r *proto.Result, withTranscript bool) (*proto.ShowOutput, error) {
	shown := *r
	out := &proto.ShowOutput{SchemaVersion: proto.SchemaVersion, JobID: r.JobID, Result: &shown, SecretArtifacts: []string{}}
	for _, name := range ArtifactNames(r) {
		if artifact.Named(name).Secret {
			out.SecretArtifacts = append(out.SecretArtifacts, name)
		}
	}
	if r.Role == proto.RoleBlindTests {
		shown.Answer = ""
		return out, nil
	}
	patch, patchErr := Patch(ctx, s, r)
	out.Diff = string(patch)
	var transcriptErr error
	if withTranscript {
		out.Transcript, transcriptErr = transcript(ctx, s, r)
	}
	return out, errors.Join(patchErr, transcriptErr)
}

// Task is what a job told its model, and so holds nothing of a blind test.
type Task struct {
	Prompt, Feedback, Check string
	Allowlist               []string
}

// TaskOf takes that from the job's secret copy. It returns nil if there is none that may be read.
func TaskOf(ctx context.Context, s Service, r *proto.Result) *Task {
	name := NameOf(r, artifact.Job)
	if name == "" || r.Role.Drafts() {
		return nil
	}
	kept, err := s.Artifact(ctx, r.JobID, name)
	if err != nil {
		return nil
	}
	job := jobfile.Read(kept).Job
	task := &Task{Prompt: job.Prompt, Allowlist: job.Allowlist}
	if job.DefinitionOfDone != nil {
		task.Check = job.DefinitionOfDone.Command
	}
	if job.Retry != nil {
		task.Feedback = job.Retry.Feedback
	}
	return task
}

// transcript passes over a line that a killed process left unfinished.
func transcript(ctx context.Context, s Service, r *proto.Result) ([]json.RawMessage, error) {
	lines := []json.RawMessage{}
	name := NameOf(r, artifact.Transcript)
	if name == "" {
		return lines, nil
	}
	data, err := s.Artifact(ctx, r.JobID, name)
	for line := range bytes.Lines(data) {
		if json.Valid(line) {
			lines = append(lines, line)
		}
	}
	return lines, err
}
