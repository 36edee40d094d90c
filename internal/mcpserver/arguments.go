package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// toolArguments holds the arguments that each tool takes, by their names.
type toolArguments map[string]map[string]*jsonschema.Schema

// addTool offers a tool, and notes its arguments.
func addTool[In, Out any](protocol *mcp.Server, tools toolArguments, tool *mcp.Tool, handler mcp.ToolHandlerFor[In, Out]) {
	schema, _ := jsonschema.For[In](nil) // the types are this package's own
	tools[tool.Name] = schema.Properties
	tool.InputSchema = schema
	mcp.AddTool(protocol, tool, handler)
}

// refuseUnknownArguments says what a tool takes. The SDK's refusal names only what it does not.
func (tools toolArguments) refuseUnknownArguments(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		call, isCall := request.(*mcp.CallToolRequest)
		if !isCall || call.Params == nil {
			return next(ctx, method, request)
		}
		if err := tools.check(call.Params.Name, call.Params.Arguments); err != nil {
			var refusal mcp.CallToolResult
			refusal.SetError(err)
			return &refusal, nil
		}
		return next(ctx, method, request)
	}
}

// check leaves an unknown tool, and arguments that are no object, to the SDK.
func (tools toolArguments) check(tool string, arguments json.RawMessage) error {
	known, isTool := tools[tool]
	var given map[string]json.RawMessage
	_ = json.Unmarshal(arguments, &given)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if isTool && known[name] == nil {
			return fmt.Errorf("%s has no argument %.60q, and takes %s", tool, name, describe(known))
		}
	}
	return nil
}

func describe(arguments map[string]*jsonschema.Schema) string {
	var described []string
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		described = append(described, fmt.Sprintf("%s (%s)", name, arguments[name].Description))
	}
	return cmp.Or(strings.Join(described, " and "), "none")
}

// takeJobAsText accepts a job that came as an object, and not as its text. The SDK's
// refusal of it would quote all of it, blind tests included.
func takeJobAsText(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, isCall := request.(*mcp.CallToolRequest); isCall && call.Params != nil {
			call.Params.Arguments = withJobAsText(call.Params.Arguments)
		}
		return next(ctx, method, request)
	}
}

func withJobAsText(arguments json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(arguments, &fields)
	job := fields["job"]
	if err != nil || len(job) == 0 || job[0] == '"' {
		return arguments
	}
	fields["job"], _ = json.Marshal(string(job)) // text always encodes, and so does what was just decoded
	arguments, _ = json.Marshal(fields)
	return arguments
}
