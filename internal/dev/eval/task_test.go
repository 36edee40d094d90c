package main

import (
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/rivals"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/testfile"
)

func allTasks(t *testing.T) []task {
	tuning, err := loadTasks(tuningSet, "")
	must(t, err)
	heldOut, err := loadTasks(heldOutSet, "")
	must(t, err)
	return append(tuning, heldOut...)
}

func TestTheTasksAreWellFormed(t *testing.T) {
	tasks := allTasks(t)
	for i, task := range tasks {
		if i > 0 && task.Check == tasks[i-1].Check {
			t.Errorf("%s follows a task in the same language", task.name)
		}
		for name := range task.solution {
			if !task.Allows(name) || testfile.ByPath(name) {
				t.Errorf("%s: its solution changes %s, which is a test or outside the allowlist", task.name, name)
			}
		}
		for name := range task.project {
			if strings.Contains(name, "test") && (task.Allows(name) || !testfile.ByPath(name)) {
				t.Errorf("%s: the test %s is in the allowlist, or would not be restored", task.name, name)
			}
		}
		if !strings.Contains(task.blind["blind_test.go"], "func TestBlind") && task.blind["test_blind.py"] == "" && task.blind["blind.test.js"] == "" {
			t.Errorf("%s has no blind test that its command would run", task.name)
		}
	}
}

// pythonFolder is where the interpreter itself is. A version manager's shim takes longer than these tests.
var pythonFolder = sync.OnceValue(func() string {
	out, _ := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	return filepath.Dir(strings.TrimSpace(string(out)))
})

func TestEachTaskIsRedAndCanBeSolved(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, task := range allTasks(t) {
		t.Run(task.name, func(t *testing.T) {
			t.Parallel()
			testenv.NeedTool(t, strings.Fields(task.Check)[0])
			dir := t.TempDir()
			check := func(added rivals.Files, green bool) {
				t.Helper()
				must(t, added.Write(dir))
				cmd := exec.CommandContext(t.Context(), "bash", "-c", `PATH=$1:$PATH; `+task.Check, "bash", pythonFolder())
				cmd.Dir = dir
				cmd.Env = append(testenv.Env(t), "PYTHONDONTWRITEBYTECODE=1", "GOFLAGS=-vet=off")
				if out, err := cmd.CombinedOutput(); (err == nil) != green {
					t.Fatalf("%s: green is %t, want %t\n%s", task.Check, err == nil, green, out)
				}
			}
			check(task.project, false)
			after := maps.Clone(task.solution)
			maps.Copy(after, task.blind) // which the check finds too
			check(after, true)
		})
	}
}
