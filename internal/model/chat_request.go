package model

// chat is OpenAI's Chat Completions, as the many compatible servers speak it.
type chat struct {
	cacheKey     bool
	cacheMarkers bool
}

func (chat) decoder() decoder { return &chatDecoder{} }

func (f chat) request(c *Conversation) object {
	body := object{"messages": f.messages(c), "stream": true}
	var tools []object
	for _, tool := range c.tools {
		tools = append(tools, object{"type": "function", "function": tool})
	}
	if tools != nil {
		body["tools"] = tools
	}
	if c.client.sends("stream_options") {
		body["stream_options"] = object{"include_usage": true}
	}
	if f.cacheKey && c.client.sends("prompt_cache_key") {
		body["prompt_cache_key"] = c.id
	}
	return body
}

func (f chat) messages(c *Conversation) []any {
	var part object // that of the latest message
	content := func(text string) any {
		part = object{"type": "text", "text": text}
		if f.cacheMarkers && c.client.sends("cache_control") { // only a part can carry a marker
			return []object{part}
		}
		return text
	}
	messages := []any{object{"role": "system", "content": content(c.system)}}
	system := part
	var ends []object
	var lastReply []any
	for i, turn := range c.turns {
		if turn.items != nil {
			lastReply = turn.items
			messages = append(messages, turn.items...)
			continue
		}
		if turn.text != "" && i > 0 && c.turns[i-1].items == nil {
			messages = append(messages, turnBetween(lastReply))
		}
		if turn.text != "" {
			messages = append(messages, object{"role": "user", "content": content(turn.text)})
		}
		for _, result := range turn.results {
			messages = append(messages, object{"role": "tool", "tool_call_id": result.CallID, "content": content(result.Text)})
		}
		ends = append(ends, part)
	}
	c.markForCache(system, ends)
	return messages
}

// turnBetween stands before a user turn that follows no reply. Mistral refuses one
// straight after a tool turn, and many chat templates refuse two in a row.
func turnBetween(lastReply []any) object {
	message := object{"role": "assistant", "content": "Noted."}
	for _, item := range lastReply {
		// A server that reasons in this field may insist on it in every reply.
		if reply, ok := item.(object); ok && reply["reasoning_content"] != nil {
			message["reasoning_content"] = ""
		}
	}
	return message
}
