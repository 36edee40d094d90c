package agent

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

const externalKey = "sk-canary-0123456789"

// askFunction lets a bash script be an agent: `ask` prints the model's reply.
const askFunction = `ask() {
	local url=${1#http://*:} body='{"messages":[{"role":"user","content":"Count to three."}]}'
	exec 3<>/dev/tcp/127.0.0.1/${url%%/*} || return
	printf 'POST /%s/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' "${url#*/}" ${#body} "$body" >&3
	cat <&3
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
	b.backend.Agent.HomeFiles = map[string]string{".agent/rc": "uses '{model}' %s"}
	outcome := b.solve("")
	equal(t, story(outcome), "direct:fail fix:pass")
	equal(t, outcome.Rounds[1].DeniedPaths, []string{"test.sh"})
	equal(t, []any{b.agent.Usage().TotalTokens, outcome.Answer}, []any{int64(2200), "one two three"})
	holds(t, b.transcript.String(), "(standard input):1", "[scripted][./it's $(odd).txt][./words.txt][./new.txt]", "no two in: one", "URL=http", "uses 'scripted' %s")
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

// installed returns a preset whose program is below the folder that variable names.
func installed(t *testing.T, preset, variable, program string) config.Agent {
	folder := os.Getenv(variable)
	if folder == "" {
		t.Skipf("set %s to the folder that holds %s", variable, program)
	}
	return config.Agent{Preset: preset, Program: filepath.Join(folder, program), ReadPaths: []string{folder}}
}

func TestRealCodex(t *testing.T) {
	exec := func(command string) scripted.Call { return tool("exec_command", "cmd", command) }
	b := newBench(t, do(exec("echo one >words.txt; echo x >notes.txt; env")), do(exec("echo one two three >words.txt")))
	b.useExternal(installed(t, "codex", "CODE_RUNNER_TEST_CODEX", "node_modules/.bin/codex"))
	outcome := b.solve("")
	equal(t, story(outcome), "direct:fail fix:pass")
	equal(t, outcome.Rounds[0].DeniedPaths, []string{"notes.txt"})
	equal(t, b.agent.Usage().TotalTokens, 4400)
	holds(t, b.script.Seen(), "no two in: one", "HOME=")
	lacks(t, b.script.Seen(), externalKey, "web_search")
}

func TestRealAider(t *testing.T) {
	b := newBench(t, scripted.Round{Text: "words.txt\n```\n" + solved + "```\n\nextra.txt\n```\nx\n```\n"})
	b.job.Allowlist = []string{"words.txt", "unused.txt"}
	b.useExternal(installed(t, "aider", "CODE_RUNNER_TEST_AIDER", "bin/aider"))
	outcome := b.solve("")
	equal(t, outcome.Rounds[0].DeniedPaths, []string{"extra.txt"})
	equal(t, outcome.Rounds[0].ChangedPaths, []string{"words.txt"})
	equal(t, b.agent.Usage().Calls, b.script.Requests())
	holds(t, b.script.Seen(), "zero\n")
	lacks(t, b.transcript.String(), "HTTPSConnection")
}
