package markdown

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
)

func TestTasks(t *testing.T) {
	p := read(t, sample(t, "tasks.md"))
	run := func(command string) Check { return Check{Command: command} }
	same(t, p.Tasks, []Task{
		{ID: "0.1", Done: true, Kind: Reproduce, Verify: run("bash total.sh 2 3 | grep -qx 6"), MayChangeNothing: true},
		{ID: "1.1", Kind: Red, Files: []string{"test_total.sh"}, Commit: "test: total", Verify: run("! bash test_total.sh")},
		{ID: "1.2", Parallel: true, Files: []string{"total.sh", "lib/*.sh"}, Commit: "fix: total", Verify: run("bash test_total.sh")},
		{ID: "1.2a", Done: true, Parallel: true, Joins: true, Files: []string{"README.md", "docs/a b.md"}, Verify: run("make docs")},
		{ID: "1.10", Parallel: true, Joins: true, Files: []string{"prices.txt"}, Verify: Check{Command: "bash prices.sh", Prints: []string{"12"}}},
		{ID: "V1", Kind: Gate, Commit: "chore: pass the checkpoint", Verify: run("make lint && make test"), MayChangeNothing: true},
		{ID: "V5", Kind: Gate, Verify: run("gh pr checks"), OnHost: true},
		{ID: "VE1", Kind: EndToEnd, Setup: []string{"./serve.sh &", "echo $! > pid"}, Verify: run("test -s pid"), OnHost: true},
		{ID: "VE2", Kind: EndToEnd, Verify: run("./smoke.sh"), OnHost: true},
		{ID: "VE3", Kind: CleanUp, Setup: []string{"kill $(cat pid)", "rm pid"}, Verify: run("! test -e pid"), OnHost: true},
		{ID: "VF", Kind: Goal},
	}, cmpopts.IgnoreFields(Task{}, "Title", "Line", "Boxes", "Body", "Section", "Cites", "Verify.Line"))
	same(t, p.Tasks[1].Title, "Test the total, in € [ ] too")
	same(t, p.Findings, []plan.Finding(nil))
}

func TestKindComesFromMarkersAndIDs(t *testing.T) {
	for task, want := range map[string]Kind{
		"1.1 Verify the address at signup":                             Work,
		"1.1 Add checkpoint saving":                                    Work,
		"1.1 Write a failing test":                                     Work,
		"1.1 Run it\n  - **Files**: None\n  - **Commit**: None":        Work,
		"V2 API client\n  - **Files**: client.py":                      Work,
		"0.1 Reproduce the bug":                                        Work,
		"0.1 [VERIFY] It is slow":                                      Reproduce,
		"1.1 [VERIFY] Reproduce the bug":                               Gate,
		"V2 Checkpoint":                                                Gate,
		"V6 [VERIFY] Checkpoint\n  - **Verify**: `make test`":          Gate,
		"V6 [VERIFY] Every criterion\n  - **Verify**: Read the code":   Checklist,
		"3.3 [VERIFY] Acceptance checklist\n  - **Verify**: `make ci`": Checklist,
		"3.3 AC checklist":                                             Work,
		"VE2 [VERIFY] E2E check: the stop button works":                EndToEnd,
		"VE3 [VERIFY] E2E cleanup: stop the server":                    CleanUp,
	} {
		if got := read(t, "- [ ] "+task+"\n").Tasks[0].Kind; got != want {
			t.Errorf("%q is of kind %d, want %d", task, got, want)
		}
	}
	same(t, read(t, "- [ ] 1.1 T\n  - **Files**: None\n").Tasks[0].MayChangeNothing, true)
}

func TestOnlyVerifyGivesACommand(t *testing.T) {
	for task, want := range map[string]string{
		"1.1 Document `git push --force`":                                 "",
		"V1 [VERIFY] Checkpoint: make test":                               "",
		"V1 [VERIFY] T\n  - **Do**: Run `make test`":                      "",
		"VE1 [VERIFY] T\n  - **Do**: Run `make e2e`":                      "make e2e",
		"1.1 T\n  - **Verify**: `make a`\n\n```sh\nmake b\n```":           "make a",
		"1.1 T\n  - **Verify**:\n```sh\nmake a\n```\n```sh\nmake b\n```":  "make a",
		"1.1 T\n  - **Verify**:\n    - It works\n    -\n```\nmake b\n```": "",
		"1.1 T\n  - [ ] 1.2 U\n    - **Verify**: `make b`":                "",
		"1.1 T\n- **Do**:\n1. [ ] A step\n- **Verify**: `make a`":         "make a",
		"0.1 [VERIFY] T\n  - **Verify**: `make test | tail`":              shell.Not("make test | tail"),
	} {
		if got := read(t, "- [ ] "+task+"\n").Tasks[0].Verify.Command; got != want {
			t.Errorf("%q is checked by %q, want %q", task, got, want)
		}
	}
}

func TestACleanUpRunsEveryStepAndFailsWithAny(t *testing.T) {
	task := read(t, "- [ ] VE3 [VERIFY] E2E cleanup\n  - **Do**:\n    1. `test a = b`\n    2. `echo second step`\n").Tasks[0]
	out, err := exec.Command("bash", "-c", task.Verify.Command).Output()
	if err == nil || string(out) != "second step\n" {
		t.Errorf("%q printed %q and ended with %v", task.Verify.Command, out, err)
	}
}

func TestAChecklistMapsCriteriaToCommands(t *testing.T) {
	p := read(t, "- [ ] V6 [VERIFY] Last\n  - **Verify**:\n    - AC-1.1: `make a`\n    - **AC-1.2, AC-2** — `make b` passes\n"+
		"    - AC-3 — covered by `tests/c.py`\n    - AC-4: `make d` prints `ok`\n")
	same(t, p.Tasks[0].Criteria, map[string]string{
		"AC-1.1": "make a", "AC-1.2": "make b", "AC-2": "make b", "AC-4": shell.Printing("make d", "ok"),
	})
}

func TestFiles(t *testing.T) {
	for field, want := range map[string][]string{
		"None (it only checks)":                   nil,
		"`a.go` (new), `b.go` (lines 1-5, 9)":     {"a.go", "b.go"},
		"a.go [modify]; dir/":                     {"a.go", "dir/"},
		"`app/[id]/(shop)/page.tsx`":              {"app/[id]/(shop)/page.tsx"},
		"app/[id]/page.tsx, src/*.{ts,tsx}":       {"app/[id]/page.tsx", "src/*.{ts,tsx}"},
		"/srv/shop/a.go:10-20 and [b.go](./b.go)": {"/srv/shop/a.go", "b.go"},
		"\n    - Create: `a.go`\n    - Makefile":  {"a.go", "Makefile"},
		"nonesuch.go":                             {"nonesuch.go"},
	} {
		same(t, read(t, "- [ ] 1.1 T\n  - **Files**: "+field+"\n").Tasks[0].Files, want)
	}
}

// The commands are run, since what matters is when they pass.
func TestVerifyPassesOnlyWhenAllThatItAsksHolds(t *testing.T) {
	for fields, want := range map[string]bool{
		"**Verify**: `test a = a` and `test a = b`":                              false,
		"**Verify**: `test a = b || test a = a` and `test a = a # fine`":         true,
		"**Verify**: `test a = b` and `test a = b || test a = a`":                false,
		"**Verify**: `test a = a` (not `test a = b`)":                            true,
		"**Verify**: `test a = b` fails":                                         true,
		"**Verify**: `./missing.sh` fails":                                       false,
		"**Verify**: `grep x /dev/null` returns nothing":                         true,
		"**Verify**: `echo x` returns nothing":                                   false,
		"**Verify**: ``test `echo a` = a``":                                      true,
		"**Verify**: `bash -c 'true\n- 2>/dev/null\nexit 0'`":                    true,
		"**Verify**:\n    ```sh\n    ! echo a\n    echo b\n    ```":              false,
		"**Verify**:\n    ```\n    $ cd /\n    $ test $PWD = /\n    ok\n    ```": true,
		"**Verify**:\n    - `test a = a`\n    - `test a = b`":                    false,
		"**Verify**: test -d /":                                                  true,
	} {
		command := read(t, "- [ ] 1.1 T\n  - "+fields+"\n").Tasks[0].Verify.Command
		cmd := exec.Command("bash", "-c", command)
		cmd.Dir = t.TempDir()
		if got := cmd.Run() == nil; got != want || command == "" {
			t.Errorf("%q became %q, which passes: %t", fields, command, got)
		}
	}
}

func TestProseNamesNoCommand(t *testing.T) {
	for _, verify := range []string{"`total` returns 5", "`config.yaml` exists", "make sure that it works", "test that the page loads", "`x = 1` is gone", "Run `make <target>`"} {
		same(t, read(t, "- [ ] 1.1 T\n  - **Verify**: "+verify+"\n").Tasks[0].Verify.Command, "")
	}
}

func TestARedVerifyIsNotInverted(t *testing.T) {
	for fields, want := range map[string]string{
		"**Verify**: `pytest | grep -q FAILED`": "pytest | grep -q FAILED",
		"**Verify**: `./expect-red.sh`":         "./expect-red.sh",
		// These name the failing command, and leave the rest to a reader.
		"**Verify**: `pytest | tail -5`": shell.Not("pytest | tail -5"),
		"**Do**: Run `pytest -x`":        "",
	} {
		same(t, read(t, "- [ ] 1.1 [RED] T\n  - "+fields+"\n").Tasks[0].Verify.Command, want)
	}
}

func TestOnlyGhAndGitPushLeaveTheSandbox(t *testing.T) {
	for command, want := range map[string]bool{
		"gh pr checks": true, "make && git -C . push origin": true, `test -n "$(gh pr view)"`: true,
		"grep -q 'git push' README.md": false, "git log --grep push": false, "make gh": false,
	} {
		if got := read(t, "- [ ] V1 [VERIFY] T\n  - **Verify**: `"+command+"`\n").Tasks[0].OnHost; got != want {
			t.Errorf("%s runs on the host: %t", command, got)
		}
	}
}

func TestChecklist(t *testing.T) {
	const task = "- [ ] 1.1 T\n"
	for text, want := range map[string]string{
		task + "  - **Verify**: Manually open the page\n":     "error 2: Verify asks for a manual check",
		"- [x] 1.1 T\n  - **Verify**: Ask the user\n":         "warning 2: Verify asks for a manual check",
		"- [ ] V1 T\n  - **Verify**: `make || echo failed`\n": "warning 2: Verify cannot fail",
		"- [ ] V1 T\n  - **Verify**: `grep x y | wc -l`\n":    "warning 2: Verify cannot fail",
		task + "  - **Verify**: `make | tail -5`\n":           "warning 2: Verify ends in a pipe",
		task + task:                                                        "warning 2: duplicate id 1.1",
		task + "- [ ] AC-1.1 Totals add up\n":                              "warning 2: AC-1.1 is a requirement's id",
		task + "\ntext\n\n  - [ ] 1.2 Indented\n":                          "warning 5: 1.2 is not read as a task",
		task + "  - **Files**: a, b, c, d, e, f, g\n":                      "warning 1: Files has 7 entries",
		task + "  - **Do**:\n" + strings.Repeat("    1. Step\n", 11):       "warning 1: Do has 11 steps",
		"- [ ] 1.1 [RED] T\n  - **Verify**: `pytest`\n":                    "warning 2: a [RED] Verify must exit 0",
		"- [ ] V1 [P] [VERIFY] T\n":                                        "warning 1: a task that verifies",
		"- [ ] 0.1 [VERIFY] Reproduce it\n":                                "warning 1: the bug is reproduced, but",
		"- [ ] VE1 [VERIFY] E2E startup\n":                                 "warning 1: this starts a process",
		"- [ ] V1 T\n  - **Do**: `git push`\n  - **Verify**: `gh pr view`": "warning 1: only Verify runs on the host",
		strings.Repeat(task, 6):                                            "warning 6: more than 5 tasks in a row",
		task:                                                               "warning 1: tasks that name no requirement",
	} {
		wantProblem(t, read(t, text), want)
	}
}

func TestOnlyAStartUpKeepsRunning(t *testing.T) {
	for title, want := range map[string]bool{"E2E startup: the server": true, "Start the server": true, "E2E check: the start page loads": false} {
		same(t, read(t, "- [ ] VE1 [VERIFY] "+title+"\n").Tasks[0].StartsServer(), want)
	}
}
