package model

import (
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
)

// knownFields are the fields of a request that a program may set, by wire format. Each shapes
// one reply, and none stores anything or changes the price of a token. A name with a dot
// is a field inside another, whose other fields do not pass.
var knownFields = map[string][]string{
	config.APIOpenAIChat: {
		"messages", "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "response_format",
		"stream", "max_tokens", "max_completion_tokens", "stop", "reasoning_effort", "verbosity", "prompt_cache_key",
		"temperature", "top_p", "seed", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs",
		// These belong to compatible servers.
		"top_k", "min_p", "repetition_penalty", "thinking", "enable_thinking", "tool_stream", "chat_template_kwargs.enable_thinking",
		"reasoning.effort", "reasoning.enabled", "reasoning.exclude", "reasoning.max_tokens",
	},
	config.APIOpenAIResponses: {
		"input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text", "include", "truncation",
		"stream", "stream_options.include_obfuscation", "max_output_tokens", "prompt_cache_key",
		"temperature", "top_p", "top_logprobs", "reasoning.effort", "reasoning.summary", "reasoning.context",
	},
	config.APIAnthropic: {
		"messages", "system", "tools", "tool_choice", "stream", "max_tokens", "stop_sequences", "cache_control",
		"temperature", "top_p", "top_k", "thinking", "metadata.user_id", "context_management.edits",
		"output_format", "output_config.effort", "output_config.format", "output_config.task_budget",
	},
}

// dearBetas begin the names of Anthropic's betas that raise the price of a token,
// or spend tokens that a reply's usage leaves out. Other betas pass, known or not:
// programs add some with each release, and what they unlock is held by knownFields.
var dearBetas = []string{"context-1m-", "fast-mode-", "extended-cache-ttl-", "server-side-fallback-", "compact-"}

// keepKnown removes from fields whatever known does not name, and returns the
// names of what it removed. prefix leads to fields from the top of the request.
func keepKnown(fields object, prefix string, known []string) (dropped []string) {
	for name, value := range fields {
		path := prefix + name
		inner, isObject := value.(object)
		switch {
		case value == nil:
			delete(fields, name)
		case slices.Contains(known, path) && !strings.Contains(name, "."):
		case isObject && slices.ContainsFunc(known, func(other string) bool { return strings.HasPrefix(other, path+".") }):
			dropped = append(dropped, keepKnown(inner, path+".", known)...)
		default:
			delete(fields, name)
			dropped = append(dropped, path)
		}
	}
	return dropped
}
