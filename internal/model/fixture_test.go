package model

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/config"
)

const testKey = "sk-test/0123456789+abcdef"

var testTools = []Tool{{Name: "read_file", Description: "Read.", Parameters: json.RawMessage(`{"type":"object"}`)}}

// wire is a client, and a server that gives it prepared responses, the last for ever.
type wire struct {
	*Client
	talk  *Conversation
	waits []time.Duration

	mu       sync.Mutex
	requests []*http.Request
	bodies   []string
}

func newWire(t *testing.T, backend config.Backend, responses ...http.HandlerFunc) *wire {
	t.Helper()
	return newWireBy(t, httptest.NewServer, backend, responses...)
}

// newPipedWire is newWire for a synctest bubble, whose clock no stall of the host can move.
// It uses pipes, since that clock stands still while anything waits on a socket.
// It replaces the package's transport, so the test must not be parallel.
func newPipedWire(t *testing.T, backend config.Backend, responses ...http.HandlerFunc) *wire {
	t.Helper()
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	httpClient.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener.conns <- far
		return near, nil
	}}
	t.Cleanup(func() { httpClient.Transport = nil })
	start := func(handler http.Handler) *httptest.Server {
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		server.Start()
		return server
	}
	return newWireBy(t, start, backend, responses...)
}

func newWireBy(t *testing.T, start func(http.Handler) *httptest.Server, backend config.Backend, responses ...http.HandlerFunc) *wire {
	t.Helper()
	w := &wire{}
	server := start(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		respond := responses[min(len(w.requests), len(responses)-1)]
		w.requests, w.bodies = append(w.requests, r), append(w.bodies, string(body))
		w.mu.Unlock()
		respond(out, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("TEST_MODEL_KEY", testKey+"\n")
	backend.BaseURL, backend.Model, backend.APIKeyEnv = server.URL+"/v1", "m", "TEST_MODEL_KEY"
	var err error
	if w.Client, err = New("main", backend); err != nil {
		t.Fatal(err)
	}
	w.hurry = true
	w.OnRetry = func(_ error, wait time.Duration) { w.waits = append(w.waits, wait) }
	w.talk = w.Start("Be brief.", testTools)
	w.talk.Say("Fix it.")
	return w
}

func (w *wire) reply(t *testing.T) Reply {
	t.Helper()
	reply, err := w.talk.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func (w *wire) failure(t *testing.T) *Error {
	t.Helper()
	_, err := w.talk.Next(t.Context())
	var failure *Error
	if !errors.As(err, &failure) {
		t.Fatalf("got %v, want an *Error", err)
	}
	return failure
}

func (w *wire) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.requests)
}

// sent returns the body of a request.
func (w *wire) sent(t *testing.T, n int) object {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	return parse(t, w.bodies[n]).(object)
}

// replayed returns what the next request would hold after the first user message.
func (w *wire) replayed(t *testing.T) []any {
	t.Helper()
	data, err := w.encode(w.format.request(w.talk))
	if err != nil {
		t.Fatal(err)
	}
	all := history(parse(t, string(data)).(object))
	if w.backend.API == config.APIOpenAIChat {
		return all[2:]
	}
	return all[1:]
}

func history(body object) []any {
	if input, ok := body["input"].([]any); ok {
		return input
	}
	return body["messages"].([]any)
}

func parse(t *testing.T, text string) (value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func framed(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func stream(events ...string) http.HandlerFunc { return respond(http.StatusOK, framed(events...)) }

func respond(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// dialect is one format's way to say the things that the conformance suite needs.
type dialect struct {
	api, path, keyHeader string
	// call is a stream that says "Looking." and calls read_file, for 100 input
	// tokens, 60 of them read from the cache and 10 written to it, and 20 output.
	call []string
	// whole is the same reply, not streamed.
	whole string
	// cut is a stream whose call ends at the output cap.
	cut                    []string
	rateLimited, keepAlive string
}

var dialects = []dialect{{
	api: config.APIOpenAIChat, path: "/v1/chat/completions", keyHeader: "Authorization",
	call: []string{
		`{"choices":[{"delta":{"role":"assistant","content":"Look"}}]}`,
		`{"choices":[{"delta":{"content":"ing.","tool_calls":[{"index":0,"id":"c1","function":{"name":"read_file","arguments":"{\"path\":"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"a.go\"}"}}]}}]}`,
		`{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`,
		`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":10}}}`,
		`[DONE]`,
	},
	whole: `{"choices":[{"message":{"content":"Looking.","tool_calls":[{"id":"c1","function":{"name":"read_file","arguments":"{\"path\":\"a.go\"}"}}]},"finish_reason":"tool_calls"}],
		"usage":{"prompt_tokens":100,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":10}}}`,
	cut:         []string{`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c1","function":{"name":"read_file","arguments":"{\"pa"}}]},"finish_reason":"length"}]}`, `[DONE]`},
	rateLimited: `{"error":{"code":429,"message":"slow down"},"choices":[{"delta":{},"finish_reason":"error"}]}`,
	keepAlive:   ": PROCESSING\n\n" + framed(`{"choices":[{"delta":{"content":""}}]}`),
}, {
	api: config.APIOpenAIResponses, path: "/v1/responses", keyHeader: "Authorization",
	call: []string{
		`{"type":"response.output_text.delta","delta":"Looking."}`,
		`{"type":"response.output_item.done","item":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Looking."}]}}`,
		`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c1","name":"read_file","arguments":"{\"path\":\"a.go\"}"}}`,
		`{"type":"response.completed","response":{"error":null,"output":[],"usage":{"input_tokens":100,"output_tokens":20,"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":10}}}}`,
	},
	whole: `{"status":"completed","error":null,"output":[{"type":"message","content":[{"type":"output_text","text":"Looking."}]},
		{"type":"function_call","call_id":"c1","name":"read_file","arguments":"{\"path\":\"a.go\"}"}],
		"usage":{"input_tokens":100,"output_tokens":20,"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":10}}}`,
	cut: []string{
		`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c1","name":"read_file","arguments":"{\"pa"}}`,
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`,
	},
	rateLimited: `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded","message":"slow down"}}}`,
	keepAlive:   framed(`{"type":"keepalive"}`),
}, {
	api: config.APIAnthropic, path: "/v1/messages", keyHeader: "X-Api-Key",
	call: []string{
		`{"type":"message_start","message":{"usage":{"input_tokens":30,"output_tokens":1,"cache_read_input_tokens":60,"cache_creation_input_tokens":10}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Looking."}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"c1","name":"read_file","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"path\":"}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"\"a.go\"}"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":30,"output_tokens":20}}`,
		`{"type":"message_stop"}`,
	},
	whole: `{"type":"message","stop_reason":"tool_use","content":[{"type":"text","text":"Looking."},{"type":"tool_use","id":"c1","name":"read_file","input":{"path":"a.go"}}],
		"usage":{"input_tokens":30,"output_tokens":20,"cache_read_input_tokens":60,"cache_creation_input_tokens":10}}`,
	cut: []string{
		`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"c1","name":"read_file","input":{}}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"pa"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`, `{"type":"message_stop"}`,
	},
	rateLimited: `{"type":"error","error":{"type":"overloaded_error","message":"slow down"}}`,
	keepAlive:   framed(`{"type":"ping"}`),
}}

func (d dialect) backend() config.Backend { return config.Backend{API: d.api} }

func eachDialect(t *testing.T, test func(t *testing.T, d dialect)) {
	for _, d := range dialects {
		t.Run(d.api, func(t *testing.T) { test(t, d) })
	}
}
