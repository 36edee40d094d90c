package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coderunner/code-runner/internal/config"
)

const testKey = "sk-test-0123456789"

// server is a Chat Completions server for which a word is a token. Its zero value is healthy.
type server struct {
	listing, refusal answer // in place of its models, and of any reply
	longRefusal      answer // in place of the reply to a long request
	toolReply        string // the choice that answers a request with tools
	dropsBeyond      int    // tokens
	fixedCount       int
	noUsage          bool
	refusesCap       bool
	stallsOnLong     bool
}

type answer struct {
	status int
	body   string
}

// give reports whether there was an answer to give.
func (a answer) give(w http.ResponseWriter) bool {
	if a.status == 0 {
		return false
	}
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, a.body)
	return true
}

func calling(arguments string) string {
	return fmt.Sprintf(`{"finish_reason":"tool_calls","message":{"tool_calls":[{"id":"c1","function":{"name":"read_file","arguments":%q}}]}}`, arguments)
}

func saying(text, finish string) string {
	return fmt.Sprintf(`{"finish_reason":%q,"message":{"content":%q}}`, finish, text)
}

func (s server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		s.listing.give(w)
		return
	}
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Tools []any
		Cap   int `json:"max_tokens"`
	}
	_ = json.Unmarshal(body, &request)
	tokens := len(strings.Fields(string(body)))
	long := tokens > 500
	switch {
	case s.refusal.give(w), long && s.longRefusal.give(w):
		return
	case long && s.stallsOnLong:
		<-r.Context().Done()
		return
	case s.refusesCap == (request.Cap > 0):
		answer{400, `{"error":{"message":"max_tokens is missing, or not supported"}}`}.give(w)
		return
	}
	choice := saying("OK", "stop")
	if request.Tools != nil {
		choice = cmp.Or(s.toolReply, calling(`{"path":"notes.txt"}`))
	}
	read := cmp.Or(s.fixedCount, min(tokens, cmp.Or(s.dropsBeyond, tokens)))
	usage := fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":5}`, read)
	if s.noUsage {
		usage = "null"
	}
	_, _ = fmt.Fprintf(w, `{"choices":[%s],"usage":%s}`, choice, usage)
}

// RoundTrip serves a request with no socket, since a synctest bubble's clock stands still while anything waits on one.
func (s server) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	s.ServeHTTP(response, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return response.Result(), nil
}

func TestCheckBackend(t *testing.T) {
	t.Setenv("TEST_MODEL_KEY", testKey)
	const (
		serverOK = `ok backend b: .*`
		toolsOK  = `ok backend b tools: .*`
		windowOK = `ok backend b window: the server read a request of 61\d\d tokens whole`
		useText  = `.* fix: .*edit_format: text.*`
	)
	badKey400 := answer{400, `[{"error":{"code":400,"message":"API key not valid. Please pass a valid API key.","status":"INVALID_ARGUMENT"}}]`}
	for name, test := range map[string]struct {
		server   server
		backend  config.Backend
		noTokens bool
		want     []string // a pattern for each finding
	}{
		"healthy, with its cost": {
			backend: config.Backend{Price: &config.Price{Input: 3, Output: 15}},
			want:    []string{`ok backend b: .*checking it took 6\.2k tokens, \$0\.018\d`, toolsOK, windowOK},
		},
		"no listing":      {server: server{listing: answer{400, "unknown route"}}, want: []string{serverOK, toolsOK, windowOK}},
		"no output cap":   {server: server{refusesCap: true}, want: []string{serverOK, toolsOK, windowOK}},
		"no tokens spent": {server: server{refusal: answer{401, ""}}, noTokens: true, want: []string{serverOK}},

		"a bad key in a 400": {server: server{listing: badKey400}, noTokens: true, want: []string{`failed backend b: HTTP 400: API key not valid.*api_key_env.*`}},
		"a bad key that the listing takes": {
			server: server{refusal: answer{401, `{"error":{"message":"No user for ` + testKey + `","code":401}}`}},
			want:   []string{`failed backend b: HTTP 401: No user for \[redacted\].*api_key_env.*`},
		},
		"an unknown model": {server: server{refusal: answer{404, "model 'm' not found"}}, want: []string{`failed backend b: HTTP 404: model 'm' not found.*`}},
		"busy":             {server: server{refusal: answer{503, "Loading model"}}, want: []string{`warning backend b: .*HTTP 503: Loading model`}},
		"slow": {
			server: server{stallsOnLong: true}, backend: config.Backend{IdleTimeout: time.Second},
			want: []string{serverOK, toolsOK, `warning backend b window: not checked.*raise idle_timeout.*`},
		},

		"tools refused": {server: server{refusal: answer{400, "m does not support tools"}}, want: []string{`failed backend b: .*edit_format: text`}},
		"prose for a call": {
			server: server{toolReply: saying("I cannot.", "stop")},
			want:   []string{serverOK, `warning backend b tools: .*only wrote "I cannot."` + useText, windowOK},
		},
		"broken arguments": {server: server{toolReply: calling(`{"pa`)}, want: []string{serverOK, `warning backend b tools: .*called "read_file" with` + useText, windowOK}},
		"a slip":           {server: server{toolReply: saying("", "malformed_function_call")}, want: []string{serverOK, `warning backend b tools: the server could not read` + useText, windowOK}},
		"cut off":          {server: server{toolReply: saying("Hmm", "length")}, want: []string{serverOK, `warning backend b tools: .*cut off.*`, windowOK}},
		"the text format":  {server: server{toolReply: saying("I cannot.", "stop")}, backend: config.Backend{EditFormat: config.EditText}, want: []string{serverOK, windowOK}},
		"an outside agent": {backend: config.Backend{API: config.APICommand, Agent: config.Agent{Preset: "aider", Program: "sh"}}, want: []string{serverOK, windowOK}},

		"an overflow": {
			server: server{longRefusal: answer{400, "request (6200 tokens) exceeds the available context size (4096 tokens)"}},
			want:   []string{serverOK, toolsOK, `warning backend b window: too small.*\(4096 tokens\) fix: raise the window.*`},
		},
		"silent truncation": {server: server{dropsBeyond: 4096}, want: []string{serverOK, toolsOK, `warning backend b window: the server read only 4096 tokens.*OLLAMA_CONTEXT_LENGTH.*`}},
		"a small window that the config states": {
			server: server{dropsBeyond: 4096}, backend: config.Backend{ContextTokens: 4096},
			want: []string{serverOK, toolsOK, `ok backend b window: .* 30\d\d tokens whole`},
		},
		"a large window costs no more":      {backend: config.Backend{ContextTokens: 200_000}, want: []string{serverOK, toolsOK, windowOK + "; the rest of context_tokens was not tried"}},
		"a stated window that holds no job": {backend: config.Backend{ContextTokens: 1024}, want: []string{serverOK, toolsOK, `warning backend b window: context_tokens is 1024.*`}},
		"a fixed count":                     {server: server{fixedCount: 100}, want: []string{serverOK, toolsOK, `ok backend b window: .*gave no count.*`}},
		"no count":                          {server: server{noUsage: true}, want: []string{serverOK, toolsOK, `ok backend b window: .*gave no count.*`}},
	} {
		t.Run(name, func(t *testing.T) {
			defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
			http.DefaultTransport = test.server // so these cases must not be parallel
			backend := test.backend
			backend.API = cmp.Or(backend.API, config.APIOpenAIChat)
			backend.BaseURL = "http://model.invalid"
			backend.Model = "m"
			backend.APIKeyEnv = "TEST_MODEL_KEY"

			var got string
			synctest.Test(t, func(t *testing.T) { // on its clock, no stall of the host can use up the idle timeout
				got = describe(checkBackend(t.Context(), "b", backend, test.noTokens))
			})
			want := strings.Join(test.want, "\n")
			if !regexp.MustCompile("^" + want + "$").MatchString(got) {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func describe(findings []Finding) string {
	var lines []string
	for _, f := range findings {
		line := fmt.Sprintf("%s %s: %s", f.Status, f.Name, f.Detail)
		if f.Fix != "" {
			line += " fix: " + f.Fix
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
