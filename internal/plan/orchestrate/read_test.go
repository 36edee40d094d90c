package orchestrate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/proto"
)

func read(text string) *plan.Plan { return orchestrate.Read([]byte(text), nil) }

// outline is all that a run depends on, a line for each task.
func outline(p *plan.Plan) (lines []string) {
	for _, t := range p.Tasks {
		lines = append(lines, fmt.Sprint(t.ID, " ", t.Runner, " ", t.Lane, " ", t.DependsOn, " ", t.Digest()))
	}
	return lines
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// encodings turns UTF-8 text into files as editors save them.
var encodings = map[string]func(string) string{
	"plain":        func(text string) string { return text },
	"BOM and CRLF": func(text string) string { return string(document.EncodeLike([]byte("\ufeff\r\n"), text)) },
	"UTF-16":       func(text string) string { return string(document.EncodeLike([]byte("\xff\xfe\r\x00\n\x00"), text)) },
}

func TestEveryWayOfWritingAPlanReadsTheSame(t *testing.T) {
	want := outline(read(`{"tasks": [
		{"id": "1.10", "lane": "0", "command": "make é"},
		{"id": "2", "lane": "0", "command": "make é", "depends_on": ["1.10"]}]}`))
	equal(t, "tasks", len(want), 2)
	for _, text := range []string{
		"tasks:\n- {id: 1.10, lane: 0, command: make é}\n- id: 2\n  lane: 0\n  runner: ''\n  command: make é\n  dependencies: 1.10\n",
		"x-usual: &usual {lane: 0, command: make é}\ntasks:\n  - {<<: *usual, id: &first 1.10}\n  - {<<: *usual, id: 2, depends_on: [*first]}\n",
	} {
		for name, encode := range encodings {
			p := read(encode(text))
			equal(t, name, outline(p), want)
			equal(t, name+" problems", p.Findings, nil)
		}
	}
}

func TestATaskIsRoutedByItsShape(t *testing.T) {
	const contract = "allowlist: a, definition_of_done: make"
	for fields, want := range map[string]plan.Runner{
		"command: make": plan.Local, "definition_of_done: make": plan.Local, "skill: lint": plan.Skill, "prompt: p": plan.Scillm,
		"prompt: p, " + contract: plan.CodeRunner, "implementation: [p], runner: subagent-service, " + contract: plan.CodeRunner,
		"prompt: p, mode: one_shot, " + contract: plan.Scillm, "prompt: p, runner: code_runner": plan.CodeRunner,
	} {
		equal(t, fields, read("tasks: [{id: 1, " + fields + "}]").Tasks[0].Runner, want)
	}
}

func TestEachProblemHasItsLineAndAFix(t *testing.T) {
	const code = "prompt: p, definition_of_done: make, allowlist: "
	for _, c := range []struct{ header, second, want string }{
		{"", "id: 2, command: a, depends_on: 2", "3: cycle: 2 -> 2"},
		{"", "id: 1, command: a", "3: duplicate id"},
		{"", "id: ../a, command: a", "3: cannot be an id"},
		{"", "id: 2, command: a, depends_on: 3", `3: unknown task "3"`},
		{"", "id: 2, command: a, depend_on: 1", "3: slip for depends_on"},
		{"", "id: 2, command: 'a &&'", "3: command: "},
		{"", "id: 2, command: a, runner: robot", "3: not a runner"},
		{"", "id: 2, command: a, preconditions: [{type: path_exists}]", "3: has no path"},
		{"", "id: 2, runner: code-runner, prompt: p, definition_of_done: make", "3: allowlist"},
		{"", "id: 2, apply_to_source: true, " + code + "b", "3: blind_tests"},
		{"", "id: 2, prompt: p, allowlist: b, definition_of_done: 'curl -f localhost:1'", "3: does not start"},
		{"", "id: 2, " + code + "'src/**/*.go'", "3: overlaps that of task 1"},
		{"", "id: 2, depends_on: 1, " + code + "src", ""},
		{"", "id: 2, " + code + "docs", ""},
		{"lanes: [{id: 1}]", "id: 2, command: a, lane: 7", "3: unknown lane"},
		{"execution: {wave_barrier: true}", "id: 2, command: a, lane: 0, depends_on: 1", "3: neither could start"},
		{"execution: {max_concurrency: 0}", "id: 2, command: a", "4: max_concurrency"},
		{"questions_blockers: [Which database]", "id: 2, command: a", "4: still open"},
		{"questions_blockers: [None, 'Resolved: SQLite']", "id: 2, command: a", ""},
		{"metadata: {goal: Assess SPARTA controls}", "id: 2, command: a", "4: compliance_governance"},
	} {
		report := plan.Validate(read("tasks:\n- {id: 1, lane: 1, "+code+"src}\n- {"+c.second+"}\n"+c.header), plan.Host{})
		line, text, _ := strings.Cut(c.want, ": ")
		found := slices.ContainsFunc(report.Errors, func(p plan.Finding) bool {
			return fmt.Sprint(p.Problem.Line) == line && strings.Contains(p.Message(), text) && p.Problem.Fix != ""
		})
		if found == report.Valid || report.Valid != (c.want == "") {
			t.Errorf("%s %s: want %q, got %+v", c.header, c.second, c.want, report.Errors)
		}
	}
}

func TestAMissingPreambleOnlyWarns(t *testing.T) {
	report := plan.Validate(read("tasks: [{id: 1, command: make}]"), plan.Host{})
	equal(t, "errors and warnings", []int{len(report.Errors), len(report.Warnings)}, []int{0, 2})
	equal(t, "the example's errors", plan.Validate(read(orchestrate.Example), plan.Host{}).Errors, []plan.Finding{})
}

func TestHugePlansAreRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, text := range []string{bomb + "tasks: [{id: 1, command: a}]", "tasks: [{id: 1, command: a}]\n#" + strings.Repeat("x", plan.MaxBytes)} {
		if p := read(text); len(p.Tasks) > 0 || len(p.Findings) != 1 || p.Findings[0].Problem.Fix == "" {
			t.Errorf("%.20q gave %d tasks and %+v", text, len(p.Tasks), p.Findings)
		}
	}
}

func TestWrittenTextKeepsItsLinesAndEveryByte(t *testing.T) {
	for prompt, want := range map[string]string{
		"a  \n \nb":       "prompt: |-\n      a  \n       \n      b\n",
		"a 🚀\n\ue000 \nb": "prompt: |-\n      a 🚀\n      \ue000 \n      b\n",
		"“a”":             `prompt: "“a”"`,
		"🚀 a":             "prompt: 🚀 a\n",
		"a \n\x1b🚀":       `prompt: "a \n\e🚀"`,
	} {
		p := read("tasks: [{id: 1, prompt: p}]")
		p.Tasks[0].Job.Prompt = prompt
		written, err := orchestrate.Write(p)
		if err != nil || !strings.Contains(string(written), want) {
			t.Fatalf("%q: %v\n%s", prompt, err, written)
		}
		equal(t, "read again", read(string(written)).Tasks[0].Job.Prompt, prompt)
	}
}

func FuzzReadYAML(f *testing.F) {
	f.Add(orchestrate.Example)
	f.Add("tasks: [{id: 1, skill: a, skill_args: {b: c}, preconditions: [{type: env_var_set, var: A}]}]")
	f.Fuzz(func(t *testing.T, text string) {
		p := read(text)
		if !plan.Validate(p, plan.Host{}).Valid {
			return
		}
		written, err := orchestrate.Write(p)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "written and read again", outline(read(string(written))), outline(p))
	})
}

func BenchmarkValidate1000Tasks(b *testing.B) {
	var text strings.Builder
	text.WriteString("tasks:\n")
	for i := range 1000 {
		fmt.Fprintf(&text, "- id: %d\n  prompt: Mend part %[1]d.\n  allowlist: [src/part%[1]d]\n  definition_of_done: go test ./src/part%[1]d | tail\n"+
			"  blind_tests: [go test -run Edge ./src/part%[1]d]\n", i)
		if i > 0 {
			fmt.Fprintf(&text, "  depends_on: [%d]\n", i/2)
		}
	}
	for b.Loop() {
		if report := plan.Validate(read(text.String()), plan.Host{}); !report.Valid {
			b.Fatal(report.Errors[0])
		}
	}
}

func TestAPlansDefaultsReachItsJobs(t *testing.T) {
	p := read(`
defaults: {setup: make deps, format: fmt, regression_check: make test, network: dependencies}
tasks:
- {id: a, prompt: p, allowlist: a, definition_of_done: {command: x, repeat: 2}}
- {id: b, prompt: p, allowlist: a, definition_of_done: x, regression_check: false, setup: ""}
- {id: c, command: make}`)
	written, err := orchestrate.Write(p)
	equal(t, "error", err, nil)
	for _, p := range []*plan.Plan{p, read(string(written))} {
		equal(t, "findings", len(p.Findings), 0)
		a, b, c := p.Tasks[0].Contract(), p.Tasks[1].Contract(), p.Tasks[2].Job
		equal(t, "a", fmt.Sprintf("%s|%s|%s|%s|%d", a.Setup, a.Format, a.RegressionCheck.Command, a.Network, a.DefinitionOfDone.Repeat), "make deps|fmt|make test|dependencies|2")
		equal(t, "b", []any{b.Setup, b.Format, b.RegressionCheck.Off}, []any{proto.NoCommand, "fmt", true})
		equal(t, "a local task", c, proto.Job{})
	}
	for _, header := range []string{"regression_check: x", "defaults: {regresion_check: x}", "defaults: {network: some}", "defaults: x"} {
		findings := read(header + "\ntasks: [{id: a, command: x}]").Findings
		equal(t, header, len(findings) > 0 && !findings[0].Warning, true)
	}
}
