package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachTaskIsRedAndCanBeSolved(t *testing.T) {
	testenv.Slow(t)
	tasks, err := loadTasks("")
	must(t, err)
	for _, task := range tasks {
		t.Run(task.name, func(t *testing.T) {
			t.Parallel()
			testenv.NeedTool(t, strings.Fields(task.language.test)[0])
			dir := t.TempDir()
			expect := func(added map[string]string, command string, green bool) {
				t.Helper()
				for name, text := range added {
					must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
				}
				cmd := exec.CommandContext(t.Context(), "bash", "-c", command)
				cmd.Dir, cmd.Env = dir, append(testenv.Env(t), "PYTHONDONTWRITEBYTECODE=1", "GOFLAGS=-vet=off")
				if out, err := cmd.CombinedOutput(); (err == nil) != green {
					t.Fatalf("%s: green is %t, want %t\n%s", command, err == nil, green, out)
				}
			}
			expect(task.project, task.language.test, false)
			expect(task.blind, task.language.blindTest, false)
			expect(task.solution, task.language.test, true) // which now finds the blind test too
		})
	}
}

// evaluate runs the command on a config whose one backend is server. It returns
// the output, with single spaces and no times.
func evaluate(ctx context.Context, t *testing.T, server *scripted.Server, args ...string) (string, error) {
	dir, mode := t.TempDir(), "namespaces"
	t.Cleanup(func() { must(t, sandbox.RemoveAll(dir)) })
	t.Setenv("TMPDIR", dir)
	if runtime.GOOS != "linux" {
		mode = "none"
	}
	file := filepath.Join(dir, "config.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "sandbox: {mode: %s}\nbackends: {main: {api: anthropic, model: scripted, base_url: %q}}", mode, server.URL()), 0o600))
	var out strings.Builder
	err := run(ctx, append([]string{"--config", file}, args...), &out)
	return regexp.MustCompile(` +(\d[\dms]*s +)?`).ReplaceAllString(out.String(), " "), err
}

func startModel(t *testing.T) *scripted.Server {
	server, err := scripted.Start()
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

func TestTheFiguresCountEachOutcome(t *testing.T) {
	testenv.NeedTool(t, "python3")
	server := startModel(t)
	median, err := readTask("python-median")
	must(t, err)
	server.Script(median.prompt, scripted.Do(scripted.Write("stats.py", median.solution["stats.py"])))
	server.Script("Rename", scripted.Do(scripted.Write("tax.py", "def add_tax(cents):\n    return 120\n")))
	server.Script("slugify", scripted.Round{Status: 401})
	server.Script("")

	out, err := evaluate(t.Context(), t, server, "--tasks", "^python-", "--rounds", "2")
	if err == nil || !strings.Contains(err.Error(), "1 of 4 tasks ended in an error") {
		t.Errorf("got the error %v", err)
	}
	for _, want := range []string{
		"scripted on the backend main (anthropic)",
		"python-chunks failed 2 2 2000 200 rounds_exhausted",
		"python-median solved 1 2 2000 200",
		"python-rename reverted 1 2 2000 200 blind_tests_failed",
		"python-slug error", "HTTP 401",
		"solved 1 of 4, reverted 1, failed 1, errors 1; 5 rounds, 6600 tokens",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("%q is not in:\n%s", want, out)
		}
	}
	results := regexp.MustCompile(`transcripts: (.*)`).FindStringSubmatch(out)[1]
	_, err = os.Stat(filepath.Join(results, "python-median.transcript.jsonl"))
	must(t, err)
}

func TestAnInterruptedTaskIsNotCounted(t *testing.T) {
	testenv.NeedTool(t, "python3")
	server := startModel(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.Script("", scripted.Round{Before: func(context.Context) { cancel() }})
	out, err := evaluate(ctx, t, server, "--tasks", "^python-")
	if err == nil || !strings.Contains(err.Error(), "stopped in python-chunks") || !strings.Contains(out, "solved 0 of 0") {
		t.Errorf("got the error %v after:\n%s", err, out)
	}
}

func TestBadFlagsAreExplained(t *testing.T) {
	server := startModel(t)
	for args, want := range map[string]string{
		"--tasks rust":    "matches none of go-clamp",
		"--tasks (":       "--tasks: ",
		"--backend other": "use one of main",
		"--rounds 0":      "at least 1",
		"--base-url x":    "add --model",
		"go-clamp":        "choose tasks with --tasks",
	} {
		if _, err := evaluate(t.Context(), t, server, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
