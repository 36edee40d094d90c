package markdown

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/coderunner/code-runner/internal/plan"
)

func TestTaskHeadings(t *testing.T) {
	text := sample(t, "headings.md")
	p := read(t, text)
	same(t, p.Format, plan.TaskHeadings)
	same(t, p.Findings, []plan.Finding(nil))
	const first, second = "## Part 1: Sums\n\nSums are in cents.", "## Part 2: Words"
	same(t, p.Tasks, []Task{
		{ID: "1", Title: "Total", Boxes: []int{20, 25, 31, 36}, Section: first, Commit: "feat: total",
			Files: []string{"total.sh", "cart.sh", "old.sh", "test_total.sh"}, Verify: Check{Command: "bash test_total.sh"}},
		{ID: "2", Title: "Guide", Boxes: []int{49}, Section: second, Files: []string{"GUIDE.md"}},
		{ID: "3", Title: "Check it all", Done: true, Kind: Gate, Boxes: []int{61}, Section: second, Verify: Check{Command: "make test"}},
	}, cmpopts.IgnoreFields(Task{}, "Line", "Body", "Verify.Line"))
	same(t, p.Context, "# Cart Plan\n\n**Goal:** Carts have totals.\n\n## Constraints\n\nUse only bash.")
	if body := p.Tasks[1].Body; !strings.HasSuffix(body, "- [ ] An example box\n```") {
		t.Errorf("the quoted file is cut short: %q", body)
	}
	for name, encode := range encodings {
		t.Run(name, func(t *testing.T) { same(t, read(t, string(encode(text))), p) })
	}

	ticked := read(t, strings.ReplaceAll(text, "[ ] **Step", "[x] **Step"))
	for i, task := range ticked.Tasks {
		same(t, task.Body, p.Tasks[i].Body)
		same(t, task.Done, true)
	}
}

func TestWhichHeadingsAreTasks(t *testing.T) {
	for text, want := range map[string]string{
		"## Phase 1\n### Task 1.1: A\n## Phase 2\n### Task 2.1 - B\n":                                                 "1.1:A[] 2.1:B[]",
		"## **Task 1: A**\n## ✅ TASK 2. B\n## Task 3 (late): C\n":                                                     "1:A[] 2:B[] 3:(late): C[]",
		"## [x] Task 1: A\n## Task 2: [ ] B\n## Task 3: C [~]\n":                                                      "1:A[1]done 2:B[2] 3:C[3]",
		"## Task 1: Index a[x]\n## Task 1 notes\n## Task 1: B\n":                                                      "1:Index a[x][] 1-2:B[]",
		"## Task 1: A\n- [x] a\n- [-] b\n## Task 2: B\n1. [X] a\n":                                                    "1:A[2 3] 2:B[5]done",
		"## Task 1: A\n- [x] a\n- [/] b\n-[ ] c\n[]byte is no box\n":                                                  "1:A[2 3 4]",
		"## Task 1: A\n'''md\n    '''sh\n    '''\n    '''\n'''\n## Task 2: B\n'''md\n'''sh\n'''\n'''\n## Task 3: C\n": "1:A[] 2:B[] 3:C[]",
		"## Task 1: A [ ]\n- [x] a\n":                                                                                 "1:A[1]",
		"## Task 1: A\n## Step 1\n- [ ] a\n## Notes\n- [ ] b\n":                                                       "1:A[3]",
		"## Task 1: A [ ]\n### Task 1.1: B [ ]\n### Task 1.2: C [ ]\n":                                                "1.1:B[2] 1.2:C[3 1]",
		"## Task 1: A\n- [ ] a\n### Task 1.1: B\n":                                                                    "1:A[2] 1.1:B[]",
		"# Task 7: Plan\n## Task 1: A\n":                                                                              "1:A[]",
		"- [x] **Task 1**: A\n  - Agent: any\n- [ ] **Task 2: B**\n":                                                  "1:A[1]done 2:B[3]",
		"## Task 1: A\n''''md\n## Task 9: B\n''''\n<!--\n## Task 2\n-->\n":                                            "1:A[]",
		"## Task 1: A\n'''md\n'''sh\nx\n'''\n'''\n## Task 2: B\n'''\nx\n'''\n":                                        "1:A[] 2:B[]",
	} {
		var got []string
		for _, task := range read(t, ticks(text)).Tasks {
			got = append(got, fmt.Sprintf("%s:%s%v%s", task.ID, task.Title, task.Boxes, map[bool]string{true: "done"}[task.Done]))
		}
		same(t, strings.Join(got, " "), want)
	}
	same(t, read(t, "# Task 7: Plan\n## 1. A\n").Format, plan.Phases)
	same(t, read(t, "## 1. A\n## Later\n- [x] **Task 1**: B\n").Format, plan.Phases)
}

func TestParallelHeadingsJoinWithinTheirSection(t *testing.T) {
	tasks := read(t, "## A\n### Task 1: [P] a\n### Task 2: [P] b\n## B\n### Task 3: [P] c\n").Tasks
	same(t, []bool{tasks[0].Joins, tasks[1].Joins, tasks[2].Joins}, []bool{false, true, false})
}

func TestAHiddenTaskIsReported(t *testing.T) {
	for text, want := range map[string]string{
		"'''py\nx\n## Task 5: B\n":                              "error 4: Task 5 is inside the code fence that opens on line 2",
		"'''py\nx\n## Task 5: B\n'''sh\ny\n'''\n":               "error 4: Task 5 is inside",
		"'''py\nx\n## Task 2: B\n'''\ny\n":                      "error 4: Task 2 is inside",
		"'''md\nx\n## Task 2: B\n'''\ny\n## Task 3: C\n":        "error 4: Task 2 is inside",
		"'''md\n'''sh\nx\n## Task 2: B\n'''\n'''\n## Task 3: C": "error 5: Task 2 is inside",
		"'''md\n## Task 2: B\n'''\n":                            "warning 3: Task 2 is inside",
		"<!--\n## Task 2: B\n":                                  "error 2: this comment is never closed",
		"##Task 2: B\n":                                         "error 2: Task 2 is not read",
		"- a\n  ## Task 2: B\n":                                 "error 3: Task 2 is not read",
		"\n**Task 2: B**\n":                                     "error 3: Task 2 is not read",
	} {
		wantProblem(t, read(t, "## Task 1: A\n"+ticks(text)), want)
	}
}

func TestAStepThatCannotBeTickedIsAnError(t *testing.T) {
	wantProblem(t, read(t, "## Task 1: A\n- [x] a\n- [] b\n"), "error 3: this step's box cannot be ticked")
}

func TestWorkWithNoFilesAmongOthersWarns(t *testing.T) {
	wantProblem(t, read(t, "## Task 1: A\nFiles: a.go\n## Task 2: Try it all\n"), "warning 3: tasks that list no files")
}

func TestTheFilesOfATaskHeading(t *testing.T) {
	for files, want := range map[string]string{
		"**Files:**\n- Modify: 'a.go:9,20-30' to call 'b.Sum'\n- Test: 't.py::test_a'": "a.go t.py",
		"**Files:**\n\n- Rename: 'a' → 'b'\n- Read: 'c.go'\n- Verify: 'd.go'":          "a b",
		"**Files:**\n- Create:\n  - 'a.go' (new), 'b.go'\n- [ ] Edit 'c.go'":           "a.go b.go",
		"**Files:**\n- **Modify:** src/a.go (lines 1-5)\n- Create: Makefile":           "src/a.go Makefile",
		"**Files**: 'a.go', 'b.go'\n**Done when**: 'c.go' builds":                      "a.go b.go",
		"- Create: 'a.go'\n- Delete: 'old/'":                                           "a.go old/",
		"**Step 1: Begin**\n- Create: 'a.go'":                                          "",
		"**Files:**\n- No source edits":                                                "",
	} {
		same(t, strings.Join(read(t, "## Task 1: A\n"+ticks(files)+"\n").Tasks[0].Files, " "), want)
	}
}

func TestTheLastRunThatExpectsAPassIsTheCheck(t *testing.T) {
	const passes = "Run: 'shop a'\nExpected: PASS\n\n"
	for steps, want := range map[string]struct{ command, warning string }{
		passes + "Run: 'shop b'\nExpected: 3 passed, 0 failed":          {"shop b", ""},
		"1. Try it\n   - Run: 'shop a'\n   - Expected: no errors":       {"shop a", ""},
		"**Run:**\n\n'''sh\nshop a\n'''\n\n**Expected:**\n'''\nOK\n'''": {"shop a", ""},
		"Run: 'shop a' - expected: all pass":                            {"shop a", ""},
		"**Step 1: See it pass**\n\nRun: 'shop a'":                      {"shop a", ""},
		"**Step 1: Run the tests**\n\nRun: 'shop a'":                    {"shop a", ""},
		"- [ ] **Step 1:** Run: 'shop a'\nExpected: PASS":               {"shop a", ""},
		"Run: 'shop a'\nExpected: FAIL\n\nMend it.\n\nRun: 'shop a'":    {"shop a", ""},
		"Run: 'shop a'\nExpected: The failing test now passes":          {"shop a", ""},
		"Run: 'shop serve'":                                                    {"", "nothing says that it should pass"},
		"Run: 'shop a'\nExpected: Lists the carts":                             {"shop a", ""},
		"**Verify**: 'shop b'\n\n" + passes:                                    {"shop b && shop a", ""},
		"- **Definition of Done**:\n  - Test: 'shop a'\n  - Assertion: it is":  {"shop a", ""},
		passes + "Run: 'git commit -am x'\nExpected: one commit":               {"shop a", ""},
		passes + "- [ ] **Step 5: Commit**\n\nRun: 'git log'\nExpected: a log": {"shop a", ""},
		passes + "Run: 'shop b'\nExpected: FAIL with no such function":         {"shop a", "expects a failure"},
		passes + "Run: 'shop b'\nExpected: 2 pass and 1 fails":                 {"shop a", "expects a failure"},
		passes + "Run: 'shop b'\nExpected: 'NameError: total'":                 {"shop a", "expects a failure"},
		"**Step 1: See it fail**\n\nRun: 'shop a'\nExpected: no total":         {"", "expects a failure"},
		passes + "Run: 'git status'\nExpected: A clean tree":                   {"shop a", "nothing says that it should pass"},
		passes + "Run: 'shop serve'":                                           {"shop a", "nothing says that it should pass"},
		passes + "Run: 'shop b || true'\nExpected: PASS":                       {"shop a", "cannot fail"},
		passes + "Run: 'shop b && git commit -am x'\nExpected: PASS":           {"shop a", "a Run that commits"},
		passes + "Run: 'git push'\nExpected: success":                          {"shop a", "never runs on the host"},
		"Run: 'gh pr checks'\nExpected: PASS":                                  {"", "never runs on the host"},
		"'''sh\nshop a\n'''\nExpected: PASS":                                   {"", "with no Run"},
	} {
		p := read(t, "## Task 1: A\n\n"+ticks(steps)+"\n")
		got := p.Tasks[0]
		if got.Verify.Command != want.command || got.OnHost || warns(p, want.warning) != (want.warning != "") {
			t.Errorf("%q gives %q, want %q; on the host: %t; findings: %v", steps, got.Verify.Command, want, got.OnHost, p.Findings)
		}
	}
}

func TestARunThatExpectsNoOutputFailsOnAnError(t *testing.T) {
	for command, want := range map[string]bool{"grep x /dev/null": true, "true": true, "echo x": false, "cat /no/such/file": false} {
		check := read(t, ticks("## Task 1: A\nRun: '"+command+"'\nExpected: No output\n")).Tasks[0].Verify
		if got := exec.Command("bash", "-c", check.Command).Run() == nil; got != want {
			t.Errorf("%q passes: %t", check.Command, got)
		}
	}
}

func FuzzHeadings(f *testing.F) { fuzzReader(f, "headings.md") }

func TestAnIDAloneMakesNoHeadingAGate(t *testing.T) {
	tasks := read(t, "## Task V2: API client\nWrite it.\n## Task V3: Check\n**Verify**: `make a`\n").Tasks
	same(t, []Kind{tasks[0].Kind, tasks[1].Kind}, []Kind{Work, Gate})
}
