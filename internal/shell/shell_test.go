package shell

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

func mustParse(t *testing.T, command string) *Script {
	t.Helper()
	script, err := Parse(command)
	if err != nil {
		t.Fatal(err)
	}
	return script
}

// bash runs a command in an empty folder, and returns its stdout and exit status.
func bash(t *testing.T, command string) (output string, status int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-c", command)
	cmd.Dir = t.TempDir()
	out, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// describe writes a call as its name and a letter for each of its flags.
func describe(c Call) string {
	letters := ""
	for i, set := range []bool{c.Builtin, c.Dynamic, c.Wrapper, c.Optional, c.Inverted, c.Diverted, c.Background} {
		if set {
			letters += string("b$w?!>&"[i])
		}
	}
	return strings.TrimSuffix(c.Name+":"+letters, ":")
}

func TestCalls(t *testing.T) {
	for command, want := range map[string]string{
		`cd a && "py"test -x`:                  "cd:b pytest",
		"env -u A B=1 timeout -s KILL 5 make":  "env:w timeout:w make",
		"command -v make":                      "command:b",
		"bash -eo pipefail -c 'make; go test'": "bash:w make go",
		"make || true":                         "make:? true:b?",
		"! make":                               "make:!",
		"make | grep FAIL":                     "make:!> grep",
		"make | grep '0 failed'":               "make:> grep",
		"make; test $? -ne 0":                  "make:! test:b",
		"if make; then exit 1; fi":             "make:?! exit:b?",
		"serve >log & $TOOL $(git ls-files)":   "serve:>& $TOOL:$ git:>",
		"f() { make; }; f":                     "make:? f:b",
	} {
		var got []string
		for _, c := range mustParse(t, command).Calls() {
			got = append(got, describe(c))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

// Bash is the judge: each command is run, as it is rewritten, with a check that fails.
func TestCannotFailAgreesWithBash(t *testing.T) {
	for _, command := range []string{
		"check", "check || true", "check; echo done", "check && echo ok", "set -e; check; echo done", "check | wc -l", "check | tail -1",
		"set -o pipefail; check | wc -l", "check || exit 1; true", "check; exit 0", "check &", "bash -c 'check || :'", "sh -ec 'check; true'",
		"if check; then echo a; else echo b; fi", "cd . && (check; true)", "out=$(check)",
	} {
		script := mustParse(t, strings.ReplaceAll(command, "check", "grep -q x /dev/null"))
		_, status := bash(t, script.Rewrite(func(Call) Edit { return Edit{} }))
		if script.CannotFail() != (status == 0) {
			t.Errorf("%s: CannotFail is %t, and it exits %d", command, script.CannotFail(), status)
		}
	}
}

func TestRewriteKeepsTheOutputAndUncoversAFailure(t *testing.T) {
	for command, want := range map[string]int{
		"(echo a; exit 3) | tail -1":                3,
		"(seq 100000; exit 3) | head -1 | cat":      3,
		"sh -c '(echo a; exit 3) | tee log'":        3,
		"(cat <<EOF; exit 3) | cat\na\nEOF":         3,
		"! (echo a; exit 3) | cat":                  0,
		"(echo a; exit 3) | grep a":                 0,
		"yes | head -1":                             0,
		"echo $( (echo a; exit 3) | head -1)":       0,
		"(exit 3) | cat; echo \"${PIPESTATUS[0]}\"": 0,
	} {
		original, _ := bash(t, command)
		output, status := bash(t, mustParse(t, command).Rewrite(func(Call) Edit { return Edit{} }))
		if output != original || status != want {
			t.Errorf("%s: printed %q and exited %d, want %q and %d", command, output, status, original, want)
		}
	}
}

func TestRewriteEditsEachCallThatItCanReach(t *testing.T) {
	edit := func(c Call) Edit {
		if c.Name != "pytest" {
			return Edit{}
		}
		return Edit{Before: "wrap "}
	}
	for command, want := range map[string]string{
		"cd a  &&  timeout 5 pytest x # pytest": "cd a  &&  timeout 5 wrap pytest x # pytest",
		`bash -c "pytest x"`:                    "bash -c 'wrap pytest x'",
		"env -i bash -c pytest":                 "env -i bash -c pytest",
		`bash -c "pytest $ARGS"`:                `bash -c "pytest $ARGS"`,
		"echo `pytest`":                         "echo `pytest`",
	} {
		if got := mustParse(t, command).Rewrite(edit); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestComposedCommands(t *testing.T) {
	for command, passes := range map[string]bool{
		All("true", "", "false; true"):           true,
		All("false", "false || true"):            false,
		All("true # a comment", "false"):         false,
		All("A=1", `test -z "$A"`):               true,
		All("exit 0", "false"):                   false,
		Sequence([]string{"A=1", `test "$A"`}):   true,
		Sequence([]string{"! true", "true"}):     false,
		Not("exit 3"):                            true,
		Not("true"):                              false,
		Not("./no-such-program"):                 false,
		Printing(`echo "it's -x" >&2`, "it's -"): true,
		Printing("echo a; false", "a"):           false,
		Printing("echo abc", "a.c"):              false,
		Silent("grep x /dev/null"):               true,
		Silent("grep x no-such-file"):            false,
		Silent("echo a"):                         false,
	} {
		if _, status := bash(t, command); (status == 0) != passes {
			t.Errorf("%s exits %d", command, status)
		}
	}
}

func TestQuoteGivesBashTheSameText(t *testing.T) {
	for _, text := range []string{"", "plain/path.go", "a b", "it's", "$HOME `id` *", "a\nb", "~", "if", "A=1", `\`} {
		if got, _ := bash(t, "printf '[%s]' "+Quote(text)); got != "["+text+"]" {
			t.Errorf("%q came back as %s", text, got)
		}
	}
}

func TestOnlyGreps(t *testing.T) {
	for command, want := range map[string]bool{
		"grep -q x a && test -f b": true, "cd a; git grep x | wc -l": true, "[[ -f a ]]": true,
		"make && grep x a": false, "find . -exec ./run {} +": false, "echo ok": false,
	} {
		if got := mustParse(t, command).OnlyGreps(); got != want {
			t.Errorf("%s: got %t", command, got)
		}
	}
}

func TestIsProse(t *testing.T) {
	for text, want := range map[string]bool{
		"Verify that the page loads": true, "make sure the tests pass": true, "all tests should pass": true,
		"make test": false, "echo the tests are done": false, "Rscript check.R": false, "A=1 run all of it": false, "mytool --all the files": false,
	} {
		if got := IsProse(text); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
