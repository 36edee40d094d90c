package runner_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model/scripted"
)

const outsideKey = "sk-canary-0123456789"

// installedAgent returns a preset whose program is in one of the folders of
// CODE_RUNNER_TEST_AGENTS. Those folders and the system's are all of its PATH.
func installedAgent(t *testing.T, preset string) config.Agent {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only namespaces keep the program off the network")
	}
	agent := config.Agent{Preset: preset, ReadPaths: filepath.SplitList(os.Getenv("CODE_RUNNER_TEST_AGENTS"))}
	var path []string
	for _, folder := range agent.ReadPaths {
		path = append(path, filepath.Join(folder, "bin"))
		program := filepath.Join(folder, "bin", preset)
		if _, err := os.Stat(program); err == nil {
			agent.Program = program
		}
	}
	if agent.Program == "" {
		t.Skipf("add the folder that holds bin/%s to CODE_RUNNER_TEST_AGENTS", preset)
	}
	agent.Env = map[string]string{"PATH": strings.Join(append(path, "/usr/bin", "/bin"), ":")}
	return agent
}

// byShell scripts a program that has a shell tool. It writes add.sh and a file
// outside the allowlist, and shows the model its variables.
func byShell(tool, argument string) func(content string) scripted.Round {
	return func(content string) scripted.Round {
		command := "printf %s '" + content + "' >add.sh; echo x >extra.txt; env"
		return scripted.Do(scripted.Tool(tool, fields{argument: command}))
	}
}

// byWholeFiles scripts aider, which takes the same two files from the reply's text.
func byWholeFiles(content string) scripted.Round {
	return scripted.Round{Text: "add.sh\n```\n" + content + "```\n\nextra.txt\n```\nx\n```\n"}
}

func TestRealAgentsLandAJob(t *testing.T) {
	everyFormat := []string{config.APIOpenAIChat, config.APIOpenAIResponses, config.APIAnthropic}
	for _, program := range []struct {
		preset     string
		formats    []string
		write      func(content string) scripted.Round
		roundCalls int
	}{
		{"codex", []string{config.APIOpenAIResponses}, byShell("exec_command", "cmd"), 2},
		{"opencode", everyFormat, byShell("bash", "command"), 2},
		{"pi", everyFormat, byShell("bash", "command"), 2},
		{"aider", everyFormat, byWholeFiles, 1},
	} {
		for _, format := range program.formats {
			t.Run(program.preset+"/"+format, func(t *testing.T) {
				agent := installedAgent(t, program.preset)
				agent.Speaks = format
				t.Setenv("TEST_MODEL_KEY", outsideKey)
				f := newFixture(t, nil)
				f.config.Backends["main"] = config.Backend{API: config.APICommand, Agent: agent,
					BaseURL: f.model.URL(), Model: "scripted", APIKeyEnv: "TEST_MODEL_KEY"}
				j := f.job(nil, program.write("echo wrong\n"), program.write(fixed))
				result := f.run(j, "")

				equal(t, "the commits", f.subjects("HEAD"), "Fix add")
				equal(t, "the landed file", f.Git("show", "HEAD:add.sh"), strings.TrimSpace(fixed))
				equal(t, "the landed paths", f.Git("show", "--format=", "--name-only"), "add.sh")
				equal(t, "the denied paths", strings.Join(result.RoundDetails[0].DeniedPaths, " "), "extra.txt")
				calls := 2 * program.roundCalls
				equal(t, "the requests", j.Requests(), calls)
				equal(t, "the calls counted", result.Usage.Calls, calls)
				equal(t, "the tokens counted", result.Usage.TotalTokens, int64(calls*(scripted.InputTokens+scripted.OutputTokens)))
				lacks(t, "what the model saw", j.Seen(), outsideKey, "web_search")
			})
		}
	}
}
