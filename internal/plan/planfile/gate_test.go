package planfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/plan/view"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/proto"
)

// wantSteps checks that each task's dry run has a text, or lacks one that starts with "!".
func wantSteps(t *testing.T, p *plan.Plan, want ...string) {
	t.Helper()
	if len(p.Tasks) != len(want) {
		t.Fatalf("the plan has %d tasks, want %d", len(p.Tasks), len(want))
	}
	for i, task := range p.Tasks {
		steps := strings.Join(view.Steps(task, false), "\n") + "\n"
		if text, lacks := strings.CutPrefix(want[i], "!"); strings.Contains(steps, text) == lacks {
			t.Errorf("task %s, want %q:\n%s", task.ID, want[i], steps)
		}
	}
}

const mixedChecks = "- [ ] 1.1 A\n  - **Files**: a, tasks.md\n  - **Verify**: `test -s a`\n- [ ] 1.2 B\n  - **Verify**: It works\n" +
	"- [ ] 1.3 C\n  - **Files**: c\n  - **Verify**: `git push`\n"

func TestTheGateBindsEveryEditingTask(t *testing.T) {
	wantGraph(t, load(t, "tasks.md", mixedChecks, ""), "1.1 code-runner []", "1.2 unchecked [1.1]", "1.3 unchecked [1.2]")
	p := load(t, "tasks.md", mixedChecks, "pytest")
	wantSteps(t, p, "edit a, and lands a commit\nin the sandbox, checks: test -s a && pytest\n", "check: pytest\n", "check: pytest\non the host")
	if notes := strings.Join(p.Notes, " "); !strings.Contains(notes, "no blind tests") || !strings.Contains(notes, "anywhere but the plan: 1.2.") {
		t.Error(notes)
	}
}

func TestTheGateBindsAYAMLPlanAndChangesNoDigest(t *testing.T) {
	const text = `tasks:
  - {id: 1, prompt: P, allowlist: [a], definition_of_done: test -s a}
  - {id: 2, prompt: P, allowlist: [b], definition_of_done: {command: cat b, assertion: "contains:OK"}}
  - {id: 3, prompt: P, allowlist: [c], definition_of_done: make test-c}
  - {id: 4, prompt: P, allowlist: [d]}
  - {id: 5, prompt: P, mode: review}
  - {id: 6, command: ls}
  - {id: 7, prompt: P, allowlist: [e], definition_of_done: test -s e, recipe: phase}
  - {id: 8, prompt: P, allowlist: [f], definition_of_done: test -s f, recipe: block}
  - {id: 9, prompt: P, allowlist: [g], definition_of_done: test -s g, recipe: work}
`
	bare, bound := load(t, "plan.yaml", text, ""), load(t, "plan.yaml", text, "pytest")
	wantSteps(t, bound, "test -s a && pytest", "runs 1 blind test", "runs 1 blind test", "checks: pytest",
		"!pytest", "!pytest", "test -s e && pytest", "test -s f && pytest", "test -s g && pytest")
	for i, task := range bound.Tasks {
		if task.Digest() != bare.Tasks[i].Digest() {
			t.Errorf("the gate changed the digest of task %s", task.ID)
		}
	}
	if got := errorsOf(bound); got != "[]" {
		t.Error(got)
	}
}

func TestTheRepositorysCheckOnlyStandsInForAMissingOne(t *testing.T) {
	for text, want := range map[string][]string{
		mixedChecks: {"!pytest", "check: pytest\n", "check: pytest\n"},
		"## 1. A\nVerify: `test -s a`\n## 2. B\n": {"check: test -s a && make precommit\n", "check: pytest\n"},
	} {
		p := read(filepath.Join(t.TempDir(), "plan.md"), []byte(text), Options{Regression: &proto.Check{Command: "pytest"}})
		wantSteps(t, p, want...)
		if p.Gate == nil {
			t.Error("the finished plan is not held to it")
		}
	}
	p := read(filepath.Join(t.TempDir(), "plan.md"), []byte("- [ ] 1.1 A\n"), Options{TestCommand: "go test ./..."})
	if got := errorsOf(p); !strings.Contains(got, "init` would choose `go test ./...`") {
		t.Error(got)
	}
}

// listOf compiles tasks that are written as letters: Red, Green, Work, Yellow, a Verify
// gate or one on the Host. Then come '?' if it is optional, '+' if it joins a batch,
// and the id of its GreenAt. Ids count from 1.
func listOf(t *testing.T, letters string) compiler {
	t.Helper()
	kinds := map[byte]markdown.Kind{'R': markdown.Red, 'Y': markdown.Yellow, 'V': markdown.Gate, 'H': markdown.Gate}
	source := &markdown.Plan{Format: plan.TasksMD}
	for i, word := range strings.Fields(letters) {
		task := markdown.Task{ID: fmt.Sprint(i + 1), Title: "T", Kind: kinds[word[0]], Green: word[0] == 'G',
			Optional: strings.Contains(word, "?"), Joins: strings.Contains(word, "+"), GreenAt: strings.TrimLeft(word[1:], "?+")}
		if word[0] == 'H' {
			task.OnHost, task.Verify.Command = true, "git push"
		}
		source.Tasks = append(source.Tasks, task)
	}
	return compiler{source: source, plan: compile(filepath.Join(t.TempDir(), "tasks.md"), source, Options{Gate: "pytest"})}
}

func TestWhereRedTestsMustBeGreen(t *testing.T) {
	// Each task shows the task until which it may leave the gate red, or "." for none.
	for letters, want := range map[string]string{
		"W R G Y R G":    ". 3 . . 6 .",
		"R R G G W":      "4 4 4 . .",
		"R R G R G":      "3 3 . 5 .",
		"R G G V G":      "3 3 . . .",
		"R W V G W":      "4 4 4 . .",
		"R W W R W":      "2 . . 5 .",
		"R W W+ V":       "3 3 . .",
		"R3 W W W":       "3 3 . .",
		"R3 R5 W W W W":  "5 5 5 5 . .",
		"R2 W? H V W":    "4 4 4 . .",
		"R3 W W?":        "2 . .",
		"R9 V":           "2 .",
		"W R":            ". .",
		"R4 R+4 W V R W": "4 4 4 . 6 .",
	} {
		var got []string
		for _, guard := range listOf(t, letters).guards() {
			got = append(got, guard.GreenAt+map[bool]string{true: "."}[guard.GreenAt == ""])
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s gives %s, want %s", letters, got, want)
		}
	}
}

func TestABatchAsksOneThingOfTheGate(t *testing.T) {
	p := listOf(t, "W R+6 R+6 W+ W+ W+ W+").plan
	wantGraph(t, p, "1 work []", "2 red [1]", "3 red [1]", "4 work [2 3]", "5 work [2 3]", "6 work [4 5]", "7 work [6]")
	if !p.Tasks[1].Once || p.Tasks[3].Once {
		t.Error("only a red task runs once")
	}
	wantSameAsYAML(t, p)
}

func TestNothingDependsOnAnOptionalTask(t *testing.T) {
	p := listOf(t, "W? W W? W? W V?").plan
	wantGraph(t, p, "1 work []", "2 work []", "3 work [2]", "4 work [2]", "5 work [2]", "6 verify [5]")
	if p.Concurrency() != 1 {
		t.Error("optional tasks would run beside the others")
	}
}

func TestAChecklistTakesTheRequirementsBesideThePlan(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tasks.md")
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "requirements.md"), []byte("- AC-1: It adds\n- AC-2: It rounds\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	task := markdown.Task{ID: "V6", Title: "Checklist", Kind: markdown.Checklist, Criteria: map[string]string{"AC-1": "pytest -k add"}}
	p := compile(path, &markdown.Plan{Format: plan.TasksMD, Tasks: []markdown.Task{task}}, Options{})
	want := &recipe.Checklist{Commands: task.Criteria, Requirements: "- AC-1: It adds\n- AC-2: It rounds"}
	if diff := cmp.Diff(plan.Recipe(want), p.Tasks[0].Recipe, cmp.AllowUnexported(recipe.Guard{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	wantSameAsYAML(t, p)
}
