package model

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coderunner/code-runner/internal/config"
)

// finished is a chat stream of half a file, which gives those finish reasons in turn.
func finished(reasons ...string) []string {
	events := []string{`{"choices":[{"delta":{"content":"def half("}}]}`}
	for _, reason := range reasons {
		events = append(events, `{"choices":[{"delta":{},"finish_reason":"`+reason+`"}]}`)
	}
	return append(events, "[DONE]")
}

func TestOnlyAKnownFinishReasonMakesAReplyWhole(t *testing.T) {
	chat, responses, anthropic := dialects[0], dialects[1], dialects[2]
	const half = `"output":[{"type":"message","status":"incomplete","content":[{"text":"def half("}]}]`
	for name, test := range map[string]struct {
		dialect
		events []string
		want   string
	}{
		"none given":          {chat, finished(), "whole"},
		"in capitals":         {chat, finished("STOP"), "whole"},
		"Baidu":               {chat, finished("null", "normal"), "whole"},
		"DeepSeek":            {chat, finished("insufficient_system_resource"), "broken"},
		"aborted":             {chat, finished("aborted"), "broken"},
		"a new one":           {chat, finished("sunspots"), "broken"},
		"a proxy adds a stop": {chat, finished("length", "stop"), "cut"},
		"behind a router":     {chat, []string{`{"choices":[{"delta":{"content":"x"},"finish_reason":"stop","native_finish_reason":"MAX_TOKENS"}]}`}, "cut"},
		"Anthropic, new":      {anthropic, []string{`{"type":"message","stop_reason":"sunspots"}`}, "broken"},
		"Anthropic, paused":   {anthropic, []string{`{"type":"message","stop_reason":"pause_turn","content":[{"type":"text","text":"x"}]}`}, "cut"},
		"Responses, new":      {responses, []string{`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"sunspots"}}}`}, "broken"},
		"Responses, dropped":  {responses, []string{`{"status":"cancelled"}`}, "broken"},
		"an unfinished item":  {responses, []string{`{"type":"response.completed","response":{` + half + `}}`}, "cut"},
		"an inner status":     {responses, []string{`{"type":"response.completed","response":{"status":"incomplete"}}`}, "cut"},
	} {
		backend := test.backend()
		backend.Retries = new(1)
		w := newWire(t, backend, stream(test.events...))
		reply, err := w.talk.Next(t.Context())
		got := map[bool]string{false: "whole", true: "cut"}[reply.Cut]
		if err != nil && w.count() == 2 && reply.Usage.Calls == 2 && strings.Contains(err.Error(), "stopped part-way") {
			got = "broken"
		} else if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAReplyAsLongAsItsCapIsCutWhateverTheServerSays(t *testing.T) {
	for limit, want := range map[int]bool{20: true, 21: false} {
		backend := config.Backend{API: config.APIOpenAIResponses, Params: object{"max_output_tokens": limit}}
		equal(t, newWire(t, backend, stream(dialects[1].call...)).reply(t).Cut, want)
	}
}

func TestARefusalKeepsItsOwnWords(t *testing.T) {
	chat, responses, anthropic := dialects[0], dialects[1], dialects[2]
	const filtered = `the reply stopped part-way, for the reason "content_filter"`
	for _, test := range []struct {
		dialect
		events []string
		want   string
	}{
		{anthropic, []string{`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"category":"cyber","explanation":"No ` + testKey + `."}}}`, `{"type":"message_stop"}`},
			"No [redacted]. (category: cyber)"},
		{chat, finished("content_filter"), filtered},
		{chat, deltas(`{"refusal":"I will "}`, `{"refusal":"not."}`), "I will not."},
		{responses, []string{`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`}, filtered},
		{responses, []string{`{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]}`}, "No."},
	} {
		w := newWire(t, test.backend(), stream(test.events...))
		reply := w.reply(t)
		equal(t, []any{reply.Refusal, reply.Cut, w.count()}, []any{test.want, true, 1})
	}
}

func TestAStreamThatStartsOverIsRetried(t *testing.T) {
	for _, d := range dialects[1:] {
		call := d.call
		if d.api == config.APIOpenAIResponses {
			call = slices.Concat([]string{`{"type":"response.created"}`}, call)
		}
		w := newWire(t, d.backend(), stream(slices.Concat(call[:3], call)...), stream(slices.Concat(call[:1], call)...))
		reply := w.reply(t)
		equal(t, []any{reply.Text, reply.Calls, reply.Usage.Calls, w.count()}, []any{looking.Text, looking.Calls, 2, 2})
	}
}

// pinging sends events, then pings for that long, and then the rest.
func pinging(events []string, ping string, span time.Duration, rest []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, framed(events...))
		for start := time.Now(); time.Since(start) < span && r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			_, _ = io.WriteString(w, ping)
			w.(http.Flusher).Flush()
		}
		if rest != nil {
			_, _ = io.WriteString(w, framed(rest...))
		}
	}
}

func TestAPingInsideAnOpenBlockIsProgress(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		call := d.call
		if d.api == config.APIOpenAIResponses {
			call = slices.Concat([]string{`{"type":"response.output_item.added","item":{"type":"message"}}`}, call)
		}
		backend := d.backend()
		backend.IdleTimeout, backend.Retries = 400*time.Millisecond, new(0)
		ping := d.keepAlive
		if d.api == config.APIOpenAIChat {
			ping = ": PROCESSING\n\n"
		}
		synctest.Test(t, func(t *testing.T) {
			equal(t, newPipedWire(t, backend, pinging(call[:2], ping, 500*time.Millisecond, call[2:])).reply(t), looking)
		})
	})
}

func TestAPingAfterABlockHasClosedIsNot(t *testing.T) {
	d := dialects[2]
	backend := d.backend()
	backend.IdleTimeout, backend.Retries = 50*time.Millisecond, new(0)
	closed := append(d.call[:3:3], `{"type":"content_block_stop","index":0}`)
	if failure := newWire(t, backend, pinging(closed, d.keepAlive, 10*time.Second, d.call[3:])).failure(t); !strings.Contains(failure.Error(), "no output for") {
		t.Error(failure)
	}
}

func TestAReplyThatStopsInsideABlockIsRetried(t *testing.T) {
	d := dialects[2]
	w := newWire(t, d.backend(), stream(append(d.call[:3:3], `{"type":"message_stop"}`)...), stream(d.call...))
	equal(t, w.reply(t).Calls, looking.Calls)
}

func TestPingsAloneCannotGoOnForEver(t *testing.T) {
	d := dialects[0]
	backend := d.backend()
	backend.IdleTimeout, backend.Retries, backend.Params = 30*time.Millisecond, new(0), object{"max_tokens": 5}
	reply, err := newWire(t, backend, pinging(d.call[:1], d.keepAlive, 20*time.Second, d.call[1:])).talk.Next(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no output for") || reply.Usage.OutputTokens > 1+5 {
		t.Errorf("got %v for %+v", err, reply.Usage)
	}
}
