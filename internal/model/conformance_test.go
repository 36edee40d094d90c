package model

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

var looking = Reply{
	Text: "Looking.", Calls: []Call{{ID: "c1", Name: "read_file", Arguments: `{"path":"a.go"}`}},
	Usage: proto.Usage{Calls: 1, InputTokens: 100, OutputTokens: 20, CacheReadTokens: 60, CacheWriteTokens: 10, TotalTokens: 120},
}

func TestRepliesReadTheSameHoweverTheyAreFramed(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		events := framed(d.call...)
		for name, body := range map[string]string{
			"stream":         events,
			"whole":          d.whole,
			"CRLF and BOM":   "\ufeff" + strings.ReplaceAll(events, "\n", "\r\n"),
			"keep-alives":    d.keepAlive + strings.ReplaceAll(events, "\n\n", "\n\n: ping\n\nevent: x\n"),
			"no blank lines": strings.TrimSpace(strings.ReplaceAll(events, "\n\n", "\n")),
			"split data":     strings.ReplaceAll(events, "data: {", "data:{\ndata:"),
		} {
			t.Run(name, func(t *testing.T) {
				w := newWire(t, d.backend(), respond(200, body))
				equal(t, w.reply(t), looking)
				equal(t, w.requests[0].URL.Path, d.path)
				equal(t, strings.TrimPrefix(w.requests[0].Header.Get(d.keyHeader), "Bearer "), testKey)
			})
		}
	})
}

func TestAReplyEndsAtItsClosingEventThoughTheServerStaysOn(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		w := newWire(t, d.backend(), func(w http.ResponseWriter, r *http.Request) {
			stream(d.call...)(w, r)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		equal(t, w.reply(t), looking)
	})
}

func TestHistoryIsAppendOnly(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		w := newWire(t, d.backend(), stream(d.call...))
		var before object
		for n := range 4 {
			w.reply(t)
			w.talk.Answer([]Result{{CallID: "c1", Text: "package a"}})
			body := parse(t, strings.ReplaceAll(w.bodies[n], `"cache_control":{"type":"ephemeral"},`, "")).(object)
			if n > 0 {
				equal(t, history(body)[:len(history(before))], history(before))
				for _, field := range []string{"system", "instructions", "tools", "prompt_cache_key"} {
					equal(t, body[field], before[field])
				}
				result, _ := json.Marshal(history(body)[len(history(body))-1])
				if !strings.Contains(string(result), `"c1"`) || !strings.Contains(string(result), "package a") {
					t.Errorf("the last item is not the call's result: %s", result)
				}
			}
			before = body
		}
	})
}

func TestACutReplyIsMarkedAndItsBrokenArgumentsAreNotReplayed(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		w := newWire(t, d.backend(), stream(d.cut...))
		reply := w.reply(t)
		equal(t, reply.Cut, true)
		equal(t, reply.Calls[0].Arguments, `{"pa`)
		replay, _ := json.Marshal(w.replayed(t))
		if strings.Contains(string(replay), `\"pa`) || !strings.Contains(string(replay), "{}") {
			t.Errorf("replayed %s", replay)
		}
	})
}

func TestPassingFailuresAreRetriedWithTheSameRequest(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for name, failure := range map[string]http.HandlerFunc{
			"429": respond(429, "{}"), "408": respond(408, ""), "409": respond(409, ""), "502": respond(502, "<html>"), "529": respond(529, ""),
			"told to retry":      respond(400, "", "X-Should-Retry", "true"),
			"error in a stream":  stream(d.call[0], d.rateLimited),
			"no closing event":   stream(d.call[:3]...),
			"cut mid-line":       respond(200, "data: "+d.call[0][:20]),
			"empty":              respond(200, ""),
			"dropped connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		} {
			t.Run(name, func(t *testing.T) {
				w := newWire(t, d.backend(), failure, stream(d.call...))
				equal(t, w.reply(t).Calls, looking.Calls)
				equal(t, w.count(), 2)
				equal(t, w.sent(t, 1), w.sent(t, 0))
			})
		}
	})
}

func TestKeepAlivesAloneRunIntoTheIdleTimeout(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		backend := d.backend()
		backend.IdleTimeout, backend.Retries = 50*time.Millisecond, new(1)
		w := newWire(t, backend, func(w http.ResponseWriter, r *http.Request) {
			for tick := time.Tick(time.Millisecond); r.Context().Err() == nil; <-tick {
				_, _ = io.WriteString(w, d.keepAlive)
				w.(http.Flusher).Flush()
			}
		})
		if failure := w.failure(t); !failure.Temporary() || !strings.Contains(failure.Error(), "no output for 50ms (tried 2 times)") {
			t.Error(failure)
		}
	})
}

func TestCancellingGivesTheCause(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		ctx, cancel := context.WithCancelCause(t.Context())
		cause := errors.New("shutting down")
		w := newWire(t, d.backend(), func(_ http.ResponseWriter, r *http.Request) {
			cancel(cause)
			<-r.Context().Done()
		})
		if _, err := w.talk.Next(ctx); !errors.Is(err, cause) {
			t.Errorf("got %v", err)
		}
	})
}

func TestHeadersParamsAndPrices(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		t.Setenv("TEST_TEAM", "blue")
		backend := d.backend()
		backend.Headers = map[string]string{"X-Caller-Skill": "runner-${TEST_TEAM}"}
		backend.Params = object{"temperature": 0, "stream": false, "include": nil, "max_tokens": 99}
		backend.Price = &config.Price{Input: 10, Output: 50, CacheRead: new(1.0)}
		w := newWire(t, backend, respond(200, d.whole))
		equal(t, math.Round(w.reply(t).Usage.CostUSD*1e6), 30*10+60*1+10*12.5+20*50)
		equal(t, w.requests[0].Header.Get("X-Caller-Skill"), "runner-blue")
		body := w.sent(t, 0)
		equal(t, []any{body["model"], body["temperature"], body["max_tokens"]}, []any{"m", 0.0, 99.0})
		if strings.Contains(w.bodies[0], "include") {
			t.Errorf("a removed field, or stream_options, is in %s", w.bodies[0])
		}
	})
}

func TestNoSamplingParameterOrCapIsSentUnasked(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		w := newWire(t, d.backend(), stream(d.call...))
		w.reply(t)
		for _, field := range []string{"temperature", "top_p", "tool_choice", "stop", "max_tokens", "max_completion_tokens", "max_output_tokens"} {
			if _, sent := w.sent(t, 0)[field]; sent != (field == "max_tokens" && d.api == config.APIAnthropic) {
				t.Errorf("%s: sent is %t", field, sent)
			}
		}
	})
}

func TestTheScriptedServerSpeaksEveryFormat(t *testing.T) {
	server, err := scripted.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, streamed := range []bool{true, false} {
			script := server.Script("task <1>", scripted.Round{Status: 500},
				scripted.Round{Calls: []scripted.Call{scripted.Shell("ls")}, Text: "Listed."}, scripted.Round{Text: "Again.", Cut: true})
			server.Script("task", scripted.Round{Text: "a shorter marker"})
			client, err := New("main", config.Backend{API: d.api, BaseURL: server.URL(), Params: object{"stream": streamed}})
			if err != nil {
				t.Fatal(err)
			}
			w := &wire{talk: client.Start("", nil)}
			w.talk.Say("Do task <1>.")
			call := w.reply(t).Calls[0]
			equal(t, call.Name+call.Arguments, `run_command{"command":"ls"}`)
			w.talk.Answer([]Result{{CallID: call.ID, Text: "a.go"}})
			equal(t, w.reply(t), Reply{Text: "Listed.", Unconfirmed: d.api == config.APIOpenAIResponses, Usage: proto.Usage{Calls: 1, InputTokens: 1000, OutputTokens: 100, TotalTokens: 1100}})
			w.talk.Say("More.")
			equal(t, w.reply(t).Cut, true)
			equal(t, script.Requests(), 4)
		}
	})
}
