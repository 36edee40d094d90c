package model

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"sync"
)

// closingEvents are the types of event by which a program knows that a reply is over.
var closingEvents = []string{"message_delta", "message_stop", "response.completed", "response.incomplete"}

// relay carries one reply from the server to a program. Writing never waits for
// the program, so the reply is read and metered whatever the program does.
//
// It passes whole lines, since no key spans two. It holds back a reply's end, and
// all of a reply that is not a stream, until the worker has judged and metered it.
type relay struct {
	secrets secrets

	mu       sync.Mutex
	changed  *sync.Cond
	partial  []byte   // the line that is still coming
	held     []string // lines that wait for the end
	ready    []string // lines that wait for the program
	begun    bool     // a line has held more than space
	whole    bool     // the reply is not a stream
	holding  bool
	reported bool // the server has put an error of its own in the reply
	ended    bool
}

func newRelay(keys secrets) *relay {
	r := &relay{secrets: keys}
	r.changed = sync.NewCond(&r.mu)
	return r
}

func (r *relay) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for piece := range bytes.Lines(data) {
		r.partial = append(r.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			r.takeLine()
		}
	}
	if r.begun && !r.holding {
		r.release()
	}
	return len(data), nil
}

func (r *relay) takeLine() {
	line := r.secrets.remove(string(r.partial), shortestRealKey)
	r.partial = r.partial[:0]
	if content := withoutSpace(line); !r.begun && content != "" {
		r.begun = true
		r.whole = content[0] == '{' || content[0] == '<'
		r.holding = r.whole
	}
	closes, reports := classifyLine(line)
	r.reported = r.reported || reports
	if (closes || reports) && !r.holding {
		r.release()
		r.holding = true
	}
	r.held = append(r.held, line)
}

func (r *relay) release() {
	r.ready = append(r.ready, r.held...)
	r.held = nil
	r.changed.Signal()
}

// end takes the outcome of the call. What was held back of a reply that failed is
// dropped, unless it tells the program of the failure in the server's own words.
func (r *relay) end(failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A line that was cut short may end in part of a key.
	_, reports := classifyLine(string(r.partial))
	if r.whole {
		_, reports = classifyEvent(strings.Join(r.held, "") + string(r.partial))
	}
	r.reported = r.reported || reports
	if len(r.partial) > 0 && (failure == nil || reports) {
		r.takeLine()
	}
	if failure == nil || r.reported {
		r.release()
	}
	r.ended = true
	r.changed.Signal()
}

// parts yields what the program may see, as it comes, until the end.
func (r *relay) parts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for {
			part := r.next()
			if part == "" || !yield(part) {
				return
			}
		}
	}
}

func (r *relay) next() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.ready) == 0 && !r.ended {
		r.changed.Wait()
	}
	part := strings.Join(r.ready, "")
	r.ready = nil
	return part
}

func withoutSpace(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }

// classifyLine says whether a line of a reply closes it, and whether it reports an error.
func classifyLine(line string) (closes, reports bool) {
	field, value, _ := strings.Cut(withoutSpace(line), ":")
	value = strings.TrimSpace(value)
	switch field {
	case "event":
		return slices.Contains(closingEvents, value), false
	case "data":
		return classifyEvent(value)
	case "error": // older llama.cpp
		return false, json.Valid([]byte(value))
	}
	return classifyEvent(line)
}

func classifyEvent(data string) (closes, reports bool) {
	var event struct {
		Type    string
		Error   any
		Choices []struct {
			FinishReason string `json:"finish_reason"`
		}
	}
	_ = json.Unmarshal([]byte(data), &event) // what is not understood is an ordinary line
	finished := len(event.Choices) > 0 && event.Choices[0].FinishReason != ""
	closes = finished || data == "[DONE]" || slices.Contains(closingEvents, event.Type)
	reports = event.Error != nil || event.Type == "error" || event.Type == "response.failed"
	return closes, reports
}
