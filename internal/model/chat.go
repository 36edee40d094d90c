package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/proto"
)

type chatChunk struct {
	Object  string
	Error   json.RawMessage
	Choices []struct {
		Delta, Message *chatDelta
		FinishReason   string `json:"finish_reason"`
		NativeReason   string `json:"native_finish_reason"` // the provider's own, behind OpenRouter
		Error          json.RawMessage
	}
	Usage openAIUsage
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
	refusal   strings.Builder
	begun     bool // the model has written something
	finish    string
	closed    bool
	usage     proto.Usage
}

func (d *chatDecoder) working() bool { return d.begun && !d.closed }

func (d *chatDecoder) event(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		d.closed = d.closed || d.text.Len()+d.refusal.Len() > 0 || len(d.calls) > 0
		return true, errLastEvent
	}
	var chunk chatChunk
	if err := unmarshalEvent(data, &chunk); err != nil {
		return false, err
	}
	if usage := chunk.Usage.usage(); usage.InputTokens+usage.OutputTokens+usage.TotalTokens > 0 { // running totals, where a server repeats them
		d.usage = usage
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
	if endingOf(choice.NativeReason) != endedBroken {
		d.finish = laterReason(d.finish, choice.NativeReason)
	}
	d.finish = laterReason(d.finish, choice.FinishReason)
	d.closed = d.closed || d.finish != "" || choice.Delta == nil && choice.Message != nil
	delta := cmp.Or(choice.Delta, choice.Message)
	if delta == nil {
		return false, nil
	}
	progress := d.add(delta)
	d.begun = d.begun || progress
	return progress, nil
}

func (d *chatDecoder) add(delta *chatDelta) (progress bool) {
	text, refusal := readContent(delta.Content)
	refusal += delta.Refusal
	d.text.WriteString(text)
	d.refusal.WriteString(refusal)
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
	return reasoned || text+refusal != "" || len(delta.ToolCalls) > 0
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
	reply := Reply{Text: d.text.String(), Usage: d.usage}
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
	got := decoded{reply: reply, items: []any{message}, complete: d.closed, counted: d.closed, finish: d.finish, otherBytes: d.reasoning.size}
	got.addRefusal(d.refusal.String())
	return got
}

// readContent reads content that is a string, or a list of parts.
func readContent(raw json.RawMessage) (text, refusal string) {
	var parts []struct{ Text, Refusal string }
	if json.Unmarshal(raw, &parts) != nil {
		return argumentText(raw), ""
	}
	for _, part := range parts {
		text += part.Text
		refusal += part.Refusal
	}
	return text, refusal
}
