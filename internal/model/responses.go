package model

import (
	"cmp"
	"encoding/json"

	"github.com/coderunner/code-runner/proto"
)

// responses is OpenAI's Responses API, used without server-side state.
type responses struct{}

func (responses) request(c *Conversation) object {
	var input []any
	for _, turn := range c.turns {
		if turn.text != "" {
			input = append(input, object{"role": "user", "content": turn.text})
		}
		for _, result := range turn.results {
			input = append(input, object{"type": "function_call_output", "call_id": result.CallID, "output": result.Text})
		}
		for _, item := range turn.items {
			// Reasoning that is neither stored nor encrypted cannot be sent back.
			if c.client.sends("include") || !isReasoning(item) {
				input = append(input, item)
			}
		}
	}
	body := object{"instructions": c.system, "input": input, "stream": true, "store": false}
	if c.client.sends("include") {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	if c.client.sends("prompt_cache_key") {
		body["prompt_cache_key"] = c.id
	}
	var tools []object
	for _, tool := range c.tools {
		// Strict mode, the default here, would make every optional argument required.
		tools = append(tools, object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Parameters, "strict": false})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return body
}

func isReasoning(item any) bool {
	fields, _ := item.(object)
	itemType, _ := fields["type"].(json.RawMessage)
	return argumentText(itemType) == "reasoning"
}

func (responses) decoder() decoder { return &responsesDecoder{} }

// responseItem keeps each field as it came, for replay.
type responseItem map[string]json.RawMessage

func (i responseItem) text(name string) string { return argumentText(i[name]) }

type response struct {
	Status string
	Error  json.RawMessage
	Output []responseItem
	Usage  openAIUsage
	Why    struct{ Reason string } `json:"incomplete_details"`
}

type responsesDecoder struct {
	items    []responseItem
	open     int // items that have been added, and are not done
	streamed int // bytes, in all deltas
	status   string
	reason   string // why it is incomplete
	usage    proto.Usage
}

func (d *responsesDecoder) working() bool { return d.open > 0 }

func (d *responsesDecoder) event(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return false, errLastEvent
	}
	var event struct {
		Type     string
		Item     responseItem
		Delta    json.RawMessage
		Response response
		response // a reply that is not streamed has these fields at the top
	}
	if err := unmarshalEvent(data, &event); err != nil {
		return false, err
	}
	d.streamed += len(argumentText(event.Delta))
	switch event.Type {
	case "response.created":
		if d.open+len(d.items)+d.streamed > 0 {
			return false, restarted()
		}
	case "response.output_item.added":
		d.open++
	case "response.output_item.done": // the only event in which encrypted reasoning is complete
		d.open = max(d.open-1, 0)
		d.items = append(d.items, event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		if status := event.Response.Status; status != "incomplete" && status != "failed" {
			event.Response.Status = event.Type[len("response."):]
		}
		return true, d.close(event.Response)
	case "":
		return true, d.close(event.response)
	case "error", "response.error":
		return false, serverError(0, data)
	case "keepalive", "ping", "response.in_progress", "response.queued":
		return false, nil
	}
	return true, nil
}

func (d *responsesDecoder) close(final response) error {
	d.usage = final.Usage.usage()
	if present(final.Error) {
		return serverError(0, final.Error)
	}
	if final.Status == "failed" {
		return serverError(0, []byte("the response failed"))
	}
	if len(final.Output) > len(d.items) {
		d.items = final.Output
	}
	d.status, d.reason = final.Status, final.Why.Reason
	return errLastEvent
}

func (d *responsesDecoder) result() decoded {
	got := decoded{reply: Reply{Usage: d.usage}, finish: cmp.Or(d.reason, d.status)}
	got.complete = d.status != ""
	got.counted = d.usage.OutputTokens > 0 // only the closing event has it
	replayed := 0
	for _, item := range d.items {
		replay := object{}
		for name, value := range item {
			replay[name] = value
		}
		if item.text("status") == "incomplete" {
			got.finish = laterReason(got.finish, "incomplete")
		}
		switch item.text("type") {
		case "":
			continue
		case "message":
			text, refusal := readContent(item["content"])
			got.reply.Text += text
			got.addRefusal(refusal)
		case "function_call":
			call := Call{ID: item.text("call_id"), Name: item.text("name"), Arguments: item.text("arguments")}
			if call.ID == "" {
				call.ID = newCallID()
			}
			replay["call_id"] = call.ID
			replay["arguments"] = replayable(call.Arguments)
			got.reply.Calls = append(got.reply.Calls, call)
		}
		got.items = append(got.items, replay)
		if item.text("type") != "reasoning" {
			replayed = len(got.items)
		}
	}
	got.items = got.items[:replayed] // reasoning is refused without the item that followed it
	got.otherBytes += max(d.streamed-got.outputBytes(), 0)
	return got
}
