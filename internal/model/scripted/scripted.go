// Package scripted is a stand-in for a model: a loopback server that gives
// prepared replies in the Chat Completions, Responses and Anthropic formats.
// Tests, the demo and benchmarks reach it through the real HTTP client.
package scripted

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
)

// The usage that every reply reports.
const (
	InputTokens  = 1000
	OutputTokens = 100
)

// Call is one use of a tool.
type Call struct {
	Name string
	Args map[string]any
}

// Tool calls any tool.
func Tool(name string, args map[string]any) Call { return Call{Name: name, Args: args} }

// Write calls write_file.
func Write(path, content string) Call {
	return Tool("write_file", map[string]any{"path": path, "content": content})
}

// Shell calls run_command.
func Shell(command string) Call { return Tool("run_command", map[string]any{"command": command}) }

// Round is one reply of tool calls, if it has any, and then a plain reply.
type Round struct {
	Calls []Call
	// Text is the plain reply. The default is "Done."
	Text string
	// Before runs before the round's first reply: it may block, or change the
	// world. ctx ends when the client hangs up or the server closes.
	Before func(ctx context.Context)
	// More leaves out the plain reply, so that the next Round answers the results.
	More bool
	// Cut makes the first reply end at the output cap.
	Cut bool
	// Status, if set, is the whole round: an HTTP error with Text as its
	// message, which also quotes the request's key as some servers do.
	Status int
}

// Do is a Round of calls.
func Do(calls ...Call) Round { return Round{Calls: calls} }

// Script is one job's model. It is safe for concurrent use.
type Script struct {
	role, marker string

	mu      sync.Mutex
	rounds  []Round
	closing map[string]string // the plain reply that is owed for a call's result, by its id
	seen    []string
}

// Seen returns all the text that the model was ever sent.
func (s *Script) Seen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.seen, "\n")
}

// Request returns the text of one request, counted from 0.
func (s *Script) Request(n int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n < 0 || n >= len(s.seen) {
		return ""
	}
	return s.seen[n]
}

// Requests counts the requests so far.
func (s *Script) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.seen)
}

// next picks the reply to a request, given as its strings. Its calls' ids begin with id.
func (s *Script) next(request []string, id string) Round {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, strings.Join(request, "\n"))
	for _, text := range slices.Backward(request) {
		if closing, owed := s.closing[text]; owed {
			delete(s.closing, text)
			return Round{Text: closing}
		}
	}
	var round Round
	if len(s.rounds) > 0 {
		round = s.rounds[0]
	}
	if len(s.rounds) > 1 {
		s.rounds = s.rounds[1:]
	}
	round.Text = cmp.Or(round.Text, "Done.")
	if len(round.Calls) > 0 {
		if !round.More {
			s.closing[callID(id, 0)] = round.Text
		}
		round.Text = ""
	}
	return round
}
