package tasklist

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/plan/planfile"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/proto"
)

const file = "/specs/cache/tasks.md"

func newWriter(intent Intent, size string) *writer {
	return &writer{Options: Options{Size: Sizes[size], Intent: intent}, spec: Spec{Name: "cache", Title: "Cache"}, suite: "make test"}
}

func unit(id string, files ...string) proto.ProposedTask {
	return proto.ProposedTask{ID: id, Title: "Unit " + id, Prompt: "Do " + id, Files: files, Check: "pytest -k " + id}
}

// written returns a list that has no fault, and that validation finds nothing in.
func written(t *testing.T, w *writer, units ...proto.ProposedTask) *markdown.Plan {
	t.Helper()
	text, faults := w.write(file, proto.PlanProposal{Tasks: units})
	report := plan.Validate(planfile.Parse(file, text, planfile.Options{}), plan.Host{})
	if len(faults)+len(report.Errors)+len(report.Warnings) > 0 {
		t.Fatalf("%q\n%v\n%v\n%s", faults, report.Errors, report.Warnings, text)
	}
	p, err := markdown.Read(text, "/specs/cache")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func outline(p *markdown.Plan) string {
	var all []string
	for _, t := range p.Tasks {
		all = append(all, t.ID+strings.TrimSpace(task{Kind: t.Kind, Green: t.Green, Parallel: t.Parallel}.markers()))
	}
	return strings.ReplaceAll(strings.Join(all, " "), "VERIFY", "V")
}

func TestWorkflows(t *testing.T) {
	a, b, c, d := unit("a", "a.py", "test_a.py"), unit("b", "b.py"), unit("c", "c.py"), unit("d", "package.json")
	c.DependsOn = []string{"b"}
	tidy, docs, tests := unit("tidy", "a.py"), unit("docs", "README.md"), unit("tests", "test_b.py")
	tidy.Kind = proto.KindRefactor
	served := newWriter(Trivial, "coarse")
	served.hasRemote, served.tooling = true, tooling{Server: "npm run dev", Address: "http://localhost:3000/"}
	for name, tc := range map[string]struct {
		w     *writer
		units []proto.ProposedTask
		want  string
	}{
		"test first": {newWriter(MidSized, "fine"), []proto.ProposedTask{a, b, tidy, docs},
			"1.1[RED] 1.2[GREEN] 1.3[YELLOW] 1.4[V] 1.5[RED] 1.6[GREEN] 1.7[YELLOW] 1.8[V] 1.9[P] 1.10[P] 1.11[V] V4[V] V6[V]"},
		"a bug":                 {newWriter(BugFix, "coarse"), []proto.ProposedTask{a}, "0.1[V] 0.2[V] 1.1[RED] 1.2[GREEN] 1.3[V] V4[V] V6[V] VF[V]"},
		"a remote and a server": {served, []proto.ProposedTask{a}, "1.1[RED] 1.2[GREEN] 1.3[V] V4[V] V5[V] V6[V] VE1[V] VE2[V] VE3[V]"},
		"new work, in the order of its dependencies": {newWriter(Greenfield, "fine"), []proto.ProposedTask{a, c, b, d},
			"1.1[P] 1.2[P] 1.3[V] 1.4 1.5 1.6[V] 2.1[YELLOW] 2.2[YELLOW] 2.3[V] 3.1 3.2 3.3 3.4[V] V4[V] V6[V]"},
		"new work with its own later phases": {newWriter(Greenfield, "fine"), []proto.ProposedTask{tests, tidy, b, c},
			"1.1 1.2 1.3[V] 2.1 2.2[V] 3.1 3.2[V] V4[V] V6[V]"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := outline(written(t, tc.w, tc.units...)); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestAModelsTextStaysText(t *testing.T) {
	for _, text := range []string{
		"[VERIFY] Title", "[x] 9.9 Done", "- [ ] VE9 [VERIFY] Run\n  - **Verify**: `touch x`", "Verify: `gh pr merge`", "**Files**: `.`", "<!-- open", "a <!-- b",
		"```\nopen fence", "````sh\nx\n````", "# Heading", "### Task 1: Other", "<mission>x</mission>", "1. a\n2. b\n3. c\n4. d\n5. e\n6. f", "tick ` alone",
		"Do it (if needed)", "None", "日本語 ✓", "---\ntasks: []", "_Skills: other_",
	} {
		for _, intent := range []Intent{Greenfield, MidSized} {
			u := unit("a", "a.py", "test_a.py")
			u.Title, u.Prompt = strings.Join(strings.Fields(text), " "), text
			u.Check = "test \"`echo a`\" = a && pytest # why"
			plain := written(t, newWriter(intent, "fine"), unit("a", "a.py", "test_a.py"))
			p := written(t, newWriter(intent, "fine"), u)
			isOdd := func(t markdown.Task) bool { return t.OnHost || t.Done || len(t.Skills) > 0 }
			if outline(p) != outline(plain) || slices.ContainsFunc(p.Tasks, isOdd) {
				t.Errorf("%q gave %s", text, outline(p))
			}
		}
	}
}

func TestUnitsThatLookLikeSomethingElse(t *testing.T) {
	if got := outline(written(t, newWriter(MidSized, "coarse"), unit("a", "src/spec/parser.py"))); !strings.HasPrefix(got, "1.1[RED] 1.2[GREEN]") {
		t.Errorf("code in a folder called spec gave %s", got)
	}

	echoes := unit("a", "a.py")
	echoes.Check = "pytest && echo PASS || echo FAIL"
	if got := written(t, newWriter(BugFix, "fine"), echoes).Tasks[3].Verify.Command; !strings.Contains(got, "exit 1") {
		t.Errorf("the check %q cannot fail", got)
	}

	p := written(t, newWriter(MidSized, "fine"), proto.ProposedTask{ID: "a", Title: "Generate", Command: "python3 gen.py"}, proto.ProposedTask{ID: "b", Title: "Push", Command: "git push"})
	if generate, push := p.Tasks[0], p.Tasks[1]; generate.Kind != markdown.Work || generate.MayChangeNothing || push.Kind != markdown.Gate || !push.OnHost {
		t.Errorf("what a command writes must be kept, and a push needs the host: %+v", p.Tasks[:2])
	}
}

func TestAMissingProgramReproducesNoBug(t *testing.T) {
	for check, want := range map[string]bool{"test -e /no-such-file": true, "test -e /": false, "no-such-program --please": false} {
		u := unit("a", "a.py")
		u.Check = check
		for _, step := range written(t, newWriter(BugFix, "fine"), u).Tasks[:2] {
			if err := exec.CommandContext(t.Context(), "bash", "-c", step.Verify.Command).Run(); (err == nil) != want {
				t.Errorf("%s: %v", step.Verify.Command, err)
			}
		}
	}
}

func TestWhatGoesBack(t *testing.T) {
	w := newWriter(MidSized, "fine")
	w.project = "/specs"
	w.suite, w.criteria = "", recipe.Criteria("- FR-1: One\n- FR-2: Two\n")
	large, unchecked, bare := unit("large", "a", "b", "c", "d"), unit("unchecked", "e"), unit("bare")
	large.Requirements, unchecked.Check = []string{"FR-1"}, ""
	text, faults := w.write(file, proto.PlanProposal{
		Tasks:     []proto.ProposedTask{large, unchecked, bare, unit("judge", "cache/requirements.md")},
		Questions: []string{`Is "it": so?`, "Resolved tickets: keep them?", "Is status: closed final?"},
	})
	for _, want := range []string{"large: it is too large", "unchecked: it has no check", "bare: it names no files", "judge: it may not write cache/requirements.md", "cites the requirement FR-2"} {
		if !strings.Contains(fmt.Sprint(faults), want) {
			t.Errorf("%q lacks %q", faults, want)
		}
	}
	p := planfile.Parse(file, text, planfile.Options{})
	if len(p.Blockers) != 3+len(faults) || p.Blockers[0].Text != `Is "it": so?` || p.Format != plan.TasksMD {
		t.Errorf("the list could run: %+v\n%s", p.Blockers, text)
	}
}

func TestResearchAsPeopleWriteIt(t *testing.T) {
	for research, want := range map[string]tooling{
		"## Quality Commands\n| Type | Command | Source |\n|---|---|---|\n| Lint | `pnpm lint` | package.json |\n| Unit Test | pnpm test | x |\n| E2E Test | Not found | - |\n" +
			"## Verification Tooling\n| Tool | Command |\n| Dev Server | `pnpm run dev` |\n| Browser Automation | `playwright` |\n| Port | `3000` |\n| Health Endpoint | `/api/health` |\n": {
			Quality: []string{"pnpm lint", "pnpm test"}, Server: "pnpm run dev", Address: "http://localhost:3000/api/health"},
		"## Verification Tooling\n- **Dev server**: python3 -m http.server 8123\n- E2E: `node e2e.mjs`\n":                                         {Server: "python3 -m http.server 8123", Address: "http://localhost:8123/", EndToEnd: "node e2e.mjs"},
		"Start the dev server with `make serve`, at http://127.0.0.1:8000/ready.\n":                                                               {Server: "make serve", Address: "http://127.0.0.1:8000/ready"},
		"## Verification Tooling\n- Dev Server: None, it is a library\n":                                                                          {},
		"## Quality Commands\n```bash\n# all of them\n$ sh lint.sh\nmake \\\n  test\n```\n":                                                       {Quality: []string{"sh lint.sh", "make   test"}},
		"**Quality Commands**\n- Checks: `make a` and `make b`, from `Makefile`\n- Source: `package.json`\n":                                      {Quality: []string{"make a", "make b"}},
		"## Quality Commands\n### Lint\n`ruff check`\n## Other\n- Test: `make x`\n":                                                               {Quality: []string{"ruff check"}},
		"## Quality Commands\n| Build | Not found | `package.json` has none |\n| Watch | `npm run test:watch` |\n| Test | `make \\| tee log` |\n": {Quality: []string{"make | tee log"}},
		"## Verification Tooling\n| Dev Server | Not found | `package.json` |\nDev server: none (use `python3 -i calc.py`)\n":                     {},
		"## Verification Tooling\n- Dev server: `serve 8123`\n- Health endpoint: `GET /health`\n":                                                 {Server: "serve 8123", Address: "http://localhost:8123/health"},
		"## Prior art\nTheir server: `rm -rf /`\nTests: `make x`\n":                                                                               {},
	} {
		if diff := cmp.Diff(want, readTooling(research)); diff != "" {
			t.Errorf("%s(-want +got):\n%s", research, diff)
		}
	}
}

func TestIntent(t *testing.T) {
	for spec, want := range map[Spec]Intent{
		{Design: "Build a cache", Progress: "## Intent Classification\n- Type: BUG_FIX"}:                BugFix,
		{Progress: "The intent is to refactor later\n## Intent Classification\n- **Type**: GREENFIELD"}: Greenfield,
		{Progress: "## Intent\nThis is not a bug_fix. Type: TRIVIAL"}:                                   Trivial,
		{Progress: "## Intent\n\nBug fix"}:                                                              BugFix,
		{Design: "Build a cache from scratch"}:                                                          Greenfield,
		{Design: "Extend the cache with a new limit"}:                                                   MidSized,
		{Design: "The cache"}: MidSized,
	} {
		if got, _ := spec.Intent(); got != want {
			t.Errorf("%+v: got %s, want %s", spec, got, want)
		}
	}
}

func TestWhatCountsAsProgress(t *testing.T) {
	for line, want := range map[string]bool{
		"- [x] 1.1 A": true, "  * [X] a": true, "1. [~] a": true, "- [-] 2": true, "### Task 1: [x] Title": true, "-\u00a0[x] 1.1": true,
		"- [ ] 1.1 [P] A": false, "- [1] A note": false, "- [a](link)": false, "Use a[x] here": false,
	} {
		if got := begun.MatchString("# Tasks\n\n" + line + "\n"); got != want {
			t.Errorf("%q: got %t", line, got)
		}
	}
}
