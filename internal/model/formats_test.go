package model

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
)

// deltas is a chat stream of those deltas, which ends with "stop" and reports no usage.
func deltas(each ...string) (events []string) {
	for _, delta := range each {
		events = append(events, `{"error":null,"choices":[{"delta":`+delta+`}]}`)
	}
	return append(events, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`)
}

func TestChatCallsAsServersMangleThem(t *testing.T) {
	const a, b = `"function":{"name":"f","arguments":"{\"n\":1}"}`, `"function":{"name":"f","arguments":"{\"n\":2}"}`
	const start, end = `"function":{"name":"f","arguments":"{\"n\":"}`, `"function":{"arguments":"1}"}`
	one, two := []string{`f{"n":1}`}, []string{`f{"n":1}`, `f{"n":2}`}
	for name, test := range map[string]struct{ fragments, want []string }{
		"no id or index":        {[]string{`{` + a + `},{` + b + `}`}, two},
		"no index, in pieces":   {[]string{`{"id":"x",` + start + `}`, `{` + end + `}`, `{"id":"y",` + b + `}`}, two},
		"one index for all":     {[]string{`{"index":0,"id":"x",` + a + `}`, `{"index":0,"id":"y",` + b + `}`}, two},
		"one id for all":        {[]string{`{"index":0,"id":"x",` + a + `},{"index":1,"id":"x",` + b + `}`}, two},
		"interleaved":           {[]string{`{"index":3,` + start + `}`, `{"index":7,` + b + `}`, `{"index":3,` + end + `}`}, two},
		"a new id each time":    {[]string{`{"index":0,"id":"x",` + start + `}`, `{"index":0,"id":"y",` + end + `}`}, one},
		"the name repeated":     {[]string{`{"index":0,` + start + `}`, `{"index":0,"function":{"name":"f","arguments":"1}"}}`}, one},
		"arguments as object":   {[]string{`{"function":{"name":"f","arguments":{"n":1}}}`}, one},
		"null, then arguments":  {[]string{`{"index":0,"function":{"name":"f","arguments":null}}`, `{"index":0,"function":{"name":null,"arguments":"{\"n\":1}"}}`}, one},
		"an empty call":         {[]string{`{"index":0},{"index":1,` + a + `}`}, one},
		"bad JSON is passed on": {[]string{`{"function":{"name":"f","arguments":"{n:"}}`}, []string{"f{n:"}},
	} {
		t.Run(name, func(t *testing.T) {
			var each, got []string
			for _, fragment := range test.fragments {
				each = append(each, `{"tool_calls":[`+fragment+`]}`)
			}
			w := newWire(t, dialects[0].backend(), stream(deltas(each...)...))
			ids := map[any]bool{"": true}
			for i, call := range w.reply(t).Calls {
				got = append(got, call.Name+call.Arguments)
				replay := w.replayed(t)[0].(object)["tool_calls"].([]any)[i].(object)
				if ids[call.ID] || replay["id"] != call.ID || replay["type"] != "function" {
					t.Errorf("call %q is replayed as %v", call.ID, replay)
				}
				ids[call.ID] = true
			}
			equal(t, got, test.want)
		})
	}
}

func TestChatOddities(t *testing.T) {
	reply := func(events ...string) Reply { return newWire(t, dialects[0].backend(), stream(events...)).reply(t) }

	equal(t, reply(deltas(`{"function_call":{"name":"f","arguments":"{}"}}`)...).Calls[0].Name, "f")
	equal(t, reply(deltas(`{"content":[{"type":"text","text":"In "}]}`, `{"content":"parts."}`)...).Text, "In parts.")

	repeated := reply(`{"id":"a","choices":[{"delta":{"content":"x"},"finish_reason":"length"}],"usage":{"prompt_tokens":9,"completion_tokens":1}}`,
		`{"id":"b","choices":[{"delta":{},"finish_reason":""}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`)
	if !repeated.Cut || repeated.Usage.TotalTokens != 11 || repeated.Usage.Estimated {
		t.Errorf("a later chunk spoilt the finish reason or the usage: %+v", repeated)
	}
	if usage := reply(deltas(`{"content":"twelve bytes"}`)...).Usage; !usage.Estimated || usage.OutputTokens != 3 || usage.InputTokens < 10 {
		t.Errorf("unreported usage became %+v", usage)
	}
}

func TestChatReasoningGoesBackUnderItsOwnName(t *testing.T) {
	w := newWire(t, dialects[0].backend(), stream(deltas(
		`{"reasoning_content":"a","reasoning":"c","reasoning_details":[{"type":"reasoning.text","index":0,"text":"e"}],"thinking_blocks":[{"type":"thinking","thinking":"g"}]}`,
		`{"reasoning_content":"b","reasoning":"d","reasoning_details":[{"type":"reasoning.text","index":0,"text":"f"},{"type":"reasoning.text","index":0,"signature":"s"},{"type":"reasoning.encrypted","data":"z"}]}`,
		`{"reasoning":null,"thinking_blocks":[{"type":"thinking","thinking":"g","signature":"t"},{"type":"thinking","thinking":"h"}]}`,
		`{"tool_calls":[{"id":"c1","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"u"}}}]}`)...))
	equal(t, w.reply(t).Text, "")
	equal(t, w.replayed(t)[0], parse(t, `{"role":"assistant","content":null,"reasoning_content":"ab","reasoning":"cd",
		"reasoning_details":[{"type":"reasoning.text","index":0,"text":"ef","signature":"s"},{"type":"reasoning.encrypted","data":"z"}],
		"thinking_blocks":[{"type":"thinking","thinking":"g","signature":"t"},{"type":"thinking","thinking":"h"}],
		"tool_calls":[{"id":"c1","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"u"}}}]}`))
}

func TestOnlyOpenAIGetsAChatCacheKey(t *testing.T) {
	for host, want := range map[string]bool{"api.openai.com": true, "example.com": false} {
		client, err := New("main", config.Backend{API: config.APIOpenAIChat, BaseURL: "https://" + host + "/v1"})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, client.format.request(client.Start("", nil))["prompt_cache_key"] != nil, want)
	}
}

func TestResponsesReplaysEveryItemAsItWasWhenDone(t *testing.T) {
	reasoning := `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"whole"}`
	message := `{"type":"message","id":"msg_1","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Hm."}]}`
	done := func(item string) string { return `{"type":"response.output_item.done","item":` + item + `}` }
	w := newWire(t, dialects[1].backend(), stream(
		`{"type":"response.output_item.added","item":{"type":"reasoning","id":"rs_1","encrypted_content":"wh"}}`,
		done(reasoning), done(message), done(`{"type":"reasoning","id":"rs_2"}`), `{"type":"response.incomplete","response":{}}`))
	w.reply(t)
	equal[any](t, w.replayed(t), parse(t, "["+reasoning+","+message+"]"))
	body := w.sent(t, 0)
	equal(t, []any{body["store"], body["include"], body["prompt_cache_key"]}, []any{false, []any{"reasoning.encrypted_content"}, w.talk.id})
}

func TestAnthropicReplaysThinkingInOrder(t *testing.T) {
	w := newWire(t, dialects[2].backend(), stream(
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s1"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"z"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"thinking_delta","thinking":"Hm."}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"signature_delta","signature":"s2"}}`,
		`{"type":"content_block_start","index":3,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_start","index":4,"content_block":{"type":"tool_use","id":"c1","name":"f","input":{}}}`,
		`{"type":"content_block_start","index":5,"content_block":{"type":"tool_use","id":"c2","name":"f","input":{}}}`,
		`{"type":"content_block_stop","index":5}`, `{"type":"message_stop"}`))
	w.reply(t)
	w.talk.Answer([]Result{{CallID: "c1", Text: "yes"}, {CallID: "c2", Text: "no", Failed: true}})
	equal[any](t, w.replayed(t), parse(t, `[{"role":"assistant","content":[
		{"type":"thinking","thinking":"","signature":"s1"},{"type":"redacted_thinking","data":"z"},{"type":"thinking","thinking":"Hm.","signature":"s2"},
		{"type":"tool_use","id":"c1","name":"f","input":{}},{"type":"tool_use","id":"c2","name":"f","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"yes","is_error":false},
		{"type":"tool_result","tool_use_id":"c2","content":"no","is_error":true,"cache_control":{"type":"ephemeral"}}]}]`))
}

func TestNoAnthropicTurnEndsInThinking(t *testing.T) {
	const signed, redacted = `{"type":"thinking","thinking":"Hm.","signature":"s"}`, `{"type":"redacted_thinking","data":"z"}`
	for _, test := range []struct{ stop, content, kept string }{
		{"end_turn", signed + `,{"type":"text","text":"\n"}`, signed},
		{"end_turn", redacted, redacted},
		{"max_tokens", signed + `,{"type":"thinking","thinking":"And"}`, signed},
	} {
		w := newWire(t, dialects[2].backend(), stream(`{"type":"message","stop_reason":"`+test.stop+`","content":[`+test.content+`]}`))
		equal(t, w.reply(t).Text, "")
		equal[any](t, w.replayed(t), parse(t, `[{"role":"assistant","content":[`+test.kept+`,{"type":"text","text":"(no reply)"}]}]`))
	}
}

func TestAnthropicCacheMarkersStayWithinTheLimitOfFour(t *testing.T) {
	w := newWire(t, dialects[2].backend(), stream(dialects[2].call...))
	for n, want := range []int{2, 3, 3, 3, 3} {
		w.reply(t)
		w.talk.Answer([]Result{{CallID: "c1", Text: "x"}})
		equal(t, strings.Count(w.bodies[n], "cache_control"), want)
	}
}

// Whatever a server sends, decoding ends, and what it leaves in the history can be sent back.
func FuzzDecoders(f *testing.F) {
	for _, d := range dialects {
		f.Add(framed(d.call...))
		f.Add(framed(d.cut...))
		f.Add(d.whole)
	}
	f.Add(framed(deltas(`{"reasoning_details":[null,{"index":{}},{"index":{}}]}`)...))
	f.Fuzz(func(t *testing.T, body string) {
		for _, format := range []format{chat{}, responses{}, anthropic{}} {
			decoder := format.decoder()
			_ = readEvents(strings.NewReader(body), func(data []byte) error {
				if data == nil {
					return nil
				}
				_, err := decoder.event(data)
				return err
			})
			got := decoder.result()
			if _, err := new(Client).encode(object{"items": got.items}); err != nil {
				t.Errorf("%T: %v", format, err)
			}
			for _, call := range got.reply.Calls {
				if call.ID == "" {
					t.Errorf("%T: a call has no id", format)
				}
			}
		}
	})
}
