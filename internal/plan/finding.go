package plan

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/problem"
)

// Finding is a problem, and where in a plan it is.
type Finding struct {
	Problem problem.Problem
	Task    string   // empty if it concerns no one task
	Part    string   // the file that the problem's line is in, if that is not the plan's own
	Warning bool     // the plan can run all the same
	Blocker *Blocker // set if an answer would do in place of an edit
}

// The codes of the warnings that a review grades by their kind.
const (
	CannotFail                = preflight.CannotFail
	NoBlindTests problem.Code = "no_blind_tests"
	NoPersona    problem.Code = "no_persona"
)

// As returns the finding with a code.
func (f Finding) As(code problem.Code) Finding {
	f.Problem.Code = code
	return f
}

// Errorf returns a finding that keeps the plan from running.
func Errorf(line int, fix, format string, args ...any) Finding {
	found := Finding{Problem: *problem.New("", fix, format, args...)}
	found.Problem.Line = line
	return found
}

// Warnf returns a finding that lets the plan run.
func Warnf(line int, fix, format string, args ...any) Finding {
	found := Errorf(line, fix, format, args...)
	found.Warning = true
	return found
}

// Unreadable returns the finding about a file that could not be read as a plan at all.
func Unreadable(err error) Finding {
	found := Finding{Problem: *problem.From(err)}
	found.Problem.Line = max(found.Problem.Line, 1)
	found.Problem.Field = "" // the line says where
	return found
}

// Errorf returns an error at the task's line.
func (t *Task) Errorf(fix, format string, args ...any) Finding {
	return t.errorAt(t.Line, fix, format, args...)
}

// Warnf returns a warning at the task's line.
func (t *Task) Warnf(fix, format string, args ...any) Finding {
	found := t.Errorf(fix, format, args...)
	found.Warning = true
	return found
}

// errorAt falls back on the task's own line if line is 0.
func (t *Task) errorAt(line int, fix, format string, args ...any) Finding {
	found := Errorf(cmp.Or(line, t.Line), fix, format, args...)
	found.Task = t.ID
	return found
}

// Message is the problem's cause, after the part and the field that it is in.
func (f Finding) Message() string {
	message := f.Problem.Cause
	for _, prefix := range []string{f.Problem.Field, f.Part} {
		if prefix != "" {
			message = prefix + ": " + message
		}
	}
	return message
}

func (f Finding) String() string { return f.Message() + "; " + f.Problem.Fix }

// MarshalJSON gives the fields that `plan validate --json` and a closure have.
func (f Finding) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // a message may quote a command
	err := encoder.Encode(struct {
		Task    string `json:"task"`
		Line    int    `json:"line"`
		Message string `json:"message"`
		Fix     string `json:"fix"`
	}{f.Task, f.Problem.Line, f.Message(), f.Problem.Fix})
	return out.Bytes(), err
}

// readsAs reports whether a person could not tell two findings apart.
func (f Finding) readsAs(other Finding) bool {
	return f.Task == other.Task && f.Warning == other.Warning && f.Problem.Line == other.Problem.Line && f.String() == other.String()
}
