package agent

import (
	"encoding/json"
	"fmt"
	"io"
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

// transcript tells what happens: in full to a file, and in brief to whoever watches.
type transcript struct {
	file     io.Writer
	listener func(proto.Event)
	logger   hclog.Logger
	ledger   *ledger

	round   int
	backend string
}

func (t *transcript) nextRound(backend string) int {
	t.round, t.backend = t.round+1, backend
	return t.round
}

// write gives up on the file at its first error: a job is worth more than its transcript.
func (t *transcript) write(e entry) {
	if t.file == nil {
		return
	}
	e.Version, e.Round, e.Backend, e.Time = transcriptVersion, t.round, t.backend, time.Now().UTC().Truncate(time.Millisecond)
	encoder := json.NewEncoder(t.file)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		t.logger.Warn("the transcript stops here", "error", err)
		t.file = nil
	}
}

func (t *transcript) progress(e proto.Event) {
	t.logger.Debug(e.Message, "round", t.round)
	e.Round, e.Backend, e.Usage = t.round, t.backend, t.ledger.spent
	if t.listener != nil {
		t.listener(e)
	}
}

func (t *transcript) note(message string) {
	t.write(entry{Kind: "note", Text: message})
	t.progress(proto.Event{Kind: proto.EventNote, Message: message})
}

func (t *transcript) retry(err error, wait time.Duration) {
	t.note(fmt.Sprintf("retrying in %s: %v", wait.Round(100*time.Millisecond), err))
}

func (t *transcript) reply(reply model.Reply) {
	t.write(entry{Kind: "reply", Text: reply.Text, Failed: reply.Cut, Usage: reply.Usage})
}

func (t *transcript) call(call model.Call) {
	var arguments any = call.Arguments
	if json.Valid([]byte(call.Arguments)) {
		arguments = json.RawMessage(call.Arguments)
	}
	t.write(entry{Kind: "call", Tool: call.Name, Arguments: arguments})
	t.progress(proto.Event{Kind: proto.EventToolCall, Message: describe(call), Tool: call.Name})
}

func (t *transcript) verdict(r *round) {
	t.write(entry{Kind: "verdict", Text: r.outcome(), Failed: r.status != statusPass})
	t.progress(proto.Event{Kind: proto.EventRoundEnd, Message: r.outcome(), Outcome: r.status})
}
