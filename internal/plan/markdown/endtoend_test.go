package markdown

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAStepThatFailsFailsACheckButNoStartUpOrCleanUp(t *testing.T) {
	const loop = "for word in a b; do test $word = b; done"
	fenced := func(lines ...string) string { return "~~~sh\n" + strings.Join(lines, "\n") + "\n~~~" }
	for _, c := range []struct {
		title, do, verify string
		passes            bool
		prints            string
	}{
		{"check", fenced("set -e", loop), "true", false, "failed with status 1"},
		{"check", fenced("set -eu", loop, "echo ok"), "true", false, "failed with status 1"},
		{"check", fenced("set -e", "! echo a", "echo ok"), "true", false, "failed with status 1"},
		{"check", fenced("set -e", loop, "echo ok"), "", false, ""},
		{"check", "1. 'set -e'\n2. '" + loop + "'\n3. 'echo ok'", "", false, ""},
		{"check", fenced("set -e", "a=1", "! test -s nope", "cat <<E &&", "$a", "E", "echo 2"), "true", true, "1\n2\n"},
		{"check", "1. 'sleep 0 &'\n2. 'test -s nope'", "true", false, "status 1: test -s nope"},
		{"check", "1. 'sleep 0 &'\n2. 'test $! -gt 0'", "true", true, ""},
		{"check", "1. 'test -s nope'", "test -s nope -o -d .", false, ""},
		{"check", "1. 'test -s nope'", "test -s nope && echo yes || echo no", false, ""},
		{"check", "1. 'test -d a'\n2. 'mkdir a'", "test -d a", false, ""},
		{"check", "1. 'mkdir once'", "mkdir once && echo PASS", true, "PASS"},
		{"startup", "1. 'test -s nope'\n2. 'mkdir a'", "test -d a", true, "status 1: test -s nope"},
		{"cleanup", fenced("set -e", "test -s nope") + "\n1. 'mkdir a'", "test -d a", true, "failed with status 1"},
	} {
		fields := "**Do**:\n" + c.do
		if c.verify != "" {
			fields += "\n- **Verify**: '" + c.verify + "'"
		}
		fields = strings.NewReplacer("\n- ", "\n  - ", "\n", "\n    ").Replace(fields)
		task := read(t, ticks("- [ ] VE1 [VERIFY] E2E "+c.title+"\n  - "+fields+"\n")).Tasks[0]
		cmd := exec.CommandContext(t.Context(), "bash", "-c", `bash -c "$0" && bash -c "$1"`, task.SetupScript(), task.Verify.Command)
		cmd.Dir = t.TempDir()
		out, err := cmd.CombinedOutput()
		if (err == nil) != c.passes || !strings.Contains(string(out), c.prints) {
			t.Errorf("%s %q, then %q: %v, with the output %q", c.title, c.do, c.verify, err, out)
		}
	}
}
