package model

import (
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
		input = append(input, turn.items...)
	}
	body := object{
		"instructions": c.system, "input": input, "stream": true, "store": false,
		"include": []string{"reasoning.encrypted_content"}, "prompt_cache_key": c.id,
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

func (responses) decoder() decoder { return &responsesDecoder{} }

// responseItem keeps each field as it came, for replay.
type responseItem map[string]json.RawMessage

func (i responseItem) text(name string) string { return argumentText(i[name]) }

type response struct {
	Status string
	Error  json.RawMessage
	Output []responseItem
	Usage  struct {
		Input  int64       `json:"input_tokens"`
		Output int64       `json:"output_tokens"`
		Cache  cacheCounts `json:"input_tokens_details"`
	}
}

type responsesDecoder struct {
	items  []responseItem
	status string
	usage  proto.Usage
}

func (d *responsesDecoder) event(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return false, errLastEvent
	}
	var event struct {
		Type     string
		Item     responseItem
		Response response
		response // a reply that is not streamed has these fields at the top
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return false, malformed(err)
	}
	switch event.Type {
	case "response.output_item.done": // the only event in which encrypted reasoning is complete
		d.items = append(d.items, event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		event.Response.Status = event.Type[len("response."):]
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
	u := final.Usage
	d.usage = proto.Usage{InputTokens: u.Input, OutputTokens: u.Output, CacheReadTokens: u.Cache.Read, CacheWriteTokens: u.Cache.Write}
	if present(final.Error) {
		return serverError(0, final.Error)
	}
	if final.Status == "failed" {
		return serverError(0, []byte("the response failed"))
	}
	if len(final.Output) > len(d.items) {
		d.items = final.Output
	}
	d.status = final.Status
	return errLastEvent
}

func (d *responsesDecoder) result() decoded {
	got := decoded{reply: Reply{Usage: d.usage, Cut: d.status == "incomplete"}}
	got.complete = got.reply.Cut || d.status == "completed"
	replayed := 0
	for _, item := range d.items {
		replay := object{}
		for name, value := range item {
			replay[name] = value
		}
		switch item.text("type") {
		case "":
			continue
		case "message":
			got.reply.Text += contentText(item["content"])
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
	return got
}
