package agent

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

const externalKey = "sk-canary-0123456789"

// askFunction lets a bash script be an agent: `ask` prints the model's reply, and `send`
// leaves it unread on descriptor 3. Their second argument has more fields for the request.
const askFunction = `ask() { send "$@" && cat <&3; }
send() {
	local url=${1#http://*:} body='{'$2'"messages":[{"role":"user","content":"Count to three."}]}'
	exec 3<>/dev/tcp/127.0.0.1/${url%%/*} || return
	printf 'POST /%s/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' "${url#*/}" ${#body} "$body" >&3
}
`

func (b *bench) useExternal(agent config.Agent) {
	b.t.Setenv("TEST_MODEL_KEY", externalKey)
	b.backend.API, b.backend.APIKeyEnv, b.backend.Agent = config.APICommand, "TEST_MODEL_KEY", agent
}

func bashAgent(script string, args ...string) config.Agent {
	return config.Agent{Speaks: config.APIOpenAIChat, Env: map[string]string{"URL": "{base_url}"},
		Command: append([]string{"bash", "-c", askFunction + script, "agent"}, args...)}
}

func TestAnOutsideAgentWorksUnderTheSameRules(t *testing.T) {
	b := newBench(t, scripted.Round{Text: "one"}, scripted.Round{Text: "one two three"})
	b.files["it's $(odd).txt"], b.job.Allowlist = "", []string{"words.txt", "it's $(odd).txt", "new.txt"}
	b.useExternal(bashAgent(`ask $URL | grep -o 'one[a-z ]*' >words.txt; echo x >test.sh
		grep -c 'Count to' - "$1"; shift; printf '[%s]' "$@"; env; cat ~/.agent/rc`, "{prompt_file}", "{model}", "{files}"))
	b.backend.Agent.HomeFiles = map[string]string{".agent/rc": "uses '{model}' %s in {context_tokens}"}
	b.backend.ContextTokens = 64000
	outcome := b.solve("")
	equal(t, story(outcome), "direct:fail fix:pass")
	equal(t, outcome.Rounds[1].DeniedPaths, []string{"test.sh"})
	equal(t, []any{b.agent.Usage().TotalTokens, outcome.Answer}, []any{int64(2200), "one two three"})
	holds(t, b.transcript.String(), "(standard input):1", "[scripted][./it's $(odd).txt][./words.txt][./new.txt]", "no two in: one", "URL=http", "uses 'scripted' %s in 64000")
	lacks(t, b.transcript.String(), externalKey)
}

func TestFilesThatAProgramMerelyTouchedAreNotPartOfTheChange(t *testing.T) {
	b := newBench(t, scripted.Round{Text: "An empty __init__.py will do."})
	b.job.Allowlist = []string{"words.txt", "unused.txt", "__init__.py"}
	b.useExternal(bashAgent(`touch "$@"; ask $URL; echo one two three >words.txt`, "{files}"))
	equal(t, b.solve("").Rounds[0].ChangedPaths, []string{"__init__.py", "words.txt"})
}

func TestAProjectsProgramDoesNotStandInForTheAgent(t *testing.T) {
	b := newBench(t, scripted.Round{Text: "Done."})
	b.useExternal(bashAgent(`ask $URL; echo one two three >words.txt`))
	b.files["node_modules/.bin/bash"] = "#!/bin/sh\nexit 3\n"
	b.job.DefinitionOfDone.Command = "grep three words.txt"
	equal(t, story(b.solve("")), "direct:pass")
}

func TestAnOutsideAgentReachesOnlyTheGateway(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only namespaces cut off the network")
	}
	b := newBench(t, do())
	b.useExternal(bashAgent(`ask "$1" || echo one two three >words.txt`, b.backend.BaseURL))
	b.solve("")
	equal(t, b.script.Requests(), 0)
}

func TestAnOutsideAgentIsHeldToTheLimits(t *testing.T) {
	b := newBench(t, do())
	b.job.MaxTokens = 2000
	b.useExternal(bashAgent(`for i in 1 2 3 4; do ask $URL; done; echo one >words.txt`))
	b.solve(proto.ReasonBudgetExhausted)
	equal(t, []any{b.script.Requests(), b.read("words.txt")}, []any{2, "one\n"})

	b = newBench(t, do())
	b.backend.CallsPerRound = 3
	b.useExternal(bashAgent(`for i in 1 2 3 4; do ask $URL; done; echo one two three >words.txt`))
	b.solve("")
	equal(t, b.script.Requests(), 3)
}

func TestABudgetHoldsHoweverAProgramCalls(t *testing.T) {
	for name, calls := range map[string]string{
		"in parallel":    `for i in 1 2 3 4 5 6; do ask $URL & done; wait`,
		"and hanging up": `for i in 1 2 3 4 5 6; do send $URL '"stream":true,'; read -n1 <&3; exec 3<&-; done`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, do())
			b.job.MaxTokens = 2000
			b.useExternal(bashAgent(calls))
			b.solve(proto.ReasonBudgetExhausted)
			equal(t, []any{b.script.Requests(), b.agent.Usage().TotalTokens}, []any{2, int64(2200)})
		})
	}
}

func TestTheTranscriptNamesADroppedFieldOnce(t *testing.T) {
	b := newBench(t, do())
	b.useExternal(bashAgent(`for i in 1 2; do ask $URL '"service_tier":"priority",'; done; echo one two three >words.txt`))
	b.solve("")
	equal(t, strings.Count(b.transcript.String(), "left out of the program's requests: service_tier"), 1)
	lacks(t, b.script.Seen(), "priority")
}

func TestAProgramThatGivesUpOnABrokenReplyIsRunOnceMore(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Half"}}]}`+"\n\n")
		if requests.Add(1) > 1 {
			_, _ = io.WriteString(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		}
	}))
	defer server.Close()
	b := newBench(t)
	b.backend.BaseURL = server.URL
	b.useExternal(bashAgent(`ask $URL | grep DONE && echo one two three >words.txt`))
	equal(t, story(b.solve("")), "direct:pass")
	equal(t, b.agent.Usage().Calls, 2)
	holds(t, b.transcript.String(), "cut short by a failure of the model's server")
}

func TestABrokenOutsideAgentIsABackendError(t *testing.T) {
	for want, agent := range map[string]config.Agent{
		"HTTP 401":                        bashAgent(`ask $URL; exit 0`),
		"status 127 before it called its": {Preset: "codex", Program: "no-such-agent"},
	} {
		b := newBench(t, scripted.Round{Status: 401})
		b.useExternal(agent)
		_, err := b.try(t.Context())
		if failure := new(model.Error); !errors.As(err, &failure) || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
		lacks(t, b.transcript.String()+err.Error(), externalKey)
	}
}
