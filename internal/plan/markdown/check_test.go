package markdown

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
)

// ticks lets a test write backticks as apostrophes.
func ticks(text string) string { return strings.ReplaceAll(text, "'", "`") }

func warns(p *Plan, words string) bool {
	return slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return f.Warning && strings.Contains(f.Problem.Cause, words) })
}

// withField reads a task that has one field, whose further lines it indents.
func withField(t *testing.T, id, value string) *Plan {
	t.Helper()
	return read(t, "- [ ] "+id+" [VERIFY] T\n  - "+strings.ReplaceAll(ticks(value), "\n", "\n    ")+"\n")
}

func TestAVerifyGivesWhatStandsAsACommand(t *testing.T) {
	for verify, want := range map[string]string{
		"'gh pr checks' shows all green":                       "gh pr checks",
		"'git push origin HEAD' succeeds":                      "git push origin HEAD",
		"Run 'pytest -q' and 'ruff check'":                     "pytest -q && ruff check",
		"Build it. Then run 'shop check' to be sure":           "shop check",
		"'shop check' passes, and 'shop lint' exits 0":         "shop check && shop lint",
		"'shop total' prints '5' and 'shop lint' passes":       shell.All(shell.Printing("shop total", "5"), "shop lint"),
		"'shop check' (about a minute)":                        "shop check",
		"\n- Lint: 'ruff check'\n- **Types**: 'mypy a'":        "ruff check && mypy a",
		"Tests pass with 'pytest -q'":                          "pytest -q",
		"'make a' - nothing breaks":                            "make a",
		"No type errors: 'mypy a'":                             "mypy a",
		"Ensure that 'make a' succeeds":                        "make a",
		"The file exists and 'make a' passes":                  "make a",
		"From the root, run 'shop check'":                      "shop check",
		"'pytest -q' all green":                                "pytest -q",
		"'cargo build' has no warnings":                        "cargo build",
		"'make a' no longer fails":                             "make a",
		"'make a' (from the root) and 'make b'":                "make a && make b",
		"'grep a b' → no matches":                              shell.Silent("grep a b"),
		"'grep a b' has no matches":                            shell.Silent("grep a b"),
		"Checks:\n- 'make a'\n- 'make b'":                      "make a && make b",
		"Tests pass:\n'''sh\nmake a\n'''":                      "make a",
		"'pytest' passes":                                      "pytest",
		"'grep a b' and 'grep c d' find nothing":               shell.All(shell.Silent("grep a b"), shell.Silent("grep c d")),
		"All of these pass:\n- 'shop a'\n- 'shop b'":           "shop a && shop b",
		"\n- AC-1.1: 'shop a' passes":                          "shop a",
		"'shop a'\n'''\nok 1\n'''":                             "shop a",
		"'shop a'\nExpected:\n'''sh\nrm -r b\n'''":             "shop a",
		"\n'''sh\nshop a\n'''\n'''\nok 1\n'''":                 "shop a",
		"\n'''sh\nshop a\n'''\nOutput:\n'''sh\nrm b\n'''":      "shop a",
		"\n'''sh\nshop a\n'''\nThen run:\n'''sh\nshop b\n'''":  "shop a && shop b",
		"\n'''console\n# try\n$ shop a \\\n  -q\nrm -r b\n'''": "shop a \\\n  -q",
	} {
		p := withField(t, "V1", "**Verify**: "+verify)
		if got := p.Tasks[0].Verify.Command; got != want || warns(p, "Verify") {
			t.Errorf("%q gives %q, want %q; findings: %v", verify, got, want, p.Findings)
		}
	}
}

func TestWhatAVerifyMentionsIsReportedAndNotRun(t *testing.T) {
	for verify, want := range map[string]string{
		"CONTRIBUTING.md mentions 'git push --force'":          "",
		"'git push --force' is documented in the README":       "",
		"'git push --force' (described in the README)":         "",
		"'git push --force' fails on a protected branch":       "",
		"'gh issue create' shows up in the guide":              "",
		"'gh issue create' - is in the guide":                  "",
		"'make clean' and 'make docs' are in the guide":        "",
		"'make clean' runs are logged":                         "",
		"Do not run 'make deploy'":                             "",
		"The guide says: 'gh pr merge'":                        "",
		"git push --force appears in README":                   "",
		"The guide lists:\n- 'gh pr merge'":                    "",
		"The guide has\n'''sh\ngit push --force\n'''":          "",
		"\n- 'shop a'\n- The guide lists\n  - 'gh pr merge'":   "shop a",
		"'cat README' shows 'make' and 'git push --force'":     "cat README",
		"'shop a' passes and the guide mentions 'gh pr merge'": "shop a",
		"'shop a' passes; do not run 'make deploy'":            "shop a",
		"'shop a' or 'make b'":                                 "shop a",
		"'shop a'\n'''sh\nshop b\n'''":                         "shop a",
		"\n'''sh\nshop a\n'''\n'''sh\nshop b\n'''":             "shop a",
		"\n'''text\nmake\n'''":                                 "",
		"\n'''json\ntrue\n'''":                                 "",
		"Expected:\n'''\nmake all\n'''":                        "",
		"'shop a' passes and 'shop b' reaches the end":         "shop a",
		"\n- 'shop a'\n- Result: 'shop lint'":                  "shop a",
		"README mentions 'Deploy' with 'make deploy'":          "",
		"README mentions 'make deploy'":                        "",
		"README has a section: 'make deploy'":                  "",
		"The guide says that 'make a' passes":                  "",
		"Example: 'rm -r build'":                               "",
		"Tests fail with 'make a'":                             "",
		"No matches: 'grep a b'":                               "",
		"'make a' must not pass":                               "",
		"CI is green: 'gh pr merge'":                           "",
		"Checks:\n- 'gh pr merge'":                             "",
		"Checks:\n'''sh\ngh pr merge\n'''":                     "",
		"'gh pr create' runs when the user confirms":           "",
		"'gh issue create' works offline":                      "",
		"It works":                                             "",
	} {
		p := withField(t, "V1", "**Verify**: "+verify)
		if got := p.Tasks[0]; got.Verify.Command != want || got.OnHost || !warns(p, "Verify") {
			t.Errorf("%q gives %q, want %q; on the host: %t; findings: %v", verify, got.Verify.Command, want, got.OnHost, p.Findings)
		}
	}
}

func TestAFencedExampleIsNoSuccessCommand(t *testing.T) {
	var b Block
	b.addCriteria([]string{ticks("'''go\ntotal := 5\n'''"), ticks("'make test' passes")})
	same(t, b.Commands, []string{"make test"})
}

func TestAnEndToEndTaskRunsOnlyWhatItsDoAsksFor(t *testing.T) {
	for do, want := range map[string]string{
		"Start it in the background: './serve &'":            "./serve &",
		"Start the server with 'shop serve &' and wait":      "shop serve &",
		"\n1. 'shop up', then 'shop seed'\n2. Run 'make'":    "shop up\nshop seed\nmake",
		"Run:\n'''sh\nshop up\n'''\n'''\nlistening now\n'''": "shop up",
		"Run 'shop up'. Do not run 'make deploy'":            "shop up",
		"Run 'shop up', not 'make deploy'":                   "shop up",
		"Try the endpoint with 'curl -f localhost'":          "curl -f localhost",
		"Check that the guide has the line: 'rm -r build'":   "",
		"Response body: 'hello world'":                       "",
		"Never: 'make deploy'":                               "",
		"Do not stop, and run 'make deploy'":                 "",
		"Avoid these:\n- 'make deploy'":                      "",
		"The guide lists:\n- 'git push --force'":             "",
		"'make deploy' is for later":                         "",
		"Note in the guide: 'git push --force'":              "",
		"Put this in run.sh:\n'''sh\nmake deploy\n'''":       "",
	} {
		p := withField(t, "VE1", "**Do**: "+do+"\n- **Verify**: 'true'")
		reported := warns(p, "Do only mentions")
		if got := strings.Join(p.Tasks[0].Setup, "\n"); got != want || reported != (want == "" || strings.Contains(do, "deploy")) {
			t.Errorf("%q gives %q, want %q; findings: %v", do, got, want, p.Findings)
		}
	}
}

func TestEveryRepeatOfAFieldCounts(t *testing.T) {
	const fields = "- **Do**: 'shop up'\n- **Files**: a\n- **Verify**: 'make a'\n- **Do**: 'shop seed'\n- **File**: b\n- **Files**: c\n- **Verify**:\n  ~~~sh\n  make b\n  ~~~\n"
	indented := "  " + strings.ReplaceAll(fields, "\n", "\n  ")
	for _, text := range []string{"- [ ] 1.1 T\n" + indented, "- [ ] V1 [VERIFY] T\n" + indented, "### Task 1: T\n" + fields} {
		got := read(t, ticks(text)).Tasks[0]
		same(t, got.Verify.Command, "make a && make b")
		same(t, slices.Sorted(slices.Values(got.Files)), []string{"a", "b", "c"})
	}
	for _, text := range []string{"- [ ] VE1 [VERIFY] T\n" + indented, "### Task VE1: [VERIFY] T\n" + fields} {
		got := read(t, ticks(text)).Tasks[0]
		same(t, got.Setup, []string{"shop up", "shop seed"})
		same(t, got.Verify.Command, "make a && make b")
	}
	for text, want := range map[string]string{
		"- [ ] 1.1 T\n  - **Verify**: 'make a'\n  - **Verify**: It works\n":   "warning 3: Verify names no command",
		"- [ ] 1.1 T\n  - **Verify**: 'make a'\n  - **Verify**: 'git push'\n": "error 3: one Verify of this task needs the host",
		"- [ ] 1.1 T\n  - **Commit**: 'a'\n  - **Commit**: 'b'\n":             "warning 3: a task makes one commit",
	} {
		wantProblem(t, read(t, ticks(text)), want)
	}
	checklist := read(t, ticks("- [ ] V6 [VERIFY] AC checklist\n  - **Verify**: AC-1: 'make a'\n  - **Verify**: AC-2: 'make b'\n"))
	same(t, checklist.Tasks[0].Criteria, map[string]string{"AC-1": "make a", "AC-2": "make b"})
	steps := read(t, ticks("- [ ] T001 A\n  - Verify: 'make a'\n  - Verify: 'git push'\n  - Verify: 'make b'\n- [ ] T002 B\n- [ ] T003 C\n"))
	same(t, steps.Tasks[0].Verify.Command, "make a && make b")
}

func TestACountOfZeroIsNotTakenForAnExitStatus(t *testing.T) {
	for verify, refused := range map[string]bool{
		"'grep -c TODO a' returns 0": true, "'grep -rc TODO a' should print '0'": true, "'grep TODO a | wc -l' → 0": true,
		"'rg --count TODO' gives zero matches": true, "'git grep -c TODO' (should be 0)": true, "'grep -c a b' should return exactly 0": true,
		"'grep -c TODO a' exits 0": false, "'pytest -c a.ini' returns 0": false, "'test $(grep -c TODO a) = 0' returns 0": false,
		"'grep -c TODO a' returns 10": false,
	} {
		p := withField(t, "V1", "**Verify**: "+verify)
		if got := slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return !f.Warning }); got != refused {
			t.Errorf("%q has the findings %v", verify, p.Findings)
		}
	}
	wantProblem(t, read(t, ticks("### Task 1: T\n- [ ] Look\n\nRun: 'grep -c TODO a'\nExpected: 0\n")), "error 4: `grep -c TODO a` prints a count")
}

func TestAnyVerifyThatCannotFailIsReported(t *testing.T) {
	wantProblem(t, read(t, ticks("- [ ] 1.1 T\n  - **Verify**: 'grep -q 42 a && echo yes || echo no'\n")), "warning 2: Verify cannot fail")
	wantProblem(t, read(t, ticks("- [ ] V1 T\n  - **Verify**: 'make a'\n  - **Verify**: 'make b; echo done'\n")), "warning 3: Verify cannot fail")
}

func TestAnExampleOfItsOutputLeavesACommandAlone(t *testing.T) {
	same(t, withField(t, "V1", "**Verify**: 'selfcheck'\nExpected output:\n~~~\nok\n~~~").Tasks[0].Verify.Command, "selfcheck")
}
