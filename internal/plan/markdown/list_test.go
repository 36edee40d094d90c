package markdown

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/coderunner/code-runner/internal/plan"
)

var looks = cmpopts.IgnoreFields(Task{}, "Title", "Line", "Body", "Section", "Verify.Line")

func TestKiro(t *testing.T) {
	p := read(t, sample(t, "kiro.md"))
	same(t, p.Format, plan.Kiro)
	same(t, p.Tasks, []Task{
		{ID: "1", Done: true, Boxes: []int{5}, Cites: []string{"1.1", "2.1", "2.2", "2.3"}},
		{ID: "1.1", Optional: true, Boxes: []int{9}, Cites: []string{"1.2"}},
		{ID: "2.1", Done: true, Boxes: []int{14}, Cites: []string{"3.1"}},
		{ID: "2.2", Boxes: []int{16}, Cites: []string{"3"}},
		{ID: "3", Boxes: []int{21}},
		{ID: "4.1", Optional: true, Boxes: []int{24}},
	}, looks)
	same(t, p.Context, "# Implementation Plan\n\nBuild a shop.")
	same(t, p.Tasks[3].Section, "Part of 2: Carts\n- _Requirements: 3_")
	same(t, p.Tasks[3].Body, "- Files: any that it needs\n- [ ] A step")
	same(t, p.LeftOut, []plan.Box{{Line: 26, Text: "A box with no id", Why: "it does not start with a task's id"}})
	same(t, p.Findings, []plan.Finding(nil))
}

func TestAParentKeepsItsStepsAndNotItsChildren(t *testing.T) {
	p := read(t, "- [ ] 1. P\n  - Before\n  - [ ] 1.1 C\n    - Its own\n  - After\n")
	same(t, []string{p.Tasks[0].Body, p.Tasks[1].Body}, []string{"- Before\n- After", "- Its own"})
}

func TestSpecKit(t *testing.T) {
	p := read(t, sample(t, "spec-kit.md"))
	same(t, p.Format, plan.SpecKit)
	same(t, p.Tasks, []Task{
		{ID: "T001", Done: true},
		{ID: "T002", Parallel: true},
		{ID: "T003", Parallel: true, Joins: true},
		{ID: "T004", Parallel: true},
		{ID: "T005", Parallel: true},
		{ID: "T006", Parallel: true, Kind: Red, GreenAt: "T007a"},
		{ID: "T007", Parallel: true, Cites: []string{"FR-002"}},
		{ID: "T007a"},
		{ID: "T008"},
		{ID: "T009"},
	}, looks, cmpopts.IgnoreFields(Task{}, "Boxes"))
	same(t, p.Context, "# Tasks: shop\n\n- [P] marks tasks that can run together")
	same(t, p.Tasks[6].Section, "## Phase 2: User Story 1 - Pay\n\n**Goal**: People can pay by card\n\n### Implementation for User Story 1")
	same(t, p.LeftOut, []plan.Box(nil))
	same(t, p.Findings, []plan.Finding(nil))
}

func TestTestsAreRedUntilTheirStoryEnds(t *testing.T) {
	for text, want := range map[string]string{
		"## Tests for US1\n- [ ] T1 A\n## Code for US1\n- [ ] T2 B\n## Code for US2\n- [ ] T3 C\n": "T2",
		"## Phase 3.2: Tests First\n- [ ] T1 A\n## Phase 3.3: Core\n- [ ] T2 B\n- [ ] T3 C\n":      "T3",
		"## Story\n### Tests (write first)\n- [ ] T1 A\n### Code\n- [ ] T2 B\n":                    "T2",
		"## Add tests for the parser\n- [ ] T1 A\n## Polish\n- [ ] T2 B\n":                         "",
	} {
		same(t, read(t, text).Tasks[0].GreenAt, want)
	}
}

func TestOpenSpec(t *testing.T) {
	p := read(t, sample(t, "openspec.md"))
	same(t, p.Format, plan.OpenSpec)
	same(t, p.Tasks, []Task{
		{ID: "1.1", Done: true, Boxes: []int{3}},
		{ID: "1.2", Boxes: []int{4, 5}},
		{ID: "2", Boxes: []int{10, 11}},
		{ID: "3", Done: true, Boxes: []int{15}},
	}, looks)
	same(t, p.Tasks[0].Section, "## 1. Feedback")
	same(t, p.Tasks[2].Section, "These steps are ticked already:\n- Describe the command")
	same(t, p.Tasks[2].Body, "- [ ] Describe the command\n- [ ] Add an example")
	same(t, p.Findings, []plan.Finding(nil))
}

func TestALoneVerifyIsACheckInAnyList(t *testing.T) {
	const others = "- [ ] 2. B\n  - Files: any\n  - Verify: manually\n- [ ] 3. C\n"
	for verify, want := range map[string]string{
		"**Verify**: `make a`":       "make a",
		"Verify: `make a`":           "make a",
		"**Verify**: `gh pr checks`": "gh pr checks",
		"Verify: `gh issue create`":  "",
	} {
		p := read(t, "- [ ] 1. A\n  - "+verify+"\n"+others)
		same(t, p.Tasks[0].Verify.Command, want)
		same(t, p.Tasks[1].Files, []string(nil))
		if want == "" {
			wantProblem(t, p, "warning 2: in this format a plain Verify line never leaves the sandbox")
		} else {
			same(t, p.Findings, []plan.Finding(nil))
		}
	}
}

func TestAListWithCommitFieldsKeepsItsFiles(t *testing.T) {
	for _, id := range []string{"T001", "1.1"} {
		task := read(t, "- [ ] "+id+" A\n  - **Files**: a.py\n  - **Commit**: `feat: a`\n  - _Requirements: 1.1_\n").Tasks[0]
		same(t, append(task.Files, task.Commit), []string{"a.py", "feat: a"})
	}
}

func TestLeftOut(t *testing.T) {
	const (
		task  = "- [ ] 1.1 T\n  - **Do**: It\n  - [ ] A step\n\n"
		block = "<mission>M</mission>\n<block id=\"01-a\">\n<success>\n- [ ] 1.1 Holds\n</success>\n</block>\n"
	)
	// Each is a line and an id, with "!" if it bars the goal.
	for text, want := range map[string]string{
		task + "```\n- [ ] 1.2 A\n```\n<!--\n- [ ] 1.3 B\n-->\n- [x](link)\n":                   "",
		task + "- [ ] 3 tests pass\n- [ ] AC-1.1 Adds up\n- [ ] SC-001 Fast\n":                  "5: 6: 7:",
		task + "  - [ ] 1.2 Indented\n  - [x] 1.3 Done\n- [ ] 2. Whole\n":                       "5:1.2! 6:1.3 7:2!",
		task + "- [] 1.2 A\n-[ ] 1.3 B\n[ ] 1.4 C\n> - [ ] 1.5 D\n- [ ]*1.6 E\n":                "5:1.2! 6:1.3! 7:1.4! 8:1.5! 9:1.6!",
		task + "- [ ] Task 2: A\n- [ ] [P] T003 B\n- [ ] 🔥 1.4 C\n- [ ] DB001 D\n- [ ] A.1 E\n": "5:2! 6:T003! 7:1.4! 8:DB001! 9:A.1!",
		task + "• [ ] 1.2 A\n- [\u00a0] 1.3 B\n-\u00a0[ ]\u00a01.4\u00a0Read\n":                 "5:1.2! 6:1.3!",
		task + "### Task 2: More work\nDo it.\n":                                                "5:2!",
		task + "### Task 1.1: Notes on it\n":                                                    "",
		"## 1. A\nText\n- [ ] 9.1 Step\n## Later\n- [ ] 2.0 is tagged\n- [ ] B\n":               "5:2.0! 6:",
		"### Task 1: A\n- [ ] Step\n## Later\n- [ ] 2.1 B\n":                                    "4:2.1!",
		"- [ ] 1. A\n- [ ] 2 Finish\n- [ ] 3: wrap up\n- [ ] TASK-4 D\n":                        "2:2! 3:3! 4:4!",
		"## 1. A\nText\n\nVerify: `make a`\n## 2. B\n### Task 2.1: C\n":                         "1:1!",
		block + "- [ ] 1.2 Outside\n":                                                           "7:1.2!",
	} {
		p := read(t, text)
		var got []string
		for _, b := range p.LeftOut {
			got = append(got, fmt.Sprintf("%d:%s", b.Line, b.ID))
			if b.BarsGoal() {
				got[len(got)-1] += "!"
				wantProblem(t, p, fmt.Sprintf("warning %d: %s is not read as a task", b.Line, b.ID))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q leaves out %q, want %q", text, got, want)
		}
	}
}

func TestAnOpenGroupWithNothingToDoIsReported(t *testing.T) {
	wantProblem(t, read(t, "- [ ] 1. G\n  - [x] 1.1 A\n"), "warning 1: 1 is open, but it is only a group")
}

func TestTextThatIsNoTaskIsReported(t *testing.T) {
	for _, task := range []string{"### Task 1: A\n", "- [ ] T001 [P] A\n"} {
		wantProblem(t, read(t, task+"## Checks\nVerify: `make a`\n"), "warning 3: this Verify is in no task")
	}
	wantProblem(t, read(t, "## Phase 1: A\nDo it.\n## Phase 2: B\n### Task 2.1: C\n"), `warning 1: "Phase 1: A" holds no task`)
	wantProblem(t, read(t, "## Task 1: A\nDo it.\n### Task 1.1: B\n"), "warning 1: Task 1 is only a group")
}
