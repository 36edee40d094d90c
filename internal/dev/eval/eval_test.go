package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, text string, wanted ...string) {
	t.Helper()
	missing := slices.DeleteFunc(slices.Clone(wanted), func(want string) bool { return strings.Contains(text, want) })
	if len(missing) > 0 {
		t.Errorf("%q is not in:\n%s", missing, text)
	}
}

func sandboxMode() string {
	if runtime.GOOS != "linux" {
		return "none"
	}
	return "namespaces"
}

// fixture is a scripted model, a config that leads to it, and a folder for results.
type fixture struct {
	*scripted.Server
	config, dir string
}

func newFixture(t *testing.T, api string) fixture {
	server, err := scripted.Start()
	must(t, err)
	t.Cleanup(server.Close)
	f := fixture{Server: server, config: filepath.Join(t.TempDir(), "config.yaml"), dir: t.TempDir()}
	must(t, os.WriteFile(f.config, fmt.Appendf(nil, "sandbox: {mode: %s}\nbackends: {main: {api: %s, model: scripted, base_url: %q}}", sandboxMode(), api, server.URL()), 0o600))
	return f
}

// evaluate runs the command, and returns its output with single spaces and no times.
func (f fixture) evaluate(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := run(ctx, append([]string{"--config", f.config, "--dir", f.dir}, args...), &out)
	return regexp.MustCompile(` +(\d[\dms]*s +)?`).ReplaceAllString(out.String(), " "), err
}

func (f fixture) read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(f.dir, name))
	must(t, err)
	return string(data)
}

func tuningTask(t *testing.T, name string) task {
	t.Helper()
	found, err := readTask(tuningSet, name)
	must(t, err)
	return found
}

func TestTheFiguresCountEachOutcomeAndARunResumes(t *testing.T) {
	testenv.NeedTool(t, "python3")
	t.Parallel()
	f := newFixture(t, "anthropic")
	median := tuningTask(t, "python-median")
	// The limit comes before this model can end its round, and its edit still counts.
	fix := scripted.Round{Calls: []scripted.Call{scripted.Write("stats.py", median.solution["stats.py"])}, More: true}
	medianModel := f.Script(median.Prompt, fix, scripted.Round{Calls: []scripted.Call{scripted.Tool("list_files", nil)}, More: true})
	f.Script(tuningTask(t, "python-rename").Prompt, scripted.Do(scripted.Write("tax.py", "def add_tax(cents):\n    return 120\n")))
	f.Script("", scripted.Round{Status: 401})
	args := []string{"--tasks", "python-(median|rename|slug)", "--rounds", "1", "--max-calls", "3"}

	out, err := f.evaluate(t.Context(), args...)
	expect(t, fmt.Sprint(err), "1 of 3 attempts ended in an error")
	expect(t, out, "Without aider. To compare with it: python3 -m venv",
		"python-median code-runner solved 3 3000 0 300 landed in round 1; out of calls",
		"python-rename code-runner visible-only 2 2000 0 200 landed in round 1; a false pass",
		"python-slug code-runner error", "HTTP 401",
		"2 of 3 attempts finished", "finished 2 of the 3 tasks", "| code-runner | 1 of 2 | 1 | 1 | 1 | 1 | 5 | 5000 | 0 | 500 |")
	expect(t, f.read(t, "python-median/code-runner/calls.jsonl"), `"request"`, "write_file")
	expect(t, f.read(t, "python-rename/code-runner/failure.txt"), "cannot import name 'calc'")

	f.Script("")
	out, err = f.evaluate(t.Context(), args...)
	must(t, err)
	expect(t, out, "python-slug code-runner failed 1 1000 0 100", "| code-runner | 1 of 3 | 1 | 1 | 1 | 1 | 6 | 6000 | 0 | 600 |")
	if medianModel.Requests() != 3 {
		t.Errorf("the model of a finished task got %d requests, want 3", medianModel.Requests())
	}
	_, err = f.evaluate(t.Context(), "--max-calls", "4")
	expect(t, fmt.Sprint(err), "holds a run with other settings")
}

func TestAnInterruptedTaskIsNotCounted(t *testing.T) {
	testenv.NeedTool(t, "python3")
	t.Parallel()
	f := newFixture(t, "openai-chat")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.Script("", scripted.Round{Before: func(context.Context) { cancel() }})
	out, err := f.evaluate(ctx, "--tasks", "^python-")
	expect(t, fmt.Sprint(err), "stopped in python-chunks")
	expect(t, out, "finished 0 of the 4 tasks")
}

func TestASilentServerIsNoFailureOfTheAgents(t *testing.T) {
	err := new(lab).modelWasAsked(t.Context(), spending{calls: 1, limit: "time"}, "")
	expect(t, fmt.Sprint(err), "wrote nothing within --max-time")
	must(t, new(lab).modelWasAsked(t.Context(), spending{calls: 2, replies: 1, limit: "time"}, ""))
}

func TestAnAgentsOwnFailureIsCounted(t *testing.T) {
	rambled := spending{calls: 1, limit: "time", usage: proto.Usage{OutputTokens: 900}}
	must(t, new(lab).modelWasAsked(t.Context(), rambled, ""))
	must(t, new(lab).modelWasAsked(t.Context(), spending{calls: 3, failure: model.ErrSlip}, ""))
	if got := (total{}).plus(result{Refused: true}); got.cutShort != 1 {
		t.Errorf("an attempt that a refused call ended counts as %+v", got)
	}
}

func TestTheTimeCapIsNoError(t *testing.T) {
	f := newFixture(t, "openai-chat")
	out, err := f.evaluate(t.Context(), "--time-cap", "1ns")
	must(t, err)
	expect(t, out, "finished 0 of the 12 tasks", "the time cap was reached", "--dir "+f.dir)
}

func TestBadFlagsAreExplained(t *testing.T) {
	f := newFixture(t, "openai-chat")
	for args, want := range map[string]string{
		"--tasks rust":     "matches none of go-clamp",
		"--tasks (":        "--tasks: ",
		"--set other":      "use tuning or held-out",
		"--backend other":  "use one of main",
		"--rounds 0":       "at least 1",
		"--max-calls 0":    "at least 1",
		"--max-time 0":     "more than 0",
		"--time-cap -1s":   "negative",
		"--base-url x":     "add --model",
		"--aider /no/such": "pip install aider-chat",
		"--mini sh":        "not in a virtual environment",
		"go-clamp":         "choose tasks with --tasks",
	} {
		_, err := f.evaluate(t.Context(), strings.Fields(args)...)
		expect(t, fmt.Sprint(err), want)
	}
}
