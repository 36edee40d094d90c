// Package problem holds the one type for something that is wrong and has a fix.
// A Problem travels as data, and becomes text only where a person reads it.
package problem

import (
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
}

// New returns a Problem whose cause is formatted as by [fmt.Sprintf].
func New(code Code, fix, format string, args ...any) *Problem {
	return &Problem{Code: code, Cause: fmt.Sprintf(format, args...), Fix: fix}
}

// Error words the problem as "line 3: field: cause; fix", without the parts that it lacks.
func (p *Problem) Error() string {
	text := p.Cause
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	if p.Field != "" {
		text = p.Field + ": " + text
	}
	return atLine(p.Line, text)
}

// FieldError is the problem as a course correction lists it.
func (p *Problem) FieldError() proto.FieldError {
	return proto.FieldError{Field: p.Field, Error: atLine(p.Line, p.Cause), Fix: p.Fix}
}

func atLine(line int, text string) string {
	if line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", line, text)
}

// CodeOf returns the code of the Problem that err is or wraps, or "" if there is none.
func CodeOf(err error) Code {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Code
	}
	return ""
}
