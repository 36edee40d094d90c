package dod_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestPipesHideNoFailure(t *testing.T) {
	dir := folder(t, map[string]string{"pytest": "#!/bin/sh\nseq 50000\necho '1 failed, 3 passed in 0.1s'\nexit 1\n"})
	for command, want := range map[string]int{
		"(exit 3) | tail -1": 3, "(echo a; exit 3) | head -1": 3, "false 2>&1 | tee log | cat": 1, "true && false |& tail": 1,
		"bash -c 'false | tail'": 1, "sh -c 'false | tail'": 1, "if false | cat; then exit 5; fi": 0, "! false | tail": 0,
		"./pytest | head -1": 1, "echo a | grep b | tail": 1, "cat <<E | grep b | cat\na\nE": 1,
		"yes | head -1": 0, "seq 900000 | grep -q 1": 0, "(echo a; false) | grep -q a": 0, "echo a | tail -1 | head": 0,
		"x=$(false | head -1)": 0, `false | tail; exit $((PIPESTATUS[0] + 6))`: 7,
	} {
		if run := execute(t, newCheck(t, command).Script(), dir); run.ExitCode != want {
			t.Errorf("%q exited with %d, want %d\n%s", command, run.ExitCode, want, run.Output)
		}
	}
	for _, command := range []string{"./pytest | tail -1", "./pytest || true", "./pytest | grep passed"} {
		check := newCheck(t, command, "passed")
		expect(t, command, check.Judge(execute(t, check.Script(), dir), nil), "1 test failed")
	}
}

func TestOnlyATestRunnerMustReportATest(t *testing.T) {
	for why, commands := range map[string][]string{
		"no test ran": {"go test ./...", "cd a && CI=1 timeout 9 uv run --with x pytest -q", "python3 -m unittest", "npx jest", "yarn vitest run",
			"node --test", "cargo +nightly test", "./mvnw -q test", `bash -c "go test"`},
		"": {"go vet ./...", "go test -c", "go test -run '^$' ./...", "pytest --collect-only", "cargo test --no-run", "echo pytest", "make test", "npm test"},
	} {
		for _, command := range commands {
			expect(t, command, newCheck(t, command).Judge(printed(0, "fine\n"), nil), why)
		}
	}
}

func TestAnExcerptKeepsTheFirstFailureAndTheEnd(t *testing.T) {
	noise := strings.Repeat("a line of no interest\n", 2000)
	text := dod.Verdict{Output: noise + "\x1b[31mValueError: the cause\x1b[0m\n" + noise + "the end\n"}.Excerpt(1000)
	if len(text) > 1000 || !strings.Contains(text, "\nValueError: the cause\n") || !strings.HasSuffix(text, "the end\n") {
		t.Errorf("%d bytes:\n%s", len(text), text)
	}
}

// TestAPassNeedsEveryFailureMended draws two runs of the same tests, and compares
// each reader's verdict with the rule.
func TestAPassNeedsEveryFailureMended(t *testing.T) {
	testenv.SeedProperties(t)
	const pass, fail, skip, gone = 0, 1, 2, 3
	names := []string{"TestAdds", "Zero", "ExampleOverflow"} // unlike, so that none is taken for another's new id
	formats := []struct {
		command string
		lines   [3]string // by status
		end     string    // takes the three counts
	}{
		{"go test -v", [3]string{"=== RUN   %[1]s\n--- PASS: %[1]s (0.00s)", "=== RUN   %[1]s\n--- FAIL: %[1]s (0.00s)", "=== RUN   %[1]s\n--- SKIP: %[1]s (0.00s)"},
			"%d %d %d\nPASS\nok  \tcalc\t0.1s"},
		{"cargo test", [3]string{"test %s ... ok", "test %s ... FAILED", "test %s ... ignored"},
			"test result: ok. %d passed; %d failed; %d ignored; 0 measured; 0 filtered out; finished in 0.00s"},
		{"node --test", [3]string{"✔ %s (1ms)", "✖ %s (1ms)", "﹣ %s (1ms) # SKIP"}, "ℹ pass %d\nℹ fail %d\nℹ skipped %d\nℹ duration_ms 1"},
	}
	rapid.Check(t, func(r *rapid.T) {
		format, statuses := rapid.SampledFrom(formats).Draw(r, "format"), rapid.SliceOfN(rapid.IntRange(pass, gone), 3, 3)
		check := newCheck(t, format.command)
		judge := func(statuses []int, baseline *dod.Verdict) dod.Verdict {
			var counts [4]int
			text := "running 3 tests\n"
			for i, status := range statuses {
				if counts[status]++; status != gone {
					text += fmt.Sprintf(format.lines[status], names[i]) + "\n"
				}
			}
			if text += fmt.Sprintf(format.end, counts[pass], counts[fail], counts[skip]); counts[gone] == len(statuses) {
				text += " [no tests to run]"
			}
			return check.Judge(printed(0, text+"\n"), baseline)
		}
		before, after := statuses.Draw(r, "before"), statuses.Draw(r, "after")
		want := slices.Contains(after, pass) && !slices.Contains(after, fail)
		for i := range before {
			want = want && (before[i] != fail || after[i] == pass)
		}
		v := judge(after, new(judge(before, nil)))
		if checkShape(r, v); v.Passed != want {
			r.Errorf("passed %t, because %q", v.Passed, v.Why)
		}
	})
}

func FuzzReaders(f *testing.F) {
	for i, r := range realRuns {
		runs := replay(f, r.name)
		f.Add(uint8(i), runs["red"].Output, runs["fixed"].Output)
	}
	f.Add(uint8(7), `<testsuite><testcase name="a"><failure/></testcase></testsuite>`, `<testsuite><testcase name="a"/></testsuite>`)
	f.Fuzz(func(t *testing.T, which uint8, before, after string) {
		check := realRuns[int(which)%len(realRuns)].check(t)
		judge := func(text string, baseline *dod.Verdict) dod.Verdict {
			run, file := printed(0, text), &fstest.MapFile{Data: []byte(text)}
			run.Written = fstest.MapFS{"report.xml": file, "target/surefire-reports/TEST-a.xml": file}
			return check.Judge(run, baseline)
		}
		baseline := judge(before, nil)
		v := judge(after, &baseline)
		if checkShape(t, v); v.Passed && !judge(after, nil).Passed {
			t.Error("a baseline turned a failure into a pass")
		}
		if text := v.Excerpt(500); len(text) > 500 || !utf8.ValidString(text) {
			t.Errorf("the excerpt is too long, or no UTF-8: %q", text)
		}
	})
}
