package model

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
)

var (
	errRemoteContent = errors.New("the request asks the model's server to fetch a URL; send the content itself")
	errStoredContent = errors.New("the request refers to a file or item that the model's server has stored; send the content itself")
	errStoredHistory = errors.New("the request continues a conversation that the model's server has not stored; send the whole conversation")
	errHostedTool    = errors.New("a message defines a tool that the model's server would run; define only tools of your own")
)

// confinement is the state of the walk over one request.
type confinement struct {
	dropped  []string
	hasTools bool // a tool is left, in the request's own list or in a message
}

// confine cuts an untrusted program's request down to one metered reply at the
// configured price. The provider must not act for the program either, since it has
// the network that the program lacks. It returns the names of what it took.
func confine(api string, request object) (dropped []string, err error) {
	if continuesStored(request) {
		return nil, errStoredHistory
	}
	own := ownFields(api, request)
	c := confinement{dropped: keepKnown(request, "", providers().Gateway.Fields[api])}
	c.dropped = slices.DeleteFunc(c.dropped, func(name string) bool { _, replaced := own[name]; return replaced })
	maps.Copy(request, own)
	c.dropHostedTools(request)
	c.dropCacheLifetime(request)
	c.dropUnmeteredEdits(request)
	for _, name := range []string{"system", "instructions", "messages", "input"} {
		if err := c.content(request[name]); err != nil {
			return nil, err
		}
	}
	// Servers refuse an empty list of tools, and a choice among none.
	if tools, _ := request["tools"].([]any); len(tools) == 0 {
		delete(request, "tools")
	}
	if !c.hasTools {
		delete(request, "tool_choice")
	}
	slices.Sort(c.dropped)
	return slices.Compact(c.dropped), nil
}

// continuesStored reports whether a request holds only the latest turn of a conversation.
// To drop the field that says so would leave the model without its task, and nobody the wiser.
func continuesStored(request object) bool {
	thread, _ := request["thread"].(object)
	return request["previous_response_id"] != nil || request["conversation"] != nil || stringAt(thread, "type") == "continue"
}

// ownFields are those that the worker sets, whatever the program asked for.
func ownFields(api string, request object) object {
	own := object{"model": nil} // the client fills it in
	if api == config.APIOpenAIChat {
		own["stream_options"] = object{"include_usage": true}
	}
	// Responses stores unless told not to. Not every Chat Completions server knows the field.
	if api == config.APIOpenAIResponses || api == config.APIOpenAIChat && request["store"] == false {
		own["store"] = false
	}
	return own
}

// isOwnTool reports whether the calling program runs a tool itself. Anthropic's
// format gives such a tool a name and no type, and Gemini's hosted tools have neither.
func isOwnTool(tool object) bool {
	if tool["type"] == nil {
		return tool["name"] != nil
	}
	return providers().Gateway.OwnTools.in(stringAt(tool, "type"))
}

func (c *confinement) dropHostedTools(holder object) {
	c.keepItems(holder, "tools", "tools", isOwnTool)
	tools, _ := holder["tools"].([]any)
	for _, tool := range tools {
		c.hasTools = true
		fields, _ := tool.(object)
		c.dropCacheLifetime(fields)
		c.dropHostedTools(fields)
	}
}

// dropCacheLifetime leaves a cache marker at its default, since a longer life costs more to write.
func (c *confinement) dropCacheLifetime(holder object) {
	marker, _ := holder["cache_control"].(object)
	if lifetime, set := marker["ttl"]; set && lifetime != "5m" {
		delete(marker, "ttl")
		c.dropped = append(c.dropped, "cache_control.ttl")
	}
}

// dropUnmeteredEdits keeps the edits that only clear history. One that has the
// server summarise it spends tokens outside the reply's usage.
func (c *confinement) dropUnmeteredEdits(request object) {
	management, _ := request["context_management"].(object)
	c.keepItems(management, "edits", "context_management.edits", func(edit object) bool {
		return strings.HasPrefix(stringAt(edit, "type"), "clear_")
	})
}

// keepItems filters the list that holder has under name, and reports the rest under label.
func (c *confinement) keepItems(holder object, name, label string, allowed func(item object) bool) {
	items, listed := holder[name].([]any)
	if !listed {
		return
	}
	kept := []any{}
	for _, item := range items {
		fields, _ := item.(object)
		if allowed(fields) {
			kept = append(kept, item)
		} else {
			c.dropped = append(c.dropped, label+": "+cmp.Or(stringAt(fields, "type"), "untyped"))
		}
	}
	holder[name] = kept
}

// content walks messages and their parts, but not the arguments of tool
// calls, where a URL is only text.
func (c *confinement) content(value any) error {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := c.content(item); err != nil {
				return err
			}
		}
	case object:
		return c.part(value)
	}
	return nil
}

func (c *confinement) part(part object) error {
	// An item that has an id and nothing else to go by is a reference too.
	unnamed := part["id"] != nil && part["type"] == nil && part["role"] == nil
	if unnamed || part["type"] == "item_reference" || part["file_id"] != nil {
		return errStoredContent
	}
	if definition, inline := part["definition"].(object); inline && !isOwnTool(definition) {
		return errHostedTool
	}
	c.dropHostedTools(part)
	c.dropCacheLifetime(part)
	for name, field := range part {
		locates := name == "url" || strings.HasSuffix(name, "_url")
		if address, isText := field.(string); locates && isText && !strings.HasPrefix(address, "data:") {
			return errRemoteContent
		}
		if locates || slices.Contains([]string{"content", "output", "source", "file", "tool", "definition"}, name) {
			if err := c.content(field); err != nil {
				return err
			}
		}
	}
	return nil
}
