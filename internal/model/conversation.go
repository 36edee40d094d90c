// Package model talks to language models over HTTP, in the OpenAI Chat
// Completions, OpenAI Responses and Anthropic Messages formats. It owns the
// wire formats, retries, metering, and keeping keys out of all that it returns.
package model

import (
	"cmp"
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
	Cut bool
	// Unconfirmed says that the server did not tell why a reply of text alone ended, so it
	// may be cut all the same. A call that is cut shows it by its arguments.
	Unconfirmed bool
	// Refusal is the server's explanation, if it stopped the reply on grounds of policy.
	Refusal string
	// Window is set if the server read only part of the conversation, and did not
	// say so. It is about the most tokens that the server takes.
	Window int64
	Usage  proto.Usage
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
	// working reports whether the model is in the middle of a part of its reply,
	// where a sign of life is progress: it may think or build a call unseen for minutes.
	working() bool
	// result returns as much as has arrived.
	result() decoded
}

type object = map[string]any

// decoded is a reply, and the provider's own items that stand for it in history.
type decoded struct {
	reply    Reply
	items    []any
	complete bool

	finish      string // the reason, in the server's word
	explanation string // of a refusal

	counted    bool  // the reply's usage is final
	otherBytes int   // of output that is not in the reply, such as reasoning
	hourWrites int64 // tokens written to the cache for an hour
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
	gauge     gauge
}

// Start begins a conversation. It makes no request.
func (c *Client) Start(system string, tools []Tool) *Conversation {
	talk := &Conversation{client: c, id: rand.Text(), system: system, tools: tools}
	talk.measure(system)
	for _, tool := range tools {
		talk.measure(tool.Description)
		talk.uncounted += len(tool.Parameters) // servers show these to the model in too many ways to gauge
	}
	return talk
}

// Say appends a message from the user.
func (c *Conversation) Say(text string) {
	c.turns = append(c.turns, turn{text: text})
	c.measure(text)
}

// Answer appends the results of the last reply's calls. Every call needs one.
func (c *Conversation) Answer(results []Result) {
	c.turns = append(c.turns, turn{results: results})
	for _, result := range results {
		c.measure(result.Text)
	}
}

func (c *Conversation) measure(text string) {
	c.uncounted += len(text)
	c.gauge.add(text)
}

// Tokens estimates the input of the next request.
func (c *Conversation) Tokens() int64 { return c.counted + estimateTokens(c.uncounted) }

// Next asks for the model's reply and appends it. The error is ctx's cause, that of
// MayRepeat or an *Error, and leaves the history as it was. Usage is valid either way.
func (c *Conversation) Next(ctx context.Context) (Reply, error) {
	got, err := c.negotiate(ctx)
	if err != nil {
		return Reply{Usage: got.spent}, err
	}
	if len(got.items) > 0 {
		c.turns = append(c.turns, turn{items: got.items})
	}
	c.counted = got.reply.Usage.TotalTokens
	c.uncounted = 0
	if got.read > 0 {
		got.reply.Window = c.gauge.window(got.read)
	}
	c.gauge.addReply(got.reply, got.reasoned)
	c.client.learnt.window = cmp.Or(got.reply.Window, c.client.learnt.window)
	got.reply.Usage = got.spent
	return got.reply, nil
}

// negotiate asks for a reply, and again for as long as the answer shows a better way to ask.
// That ends, since fields are only dropped, and the cap never rises once it has fallen.
func (c *Conversation) negotiate(ctx context.Context) (got exchanged, err error) {
	client := c.client
	for {
		got, err = client.exchange(ctx, request{body: client.format.request(c), spent: got.spent})
		change := client.learn(got.reply, err, c.Tokens())
		if change == "" {
			return got, err
		}
		if client.OnChange != nil {
			client.OnChange(change)
		}
	}
}

// noReply stands in history for a turn in which the model said nothing.
const noReply = "(no reply)"

// cacheMarker asks Anthropic to cache a request up to the block that carries it.
var cacheMarker = object{"type": "ephemeral"}

// markForCache marks the system prompt and the ends of the last two user turns.
// A marker looks back only 20 blocks, so the turn before keeps one too.
func (c *Conversation) markForCache(system object, ends []object) {
	if !c.client.sends("cache_control") {
		return
	}
	for _, block := range append(ends[max(len(ends)-2, 0):], system) {
		block["cache_control"] = cacheMarker
	}
}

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
