package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/proto"
)

// anthropicMaxTokens is the output cap, which this API requires. params can change it.
const anthropicMaxTokens = 16384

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
	// A cache marker looks back only 20 blocks, so the turn before keeps one too.
	system := object{"type": "text", "text": c.system}
	for _, block := range append(ends[max(len(ends)-2, 0):], system) {
		block["cache_control"] = object{"type": "ephemeral"}
	}
	body := object{"system": []object{system}, "messages": messages, "max_tokens": anthropicMaxTokens, "stream": true}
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

type anthropicUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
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
		StopReason                string `json:"stop_reason"`
	}
	// A reply that is not streamed has these.
	Content    []map[string]json.RawMessage
	StopReason string `json:"stop_reason"`
}

type anthropicBlock struct {
	index  int
	start  map[string]json.RawMessage
	deltas map[string][]byte // by the field that they extend
}

type anthropicDecoder struct {
	blocks []anthropicBlock
	stop   string
	closed bool
	usage  anthropicUsage
}

func (d *anthropicDecoder) event(data []byte) (bool, error) {
	var event anthropicEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return false, malformed(err)
	}
	for _, u := range []anthropicUsage{event.Message.Usage, event.Usage} { // running totals
		d.usage = anthropicUsage{cmp.Or(u.Input, d.usage.Input), cmp.Or(u.Output, d.usage.Output),
			cmp.Or(u.CacheRead, d.usage.CacheRead), cmp.Or(u.CacheWrite, d.usage.CacheWrite)}
	}
	d.stop = cmp.Or(event.Delta.StopReason, event.StopReason, d.stop)
	switch {
	case present(event.Error):
		return false, serverError(0, data)
	case d.stop == "model_context_window_exceeded":
		return false, serverError(0, []byte(d.stop))
	}
	switch event.Type {
	case "content_block_start":
		d.blocks = append(d.blocks, anthropicBlock{index: event.Index, start: event.Block, deltas: map[string][]byte{}})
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
		for _, block := range event.Content {
			d.blocks = append(d.blocks, anthropicBlock{start: block})
		}
		d.closed = true
		return true, errLastEvent
	}
	return event.Type != "ping", nil
}

func (d *anthropicDecoder) result() decoded {
	u := d.usage
	got := decoded{complete: d.closed, reply: Reply{
		Cut:   d.stop == "max_tokens" || d.stop == "refusal",
		Usage: proto.Usage{InputTokens: u.Input + u.CacheRead + u.CacheWrite, OutputTokens: u.Output, CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite},
	}}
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
			if field("signature") == "" && got.reply.Cut {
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
