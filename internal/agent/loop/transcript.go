package loop

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/proto"
)

const transcriptVersion = 1

// entry is one line of a transcript.
type entry struct {
	Version int    `json:"version"`
	Round   int    `json:"round"`
	Kind    string `json:"kind"` // system, prompt, reply, call, result, verdict or note
	Tool    string `json:"tool,omitempty"`
	// Arguments is an object, or the model's text if that was not JSON.
	Arguments any         `json:"arguments,omitempty"`
	Failed    bool        `json:"failed,omitempty"`
	Text      string      `json:"text,omitempty"`
	Usage     proto.Usage `json:"usage,omitzero"`
	Backend   string      `json:"backend"`
	Time      time.Time   `json:"time"`
}

// Transcript tells what happens: in full to a file, and in brief to whoever watches.
type Transcript struct {
	file     io.Writer
	listener func(proto.Event)
	logger   hclog.Logger
	budget   *Budget

	round    int
	backend  string
	warnings []string
}

// NewTranscript returns a Transcript whose events carry budget's spend. The other arguments may be nil.
func NewTranscript(budget *Budget, file io.Writer, listener func(proto.Event), logger hclog.Logger) *Transcript {
	if logger == nil {
		logger = hclog.NewNullLogger()
	}
	return &Transcript{file: file, listener: listener, logger: logger, budget: budget}
}

// startRound returns the new round's number.
func (t *Transcript) startRound(backend string) int {
	t.round++
	t.backend = backend
	return t.round
}

// write gives up on the file at its first error: a job is worth more than its transcript.
func (t *Transcript) write(e entry) {
	if t.file == nil {
		return
	}
	e.Version = transcriptVersion
	e.Round, e.Backend = t.round, t.backend
	e.Time = time.Now().UTC().Truncate(time.Millisecond)
	encoder := json.NewEncoder(t.file)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		t.logger.Warn("the transcript stops here", "error", err)
		t.file = nil
	}
}

// Tell passes an event to whoever watches, with the round and the spend so far.
func (t *Transcript) Tell(e proto.Event) {
	t.logger.Debug(e.Message, "round", t.round)
	e.Round, e.Backend = t.round, t.backend
	e.Usage = t.budget.Spent
	if t.listener != nil {
		t.listener(e)
	}
}

// Record writes a note to the file alone.
func (t *Transcript) Record(message string) { t.write(entry{Kind: "note", Text: message}) }

func (t *Transcript) note(message string) {
	t.Record(message)
	t.Tell(proto.Event{Kind: proto.EventNote, Message: message})
}

// warn notes something that the job's owner should mend, whatever the outcome.
func (t *Transcript) warn(message string) {
	if !slices.Contains(t.warnings, message) {
		t.warnings = append(t.warnings, message)
		t.note(message)
	}
}

// Warnings are for the job's result.
func (t *Transcript) Warnings() []string { return t.warnings }

func (t *Transcript) retry(err error, wait time.Duration) {
	t.note(fmt.Sprintf("retrying in %s: %v", wait.Round(100*time.Millisecond), err))
}

func (t *Transcript) reply(reply model.Reply) {
	t.write(entry{Kind: "reply", Text: reply.Text, Failed: reply.Cut, Usage: reply.Usage})
}

func (t *Transcript) call(call model.Call, description string) {
	var arguments any = call.Arguments
	if json.Valid([]byte(call.Arguments)) {
		arguments = json.RawMessage(call.Arguments)
	}
	t.write(entry{Kind: "call", Tool: call.Name, Arguments: arguments})
	t.Tell(proto.Event{Kind: proto.EventToolCall, Message: description, Tool: call.Name})
}

func (t *Transcript) endRound(r *Round) {
	t.write(entry{Kind: "verdict", Text: r.outcome(), Failed: r.Status != StatusPass})
	t.Tell(proto.Event{Kind: proto.EventRoundEnd, Message: r.outcome(), Outcome: r.Status})
}
