// Package problem holds the one type for something that is wrong and has a fix.
// A Problem travels as data, and becomes text only where a person reads it.
package problem

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/proto"
)

// Code names a kind of problem, so that callers need not read its words. Each
// package declares the codes that it uses.
type Code string

// Problem is one thing that is wrong, and its remedy. A *Problem is an error.
type Problem struct {
	Code  Code
	Field string // such as "env.PATH" or "tasks[2]"; empty if it concerns no one field
	Line  int    // from 1; 0 if it has no one place
	Cause string
	Fix   string

	Separator string // stands between the cause and the fix in a sentence; "; " if empty
	Err       error  // the error that the cause tells of, if any
}

// New returns a Problem whose cause is formatted as by [fmt.Errorf].
func New(code Code, fix, format string, args ...any) *Problem {
	cause := fmt.Errorf(format, args...)
	return &Problem{Code: code, Cause: cause.Error(), Fix: fix, Err: errors.Unwrap(cause)}
}

// Error words the problem as "line 3: field: cause; fix", without the parts that it lacks.
func (p *Problem) Error() string {
	if p.Field == "" {
		return p.Warning()
	}
	return atLine(p.Line, p.Field+": "+p.sentence())
}

// Warning words the problem as a result's warnings list it. That is without the
// field, because a warning's cause names its own subject.
func (p *Problem) Warning() string { return atLine(p.Line, p.sentence()) }

// FieldError is the problem as a course correction lists it.
func (p *Problem) FieldError() proto.FieldError {
	return proto.FieldError{Field: p.Field, Error: atLine(p.Line, p.Cause), Fix: p.Fix}
}

func (p *Problem) Unwrap() error { return p.Err }

func (p *Problem) sentence() string {
	if p.Fix == "" {
		return p.Cause
	}
	return p.Cause + cmp.Or(p.Separator, "; ") + p.Fix
}

func atLine(line int, text string) string {
	if line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", line, text)
}

// From returns the Problem that err is or wraps. Any other error becomes the cause
// of a Problem with no code and no fix. err must not be nil.
func From(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	return &Problem{Cause: err.Error(), Err: err}
}

// All is [From] for each of the errors that [errors.Join] put into err.
func All(err error) []*Problem {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []*Problem{From(err)}
	}
	var all []*Problem
	for _, each := range joined.Unwrap() {
		all = append(all, All(each)...)
	}
	return all
}

// CodeOf returns the code of the Problem that err is or wraps, or "" if there is none.
func CodeOf(err error) Code {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Code
	}
	return ""
}

// Unchecked is the warning about an assertion that reads as a description. It is
// declared here because package dod is public, and so can give it only as text.
func Unchecked(assertion string) *Problem {
	return &Problem{
		Code: "unchecked_assertion", Field: "definition_of_done",
		Cause: fmt.Sprintf("the assertion %.80q reads as a description, so the sentence itself was not checked", assertion),
		Fix:   "write contains:TEXT if it was meant literally",
	}
}
