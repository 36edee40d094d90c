package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
)

func TestLastingFailuresEndAtOnceAndNameTheFix(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for want, response := range map[string]http.HandlerFunc{
			"HTTP 401: bad key; check the key":  respond(401, `{"error":{"message":"bad key"}}`),
			"HTTP 403; check the key":           respond(403, "", "X-Should-Retry", "true"),
			"spent; add credit":                 respond(429, `{"error":{"code":"insufficient_quota","message":"spent"}}`),
			"too low; add credit":               respond(400, `{"error":{"message":"Your credit balance is too low"}}`),
			"reported: no; check the key":       stream(`{"type":"error","error":{"type":"authentication_error","message":"no"}}`),
			"HTTP 404: nope; check base_url":    respond(404, `{"detail":"nope"}`),
			"tools; set edit_format: text":      respond(400, `{"error":"tiny does not support tools"}`),
			"HTTP 500: broken":                  respond(500, "broken\n", "X-Should-Retry", "false"),
			"redirects are not followed":        respond(307, "", "Location", "/elsewhere"),
			"a web page; check base_url":        respond(200, "\n<!doctype html>"),
			"HTTP 400: unknown field top_k [0m": respond(400, "unknown field top_k\x1b[0m"),
		} {
			w := newWire(t, d.backend(), response)
			if failure := w.failure(t); failure.Temporary() || !strings.Contains(failure.Error(), want) || w.count() != 1 {
				t.Errorf("after %d requests got %q, want %q", w.count(), failure, want)
			}
		}
	})
}

func TestOverflowIsRecognisedWhateverTheStatus(t *testing.T) {
	chat, responses, anthropic := dialects[0], dialects[1], dialects[2]
	for name, test := range map[string]struct {
		dialect
		response http.HandlerFunc
	}{
		"OpenAI":           {chat, respond(400, `{"error":{"code":"context_length_exceeded","message":"no"}}`)},
		"OpenAI's text":    {responses, stream(`{"type":"error","message":"Your input exceeds the context window of this model."}`)},
		"failed response":  {responses, stream(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}`)},
		"Anthropic":        {anthropic, respond(400, `{"error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`)},
		"Anthropic bytes":  {anthropic, respond(413, "")},
		"Anthropic stop":   {anthropic, stream(`{"type":"message_delta","delta":{"stop_reason":"model_context_window_exceeded"}}`, `{"type":"message_stop"}`)},
		"vLLM":             {chat, respond(400, `{"object":"error","message":"This model's maximum context length is 4096 tokens"}`)},
		"OpenRouter":       {chat, stream(`{"error":{"code":400,"message":"maximum context length is 8192"}}`)},
		"llama.cpp":        {chat, respond(500, `{"error":{"code":400,"type":"exceed_context_size_error"}}`)},
		"llama.cpp stream": {chat, respond(200, `error: {"code":400,"message":"the request exceeds the available context size"}`+"\n\n")},
		"LiteLLM":          {chat, respond(400, `{"error":{"code":"400","message":"litellm.ContextWindowExceededError: no"}}`)},
		"OpenAI's limit":   {responses, respond(400, `{"error":{"message":"Input tokens exceed the configured limit of 8 tokens."}}`)},
		"over the rate":    {chat, respond(429, `{"error":{"message":"Request too large for m in organization o on tokens per min (TPM): Limit 8, Requested 9."}}`)},
		"Gemini":           {chat, respond(400, `[{"error":{"code":400,"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]`)},
		"xAI":              {chat, respond(400, `{"error":"This model's maximum prompt length is 8 but the request contains 9 tokens."}`)},
		"Bedrock":          {anthropic, respond(400, `{"message":"Input is too long for requested model."}`)},
		"Ollama":           {chat, respond(400, `{"error":"the prompt is longer than the context length currently available to the model"}`)},
		"LM Studio":        {chat, respond(400, `{"error":"The number of tokens to keep from the initial prompt is greater than the context length"}`)},
		"Kimi":             {chat, respond(400, `{"error":{"message":"Your request exceeded model token limit: 8"}}`)},
		"MiniMax":          {anthropic, respond(400, `{"error":{"message":"invalid params, context window exceeds limit"}}`)},
		"Mistral stop":     {chat, stream(finished("model_length")...)},
		"behind a router":  {chat, respond(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"message\":\"prompt is too long\"}"}}}`)},
		"LM Studio, older": {chat, respond(400, `{"error":"However, the model is loaded with context length of only 4096 tokens, which is not enough."}`)},
		"SGLang":           {chat, respond(400, `{"message":"The input (9 tokens) is longer than the model's context length (8 tokens)."}`)},
	} {
		w := newWire(t, test.backend(), test.response)
		if failure := w.failure(t); !errors.Is(failure, ErrOverflow) || w.count() != 1 {
			t.Errorf("%s: after %d requests got %v", name, w.count(), failure)
		}
	}
}

func TestRetriesWaitAsTheServerAsks(t *testing.T) {
	d := dialects[0]
	date := time.Now().Add(5 * time.Minute).UTC().Format(http.TimeFormat)
	w := newWire(t, d.backend(), respond(429, "", "Retry-After", "7"), respond(429, "", "Retry-After-Ms", "250", "Retry-After", "1"),
		respond(503, "", "Retry-After", date), respond(503, "", "Retry-After", "soon"), stream(d.call...))
	equal(t, w.reply(t), looking)
	equal(t, w.waits[:2], []time.Duration{7 * time.Second, 250 * time.Millisecond})
	if w.waits[2] < time.Minute || w.waits[2] > 5*time.Minute || w.waits[3] < 3*time.Second || w.waits[3] > 4*time.Second {
		t.Errorf("waited %v", w.waits)
	}
}

func TestRetriesEnd(t *testing.T) {
	d := dialects[0]
	w := newWire(t, d.backend(), respond(503, ""))
	equal(t, w.failure(t).Temporary(), true)
	equal(t, w.count(), 1+defaultRetries)

	w = newWire(t, d.backend(), respond(429, "", "Retry-After", "1e30"))
	equal(t, w.failure(t).Temporary(), true)
	equal(t, w.count(), 1)

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	w = newWire(t, d.backend(), respond(429, "", "Retry-After", "400"))
	if _, err := w.talk.Next(ctx); err == nil || !strings.Contains(err.Error(), "a wait of 6m40s") || w.count() != 1 {
		t.Errorf("a wait past the deadline gave %v after %d requests", err, w.count())
	}
}

func TestFailedAttemptsAreCharged(t *testing.T) {
	d := dialects[2]
	usage := newWire(t, d.backend(), respond(500, ""), stream(d.call[:3]...), stream(d.call...)).reply(t).Usage
	if usage.Calls != 2 || usage.InputTokens != 200 || !usage.Estimated {
		t.Errorf("got %+v", usage)
	}
}

func TestKeysAreInNoErrorOrReply(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		t.Setenv("TEST_SECOND", "second-secret")
		backend := d.backend()
		backend.Headers = map[string]string{"X-Team": "${TEST_SECOND}", "Proxy-Authorization": "Basic third-secret"}
		for _, response := range []http.HandlerFunc{
			respond(401, `{"error":{"message":"bad Bearer `+testKey+` second-secret third-secret"}}`),
			respond(500, `{"odd":"`+strings.ReplaceAll(testKey, "/", `\/`)+`"}`),
			respond(500, `{"odd":"`+strings.ReplaceAll(testKey, "+", `\u002B`)+`"}`),
			respond(400, "?key="+url.QueryEscape(testKey)),
			respond(400, strings.Repeat("x", maxMessageLength-30)+testKey+strings.Repeat("x", 1<<20)),
			stream(`{"type":"error","error":{"message":"` + testKey + `"}}`),
		} {
			w := newWire(t, backend, response)
			said := ""
			w.OnRetry = func(err error, _ time.Duration) { said += err.Error() }
			failure := w.failure(t).Error()
			if said += failure; strings.Contains(said, "sk-test") || strings.Contains(said, "-secret") || !strings.Contains(said, redacted) || len(failure) > 1000 {
				t.Errorf("said %q", said)
			}
		}
		w := newWire(t, backend, respond(200, strings.NewReplacer("Looking.", testKey, "a.go", testKey).Replace(d.whole)))
		if reply := fmt.Sprint(w.reply(t)); strings.Contains(reply, "sk-test") {
			t.Errorf("replied %s", reply)
		}
	})
}

func TestAKeyInTheURLStaysOutOfErrors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	client, err := New("main", config.Backend{API: config.APIOpenAIChat, BaseURL: server.URL + "/v1?code=hunter2", Retries: new(0)})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Start("", nil).Next(t.Context()); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAMissingKeyIsNamed(t *testing.T) {
	t.Setenv("TEST_MODEL_KEY", " ")
	_, err := New("main", config.Backend{API: config.APIAnthropic, BaseURL: "http://127.0.0.1", APIKeyEnv: "TEST_MODEL_KEY"})
	equal(t, fmt.Sprint(err), `backend "main": the variable TEST_MODEL_KEY is empty or not set; set it where the worker runs`)
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	filler := []byte(strings.Repeat("x", 1<<20))
	w := newWire(t, dialects[0].backend(), func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(filler)
		}
	})
	if failure := w.failure(t); failure.Temporary() || !strings.Contains(failure.Error(), "larger than 64 MB") {
		t.Error(failure)
	}
}

func TestBaseURLsAsPeopleWriteThem(t *testing.T) {
	for _, test := range [][3]string{
		{config.APIAnthropic, "", "/v1/messages"},
		{config.APIAnthropic, "/v1/", "/v1/messages"},
		{config.APIOpenAIChat, "/v1/chat/completions", "/v1/chat/completions"},
		{config.APIOpenAIResponses, "/openai?api-version=1", "/openai/responses?api-version=1"},
	} {
		client, err := New("main", config.Backend{API: test[0], BaseURL: "https://example.com" + test[1]})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, client.url.String(), "https://example.com"+test[2])
	}
}

func TestProbe(t *testing.T) {
	for status, want := range map[int]string{200: "<nil>", 404: "<nil>", 401: "HTTP 401: [redacted]; " + fixKey} {
		w := newWire(t, dialects[0].backend(), respond(status, testKey))
		equal(t, fmt.Sprint(Probe(t.Context(), w.backend)), want)
		equal(t, w.requests[0].Method+" "+w.requests[0].URL.Path, "GET /v1/models")
	}
	absent := config.Backend{API: config.APICommand, Agent: config.Agent{Preset: "codex", Program: t.TempDir() + "/codex"}}
	if err := Probe(t.Context(), absent); err == nil || !strings.Contains(err.Error(), "agent.program") {
		t.Errorf("got %v", err)
	}
}
