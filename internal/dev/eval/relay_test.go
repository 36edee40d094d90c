package main

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model/scripted"
)

func TestTheTimeLimitEndsACallAndEveryLaterOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "openai-chat")
	f.Script("", scripted.Round{Before: func(ctx context.Context) { <-ctx.Done() }})
	closing := newFixture(t, "openai-chat")
	closing.Script("", scripted.Round{Text: "Time is up."})

	for atLimit, want := range map[string]string{"": errLimit.Error(), closing.URL(): "Time is up."} {
		backend := config.Backend{API: config.APIOpenAIChat, BaseURL: f.URL(), Model: "scripted"}
		allowed := limits{Calls: 5, OutputTokens: 1000, Time: 100 * time.Millisecond}
		relay, err := startRelay(t.Context(), backend, allowed, filepath.Join(t.TempDir(), "calls.jsonl"), atLimit)
		must(t, err)
		expect(t, ask(t, relay.url), want)
		expect(t, ask(t, relay.url), want)
		spent, err := relay.close()
		must(t, err)
		if spent.limit != "time" || spent.calls > 1 || spent.failure != nil {
			t.Errorf("got %+v, want the time limit, no second call and no failure", spent)
		}
	}
}

func ask(t *testing.T, baseURL string) string {
	t.Helper()
	body := strings.NewReader(`{"messages": [{"role": "user", "content": "Hello"}]}`)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, baseURL+"/chat/completions", body)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return string(text)
}
