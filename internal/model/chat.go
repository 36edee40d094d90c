package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/proto"
)

// chat is OpenAI's Chat Completions, as the many compatible servers speak it.
type chat struct{ cacheKey bool }

func (f chat) request(c *Conversation) object {
	messages := []any{object{"role": "system", "content": c.system}}
	for _, turn := range c.turns {
		if turn.text != "" {
			messages = append(messages, object{"role": "user", "content": turn.text})
		}
		for _, result := range turn.results {
			messages = append(messages, object{"role": "tool", "tool_call_id": result.CallID, "content": result.Text})
		}
		messages = append(messages, turn.items...)
	}
	body := object{"messages": messages, "stream": true, "stream_options": object{"include_usage": true}}
	var tools []object
	for _, tool := range c.tools {
		tools = append(tools, object{"type": "function", "function": tool})
	}
	if tools != nil {
		body["tools"] = tools
	}
	if f.cacheKey {
		body["prompt_cache_key"] = c.id
	}
	return body
}

func (chat) decoder() decoder { return &chatDecoder{} }

type chatChunk struct {
	Object  string
	Error   json.RawMessage
	Choices []struct {
		Delta, Message *chatDelta
		FinishReason   string `json:"finish_reason"`
		Error          json.RawMessage
	}
	Usage *struct {
		Input  int64       `json:"prompt_tokens"`
		Output int64       `json:"completion_tokens"`
		Cache  cacheCounts `json:"prompt_tokens_details"`
	}
}

type chatDelta struct {
	Content       json.RawMessage
	Refusal       string
	ToolCalls     []chatFragment `json:"tool_calls"`
	FunctionCall  *chatFunction  `json:"function_call"`
	chatReasoning                // its fields lie beside these in the JSON
}

type chatFragment struct {
	Index    *int
	ID       string
	Function chatFunction
	Extra    json.RawMessage `json:"extra_content"`
}

type chatFunction struct {
	Name      string
	Arguments json.RawMessage
}

type chatCall struct {
	index     *int
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

type chatDecoder struct {
	text      strings.Builder
	reasoning reasoningTrace
	calls     []*chatCall
	finish    string
	closed    bool
	usage     proto.Usage
}

func (d *chatDecoder) event(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		d.closed = d.closed || d.text.Len() > 0 || len(d.calls) > 0
		return true, errLastEvent
	}
	var chunk chatChunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return false, malformed(err)
	}
	if u := chunk.Usage; u != nil && u.Input+u.Output > 0 { // running totals, where a server repeats them
		d.usage = proto.Usage{InputTokens: u.Input, OutputTokens: u.Output, CacheReadTokens: u.Cache.Read, CacheWriteTokens: u.Cache.Write}
	}
	if present(chunk.Error) || chunk.Object == "error" {
		return false, serverError(0, data)
	}
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	choice := chunk.Choices[0]
	if present(choice.Error) {
		return false, serverError(0, choice.Error)
	}
	if choice.FinishReason == "error" {
		return false, serverError(0, []byte("the reply failed part-way"))
	}
	d.finish = cmp.Or(choice.FinishReason, d.finish)
	d.closed = d.closed || d.finish != "" || choice.Delta == nil && choice.Message != nil
	delta := cmp.Or(choice.Delta, choice.Message)
	if delta == nil {
		return false, nil
	}
	return d.add(delta), nil
}

func (d *chatDecoder) add(delta *chatDelta) (progress bool) {
	text := contentText(delta.Content) + delta.Refusal
	d.text.WriteString(text)
	if delta.FunctionCall != nil && len(delta.ToolCalls) == 0 {
		delta.ToolCalls = []chatFragment{{Function: *delta.FunctionCall}}
	}
	for _, fragment := range delta.ToolCalls {
		call := d.callOf(fragment)
		call.id = cmp.Or(call.id, fragment.ID)
		call.name = cmp.Or(call.name, fragment.Function.Name)
		call.arguments = append(call.arguments, argumentText(fragment.Function.Arguments)...)
		if present(fragment.Extra) {
			call.extra = fragment.Extra
		}
	}
	reasoned := d.reasoning.add(delta.chatReasoning)
	return reasoned || text != "" || len(delta.ToolCalls) > 0
}

// callOf finds the call that a fragment continues, or starts one. Servers omit
// indexes and ids, repeat names, and give several calls the same index.
func (d *chatDecoder) callOf(fragment chatFragment) *chatCall {
	for _, call := range slices.Backward(d.calls) {
		if fragment.Index != nil && call.index != nil && *fragment.Index != *call.index {
			continue
		}
		name, arguments := fragment.Function.Name, argumentText(fragment.Function.Arguments)
		named := name != "" && call.name != ""
		otherID := fragment.ID != "" && fragment.ID != call.id
		startsOver := strings.HasPrefix(arguments, "{") && json.Valid(call.arguments)
		if named && (name != call.name || otherID || startsOver) {
			break
		}
		return call
	}
	d.calls = append(d.calls, &chatCall{index: fragment.Index})
	return d.calls[len(d.calls)-1]
}

func (d *chatDecoder) result() decoded {
	reply := Reply{Text: d.text.String(), Usage: d.usage, Cut: d.finish == "length" || d.finish == "content_filter"}
	var calls []object
	used := map[string]bool{"": true}
	for _, call := range d.calls {
		if call.name == "" && len(call.arguments) == 0 {
			continue
		}
		if used[call.id] {
			call.id = newCallID()
		}
		used[call.id] = true
		name := cmp.Or(call.name, "unnamed")
		reply.Calls = append(reply.Calls, Call{ID: call.id, Name: name, Arguments: string(call.arguments)})
		replay := object{"id": call.id, "type": "function", "function": object{"name": name, "arguments": replayable(string(call.arguments))}}
		if call.extra != nil {
			replay["extra_content"] = call.extra
		}
		calls = append(calls, replay)
	}
	message := object{"role": "assistant", "content": reply.Text}
	if calls != nil {
		message["tool_calls"] = calls
	}
	if reply.Text == "" && calls != nil {
		message["content"] = nil
	} else if reply.Text == "" {
		message["content"] = noReply // some servers refuse an empty turn, and others two user turns in a row
	}
	d.reasoning.echo(message)
	return decoded{reply: reply, items: []any{message}, complete: d.closed}
}

// contentText reads content that is a string, or a list of parts.
func contentText(raw json.RawMessage) string {
	var parts []struct{ Text, Refusal string }
	if json.Unmarshal(raw, &parts) != nil {
		return argumentText(raw)
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text + part.Refusal)
	}
	return text.String()
}
