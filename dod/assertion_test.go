package dod_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

func TestAssertions(t *testing.T) {
	for _, c := range []struct {
		assertion string
		exit      int
		output    string
		why       string
	}{
		{"", 0, "", ""}, {"", 1, "", "status 1"},
		{"exit_code == 3", 3, "", ""}, {"exit_code==3", 0, "", "wants exit_code==3"},
		{"exit_code != 0", 1, "", ""}, {"exit_code != 0", 0, "", "status 0"},
		{"contains: All Good ", 0, "xAll Goodx", ""}, {"contains:ok", 0, "OK", "does not contain"}, {"contains:ok", 1, "ok", "status 1"},
		{"not_contains:panic", 0, "Panic", ""}, {"not_contains:panic", 0, "a panic", "contains"},
		{"stdout_regex:^b$", 0, "a\nb\nc", ""}, {"stdout_regex:^b$", 0, "ab", "does not match"}, {"stderr_regex:b", 0, "b", "stderr does not match"},
		{"json_has_keys:a, b", 0, `{"a":null,"b":1}`, ""}, {"json_has_keys:a,b", 0, `{"a":{"b":1}}`, `no key "b"`}, {"json_has_keys:a", 0, "null", "not a JSON object"},
		{"tests_passed >= 1", 0, "1 passed", "no test runner"},
		{"passed", 0, "PASSED", ""}, {"test result: ok", 0, "", "does not contain"},
		{"3 passed", 0, "== 3 passed.", ""}, {"3 passed", 0, "13 passed", "does not contain"},
		{"5", 0, "got 5.", ""}, {"5", 0, "0.5 -5 5.1 55", "does not contain"},
		{"Returns PONG", 0, "pong", ""}, {"Prints 'PONG'", 0, "ping", "does not contain"},
		{"Value expires after TTL", 0, "", ""}, {"Value expires after TTL", 1, "Value expires after TTL", "status 1"},
		{"Says Hello", 0, "", "does not contain"}, // the command holds it
	} {
		expect(t, c.assertion, newCheck(t, "./app 'Says Hello'", c.assertion).Judge(printed(c.exit, c.output), nil), c.why)
	}
}

func TestAListNeedsEveryAssertion(t *testing.T) {
	check := newCheck(t, "./app", "exit_code == 2", "contains:a", "contains:b")
	expect(t, "all", check.Judge(printed(2, "ab"), nil), "")
	half, none := check.Judge(printed(2, "a"), nil), check.Judge(printed(2, ""), nil)
	expect(t, "half", half, `"b"`)
	if half.Unmet != "contains:b" || half.Score <= none.Score {
		t.Errorf("unmet %q, scores %v and %v", half.Unmet, half.Score, none.Score)
	}
}

func TestWhatWasNotCheckedIsSaid(t *testing.T) {
	if v := newCheck(t, "./app", "The cache is empty").Judge(printed(0, ""), nil); !strings.Contains(strings.Join(v.Warnings, ""), "was not checked") {
		t.Errorf("warnings: %q", v.Warnings)
	}
	expect(t, "cut output", newCheck(t, "./app", "not_contains:x").Judge(dod.Run{Truncated: true}, nil), "too long")
}

func TestNearMissesAreRefused(t *testing.T) {
	for _, typed := range []string{
		"exit_code = 0", "exit_code == 256", "Exit code == 0", "exit_code == 0 and contains:x", "tests_passed > 1", "Contains: ok", "contains:",
		"regex:a", "stdout_regex:(?=a)", "json_has_keys:a,,b",
	} {
		if _, err := dod.New(proto.Check{Command: "./app", Assertion: []string{typed}}); err == nil {
			t.Errorf("%q was accepted", typed)
		}
	}
}

func TestAssertionProperties(t *testing.T) {
	testenv.SeedProperties(t)
	text := rapid.StringMatching(`[a-cA-C0-2.:*é]([a-c0-2 .(\\]{0,4}[a-c0-2])?`)
	rapid.Check(t, func(r *rapid.T) {
		wanted, output := text.Draw(r, "wanted"), text.Draw(r, "output")
		passes := func(assertion, output string) bool {
			return newCheck(t, "./app", assertion).Judge(printed(0, output), nil).Passed
		}
		if passes("contains:"+wanted, output) == passes("not_contains:"+wanted, output) {
			r.Error("contains and not_contains agree")
		}
		if around := output + "\n" + wanted + "\n" + output; !passes("contains:"+wanted, around) || !passes(wanted, around) {
			r.Error("text on a line of its own is not found")
		}
	})
}

func FuzzAssertion(f *testing.F) {
	for _, seed := range []string{"exit_code != 0", "contains:a", "stdout_regex:^a+$", "json_has_keys:a", "tests_passed >= 1", "Returns 5", "It all works"} {
		f.Add(seed, "a 5", uint8(1))
	}
	f.Fuzz(func(t *testing.T, typed, output string, exit uint8) {
		check, err := dod.New(proto.Check{Command: "./app", Assertion: []string{typed}})
		if err != nil {
			return
		}
		run := printed(int(exit), output)
		v := check.Judge(run, nil)
		if checkShape(t, v); v.Passed && exit != 0 && !strings.HasPrefix(strings.TrimSpace(typed), "exit_code") {
			t.Errorf("%q passes with status %d", typed, exit)
		}
		if run.TimedOut = true; check.Judge(run, nil).Passed {
			t.Errorf("%q passes after a timeout", typed)
		}
	})
}

// checkShape checks what holds of every verdict.
func checkShape(t interface{ Errorf(string, ...any) }, v dod.Verdict) {
	if v.Passed != (v.Why == "") || v.Passed != (v.Score == 1) || v.Score < 0 || v.Score > 1 || v.Passed && len(v.Failing) > 0 {
		t.Errorf("passed %t with score %v, failing %q, because %q", v.Passed, v.Score, v.Failing, v.Why)
	}
}
