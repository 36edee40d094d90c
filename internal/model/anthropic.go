package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/problem"
)

// anthropic is Anthropic's Messages API.
type anthropic struct{}

func (anthropic) request(c *Conversation) object {
	var messages, ends []object // ends holds the last block of each user turn
	for _, turn := range c.turns {
		if turn.items != nil {
			messages = append(messages, object{"role": "assistant", "content": turn.items})
			continue
		}
		var blocks []object
		for _, result := range turn.results {
			blocks = append(blocks, object{"type": "tool_result", "tool_use_id": result.CallID, "content": result.Text, "is_error": result.Failed})
		}
		if blocks == nil {
			blocks = []object{{"type": "text", "text": turn.text}}
		}
		messages = append(messages, object{"role": "user", "content": blocks})
		ends = append(ends, blocks[len(blocks)-1])
	}
	system := object{"type": "text", "text": c.system}
	c.markForCache(system, ends)
	body := object{"system": []object{system}, "messages": messages, "max_tokens": c.client.outputCap(), "stream": true}
	var tools []object
	for _, tool := range c.tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Parameters})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return body
}

func (anthropic) decoder() decoder { return &anthropicDecoder{} }

type anthropicStop struct {
	Reason  string                                 `json:"stop_reason"`
	Details struct{ Category, Explanation string } `json:"stop_details"`
}

type anthropicEvent struct {
	Type    string
	Index   int
	Error   json.RawMessage
	Block   map[string]json.RawMessage `json:"content_block"`
	Message struct{ Usage anthropicUsage }
	Usage   anthropicUsage
	Delta   struct {
		Text, Thinking, Signature string
		Input                     string `json:"partial_json"`
		anthropicStop
	}
	// A reply that is not streamed has these.
	Content []map[string]json.RawMessage
	anthropicStop
}

type anthropicBlock struct {
	index  int
	start  map[string]json.RawMessage
	deltas map[string][]byte // by the field that they extend
}

type anthropicDecoder struct {
	blocks []anthropicBlock
	open   bool // a block has started, and not stopped
	stop   anthropicStop
	closed bool
	usage  anthropicUsage
}

func (d *anthropicDecoder) working() bool { return d.open }

func (d *anthropicDecoder) event(data []byte) (bool, error) {
	var event anthropicEvent
	if err := unmarshalEvent(data, &event); err != nil {
		return false, err
	}
	if event.Type == "message_start" && len(d.blocks) > 0 {
		return false, restarted()
	}
	d.usage.update(event.Message.Usage)
	d.usage.update(event.Usage)
	stop := cmp.Or(event.Delta.anthropicStop, event.anthropicStop)
	d.stop.Reason = laterReason(d.stop.Reason, stop.Reason)
	d.stop.Details = cmp.Or(stop.Details, d.stop.Details)
	if present(event.Error) {
		return false, serverError(0, data)
	}
	switch event.Type {
	case "content_block_start":
		d.open = true
		d.blocks = append(d.blocks, anthropicBlock{index: event.Index, start: event.Block, deltas: map[string][]byte{}})
	case "content_block_stop", "message_delta":
		d.open = false
	case "content_block_delta":
		if i := slices.IndexFunc(d.blocks, func(b anthropicBlock) bool { return b.index == event.Index }); i >= 0 {
			delta := event.Delta
			deltas := d.blocks[i].deltas
			for field, more := range map[string]string{"text": delta.Text, "thinking": delta.Thinking, "signature": delta.Signature, "input": delta.Input} {
				if more != "" {
					deltas[field] = append(deltas[field], more...)
				}
			}
		}
	case "message", "message_stop":
		if d.open {
			return false, &Error{kind: temporary, problem: problem.Problem{Cause: "the reply stopped in the middle of a block"}}
		}
		for _, block := range event.Content {
			d.blocks = append(d.blocks, anthropicBlock{start: block})
		}
		d.closed = true
		return true, errLastEvent
	}
	return event.Type != "ping", nil
}

func (d *anthropicDecoder) result() decoded {
	got := decoded{
		reply: Reply{Usage: d.usage.usage()}, hourWrites: int64(d.usage.CacheWrites.Hour),
		complete: d.closed, counted: d.closed, finish: d.stop.Reason, explanation: d.stop.Details.Explanation,
	}
	if category := d.stop.Details.Category; category != "" {
		got.explanation = strings.TrimSpace(got.explanation + " (category: " + category + ")")
	}
	endsInThinking := false
	for _, block := range d.blocks {
		replay := object{}
		for name, value := range block.start {
			replay[name] = value
		}
		field := func(name string) string { return argumentText(block.start[name]) + string(block.deltas[name]) }
		for name := range block.deltas {
			replay[name] = field(name)
		}
		// The API refuses blank text and unsigned thinking, though it sends both.
		switch field("type") {
		case "":
			continue
		case "thinking":
			got.otherBytes += len(field("thinking"))
			if field("signature") == "" && !endingOf(got.finish).isGood() {
				continue
			}
		case "text":
			if strings.TrimSpace(field("text")) == "" {
				continue
			}
			got.reply.Text += field("text")
		case "tool_use":
			arguments := cmp.Or(string(block.deltas["input"]), argumentText(block.start["input"]))
			call := Call{ID: cmp.Or(field("id"), newCallID()), Name: field("name"), Arguments: arguments}
			replay["id"] = call.ID
			replay["input"] = json.RawMessage(replayable(arguments))
			got.reply.Calls = append(got.reply.Calls, call)
		}
		got.items = append(got.items, replay)
		endsInThinking = strings.HasSuffix(field("type"), "thinking")
	}
	if endsInThinking { // which the API refuses too
		got.items = append(got.items, object{"type": "text", "text": noReply})
	}
	return got
}
