// Package jobfile turns a submitted job into a [proto.Job]. It owns the short
// forms, defaults and limits of each field, and words every fault with its field,
// line and fix. Whether the fields add up to a contract is for preflight to say.
//
// No error, warning or repair quotes a blind test's command, files or assertion.
package jobfile

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

// MaxBytes is the largest job, as UTF-8. It is also NATS's default payload limit.
const MaxBytes = 1 << 20

var limits = document.Limits{Bytes: MaxBytes, Depth: 32, Nodes: 50_000}

// The codes of a job's problems. One that cannot be read at all is [document.Unreadable].
const (
	BadField   problem.Code = "bad_field"
	IgnoredKey problem.Code = "ignored_key" // a warning
)

// File is a job as read.
type File struct {
	// Job has its defaults filled in, but for JobID, Cwd and the branches. A field
	// with an error is left at its default.
	Job      proto.Job
	Errors   []*problem.Problem
	Warnings []*problem.Problem

	// Unreadable means that no field could be read. Job then holds at most its ids.
	Unreadable bool
	// Repairs is a merge patch that mends the errors that have one sure remedy.
	Repairs map[string]any

	root     *yaml.Node
	lines    map[string]int // of each field that was given a value, valid or not
	repaired []*problem.Problem
}

// Read reads a job in JSON or YAML. It never fails: faults are in [File.Errors].
func Read(data []byte) *File {
	root, err := document.Parse(data, limits)
	if err == nil {
		return FromNode(root)
	}
	f := unreadable(problem.From(err))
	f.Job.JobID, f.Job.TaskID = salvageIDs(data)
	return f
}

// FromNode reads a job that is part of a document parsed already, such as a plan.
func FromNode(root *yaml.Node) *File {
	if fault := notAJob(root); fault != nil {
		return unreadable(fault)
	}
	f := &File{Repairs: map[string]any{}, root: root, lines: map[string]int{}}
	readFields(value{f: f, node: root}, &f.Job, jobFields)
	f.noteBlanks()
	f.noteBarePullRequest()
	f.crossCheck()
	fillDefaults(&f.Job)
	return f
}

// Has reports whether a field such as "definition_of_done.command" was given
// something other than a null or an empty value, even if that was invalid.
func (f *File) Has(field string) bool {
	_, given := f.lines[field]
	return given
}

// Line returns the line of a field, or else of the nearest one around it, or 0.
func (f *File) Line(field string) int {
	for field != "" && !f.Has(field) {
		field = field[:max(strings.LastIndexAny(field, ".["), 0)]
	}
	return f.lines[field]
}

// Invalid reports whether a field, or one inside it, has an error.
func (f *File) Invalid(field string) bool {
	for _, e := range f.Errors {
		if rest, ok := strings.CutPrefix(e.Field, field); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return true
		}
	}
	return false
}

// Repaired reports whether [File.Repairs] mends one of the file's errors.
func (f *File) Repaired(e *problem.Problem) bool { return slices.Contains(f.repaired, e) }

// NewID returns a fresh job id. Ids sort by the second in which they were made.
func NewID() string {
	return "j-" + time.Now().UTC().Format("060102-150405") + "-" + strings.ToLower(rand.Text()[:10])
}

func notAJob(root *yaml.Node) *problem.Problem {
	const fix = "write one job as a map with task_id, prompt, allowlist and definition_of_done; `code-runner init` writes an example"
	switch {
	case document.IsNull(root):
		return &problem.Problem{Code: document.Unreadable, Cause: "the job is empty", Fix: fix}
	case root.Kind != yaml.MappingNode:
		return &problem.Problem{Code: document.Unreadable, Line: root.Line, Cause: "the job is " + document.Describe(root) + ", not a map of fields", Fix: fix}
	case document.Get(root, "tasks") != nil && document.Get(root, "prompt") == nil && document.Get(root, "task_id") == nil:
		return &problem.Problem{Code: document.Unreadable, Field: "tasks", Cause: "this is a plan, not a job", Fix: "run it with `code-runner plan run`"}
	}
	return nil
}

func unreadable(fault *problem.Problem) *File {
	fault.Field = cmp.Or(fault.Field, "job")
	f := &File{Unreadable: true, Errors: []*problem.Problem{fault}}
	fillDefaults(&f.Job)
	return f
}
