// Package artifact owns the files that a job leaves: their names, which of them
// are secret, and the folder that they are written to.
package artifact

import (
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

// Artifact is one of a job's files, whatever its task is called.
type Artifact struct {
	Suffix string // what follows "<task_id>." in its file name

	// Secret means that it may hold a blind test. Whoever writes or plans the
	// change must not see it.
	Secret bool
}

// The artifacts of which a job has at most one.
var (
	Result     = Artifact{Suffix: "result.json"}
	Correction = Artifact{Suffix: "course_correction.json"}
	Patch      = Artifact{Suffix: "patch"}
	Events     = Artifact{Suffix: "events.jsonl"}
	Transcript = Artifact{Suffix: "transcript.jsonl"}

	// Step is what a job added to a pull request's branch. Its Patch then holds all of that branch.
	Step = Artifact{Suffix: "step.diff"}
	// Job is the job itself, with its blind tests, from which a retry is made. A result does not
	// list it among the others, since a planner may take all of those but the blind logs to be safe.
	Job = Artifact{Suffix: "blind-job.json", Secret: true}

	// These are all that a job of the blind_tests role writes and says.
	BlindTest       = Artifact{Suffix: "blind-test.json", Secret: true}
	BlindTranscript = Artifact{Suffix: "blind-transcript.jsonl", Secret: true}
)

// BlindLog is the log of a job's nth blind test, counted from 1.
func BlindLog(n int) Artifact { return Artifact{Suffix: fmt.Sprintf("blind-%d.log", n), Secret: true} }

// FileName is the artifact's name in a task's folder and in its result.
func (a Artifact) FileName(taskID string) string { return taskID + "." + a.Suffix }

// HasName reports whether a file of some task is this artifact.
func (a Artifact) HasName(name string) bool { return strings.HasSuffix(name, "."+a.Suffix) }

var fileName = lazyregexp.New(`\.(result\.json|course_correction\.json|patch|events\.jsonl|transcript\.jsonl|step\.diff|(blind-(?:\d+\.log|job\.json|test\.json|transcript\.jsonl)))$`)

// Named returns the artifact that has a file name, or the zero Artifact if none has.
func Named(name string) Artifact {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return Artifact{}
	}
	return Artifact{Suffix: match[1], Secret: match[2] != ""}
}

// Of maps the name of each of a result's files, the [Job] included, to its path on the worker.
func Of(r *proto.Result) map[string]string {
	files := map[string]string{}
	maps.Copy(files, r.Artifacts)
	if r.JobArtifact != "" {
		files[path.Base(r.JobArtifact)] = r.JobArtifact
	}
	return files
}
