package scripted

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

type object = map[string]any

// formats render a reply both whole and as a stream, by the last word of the endpoint's path.
var formats = map[string]func(round Round, id string) (whole object, events []object){
	"completions": chat,
	"responses":   responses,
	"messages":    anthropic,
}

func chat(round Round, id string) (object, []object) {
	message := object{"role": "assistant", "content": round.Text}
	finish := "stop"
	var calls []object
	for i, call := range round.Calls {
		calls = append(calls, object{"index": i, "id": callID(id, i), "type": "function",
			"function": object{"name": call.Name, "arguments": encode(call.arguments())}})
	}
	if calls != nil {
		message["tool_calls"] = calls
		finish = "tool_calls"
	}
	if round.Cut {
		finish = "length"
	}
	usage := object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}
	head := object{"id": id, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
	whole := with(head, object{"object": "chat.completion", "usage": usage,
		"choices": []object{{"index": 0, "message": message, "finish_reason": finish}}})
	return whole, []object{
		with(head, object{"choices": []object{{"index": 0, "delta": message}}}),
		with(head, object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}}),
		with(head, object{"choices": []object{}, "usage": usage}),
	}
}

func responses(round Round, id string) (object, []object) {
	var items []object
	if round.Text != "" {
		items = append(items, object{"type": "message", "id": "msg_" + id, "role": "assistant", "status": "completed",
			"content": []object{{"type": "output_text", "text": round.Text, "annotations": []object{}}}})
	}
	for i, call := range round.Calls {
		items = append(items, object{"type": "function_call", "id": "fc_" + callID(id, i), "call_id": callID(id, i),
			"name": call.Name, "arguments": encode(call.arguments()), "status": "completed"})
	}
	status := "completed"
	if round.Cut {
		status = "incomplete"
	}
	head := object{"id": id, "object": "response", "created_at": 1, "output": []object{}, "model": "scripted", "status": "in_progress"}
	whole := with(head, object{"status": status, "output": items,
		"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}})
	events := []object{{"type": "response.created", "response": head}}
	for i, item := range items {
		if item["type"] == "message" {
			events = append(events,
				object{"type": "response.output_item.added", "output_index": i, "item": with(item, object{"content": []object{}})},
				object{"type": "response.output_text.delta", "output_index": i, "content_index": 0, "item_id": item["id"], "delta": round.Text})
		}
		events = append(events, object{"type": "response.output_item.done", "output_index": i, "item": item})
	}
	return whole, append(events, object{"type": "response." + status, "response": whole})
}

func anthropic(round Round, id string) (object, []object) {
	head := object{"id": id, "type": "message", "role": "assistant", "model": "scripted",
		"content": []object{}, "usage": object{"input_tokens": InputTokens, "output_tokens": 1}}
	events := []object{{"type": "message_start", "message": head}}
	var blocks []object
	add := func(block, empty, delta object) {
		events = append(events,
			object{"type": "content_block_start", "index": len(blocks), "content_block": with(block, empty)},
			object{"type": "content_block_delta", "index": len(blocks), "delta": delta},
			object{"type": "content_block_stop", "index": len(blocks)})
		blocks = append(blocks, block)
	}
	stop := "end_turn"
	if round.Text != "" {
		add(object{"type": "text", "text": round.Text}, object{"text": ""}, object{"type": "text_delta", "text": round.Text})
	}
	for i, call := range round.Calls {
		stop = "tool_use"
		add(object{"type": "tool_use", "id": callID(id, i), "name": call.Name, "input": call.arguments()},
			object{"input": object{}}, object{"type": "input_json_delta", "partial_json": encode(call.arguments())})
	}
	if round.Cut {
		stop = "max_tokens"
	}
	whole := with(head, object{"content": blocks, "stop_reason": stop, "usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens}})
	return whole, append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}},
		object{"type": "message_stop"})
}

func (c Call) arguments() object { return with(object{}, c.Args) }

func callID(reply string, n int) string { return fmt.Sprintf("call_%s_%d", reply, n) }

func with(base, changes object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, changes)
	return merged
}

// encode panics on a script whose arguments are not JSON values, which is a bug in that script.
func encode(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // as a model would write it
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}
