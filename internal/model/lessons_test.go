package model

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

func TestARefusedOptionalFieldIsLeftOutFromThenOn(t *testing.T) {
	chat, responses, anthropic := dialects[0], dialects[1], dialects[2]
	for _, test := range []struct {
		dialect
		field, complaint string
	}{
		{responses, "include", `{"error":{"message":"Encrypted content is not supported with this model."}}`},
		{responses, "include", `{"error":{"message":"Not supported.","param":"include"}}`},
		{responses, "prompt_cache_key", `{"error":{"message":"Unknown parameter: 'prompt_cache_key'."}}`},
		{chat, "stream_options", `{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}`},
		{anthropic, "cache_control", `{"error":{"message":"system.0.cache_control: Extra inputs are not permitted"}}`},
	} {
		backend := test.backend()
		backend.Retries = new(0)
		w := newWire(t, backend, respond(400, test.complaint), stream(test.call...))
		equal(t, w.reply(t), looking)
		w.talk = w.Start("Be brief.", nil)
		w.talk.Say("Again.")
		w.reply(t)
		for n, body := range w.bodies {
			if strings.Contains(body, `"`+test.field+`":`) != (n == 0) {
				t.Errorf("%s: request %d is %s", test.field, n, body)
			}
		}

		backend.Params = object{test.field: "mine"}
		w = newWire(t, backend, respond(400, test.complaint))
		equal(t, []any{w.failure(t).kind, w.count()}, []any{invalid, 1})
	}
}

func TestAnotherComplaintChangesNothing(t *testing.T) {
	w := newWire(t, dialects[1].backend(), respond(400, `{"error":{"message":"The input must include a message."}}`))
	equal(t, []any{w.failure(t).kind, w.count()}, []any{invalid, 1})
}

func TestReasoningThatIsNotEncryptedIsNotSentBack(t *testing.T) {
	w := newWire(t, dialects[1].backend(), respond(400, `{"error":{"param":"include","message":"No."}}`),
		stream(`{"status":"completed","output":[{"type":"reasoning","id":"rs_1"},{"type":"message","content":"x"}]}`))
	w.reply(t)
	equal[any](t, w.replayed(t), parse(t, `[{"type":"message","content":"x"}]`))
}

func TestTheOutputCapFitsTheModel(t *testing.T) {
	d := dialects[2]
	answer := stream(d.call...)
	thought := stream(`{"type":"message","stop_reason":"max_tokens","content":[{"type":"thinking","thinking":"Hm"}],"usage":{"input_tokens":9,"output_tokens":9}}`)
	ceiling := respond(400, `{"error":{"message":"max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens"}}`)
	tooLarge := respond(400, `{"error":{"message":"This model's maximum context length is 16384 tokens. However, you requested 32000 output tokens"}}`)
	for name, test := range map[string]struct {
		params    object
		responses []http.HandlerFunc
		caps      []any // in two calls
	}{
		"all thinking":         {nil, []http.HandlerFunc{thought, answer}, []any{32000.0, 64000.0, 64000.0}},
		"thinking without end": {nil, []http.HandlerFunc{thought}, []any{32000.0, 64000.0, 128000.0, 128000.0}},
		"cut in a call":        {nil, []http.HandlerFunc{stream(d.cut...), answer}, []any{32000.0, 64000.0}},
		"an older model":       {nil, []http.HandlerFunc{ceiling, thought}, []any{32000.0, 8192.0, 8192.0}},
		"a small window":       {nil, []http.HandlerFunc{tooLarge, tooLarge, answer}, []any{32000.0, 16000.0, 8000.0, 8000.0}},
		"no cap will do":       {nil, []http.HandlerFunc{tooLarge}, []any{32000.0, 16000.0, 8000.0, 4000.0, 4000.0}},
		"the user's own":       {object{"max_tokens": 99}, []http.HandlerFunc{thought}, []any{99.0, 99.0}},
	} {
		w := newWire(t, config.Backend{API: d.api, Params: test.params}, test.responses...)
		first, _ := w.talk.Next(t.Context())
		_, _ = w.talk.Next(t.Context())
		var caps []any
		for n := range w.count() {
			caps = append(caps, w.sent(t, n)["max_tokens"])
		}
		t.Run(name, func(t *testing.T) { equal(t, caps, test.caps) })
		if name == "all thinking" {
			equal(t, []any{first.Text, first.Usage.TotalTokens}, []any{looking.Text, int64(18 + 120)})
		}
	}
}

func TestAChatUserTurnAlwaysFollowsAReply(t *testing.T) {
	w := newWire(t, dialects[0].backend(), stream(deltas(`{"reasoning_content":"Hm.","tool_calls":[{"id":"c1","function":{"name":"f"}}]}`)...))
	w.reply(t)
	w.talk.Answer([]Result{{CallID: "c1", Text: "x"}})
	w.talk.Say("Next round.")
	w.talk.Say("And more.")
	var roles []any
	for _, message := range w.replayed(t) {
		roles = append(roles, message.(object)["role"])
	}
	equal(t, roles, []any{"assistant", "tool", "assistant", "user", "assistant", "user"})
	equal(t, w.replayed(t)[2], parse(t, `{"role":"assistant","content":"Noted.","reasoning_content":""}`))
}

func TestClaudeOverChatGetsCacheMarkers(t *testing.T) {
	for model, want := range map[string][]int{"anthropic/claude-sonnet-4.6": {2, 3, 3}, "openai/gpt-5": {0, 0, 0}} {
		w := newWire(t, dialects[0].backend(), stream(dialects[0].call...))
		w.backend.Model = model
		client, err := New("main", w.backend)
		if err != nil {
			t.Fatal(err)
		}
		w.talk.client = client
		var markers []int
		for n := range want {
			w.reply(t)
			w.talk.Answer([]Result{{CallID: "c1", Text: "x"}})
			markers = append(markers, strings.Count(w.bodies[n], `"cache_control":{"type":"ephemeral"}`))
		}
		equal(t, markers, want)
	}
}

func TestAGatewayLeavesOutARefusedOptionalField(t *testing.T) {
	for i, field := range []string{"stream_options", "include"} {
		d := dialects[i]
		w := newWire(t, d.backend(), respond(400, `{"error":{"message":"No.","param":"`+field+`"}}`), stream(d.call...))
		g := w.Gateway(t.Context(), &testMeter{})
		status, _ := through(t, g, "POST", w.path, `{"stream":true,"include":["reasoning.encrypted_content"]}`)
		equal(t, []any{status, g.Close(), w.sent(t, 0)[field] != nil, w.sent(t, 1)[field]}, []any{200, nil, true, nil})
	}
}
