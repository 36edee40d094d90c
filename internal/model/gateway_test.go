package model

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
)

type testMeter struct {
	refusal error
	replies []Reply
	dropped []string
}

func (m *testMeter) Admit(int64) error           { return m.refusal }
func (m *testMeter) Record(reply Reply, _ error) { m.replies = append(m.replies, reply) }
func (m *testMeter) Dropped(names []string)      { m.dropped = append(m.dropped, names...) }

// ask makes a request as a program in the sandbox would. path follows the base URL.
func ask(t *testing.T, g *Gateway, method, path, body string, header ...string) *http.Response {
	t.Helper()
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return g.Dial(ctx) },
	}}
	request, err := http.NewRequestWithContext(t.Context(), method, g.BaseURL(1)+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("X-Program", "its own")
	for i := 0; i < len(header); i += 2 {
		request.Header.Add(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// through is ask for a test that wants the whole answer.
func through(t *testing.T, g *Gateway, method, path, body string, header ...string) (status int, text string) {
	t.Helper()
	response := ask(t, g, method, path, body, header...)
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func TestGatewayAddsTheKeyAndMeters(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		w, meter := newWire(t, d.backend(), respond(503, ""), stream(d.call...)), &testMeter{}
		g := w.Gateway(t.Context(), meter)
		status, text := through(t, g, "POST", w.path, `{"model":"dearer","stream":true,"background":true,"tools":[{"name":"a","maximum":9007199254740993}]}`)
		equal(t, g.Close(), nil)
		equal(t, status, 200)
		equal(t, text, framed(d.call...))
		equal(t, meter.replies, []Reply{looking})
		equal(t, strings.TrimPrefix(w.requests[1].Header.Get(d.keyHeader), "Bearer "), testKey)
		equal(t, w.requests[1].Header.Get("X-Program"), "")
		equal(t, w.sent(t, 1)["model"], "m")
		equal(t, w.sent(t, 1)["background"], nil)
		equal(t, strings.Contains(w.bodies[1], "9007199254740993"), true)
	})
}

func TestGatewayServesOneEndpoint(t *testing.T) {
	w := newWire(t, dialects[0].backend(), stream(dialects[0].call...))
	g := w.Gateway(t.Context(), &testMeter{})
	for _, request := range [][3]string{
		{"GET", "/chat/completions", "{}"}, {"POST", "/files", "{}"}, {"POST", "/chat/completions/../../keys", "{}"}, {"POST", "/chat/completions", "null"},
	} {
		if status, _ := through(t, g, request[0], request[1], request[2]); status < 400 {
			t.Errorf("%v gave %d", request, status)
		}
	}
	equal(t, g.Close(), nil)
	equal(t, w.count(), 0)
	if _, err := g.Dial(t.Context()); err == nil {
		t.Error("a closed gateway took a connection")
	}
}

func TestGatewayStopsAtTheBudget(t *testing.T) {
	w, meter := newWire(t, dialects[0].backend(), stream(dialects[0].call...)), &testMeter{refusal: errors.New("spent")}
	g := w.Gateway(t.Context(), meter)
	status, _ := through(t, g, "POST", w.path, "{}")
	if err := g.Close(); status != 400 || !errors.Is(err, meter.refusal) || w.count() != 0 {
		t.Errorf("status %d, error %v, %d requests", status, err, w.count())
	}
}

func TestGatewayHidesAQuotedKey(t *testing.T) {
	d := dialects[0]
	w := newWire(t, d.backend(), respond(200, strings.Replace(d.whole, "Looking.", testKey, 1)), respond(401, "bad key "+testKey))
	g := w.Gateway(t.Context(), &testMeter{})
	for range 2 {
		if _, text := through(t, g, "POST", w.path, "{}"); strings.Contains(text, "sk-test") || !strings.Contains(text, redacted) {
			t.Errorf("the program was told %s", text)
		}
	}
	if failure := new(Error); !errors.As(g.Close(), &failure) {
		t.Error("Close did not report the refused key")
	}
}

func TestGatewayPassesAnthropicsHeadersWithTheirFields(t *testing.T) {
	d := dialects[2]
	backend := config.Backend{API: d.api, Headers: map[string]string{"anthropic-beta": "ours-1, both-1"}}
	w, meter := newWire(t, backend, stream(d.call...)), &testMeter{}
	g := w.Gateway(t.Context(), meter)
	through(t, g, "POST", w.path+"?beta=true&key=other", `{"context_management":{"edits":[]}}`, "Anthropic-Version", "2030-01-01",
		"Anthropic-Beta", "both-1,context-management-2025-06-27", "Anthropic-Beta", "context-1m-2025-08-07,new-1", "Anthropic-Workspace-Id", "other")
	equal(t, g.Close(), nil)
	sent := w.requests[0]
	equal(t, sent.URL.RawQuery, "beta=true")
	equal(t, sent.Header["Anthropic-Beta"], []string{"ours-1,both-1,context-management-2025-06-27,new-1"})
	equal(t, sent.Header.Get("Anthropic-Version"), "2030-01-01")
	equal(t, sent.Header.Get("Anthropic-Workspace-Id"), "")
	equal(t, w.bodies[0], `{"context_management":{"edits":[]},"model":"m"}`)
	equal(t, meter.dropped, []string{"anthropic-beta: context-1m-2025-08-07"})
}

func TestGatewayPassesCodexsHeaderWithItsShapeOfRequest(t *testing.T) {
	const (
		header = "X-Openai-Internal-Codex-Responses-Lite"
		fields = `"input":[{"tools":[{"type":"custom"}],"type":"additional_tools"}],"model":"m","store":false,"tool_choice":"required"`
	)
	d := dialects[1]
	w := newWire(t, d.backend(), stream(d.call...))
	g := w.Gateway(t.Context(), &testMeter{})
	through(t, g, "POST", w.path+"?beta=true", "{"+fields+"}", header, "true", "Anthropic-Beta", "new-1")
	equal(t, g.Close(), nil)
	sent := w.requests[0]
	equal(t, []string{sent.Header.Get(header), sent.Header.Get("Anthropic-Beta"), sent.URL.RawQuery}, []string{"true", "", ""})
	equal(t, w.bodies[0], "{"+fields+"}")
}

func TestGatewayKeepsTheOperatorsHeaders(t *testing.T) {
	d := dialects[2]
	backend := config.Backend{API: d.api, Headers: map[string]string{"anthropic-version": "2024-01-01", "anthropic-beta": "context-1m-2025-08-07"}}
	w, meter := newWire(t, backend, stream(d.call...)), &testMeter{}
	g := w.Gateway(t.Context(), meter)
	through(t, g, "POST", w.path, `{}`, "Anthropic-Version", "2030-01-01", "Anthropic-Beta", "context-1m-2025-08-07")
	equal(t, g.Close(), nil)
	equal(t, w.requests[0].Header.Get("Anthropic-Version"), "2024-01-01")
	equal(t, w.requests[0].Header.Get("Anthropic-Beta"), "context-1m-2025-08-07")
	equal(t, meter.dropped, nil)
}

func TestGatewayPassesOnAServersError(t *testing.T) {
	const body = `{"type":"error","error":{"type":"its_own","message":"no, ` + testKey + `"}}`
	for _, status := range []int{400, 401, 429, 529} {
		w := newWire(t, dialects[2].backend(), respond(status, body, "Content-Type", "application/json", "Retry-After", "7",
			"X-Should-Retry", "false", "Request-Id", testKey, "Anthropic-Ratelimit-Requests-Remaining", "0", "Set-Cookie", "session=1"))
		g := w.Gateway(t.Context(), &testMeter{})
		response := ask(t, g, "POST", w.path, "{}")
		text, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		equal(t, g.Close() != nil, true)
		equal(t, response.StatusCode, status)
		equal(t, string(text), strings.Replace(body, testKey, redacted, 1))
		response.Header.Del("Date")
		response.Header.Del("Content-Length")
		equal(t, response.Header, http.Header{"Content-Type": {"application/json"}, "Retry-After": {"7"},
			"X-Should-Retry": {"false"}, "Request-Id": {redacted}, "Anthropic-Ratelimit-Requests-Remaining": {"0"}})
	}
}

func TestAProgramsRetriesAreBounded(t *testing.T) {
	backend := config.Backend{API: config.APIOpenAIChat, Retries: new(2)}
	w := newWire(t, backend, respond(503, "busy"))
	g := w.Gateway(t.Context(), &testMeter{})
	for range maxFailedCalls {
		status, _ := through(t, g, "POST", w.path, "{}")
		equal(t, status, 503)
	}
	status, text := through(t, g, "POST", w.path, "{}")
	equal(t, status, 400)
	equal(t, strings.Contains(text, "busy"), true)
	equal(t, w.count(), 2+maxFailedCalls)
	if failure, ok := errors.AsType[*Error](g.Close()); !ok || !failure.Temporary() {
		t.Errorf("Close gave %v, want the server's failure", failure)
	}
}

func TestAGoodReplyRenewsTheRetries(t *testing.T) {
	d := dialects[0]
	w := newWire(t, d.backend(), respond(400, "no"), stream(d.call...), respond(503, "busy"), stream(d.call...))
	g := w.Gateway(t.Context(), &testMeter{})
	for _, want := range []int{400, 200, 200} {
		status, _ := through(t, g, "POST", w.path, "{}")
		equal(t, status, want)
	}
	equal(t, g.Close(), nil)
}

func TestGatewayHidesAKeyAtTheCutOfALongError(t *testing.T) {
	w := newWire(t, dialects[0].backend(), respond(400, strings.Repeat(".", maxErrorBytes-20)+testKey))
	g := w.Gateway(t.Context(), &testMeter{})
	_, text := through(t, g, "POST", w.path, "{}")
	equal(t, strings.TrimLeft(text, "."), "")
	equal(t, g.Close() != nil, true)
}

func TestGatewayStillRetriesAfterALastingFailure(t *testing.T) {
	d := dialects[1]
	w := newWire(t, d.backend(), respond(400, `{"error":{"code":"context_length_exceeded"}}`), respond(429, ""), stream(d.call...))
	g := w.Gateway(t.Context(), &testMeter{})
	through(t, g, "POST", w.path, `{}`)
	status, _ := through(t, g, "POST", w.path, `{}`)
	equal(t, []any{status, g.Close()}, []any{200, nil})
}
