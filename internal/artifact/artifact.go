// Package artifact owns the files that a job leaves: their names, which of them
// are secret, and the folder that they are written to.
package artifact

import (
	"fmt"
	"regexp"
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
)

// BlindLog is the log of a job's nth blind test, counted from 1.
func BlindLog(n int) Artifact { return Artifact{Suffix: fmt.Sprintf("blind-%d.log", n), Secret: true} }

// FileName is the artifact's name in a task's folder and in its result.
func (a Artifact) FileName(taskID string) string { return taskID + "." + a.Suffix }

var fileName = regexp.MustCompile(`\.(result\.json|course_correction\.json|patch|events\.jsonl|transcript\.jsonl|(blind-\d+\.log))$`)

// Named returns the artifact that has a file name, or the zero Artifact if none has.
func Named(name string) Artifact {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return Artifact{}
	}
	return Artifact{Suffix: match[1], Secret: match[2] != ""}
}
