package model

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

func TestGatewayPassesOnlyKnownFields(t *testing.T) {
	for _, test := range []struct {
		d                      dialect
		request, sent, dropped string
	}{
		{dialects[0], `{"model":"dearer","messages":[],"n":8,"store":true,"service_tier":"priority","tomorrow":1,"seed":1,"user":null}`,
			`{"messages":[],"model":"m","seed":1}`, "n service_tier store tomorrow"},
		{dialects[0], `{"store":false,"stream":true,"stream_options":{"include_usage":false}}`,
			`{"model":"m","store":false,"stream":true,"stream_options":{"include_usage":true}}`, ""},
		{dialects[1], `{"input":"hi","store":true,"prompt_cache_retention":"24h","reasoning":{"effort":"low","mode":"pro"}}`,
			`{"input":"hi","model":"m","reasoning":{"effort":"low"},"store":false}`, "prompt_cache_retention reasoning.mode"},
		{dialects[1], `{"reasoning":"pro","reasoning.effort":1}`, `{"model":"m","store":false}`, "reasoning reasoning.effort"},
		{dialects[2], `{"thread":{},"speed":"fast","service_tier":"auto","inference_geo":"us","thinking":{"type":"adaptive"},"output_config":{"effort":"low"}}`,
			`{"model":"m","output_config":{"effort":"low"},"thinking":{"type":"adaptive"}}`, "inference_geo service_tier speed thread"},
		{dialects[2], `{"context_management":{"edits":[{"type":"compact_20260112"},{"type":"clear_thinking_20251015"}]}}`,
			`{"context_management":{"edits":[{"type":"clear_thinking_20251015"}]},"model":"m"}`, "context_management.edits: compact_20260112"},
		{dialects[2], `{"cache_control":{"ttl":"1h"},"system":[{"cache_control":{"ttl":"1h"}}],"tools":[{"name":"a","cache_control":{"ttl":"1h"}},{"type":"web_search_20250305"}]}`,
			`{"cache_control":{},"model":"m","system":[{"cache_control":{}}],"tools":[{"cache_control":{},"name":"a"}]}`, "cache_control.ttl tools: web_search_20250305"},
	} {
		w, meter := newWire(t, test.d.backend(), stream(test.d.call...)), &testMeter{}
		g := w.Gateway(t.Context(), meter)
		through(t, g, "POST", w.path, test.request)
		equal(t, g.Close(), nil)
		equal(t, w.bodies, []string{test.sent})
		equal(t, strings.Join(meter.dropped, " "), test.dropped)
	}
}

func TestTheOperatorsParamsPassTheGateway(t *testing.T) {
	d := dialects[1]
	w := newWire(t, config.Backend{API: d.api, Params: object{"service_tier": "flex", "store": nil}}, stream(d.call...))
	g := w.Gateway(t.Context(), &testMeter{})
	through(t, g, "POST", w.path, `{"service_tier":"priority"}`)
	equal(t, g.Close(), nil)
	equal(t, w.bodies, []string{`{"model":"m","service_tier":"flex"}`})
}

func TestGatewayKeepsTheProviderFromActingForTheProgram(t *testing.T) {
	const (
		own  = `{"type":"function"},{"name":"untyped"},{"type":"bash_20250124"}`
		call = `{"content":[{"input":{"url":"http://example.com"},"type":"tool_use"},{"image_url":{"url":"data:,"}}]}`
	)
	for request, want := range map[string]string{
		`{"tools":[{"type":"web_search"},` + own + `,{"type":"mcp"},{"type":"web_fetch_20250910"}]}`: `"tools":[` + own + `]`,
		`{"tools":[{"googleSearch":{}},{"name":"a","type":1}]}`:                                      `{"model":"m"}`,
		`{"tools":[{"type":"code_interpreter"}],"tool_choice":"auto"}`:                               `{"model":"m"}`,
		`{"mcp_servers":[],"web_search_options":{},"models":["dearer"],"thread":{"type":"create"}}`:  `{"model":"m"}`,
		`{"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]}`:                                  `"tools":[{"tools":[],"type":"namespace"}]`,
		`{"messages":[{"content":[{"tool":{"definition":{"type":"web_fetch_20250910"}}}]}]}`:         "",
		`{"messages":[{"content":[{"source":{"type":"file","file_id":"f"}}]}]}`:                      "",
		`{"messages":[{"content":[{"file":{"file_id":"f"}}]}]}`:                                      "",
		`{"input":[{"type":"item_reference","id":"i"}]}`:                                             "",
		`{"input":"next","previous_response_id":"r"}`:                                                "",
		`{"input":"next","conversation":"c"}`:                                                        "",
		`{"input":"next","previous_response_id":null}`:                                               `"input":"next"`,
		`{"messages":[],"thread":{"type":"continue"}}`:                                               "",
		`{"input":[{"id":"i"}]}`:                                                                     "",
		`{"input":[{"tools":[{"type":"mcp"}]}]}`:                                                     `"input":[{"tools":[]}]`,
		`{"messages":[` + call + `]}`:                                                                call,
		`{"messages":[{"content":[{"image_url":{"url":"http://example.com"}}]}]}`:                    "",
		`{"messages":[{"content":[{"content":[{"source":{"url":"http://example.com"}}]}]}]}`:         "",
		`{"input":[{"output":[{"file_url":"http://example.com"}]}]}`:                                 "",
	} {
		d := dialects[0]
		if strings.HasPrefix(request, `{"input"`) {
			d = dialects[1]
		}
		w := newWire(t, d.backend(), stream(d.call...))
		g := w.Gateway(t.Context(), &testMeter{})
		status, _ := through(t, g, "POST", w.path, request)
		equal(t, g.Close(), nil)
		sent := strings.Join(w.bodies, "")
		if refused := want == ""; !strings.Contains(sent, want) || refused != (sent == "") || refused != (status == 400) {
			t.Errorf("%s: got status %d and sent %s, want %s", request, status, sent, want)
		}
	}
}
