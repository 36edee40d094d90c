package model

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// beyondTheModel are the fields with which a request could reach further than
// one metered reply of the configured model.
var beyondTheModel = []string{
	"background",          // runs on, uncounted, after its reply
	"models", "fallbacks", // other models, at other prices
	"api_base", "base_url", // where a proxy sends the request, and its key
	"web_search_options", "plugins", "mcp_servers", "container", // the provider's network
	"previous_response_id", "conversation", "prompt", // what the account has stored
}

// ownTool matches the types of tool that the calling program runs itself.
var ownTool = regexp.MustCompile(`^(|function|custom|namespace|local_shell|apply_patch|tool_search|(bash|text_editor|memory)_\d+)$`)

var errRemoteContent = errors.New("the request asks the model's server to fetch a URL; send the content itself")

// confine takes from an untrusted program's request whatever would have the
// provider act for it, since the provider has the network that the program lacks.
func confine(request object) error {
	for _, name := range beyondTheModel {
		delete(request, name)
	}
	dropHostedTools(request)
	if tools, _ := request["tools"].([]any); len(tools) == 0 { // servers refuse these without a tool
		delete(request, "tools")
		delete(request, "tool_choice")
	}
	for _, name := range []string{"system", "instructions", "messages", "input"} {
		if err := confineContent(request[name]); err != nil {
			return err
		}
	}
	return nil
}

func dropHostedTools(holder object) {
	tools, listed := holder["tools"].([]any)
	if !listed {
		return
	}
	holder["tools"] = slices.DeleteFunc(tools, func(tool any) bool {
		fields, _ := tool.(object)
		return !ownTool.MatchString(stringAt(fields, "type"))
	})
}

// confineContent walks messages and their parts, but not the arguments of tool
// calls, where a URL is only text.
func confineContent(value any) error {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := confineContent(item); err != nil {
				return err
			}
		}
	case object:
		dropHostedTools(value)
		for name, field := range value {
			locates := name == "url" || strings.HasSuffix(name, "_url")
			if address, isText := field.(string); locates && isText && !strings.HasPrefix(address, "data:") {
				return errRemoteContent
			}
			if locates || name == "content" || name == "output" || name == "source" {
				if err := confineContent(field); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
