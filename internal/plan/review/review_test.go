package review

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/service"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(t *testing.T) execute.Options {
	t.Helper()
	cfg := config.Default()
	cfg.StateDir, cfg.SkillCommand = t.TempDir(), "echo"
	t.Cleanup(func() { check(t, sandbox.RemoveAll(cfg.StateDir)) })
	repo := testenv.NewRepo(t, map[string]string{
		"app.py": "", "lib/util.py": "",
		".agents/skills/pdf-extractor/SKILL.md": "---\ndescription: Extract tables and text from PDF documents\n---\n",
	})
	return execute.Options{Config: cfg, Cwd: repo.Dir}
}

// found lists what a review does not pass, as "GRADE check task line". Files go beside the plan.
func found(t *testing.T, o execute.Options, text string, files ...string) (all []string) {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		check(t, os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o600))
	}
	report, err := Review(t.Context(), planfile.Parse(filepath.Join(dir, "plan"), []byte(text), planfile.Options{}), o)
	check(t, err)
	if report.Pass+report.Warn+report.Fail != len(report.Findings) {
		t.Errorf("the counts of %+v do not add up", report)
	}
	for _, f := range report.Findings {
		if f.Message == "" || f.Suggestion == "" || f.Line < 1 {
			t.Errorf("%+v is not whole", f)
		}
		if (f.Grade != Pass || f.Waived != "") && (f.Check != Baseline || o.Local != nil) {
			all = append(all, fmt.Sprintf("%s %s %s %d", f.Grade, f.Check, f.Task, f.Line))
		}
	}
	return all
}

// yamlPlan has its tasks from line 4 on, one on each.
func yamlPlan(metadata string, tasks ...string) string {
	return "metadata: {primary_persona: A user, " + metadata + "}\ncapability_overlap: None\ntasks:\n- {" + strings.Join(tasks, "}\n- {") + "}\n"
}

func TestFindings(t *testing.T) {
	t.Parallel()
	o := options(t)
	const code = "prompt: Do it, write_tests: true, "
	const ui = "id: ui, " + code + "allowlist: View.tsx, "
	box := func(id, fields string) string {
		return "- [ ] " + id + " Do it\n  - **Do**: It\n  - _Design: x_\n" + fields + "\n"
	}
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"a sound plan":        {yamlPlan("", "id: 1, "+code+"allowlist: app.py, read_context: lib/util.py, skills: pdf-extractor"), nil},
		"no plan":             {"words", []string{"FAIL valid  1"}},
		"what validate finds": {yamlPlan("", "id: 1, command: make, depends_on: 2"), []string{"FAIL valid 1 4"}},
		"an open question":    {yamlPlan("", "id: 1, command: make") + "questions_blockers: [Which]\n", []string{"FAIL questions  5"}},
		"no persona":          {"capability_overlap: None\ntasks: [{id: 1, command: make}]", []string{"WARN persona  1"}},
		"a missing context":   {yamlPlan("", "id: 1, "+code+"allowlist: app.py, read_context: gone.py"), []string{"FAIL read_context 1 4"}},
		"a context that an ancestor makes": {
			yamlPlan("", "id: 1, "+code+"allowlist: gen/", "id: 2, depends_on: 1, "+code+"allowlist: app.py, read_context: gen/a.py"), nil},
		"a context that another makes": {
			yamlPlan("", "id: 1, "+code+"allowlist: new.py", "id: 2, "+code+"allowlist: app.py, read_context: new.py"), []string{"FAIL dependencies 2 5"}},
		"a module that another makes": {
			yamlPlan("", "id: 1, "+code+"allowlist: new.py", "id: 2, command: python3 -c 'import new'"), []string{"FAIL dependencies 2 5"}},
		"a prompt's file that another makes": {
			yamlPlan("", "id: 1, "+code+"allowlist: new.py", "id: 2, prompt: Call new.py, write_tests: true, allowlist: app.py"), []string{"WARN dependencies 2 5"}},
		"a look ahead": {
			yamlPlan("", "id: 1, prompt: Prepare for new.py, write_tests: true, allowlist: app.py", "id: 2, depends_on: 1, "+code+"allowlist: new.py"), nil},
		"an unknown backend":           {yamlPlan("", "id: 1, "+code+"allowlist: app.py, backend: other"), []string{"FAIL backend 1 4"}},
		"unknown skills":               {yamlPlan("", "id: 1, skill: other", "id: 2, "+code+"allowlist: app.py, skills: other"), []string{"FAIL skill 1 4", "FAIL skill 2 5"}},
		"a check that cannot fail":     {yamlPlan("", "id: 1, "+code+"allowlist: app.py, definition_of_done: make || true"), []string{"FAIL dod_can_fail 1 4"}},
		"the same on the host":         {yamlPlan("", "id: 1, definition_of_done: echo ok"), []string{"FAIL dod_can_fail 1 4"}},
		"no blind tests":               {yamlPlan("", "id: 1, prompt: Do it, allowlist: app.py, definition_of_done: make"), []string{"FAIL blind_tests 1 4"}},
		"no check either":              {yamlPlan("", "id: 1, prompt: Do it, allowlist: app.py"), []string{"WARN valid 1 4", "FAIL blind_tests 1 4"}},
		"code in a folder called spec": {yamlPlan("", "id: 1, prompt: Do it, allowlist: spec/parser.py, definition_of_done: make"), []string{"FAIL blind_tests 1 4"}},
		"a test needs none":            {yamlPlan("", "id: 1, prompt: Do it, allowlist: [spec/a_spec.rb, tests/helpers.py], definition_of_done: make"), nil},
		"a pattern is no path":         {yamlPlan("", "id: 1, prompt: 'Leave *.spec.ts, and import ./new.py', write_tests: true, allowlist: lib/new.py"), nil},
		"a reproduction that lacks its test": {
			"## Phase 0\n" + box("0.1 [VERIFY] Reproduce bug:", "  - **Verify**: `! python3 -m unittest test_new`") + "## Phase 1\n" + box("1.1", "  - **Files**: `test_new.py`\n  - **Verify**: `make`"),
			[]string{"WARN valid 0.1 2", "WARN dependencies 0.1 2"}},
		"a document needs none": {yamlPlan("", "id: 1, prompt: Do it, allowlist: README.md, definition_of_done: make"), nil},
		"a waiver": {
			yamlPlan("", "id: 1, prompt: Do it, allowlist: app.py, definition_of_done: make", "id: 2, command: make, depends_on: 9") +
				"waivers:\n- {task: 1, check: blind_tests, reason: Small}\n- {task: 2, check: valid, reason: Later}\n- {task: 1, check: size}\n",
			[]string{"PASS blind_tests 1 4", "FAIL valid 2 5", "WARN waivers  8", "WARN valid  9"}},
		"a repeated skill":    {yamlPlan("", "id: 1, prompt: Extract the tables from PDF files, write_tests: true, allowlist: app.py"), []string{"WARN skill_overlap 1 4"}},
		"many files":          {yamlPlan("", "id: 1, "+code+"allowlist: [a, b, c, d]"), []string{"WARN size 1 4"}},
		"a path from nowhere": {yamlPlan("", "id: 1, prompt: 'As in lib/gone.py, util.py and Node.js; see https://a.example/b.html', write_tests: true, allowlist: app.py"), []string{"WARN prompt_paths 1 4"}},
		"a stale blob":        {yamlPlan("governance: {files: [{path: app.py, blob: abc}]}", "id: 1, command: make"), []string{"WARN governance  1"}},
		"a design plan": {
			yamlPlan("plan_type: design", ui+"definition_of_done: cd web && npx tsc --noEmit && npm run build"), []string{"FAIL design_device  1", "FAIL design_approval ui 4", "FAIL design_dod ui 4"}},
		"a guessed one":       {yamlPlan("", ui+"definition_of_done: npm run build"), []string{"WARN design_device  1", "WARN design_approval ui 4", "WARN design_dod ui 4"}},
		"one said to be code": {yamlPlan("plan_type: code", ui+"definition_of_done: npm run build"), nil},
		"a sound one": {
			yamlPlan("plan_type: hybrid, device: desktop", "id: api, "+code+"allowlist: app.py", "id: ok, ask_approval: true", ui+"depends_on: ok, definition_of_done: npm run build && npx playwright test"), nil},
		"Markdown": {
			box("1.1", "  - **Files**: `a.py`\n  - **Verify**: `python3 b.py`") + box("1.2", "  - **Files**: `b.py`\n  - **Verify**: `make || true`"),
			[]string{"WARN blind_tests 1.1 1", "FAIL dependencies 1.1 1", "FAIL dod_can_fail 1.2 6"}},
		"a waiver in Markdown": {
			"---\nwaivers: [{task: '1.1', check: dod_can_fail, reason: Soon}]\n---\n" + box("1.1", "  - **Files**: `README.md`\n  - **Verify**: `make || true`"),
			[]string{"PASS dod_can_fail 1.1 4"}},
	} {
		if diff := cmp.Diff(c.want, found(t, o, c.text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}

	got := found(t, o, yamlPlan("", "id: 1, command: make, requirements: [AC-1]"), "requirements.md", "- AC-1.1: One\n- AC-2.1: Two\n")
	if diff := cmp.Diff([]string{"WARN requirements  4"}, got); diff != "" {
		t.Errorf("an uncited requirement (-want +got):\n%s", diff)
	}
}

func TestFirstChecksAreTriedOnlyInTheSandbox(t *testing.T) {
	t.Parallel()
	o := options(t)
	mark := filepath.Join(t.TempDir(), "ran")
	const job = "prompt: Do it, write_tests: true, "
	text := yamlPlan("",
		"id: green, "+job+"allowlist: a, definition_of_done: 'touch "+mark+"; python3 app.py'",
		"id: red, "+job+"allowlist: b, definition_of_done: sh -c 'exit 1'",
		"id: later, depends_on: red, "+job+"allowlist: c, definition_of_done: python3 app.py",
		"id: host, command: touch "+mark+", preconditions: [{type: command_succeeds, command: touch "+mark+"}]")
	testenv.NeedTool(t, "python3")
	for mode, want := range map[string]string{config.ModeNamespaces: "FAIL baseline green 4", config.ModeNone: "WARN baseline green 4"} {
		if mode == config.ModeNamespaces && runtime.GOOS != "linux" {
			continue
		}
		var err error
		o.Config.Sandbox.Mode = mode
		o.Local, err = service.OpenLocal(o.Config, nil)
		check(t, err)
		if diff := cmp.Diff([]string{want}, found(t, o, text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", mode, diff)
		}
	}
	if _, err := os.Stat(mark); err == nil {
		t.Error("a command ran on the host")
	}
}
