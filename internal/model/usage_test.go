package model

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
)

func TestUsageAsProvidersReportIt(t *testing.T) {
	chat := func(usage string) string {
		return `{"choices":[{"message":{"content":"x"}}],"usage":{"prompt_tokens":100,` + usage + `}}`
	}
	claude := func(usage string) string { return `{"type":"message","usage":{"output_tokens":1,` + usage + `}}` }
	for name, test := range map[string]struct {
		api, body          string
		output, millionths int64
	}{
		"thinking only in the total": {config.APIOpenAIChat, chat(`"completion_tokens":5,"total_tokens":2105`), 2005, 200 + 20050},
		"the same, over Responses":   {config.APIOpenAIResponses, `{"status":"completed","usage":{"input_tokens":100,"output_tokens":5,"total_tokens":2105}}`, 2005, 200 + 20050},
		"a total that is too small":  {config.APIOpenAIChat, chat(`"completion_tokens":5,"total_tokens":100`), 5, 250},
		"counts with a point":        {config.APIOpenAIChat, chat(`"completion_tokens":5.0,"total_tokens":1.05e2`), 5, 250},
		"the same, from Claude":      {config.APIAnthropic, claude(`"input_tokens":100.0`), 1, 210},
		"OpenRouter's cost":          {config.APIOpenAIChat, chat(`"completion_tokens":5,"cost":0.5,"cost_details":{"upstream_inference_cost":0.5}`), 5, 500000},
		"with the user's own key":    {config.APIOpenAIChat, chat(`"completion_tokens":5,"cost":0.01,"is_byok":true,"cost_details":{"upstream_inference_cost":0.2}`), 5, 210000},
		"only the router's fee":      {config.APIOpenAIChat, chat(`"completion_tokens":5,"cost":0.00001,"is_byok":true`), 5, 250},
		"xAI's cost":                 {config.APIOpenAIChat, chat(`"completion_tokens":5,"cost_in_usd_ticks":37756000`), 5, 3776},
		"a cost of nothing":          {config.APIOpenAIChat, chat(`"completion_tokens":5,"cost":0`), 5, 250},
		"a cost of another shape":    {config.APIOpenAIChat, chat(`"completion_tokens":5,"cost":{"total":1}`), 5, 250},
		"a cache write":              {config.APIAnthropic, claude(`"cache_creation_input_tokens":100`), 1, 250 + 10},
		"one for an hour":            {config.APIAnthropic, claude(`"cache_creation_input_tokens":100,"cache_creation":{"ephemeral_1h_input_tokens":100}`), 1, 400 + 10},
		"a compaction": {config.APIAnthropic, claude(`"input_tokens":10,"iterations":[{"type":"compaction","input_tokens":90,"output_tokens":4},{"type":"message","input_tokens":10,"output_tokens":1}]`),
			5, 250},
	} {
		usage := newWire(t, config.Backend{API: test.api, Price: &config.Price{Input: 2, Output: 10}}, respond(200, test.body)).reply(t).Usage
		if usage.OutputTokens != test.output || int64(math.Round(usage.CostUSD*1e6)) != test.millionths || usage.TotalTokens != 100+test.output || usage.Estimated {
			t.Errorf("%s: got %+v", name, usage)
		}
	}
}

func TestATotalWithoutItsPartsIsCounted(t *testing.T) {
	for api, body := range map[string]string{
		config.APIOpenAIChat:      `{"choices":[{"message":{"content":"x"}}],"usage":{"total_tokens":50000}}`,
		config.APIOpenAIResponses: `{"status":"completed","usage":{"total_tokens":50000}}`,
	} {
		if usage := newWire(t, config.Backend{API: api}, respond(200, body)).reply(t).Usage; usage.TotalTokens != 50000 || !usage.Estimated {
			t.Errorf("%s: got %+v", api, usage)
		}
	}
}

func TestEveryRequestThatTheModelMayHaveWorkedOnIsCharged(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		backend := d.backend()
		backend.Retries = new(0)
		for name, test := range map[string]struct {
			response func(abandon func(), w http.ResponseWriter, r *http.Request)
			calls    int
		}{
			"accepted, and then lost": {func(_ func(), w http.ResponseWriter, r *http.Request) { respond(200, d.keepAlive)(w, r) }, 1},
			"abandoned before a word": {func(abandon func(), _ http.ResponseWriter, r *http.Request) { abandon(); <-r.Context().Done() }, 1},
			"turned away in a stream": {func(_ func(), w http.ResponseWriter, r *http.Request) { stream(d.rateLimited)(w, r) }, 0},
			"turned away":             {func(_ func(), w http.ResponseWriter, r *http.Request) { respond(503, "")(w, r) }, 0},
		} {
			ctx, abandon := context.WithCancel(t.Context())
			w := newWire(t, backend, func(w http.ResponseWriter, r *http.Request) { test.response(abandon, w, r) })
			reply, err := w.talk.Next(ctx)
			abandon()
			if usage := reply.Usage; err == nil || usage.Calls != test.calls || usage.Estimated != (test.calls > 0) || (usage.InputTokens > 0) != (test.calls > 0) {
				t.Errorf("%s: got %v for %+v", name, err, usage)
			}
		}
	})
}

func TestARequestThatAProxyGaveUpOnIsCharged(t *testing.T) {
	backend := dialects[0].backend()
	backend.IdleTimeout, backend.Retries = 2*time.Second, new(0)
	reply, _ := newWire(t, backend, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(backend.IdleTimeout / 10)
		respond(504, "")(w, r)
	}).talk.Next(t.Context())
	equal(t, reply.Usage.Calls, 1)
}

func TestOutputThatWasNeverCountedIsEstimated(t *testing.T) {
	thought := strings.Repeat("hmm ", 1000)
	const thinking = `{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}`
	for _, test := range []struct {
		dialect
		response http.HandlerFunc
		least    int64
	}{
		{dialects[0], stream(`{"choices":[{"delta":{"reasoning_content":"` + thought + `"}}]}`), 1000},
		{dialects[1], stream(`{"type":"response.function_call_arguments.delta","delta":"` + thought + `"}`), 1000},
		{dialects[2], stream(dialects[2].call[0], thinking, `{"type":"content_block_delta","index":0,"delta":{"thinking":"`+thought+`"}}`), 1000},
		{dialects[2], pinging([]string{dialects[2].call[0], thinking}, dialects[2].keepAlive, 400*time.Millisecond, nil), 2},
	} {
		backend := test.backend()
		backend.Retries = new(0)
		synctest.Test(t, func(t *testing.T) {
			if reply, _ := newPipedWire(t, backend, test.response).talk.Next(t.Context()); reply.Usage.OutputTokens < test.least || !reply.Usage.Estimated {
				t.Errorf("%s: got %+v", test.api, reply.Usage)
			}
		})
	}
}

func TestABudgetCanStopTheRetries(t *testing.T) {
	d := dialects[2]
	w := newWire(t, d.backend(), stream(d.call[:3]...))
	broke := errors.New("broke")
	w.MayRepeat = func(spent proto.Usage) error {
		if spent.InputTokens >= 200 {
			return broke
		}
		return nil
	}
	reply, err := w.talk.Next(t.Context())
	equal(t, []any{errors.Is(err, broke), w.count(), reply.Usage.InputTokens}, []any{true, 2, int64(200)})
}
