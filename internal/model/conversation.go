// Package model talks to language models over HTTP, in the OpenAI Chat
// Completions, OpenAI Responses and Anthropic Messages formats. It owns the
// wire formats, retries, metering, and keeping keys out of all that it returns.
package model

import (
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/coderunner/code-runner/proto"
)

// Tool is a function that a model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Call is a model's use of a tool. Arguments should be a JSON object, but is
// whatever the model wrote.
type Call struct {
	ID, Name, Arguments string
}

// Result answers one Call.
type Result struct {
	CallID, Text string
	Failed       bool
}

// Reply is one turn of the model's.
type Reply struct {
	Text  string
	Calls []Call
	// Cut says that the reply was stopped before its end, by the output cap or
	// a filter. Its calls need results, but must not be run.
	Cut   bool
	Usage proto.Usage
}

// format is one wire format.
type format interface {
	// request returns the body that asks for the conversation's next reply.
	request(c *Conversation) object
	decoder() decoder
}

// decoder assembles one reply.
type decoder interface {
	// event takes one streamed event, or a whole reply that was not streamed.
	// It reports false for a mere sign of life.
	event(data []byte) (progress bool, err error)
	// result returns as much as has arrived.
	result() decoded
}

type object = map[string]any

// decoded is a reply, and the provider's own items that stand for it in history.
type decoded struct {
	reply    Reply
	items    []any
	complete bool
}

// turn is one entry of a history. Exactly one field is set.
type turn struct {
	text    string
	results []Result
	items   []any
}

// Conversation is an append-only history: providers bind cached prefixes and
// reasoning to all that came before. It is not safe for concurrent use.
type Conversation struct {
	client *Client
	id     string
	system string
	tools  []Tool
	turns  []turn

	counted   int64 // tokens, as the server last counted them
	uncounted int   // bytes appended since
}

// Start begins a conversation. It makes no request.
func (c *Client) Start(system string, tools []Tool) *Conversation {
	size := len(system)
	for _, tool := range tools {
		size += len(tool.Description) + len(tool.Parameters)
	}
	return &Conversation{client: c, id: rand.Text(), system: system, tools: tools, uncounted: size}
}

// Say appends a message from the user.
func (c *Conversation) Say(text string) {
	c.turns = append(c.turns, turn{text: text})
	c.uncounted += len(text)
}

// Answer appends the results of the last reply's calls. Every call needs one.
func (c *Conversation) Answer(results []Result) {
	c.turns = append(c.turns, turn{results: results})
	for _, result := range results {
		c.uncounted += len(result.Text)
	}
}

// Tokens estimates the input of the next request.
func (c *Conversation) Tokens() int64 { return c.counted + estimateTokens(c.uncounted) }

// Next asks for the model's reply and appends it. The error is ctx's cause or
// an *Error, which leaves the history as it was. Usage is valid either way.
func (c *Conversation) Next(ctx context.Context) (Reply, error) {
	got, err := c.client.exchange(ctx, request{body: c.client.format.request(c)})
	if err != nil {
		return Reply{Usage: got.spent}, err
	}
	if len(got.items) > 0 {
		c.turns = append(c.turns, turn{items: got.items})
	}
	c.counted = got.reply.Usage.TotalTokens
	c.uncounted = 0
	got.reply.Usage = got.spent
	return got.reply, nil
}

// noReply stands in history for a turn in which the model said nothing.
const noReply = "(no reply)"

// newCallID makes an id for a call that came without one. Nine letters and
// digits suit the strictest servers.
func newCallID() string { return rand.Text()[:9] }

// replayable returns arguments if they are a JSON object, and else an empty
// one: some servers fail every request whose history holds broken arguments.
func replayable(arguments string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(arguments), &fields) != nil || fields == nil {
		return "{}"
	}
	return arguments
}

// argumentText reads arguments that came as a JSON string, as specified, or as an object.
func argumentText(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	return string(raw)
}
