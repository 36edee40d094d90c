package markdown

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// passesOn runs a plan's first check beside a file f.
func passesOn(t *testing.T, plan, content string) bool {
	t.Helper()
	p := read(t, ticks(plan))
	var check Check
	if len(p.Tasks) > 0 {
		check = p.Tasks[0].Verify
	} else {
		check = p.Phases[0].Verify
	}
	cmd := exec.Command("bash", "-c", check.Command)
	cmd.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(cmd.Dir, "f"), []byte(content+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := cmd.CombinedOutput()
	return err == nil && !slices.ContainsFunc(check.Prints, func(text string) bool { return !strings.Contains(string(out), text) })
}

func TestACheckPassesOnlyOnWhatThePlanExpects(t *testing.T) {
	const verify, run = "- [ ] 1.1 T\n  - **Verify**: ", "## Task 1: T\nRun: "
	for _, plan := range []string{
		verify + "'grep -n bad f' → no output",
		verify + "'grep -n bad f' (should be empty)",
		verify + "'grep -n bad f' (expect no matches)",
		verify + "'grep -n bad f' — 0 results",
		verify + "'cat f | grep bad' reports none",
		verify + "'grep -q bad f' returns no matches",
		verify + "'grep -c bad f' finds no matches",
		verify + "'grep -n good f' → 0 exit status",
		verify + "'grep -n good f' returns 0",
		verify + "'grep -q good f && echo PASS || echo FAIL'",
		verify + "'grep -q bad f && echo \"FAILED: it is there\" >&2 || echo OK'",
		verify + "'cat f' prints 'good'\n  - **Verify**: 'echo good'",
		verify + "'cat f' prints 'good' and 'echo good' passes",
		"## 1. T\nWork.\n\nVerify: 'cat f' prints 'good'\n\nVerify: 'echo good'",
		"- [ ] 1.1 [RED] T\n  - **Verify**: 'grep -q good f && { false || echo FAIL; }'",
		verify + "\n    ~~~sh\n    set -e\n    for x in good o; do grep -q $x f; true; done\n    test -s f\n    ~~~\n  - **Verify**: 'test -f f'",
		run + "'grep -n good f'\nExpected: no hits but the first line",
		run + "'grep -n good f'\nExpected: no 'old' hits; 'good' appears only once",
		run + "'grep -n bad f'\nExpected: 0 matches",
		run + "'grep -n bad f'\nExpected: No references remain",
		run + "'grep -n bad f'\nExpected: no matches (exit 1)",
		run + "'grep -q bad f'\nExpected: No matches",
		run + "'grep -n bad f' → no matches",
		run + "'grep -q bad f' Expected: no matches",
		run + "'grep -q bad f' → no matches\nExpected: no output",
		run + "'cat f'\nExpected: prints 'good'",
		run + "'cat f'\nExpected: 'good'\n\n**Verify**: 'echo good'",
	} {
		if good, bad := passesOn(t, plan+"\n", "good"), passesOn(t, plan+"\n", "bad"); !good || bad {
			t.Errorf("%q passes on the right file: %t, and on the wrong one: %t", plan, good, bad)
		}
	}
}
