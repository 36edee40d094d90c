package planfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/recipe"
)

var samples = map[string]plan.Format{"phases.md": plan.Phases, "tasks.md": plan.TasksMD, "tddab.md": plan.TDDAB}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../markdown/testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func load(t *testing.T, name, text, gate string) *plan.Plan {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	p, err := Load(path, Options{Gate: gate})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// wantGraph compares tasks, each written "id what-runs-it dependencies flags".
func wantGraph(t *testing.T, p *plan.Plan, want ...string) {
	t.Helper()
	var got []string
	for _, task := range p.Tasks {
		how := string(task.Runner)
		if task.Recipe != nil {
			how = task.Recipe.Name()
		}
		line := fmt.Sprint(task.ID, " ", how, " ", task.DependsOn)
		for i, set := range []bool{task.Done, task.KeepRunning, task.Always} {
			if set {
				line += []string{" done", " keeps", " always"}[i]
			}
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func errorsOf(p *plan.Plan) string { return fmt.Sprint(plan.Validate(p, plan.Host{}).Errors) }

func TestTheGraphOfATasksFile(t *testing.T) {
	wantGraph(t, load(t, "tasks.md", sample(t, "tasks.md"), ""),
		"0.1 reproduce [] done", "1.1 red [0.1]",
		"1.2 work [1.1]", "1.2a work [1.1] done", "1.10 work [1.2 1.2a]",
		"V1 verify [1.10]", "V5 local [V1]",
		"VE1 local [V5] keeps", "VE2 local [VE1]", "VE3 local [VE2 VE1] always", "VF verify [VE3]")
}

func TestABatchHoldsFiveAndEndsAtAHeading(t *testing.T) {
	var text string
	for i := range 7 {
		text += fmt.Sprintf("- [ ] 1.%d [P] T\n", i+1)
	}
	const five = " work [1.1 1.2 1.3 1.4 1.5]"
	wantGraph(t, load(t, "tasks.md", text+"## Next\n- [ ] 2.1 [P] T\n", "make"),
		"1.1 work []", "1.2 work []", "1.3 work []", "1.4 work []", "1.5 work []",
		"1.6"+five, "1.7"+five, "2.1 work [1.6 1.7]")
}

func TestAnEndToEndTaskKeepsItsTickAndRunsNoGateOnTheHost(t *testing.T) {
	const text = "- [x] VE1 E2E startup\n  - **Verify**: `make serve &`\n- [ ] VE2 E2E check\n- [x] VE3 E2E cleanup\n  - **Verify**: `make stop`\n"
	wantGraph(t, load(t, "tasks.md", text, "make"), "VE1 local [] done keeps", "VE2 verify [VE1]", "VE3 local [VE2 VE1] done always")
}

func TestAPlanWithNoRunnableCheckAsksForAGate(t *testing.T) {
	for _, text := range []string{
		"- [ ] 1.1 A\n  - **Verify**: It works\n",
		"<mission>M</mission>\n<block id=\"01-a\">\n<intro>I</intro>\n<red>- test: T</red>\n<success>- [ ] It works</success>\n</block>\n",
	} {
		if got := errorsOf(load(t, "plan.md", text, "")); !strings.Contains(got, "no runnable check") || !strings.Contains(got, "--gate") {
			t.Errorf("with no gate: %s", got)
		}
		if got := errorsOf(load(t, "plan.md", text, "make test")); got != "[]" {
			t.Errorf("with a gate: %s", got)
		}
		if got := errorsOf(load(t, "plan.md", text, "make (")); !strings.Contains(got, "--gate is not valid shell") {
			t.Errorf("with a bad gate: %s", got)
		}
	}
}

func TestOnlyAStepsOwnTextMakesItRunAgain(t *testing.T) {
	for name := range samples {
		text := sample(t, name)
		before := load(t, name, text, "make").Tasks[1].Digest()
		if load(t, name, strings.ReplaceAll(text, "- [ ] 1.", "- [x] 1.")+"\n## Notes\n", "make test").Tasks[1].Digest() != before {
			t.Errorf("%s: a tick, a note or the gate changed the digest", name)
		}
		edited := strings.NewReplacer("TODO", "FIXME", "(new)", "(old)", "write README", "mend README").Replace(text)
		if load(t, name, edited, "make").Tasks[1].Digest() == before {
			t.Errorf("%s: an edit left the digest as it was", name)
		}
	}
}

func TestTheFormatComesFromTheContent(t *testing.T) {
	const yaml = "# 1. A comment\ntasks:\n  - id: a\n    command: |\n      - [ ] 1.1 text\n"
	for _, name := range []string{"plan", "plan.md", "plan.yaml"} {
		for file, want := range samples {
			if got := load(t, name, sample(t, file), "").Format; got != want {
				t.Errorf("%s saved as %s is %q, want %s", file, name, got, want)
			}
		}
		if got := load(t, name, yaml, "").Format; got != plan.Orchestrate {
			t.Errorf("YAML saved as %s is %q", name, got)
		}
		if got := load(t, name, yaml+"  - [\n", ""); got.Format != plan.Orchestrate || len(got.Findings) == 0 {
			t.Errorf("broken YAML saved as %s is %q, with %v", name, got.Format, got.Findings)
		}
	}
	got := errorsOf(load(t, "notes.md", "# Notes\n\nBuy milk.\n", ""))
	for _, want := range []string{"list of tasks", "<mission>", "- [ ] 1.1", "## 1."} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not among what was looked for: %s", want, got)
		}
	}
}

// wantSameAsYAML checks what `plan convert` promises.
func wantSameAsYAML(t *testing.T, p *plan.Plan) {
	t.Helper()
	text, err := orchestrate.Write(p)
	if err != nil {
		t.Fatal(err)
	}
	back := read("plan.yaml", text, Options{})
	if got := errorsOf(back); got != "[]" {
		t.Fatalf("the YAML is invalid: %s\n%s", got, text)
	}
	words := cmp.Comparer(func(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) })
	for _, task := range p.Tasks {
		if task.Job.Edits != "" {
			task.Job.Baseline = "" // it is then the default, which YAML leaves out
		}
	}
	if diff := cmp.Diff(p.Tasks, back.Tasks, words, cmpopts.IgnoreFields(plan.Task{}, "Line", "Source", "HasBox", "JobFile", "DependsLine", "LaneLine"), cmpopts.IgnoreUnexported(recipe.Guard{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-Markdown +YAML:\n%s", diff)
	}
	if back.Concurrency() != p.Concurrency() || back.StopOnFailure != p.StopOnFailure {
		t.Error("the YAML is scheduled in another way")
	}
}

func TestEachFormatConvertsToTheSameTasks(t *testing.T) {
	for name := range samples {
		for _, gate := range []string{"", "make test"} {
			p := load(t, name, sample(t, name), gate)
			if got := errorsOf(p); got != "[]" {
				t.Fatalf("%s: %s", name, got)
			}
			wantSameAsYAML(t, p)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for name := range samples {
		f.Add(sample(f, name))
	}
	path := filepath.Join(f.TempDir(), "plan.md")
	f.Fuzz(func(t *testing.T, text string) {
		p := read(path, []byte(text), Options{})
		if errorsOf(p) != "[]" || p.Format == plan.Orchestrate {
			return
		}
		yaml, err := orchestrate.Write(p)
		if err != nil {
			t.Fatal(err)
		}
		back := read("plan.yaml", yaml, Options{})
		if got := errorsOf(back); got != "[]" || !slices.EqualFunc(p.Tasks, back.Tasks, func(a, b *plan.Task) bool {
			return a.ID == b.ID && slices.Equal(a.DependsOn, b.DependsOn)
		}) {
			t.Fatalf("the YAML is another graph, or has the errors %s:\n%s", got, yaml)
		}
	})
}

func TestAPhaseWithOddSpacesKeepsTheDigestOfTheFirstRelease(t *testing.T) {
	const title, body = "Wait", "Sleep for 5\u00a0s."
	p := load(t, "plan.md", "## 1. "+title+"\n\n"+body+"\n", "true")
	if want := (&plan.Task{Source: title + "\n" + body}).Digest(); p.Tasks[0].Digest() != want {
		t.Errorf("the digest is that of %q", p.Tasks[0].Source)
	}
}
