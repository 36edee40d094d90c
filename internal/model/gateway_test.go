package model

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

type testMeter struct {
	refusal error
	replies []Reply
}

func (m *testMeter) Admit(int64) error           { return m.refusal }
func (m *testMeter) Record(reply Reply, _ error) { m.replies = append(m.replies, reply) }

// through makes a request as a program in the sandbox would. path follows the base URL.
func through(t *testing.T, g *Gateway, method, path, body string) (status int, text string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return g.Dial(ctx) },
	}}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), method, g.BaseURL(1)+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("X-Program", "its own")
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func TestGatewayAddsTheKeyAndMeters(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		w, meter := newWire(t, d.backend(), respond(503, ""), stream(d.call...)), &testMeter{}
		g := w.Gateway(t.Context(), meter)
		status, text := through(t, g, "POST", w.path, `{"model":"dearer","stream":true,"background":true,"seed":9007199254740993}`)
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

func TestGatewayKeepsTheProviderFromActingForTheProgram(t *testing.T) {
	const (
		own  = `{"type":"function"},{"name":"untyped"},{"type":"bash_20250124"}`
		call = `{"content":[{"input":{"url":"http://example.com"},"type":"tool_use"},{"image_url":{"url":"data:,"}}]}`
	)
	for request, want := range map[string]string{
		`{"tools":[{"type":"web_search"},` + own + `,{"type":"mcp"},{"type":"web_fetch_20250910"}]}`: `"tools":[` + own + `]`,
		`{"tools":[{"type":"code_interpreter"}],"tool_choice":"auto"}`:                               `{"model":"m"}`,
		`{"mcp_servers":[],"web_search_options":{},"models":["dearer"],"previous_response_id":"r"}`:  `{"model":"m"}`,
		`{"input":[{"tools":[{"type":"mcp"}]}]}`:                                                     `"input":[{"tools":[]}]`,
		`{"messages":[` + call + `]}`:                                                                call,
		`{"messages":[{"content":[{"image_url":{"url":"http://example.com"}}]}]}`:                    "",
		`{"messages":[{"content":[{"content":[{"source":{"url":"http://example.com"}}]}]}]}`:         "",
		`{"input":[{"output":[{"file_url":"http://example.com"}]}]}`:                                 "",
	} {
		w := newWire(t, dialects[0].backend(), stream(dialects[0].call...))
		g := w.Gateway(t.Context(), &testMeter{})
		status, _ := through(t, g, "POST", w.path, request)
		equal(t, g.Close(), nil)
		sent := strings.Join(w.bodies, "")
		if refused := want == ""; !strings.Contains(sent, want) || refused != (sent == "") || refused != (status == 400) {
			t.Errorf("%s: got status %d and sent %s, want %s", request, status, sent, want)
		}
	}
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
