package mirror

import (
	"errors"
	"fmt"
	"strings"
)

// Kind says whose fault an [Error] is, and so what can be done about it.
type Kind int

// The kinds of Error.
const (
	NotAllowed  Kind = iota + 1 // the host's policy excludes the source
	Unusable                    // not a repository that we can work on; it will stay so
	Unavailable                 // out of reach, perhaps for a moment
	Rejected                    // the source refused an update
)

// Error is a problem with a source, in words for the job's author.
type Error struct {
	Kind         Kind
	Problem, Fix string
}

func (e *Error) Error() string { return e.Problem + "; " + e.Fix }

// Is reports whether err is an Error of the given kind.
func Is(err error, kind Kind) bool {
	problem, ok := errors.AsType[*Error](err)
	return ok && problem.Kind == kind
}

func unusable(fix, format string, args ...any) error {
	return &Error{Kind: Unusable, Problem: fmt.Sprintf(format, args...), Fix: fix}
}

// DirtyError names files whose uncommitted changes stand in a landing's way.
type DirtyError struct {
	Checkout string
	Paths    []string
}

func (e *DirtyError) Error() string {
	return fmt.Sprintf("%s has uncommitted changes to %s", e.Checkout, Enumerate(e.Paths))
}

// Enumerate names the first few paths, and counts the rest.
func Enumerate(paths []string) string {
	const most = 5
	if len(paths) <= most {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
}

func mentions(text string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
