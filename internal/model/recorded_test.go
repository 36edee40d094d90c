package model

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

// The files in testdata/recorded are whole responses of real servers, byte for
// byte: llama.cpp 9222 with SmolLM3-3B, and Ollama 0.24 with SmolLM2-135M.

func recording(t *testing.T, status int, name string) http.HandlerFunc {
	t.Helper()
	body, err := os.ReadFile(filepath.Join("testdata", "recorded", name))
	if err != nil {
		t.Fatal(err)
	}
	return respond(status, string(body))
}

func TestRecordedCalls(t *testing.T) {
	const arguments = `{"path": "calc.py", "old_text": "return a - b", "new_text": "return a + b"}`
	for _, test := range []struct {
		file, api     string
		input, cached int64
	}{
		{"llamacpp-chat-call.sse", config.APIOpenAIChat, 1176, 32},
		{"llamacpp-responses-call.sse", config.APIOpenAIResponses, 1176, 0},
		{"llamacpp-messages-call.sse", config.APIAnthropic, 1175, 1095},
	} {
		t.Run(test.file, func(t *testing.T) {
			reply := newWire(t, config.Backend{API: test.api}, recording(t, http.StatusOK, test.file)).reply(t)
			if len(reply.Calls) != 1 || reply.Cut {
				t.Fatalf("got %+v, want one whole call", reply)
			}
			equal(t, reply.Calls[0].Name, "edit_file")
			equal(t, parse(t, reply.Calls[0].Arguments), parse(t, arguments))
			equal(t, reply.Usage.InputTokens, test.input)
			equal(t, reply.Usage.CacheReadTokens, test.cached)
			equal(t, reply.Usage.OutputTokens, 41)
		})
	}
}

// Each reply reached a cap of 30 tokens inside a call. The Responses one says "completed" all the same.
func TestRecordedCuts(t *testing.T) {
	for file, backend := range map[string]config.Backend{
		"llamacpp-chat-cut.sse":      {API: config.APIOpenAIChat},
		"llamacpp-responses-cut.sse": {API: config.APIOpenAIResponses, Params: map[string]any{"max_output_tokens": 30}},
		"llamacpp-messages-cut.sse":  {API: config.APIAnthropic},
	} {
		t.Run(file, func(t *testing.T) {
			equal(t, newWire(t, backend, recording(t, http.StatusOK, file)).reply(t).Cut, true)
		})
	}
}

func TestRecordedErrors(t *testing.T) {
	for file, want := range map[string]kind{"llamacpp-overflow.json": overflow, "ollama-no-tools.json": noTools} {
		t.Run(file, func(t *testing.T) {
			w := newWire(t, config.Backend{API: config.APIOpenAIChat}, recording(t, http.StatusBadRequest, file))
			equal(t, w.failure(t).kind, want)
		})
	}
}

// Ollama's default window took 4,096 tokens of 6,188, and only the usage shows it.
func TestRecordedTruncation(t *testing.T) {
	w := newWire(t, config.Backend{API: config.APIOpenAIChat}, recording(t, http.StatusOK, "ollama-chat-truncated.sse"))
	w.talk.Say(strings.Repeat(" the old man and his dog went home", 768))
	equal(t, w.reply(t).Window, 4096)
}
