// Package transcript reads a job's transcript for a person.
package transcript

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Round is what was said and done in one round.
type Round struct {
	Number  int
	Backend string
	Entries []Entry
}

// Entry is one prompt, reply, tool call, result, verdict or note.
type Entry struct {
	Kind, Tool string
	Text       string // with a call's arguments
	Failed     bool
}

// Read passes over a line that is no entry, and a reply that has no words.
func Read(lines []json.RawMessage) (rounds []Round) {
	for _, line := range lines {
		var e struct {
			Entry
			Round     int
			Backend   string
			Arguments any
		}
		if json.Unmarshal(line, &e) != nil || e.Kind == "reply" && e.Text == "" {
			continue
		}
		if len(rounds) == 0 || rounds[len(rounds)-1].Number != e.Round {
			rounds = append(rounds, Round{Number: e.Round, Backend: e.Backend})
		}
		e.Text += arguments(e.Arguments)
		last := &rounds[len(rounds)-1]
		last.Entries = append(last.Entries, e.Entry)
	}
	return rounds
}

// arguments lays out a tool call's arguments, so that a file's text reads as text.
func arguments(value any) string {
	fields, isObject := value.(map[string]any)
	if !isObject {
		return plain(value)
	}
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		field := strings.TrimSuffix(plain(fields[key]), "\n")
		if strings.Contains(field, "\n") {
			field = strings.ReplaceAll("\n"+field, "\n", "\n  ")
		}
		text.WriteString(key + ": " + field + "\n")
	}
	return text.String()
}

func plain(value any) string {
	text, isText := value.(string)
	if isText || value == nil {
		return text
	}
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return string(encoded)
}
