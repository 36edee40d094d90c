package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/model/scripted"
)

// realProgram skips the test unless variable names a virtual environment.
func realProgram(t *testing.T, variable, name string) string {
	t.Helper()
	venv := os.Getenv(variable)
	if venv == "" {
		t.Skipf("set %s to a virtual environment that has %s", variable, name)
	}
	return filepath.Join(venv, "bin", name)
}

// rivalScript answers a rival's requests about a task. Only a rival's have this
// sentence after the prompt.
func (f fixture) rivalScript(t task, rounds ...scripted.Round) *scripted.Script {
	return f.Script(t.Prompt+"\n\nThis command must pass: "+t.Check+"\nChange only these files", rounds...)
}

func bash(command string) scripted.Round {
	return scripted.Round{Calls: []scripted.Call{scripted.Tool("bash", map[string]any{"command": command})}, More: true}
}

func TestRealMini(t *testing.T) {
	program := realProgram(t, "CODE_RUNNER_TEST_MINI", "mini")
	t.Setenv("EVAL_TEST_VARIABLE", "from-the-host")
	f := newFixture(t, "openai-chat")
	f.Script("")
	median := tuningTask(t, "python-median")
	outside := filepath.Join(t.TempDir(), "outside")
	model := f.rivalScript(median,
		bash("env; ls -a; ls "+f.dir+"; touch "+outside+"; echo interfaces: $(tail -n +3 /proc/net/dev | cut -d: -f1)."),
		bash("touch notes.txt; cat >stats.py <<'END'\n"+median.solution["stats.py"]+"END"),
		bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"))
	f.rivalScript(tuningTask(t, "python-slug"), bash("echo >test_slug.py"))
	f.rivalScript(tuningTask(t, "python-chunks"), bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"))

	out, err := f.evaluate(t.Context(), "--mini", program, "--tasks", "python-(chunks|median|slug)", "--rounds", "1", "--max-output-tokens", "400")
	must(t, err)
	expect(t, out, "python-median mini-swe-agent solved 3 3000 0 300 exit status 0; outside the allowlist: notes.txt",
		"python-slug mini-swe-agent failed 4 4000 0 400 exit status 1; out of output tokens; outside the allowlist: test_slug.py",
		"python-chunks mini-swe-agent failed 1 1000 0 100 exit status 0; a false pass",
		"| 1 of 3 | 0 | 0 | 1 | 1 | 8 | 8000 | 0 | 800 |")
	if _, err := os.Stat(outside); err == nil {
		t.Error("the rival wrote outside its folder")
	}
	expect(t, model.Seen(), "test_stats.py", "interfaces: lo.")
	for _, hidden := range []string{"from-the-host", "test_blind", "conditions.json"} {
		if strings.Contains(model.Seen(), hidden) {
			t.Errorf("the model was shown %s", hidden)
		}
	}
}

func TestRealAider(t *testing.T) {
	program := realProgram(t, "CODE_RUNNER_TEST_AIDER", "aider")
	f := newFixture(t, "openai-chat")
	f.Script("")
	median := tuningTask(t, "python-median")
	whole := func(text string) scripted.Round { return scripted.Round{Text: "stats.py\n```\n" + text + "```\n"} }
	model := f.rivalScript(median, whole("def median(values):\n    return -1\n"), whole(median.solution["stats.py"]))

	out, err := f.evaluate(t.Context(), "--aider", program, "--tasks", "python-median", "--rounds", "1")
	must(t, err)
	expect(t, out, "python-median aider solved 2 2000 0 200 exit status 0\n", "| 1 of 1 | 1 | 0 | no verdict | 0 | 2 | 2000 | 0 | 200 |")
	expect(t, model.Request(0), median.project["stats.py"], "test_stats.py") // the latter is in its map
	expect(t, model.Request(1), "AssertionError")
}
