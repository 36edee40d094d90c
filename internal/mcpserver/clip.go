package mcpserver

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/text"
)

// The most that each part of a result may take.
const (
	nameBytes     = 200  // a path, or a test's name
	listBytes     = 600  // a list of those
	sentenceBytes = 700  // an error, a fix or a warning
	proseBytes    = 2000 // a list of those, or the model's answer
	outputBytes   = 1200 // a command's output
	wholeBytes    = 8000 // a patch or a plan, which would be wrong if it were cut
)

// clipper shortens the parts of one result, and counts by field what it leaves out.
type clipper struct{ leftOut map[string]int }

func (c clipper) names(field string, names []string) []string {
	return first(c, field, each(names, func(name string) string { return text.Fit(name, nameBytes) }), listBytes)
}

// whole returns a value as JSON, or nothing if that is too long.
func (c clipper) whole(field string, value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil || len(encoded) > wholeBytes {
		c.leftOut[field] = 1
		return nil
	}
	return encoded
}

// first returns as many items as fit in limit bytes, but at least one. It never returns nil.
func first[T any](c clipper, field string, items []T, limit int) []T {
	kept := []T{}
	for _, item := range items {
		limit -= size(item)
		if limit < 0 && len(kept) > 0 {
			c.leftOut[field] = len(items) - len(kept)
			break
		}
		kept = append(kept, item)
	}
	return kept
}

func size(value any) int {
	encoded, _ := json.Marshal(value) // the parts of a result encode
	return len(encoded)
}

func each[T any](items []T, change func(T) T) []T {
	changed := make([]T, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

const forAPerson = "The details are as secret as the blind tests. Ask a person, who finds them with `code-runner show` and this job's id."

// sentence clips one of a result's sentences. One that tells a person where to read a blind test is not for a planner.
func sentence(s string) string {
	if slices.ContainsFunc(strings.Fields(s), namesSecret) {
		return forAPerson
	}
	return text.Fit(s, sentenceBytes)
}

func namesSecret(word string) bool {
	return artifact.Named("." + strings.Trim(word, "`'\"(),.:;")).Secret
}
