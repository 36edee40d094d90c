package preflight_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/proto"
)

var tracked = []string{"calc.py", "test_calc.py", "lib.sh", "tests/test_secret.py", "tools/run.sh", "README.md"}

// inspected preflights a job in a repository at /src, on a host whose sandbox
// shows only folders named "shown".
func inspected(t testing.TB, text []byte) (*preflight.Report, preflight.Tree) {
	t.Helper()
	f := jobfile.Read(text)
	r := preflight.Static(f, host())
	contract.Relative(&f.Job, "/src", "/link/to/src")
	tree := preflight.Tree{
		Root: "/src",
		Stat: func(name string) (exists, isDir bool) {
			isDir = slices.ContainsFunc(tracked, func(file string) bool { return strings.HasPrefix(file, name+"/") })
			return isDir || slices.Contains(tracked, name), isDir
		},
		Present: func(name string) bool { return name == "node_modules/.bin/jest" },
		HasProgram: func(name string) bool {
			return slices.Contains(strings.Fields("python3 pytest bash make pip git grep tail tar timeout env"), name)
		},
		Sees: func(name string, _ bool) bool { return strings.Contains(name, "/shown/") },
	}
	tree.Allow, tree.Hidden = r.Lists("")
	for _, file := range tracked {
		if tree.Hidden.Allows(file) {
			tree.HiddenFiles = append(tree.HiddenFiles, file)
		}
	}
	r.Inspect(tree)
	return r, tree
}

func redBaseline(output string) dod.Verdict { return dod.Verdict{ExitCode: 127, Output: output + "\n"} }

func hostFile(t *testing.T, name string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestInspectRefuses(t *testing.T) {
	const done, blind = "definition_of_done", "blind_tests"
	harness := hostFile(t, "secret.py")
	for _, tc := range []struct {
		changes fields
		reason  proto.Reason
		says    string
	}{
		{fields{"allowlist": "../x.py"}, proto.ReasonInvalidJob, "leads out"},
		{fields{done: "pytest\u00a0-q"}, proto.ReasonDoDBroken, "non-breaking space"},
		{fields{"allowlist": "/srcs/x.py"}, proto.ReasonInvalidJob, "absolute"},
		{fields{"read_context": []string{"calc.py:1-2", "draft.md"}}, proto.ReasonInvalidJob, `"plan_patch":{"job_id":null,"read_context":[{"path":"calc.py","start_line":1,"end_line":2}]}`},
		{fields{"read_context": "draft.md"}, proto.ReasonInvalidJob, "draft.md is not in the commit"},
		{fields{"read_context": "README.md", "hidden": "*.md"}, proto.ReasonInvalidJob, "README.md is hidden"},
		{fields{"read_context": "../etc/x"}, proto.ReasonInvalidJob, "outside the repository"},
		{fields{"read_context": ".git/config"}, proto.ReasonInvalidJob, "lies in .git"},
		{fields{"hidden": "calc.py"}, proto.ReasonInvalidJob, "nothing can be written"},
		{fields{blind: fields{"command": "pytest", "files": fields{"a/../../secret.py": "x"}}}, proto.ReasonInvalidJob, "leads out"},
		{fields{blind: fields{"command": "pytest", "files": fields{"/secret.py": "x"}}}, proto.ReasonInvalidJob, "leads out"},
		{fields{blind: fields{"command": "pytest", "files": fields{"tools": "secret"}}}, proto.ReasonInvalidJob, "names a folder"},
		{fields{done: "pytest && timeout 9 ruff check"}, proto.ReasonDoDBroken, "the program ruff"},
		{fields{done: "set -eu\nruff check\npytest"}, proto.ReasonDoDBroken, "the program ruff"},
		{fields{done: "docker compose run tests"}, proto.ReasonEnvironment, "needs Docker"},
		{fields{done: "cd tools && ./check.sh"}, proto.ReasonDoDBroken, "./check.sh, which is not in the commit"},
		{fields{done: "bash tools/run.sh", "hidden": "tools"}, proto.ReasonDoDBroken, "hidden from all but blind tests"},
		{fields{blind: "secret-tool --check"}, proto.ReasonBlindTestBroken, "needs a program"},
		{fields{blind: "python3 " + harness}, proto.ReasonBlindTestBroken, "blind_paths"},
		{fields{blind: "../secret/run.sh"}, proto.ReasonBlindTestBroken, "blind_paths"},
		{fields{blind: "pytest tests/secret_untracked.py::test_a"}, proto.ReasonBlindTestBroken, "under files"},
	} {
		r, _ := inspected(t, job(t, tc.changes))
		if reason, text := verdict(t, r); reason != tc.reason || !strings.Contains(text, tc.says) {
			t.Errorf("%v: got %s, want %q and %q", tc.changes, text, tc.reason, tc.says)
		}
	}
}

func TestInspectLetsThroughWhatMayWork(t *testing.T) {
	for _, tc := range []struct {
		command string
		changes fields
	}{
		{"cd /src/tools && ./run.sh && type x && [[ -f y ]]", nil},
		{"(cd tools && true) && python3 calc.py", nil},
		{"check() { pytest; }; check", nil},
		{"source lib.sh && greet", nil},
		{`PATH="$PWD/bin:$PATH" tool`, nil},
		{"tool", fields{"env": fields{"PATH": "bin"}}},
		{"tool && ./built", fields{"setup": "make"}},
		{"jest && node_modules/.bin/jest", nil},
		{"pip install -e . && mytool", nil},
		{"make && ./bin/app", nil},
		{"echo 'exit 0' > /tmp/none/t.sh && bash /tmp/none/t.sh", nil},
		{"./new.sh && python3 pkg/new.py", fields{"allowlist": []string{"/link/to/src/new.sh", "pkg/**", "!/src/pkg/x"}}},
		{"command -v ruff && ruff check || true; mypy .; pytest", nil},
		{"if command -v ruff; then ruff check; fi", nil},
		{"$PYTHON -m pytest && ! tool", nil},
		{"python3 " + hostFile(t, "shown/harness.py"), nil},
		{"pytest && test ! -e " + hostFile(t, "private.txt"), nil},
	} {
		for _, field := range []string{"definition_of_done", "blind_tests"} {
			changes := fields{field: tc.command}
			for name, value := range tc.changes {
				changes[name] = value
			}
			if r, _ := inspected(t, job(t, changes)); r.Failed() {
				t.Errorf("%s %q is refused: %v", field, tc.command, r.Problems())
			}
		}
	}
	own := fields{"command": "bash t/own.sh && pytest tests/test_secret.py", "files": fields{"/src/t/own.sh": "x"}}
	if r, _ := inspected(t, job(t, fields{"blind_tests": own, "hidden": "tests"})); r.Failed() || r.Warnings != nil {
		t.Errorf("a blind test's own and hidden files: %v %q", r.Problems(), r.Warnings)
	}
}

func TestWeakContractWarnings(t *testing.T) {
	const done, blind = "definition_of_done", "blind_tests"
	data := hostFile(t, "data.csv")
	for _, tc := range []struct {
		changes fields
		says    string // empty: no warning at all
	}{
		{nil, ""},
		{fields{done: "pytest || true"}, "cannot fail"},
		{fields{done: fields{"command": "pytest || true", "assertion": "Every test has passed"}}, "cannot fail"},
		{fields{done: fields{"command": "pytest || true", "assertion": "contains:3 passed"}}, ""},
		{fields{done: "pytest | tail -1"}, ""},
		{fields{done: "grep -q add calc.py"}, "only greps"},
		{fields{done: "pytest && git diff --check origin/main...HEAD"}, "does not see the change"},
		{fields{done: "git archive HEAD | tar -xC /tmp && pytest /tmp"}, "does not see the change"},
		{fields{"allowlist": "*.py"}, "own test files (test_calc.py)"},
		{fields{"allowlist": []string{"*.py", "!test_*.py"}}, ""},
		{fields{"allowlist": []string{"calc.py", "test_calc.py"}, done: "pytest -q"}, "own test files (test_calc.py)"},
		{fields{"allowlist": ".", done: "make test"}, "own test files (tests)"},
		{fields{"allowlist": []string{"calc.py", "README.md"}, "hidden": "README.md"}, "never writable: README.md"},
		{fields{"hidden": []string{"tests/*.py", "!tests/x.py", "/src/tools"}}, ""},
		{fields{"hidden": "*_secret.py"}, "hidden[0] matches nothing"},
		{fields{"hidden": []string{"tools", "test_secret.py"}}, "hidden[1] matches nothing"},
		{fields{"hidden": "test/**"}, "hidden[0] matches nothing"},
		{fields{"hidden": "job.yaml", "may_be_absent": "job.yaml"}, ""},
		{fields{blind: "pytest tests/test_secret.py"}, "blind_tests[0] names a tracked file that is not in hidden"},
		{fields{blind: "python3 -m unittest tests.test_secret.Case"}, "not in hidden"},
		{fields{blind: "pytest tests/test_secret.py", "prompt": "Make `pytest tests/test_secret.py` pass."}, ""},
		{fields{blind: "python3 calc.py secret"}, ""},
		{fields{blind: "python3 -c secret; true"}, "blind_tests[0] cannot fail"},
		{fields{blind: fields{"command": "pytest", "assertion": "The secret value has expired"}}, "not checked"},
		{fields{done: "docker ps; pytest"}, "uses Docker"},
		{fields{done: "python3 calc.py --data=" + data}, data + ", which the sandbox does not show"},
		{fields{blind: "python3 calc.py < " + hostFile(t, "secret.csv")}, "blind_paths"},
		{fields{done: "python3 calc.py /api/users >/dev/null 2>/tmp/no/such.log"}, ""},
		{fields{done: "pytest -k “add”"}, "definition_of_done has a curly quote"},
		{fields{done: "pytest –q"}, "definition_of_done has a long dash"},
		{fields{"regression_check": "pytest -q\u00a0-x"}, "regression_check has a non-breaking space"},
		{fields{blind: "python3 calc.py ‘secret’"}, "blind_tests[0] has a curly quote"},
		{fields{done: "pytest -k '“add” –q' a–b \"1\u00a0m\" # it’s fine"}, ""},
		{fields{"blind_attempts": 2}, "no blind test has a hint"},
	} {
		r, _ := inspected(t, job(t, tc.changes))
		if reason, text := verdict(t, r); reason != "" || !strings.Contains(text, tc.says) || (tc.says == "") != (r.Warnings == nil) {
			t.Errorf("%v: got %s, want %q", tc.changes, text, tc.says)
		}
	}
}

func TestARedBaselineThatMissedAProgram(t *testing.T) {
	for _, tc := range []struct {
		command, output string
		broken          bool
	}{
		{"tool --check", "bash: line 1: tool: command not found", true},
		{"timeout 5 tool", "timeout: failed to run command ‘tool’: No such file or directory", true},
		{". .venv/bin/activate && tool", "bash: line 1: tool: command not found", true},
		{"PATH=tools:$PATH tool", "bash: line 1: tool: command not found", true},
		{"./gone.sh", "bash: line 1: ./gone.sh: No such file or directory", true},
		{"python3 -m pytest", "/usr/bin/python3: No module named pytest", true},
		{"python3 -m calc", "/usr/bin/python3: No module named calc", false},
		{`PATH="$PWD/bin:$PATH" tool`, "bash: line 1: tool: command not found", false},
		{"bin/tool", "bash: line 1: bin/tool: No such file or directory", false},
		{"source lib.sh && greet", "bash: line 1: greet: command not found", false},
		{"bash lib.sh", "lib.sh: line 2: ehco: command not found", false},
		{"tool || pytest", "bash: line 1: tool: command not found", false},
	} {
		r, tree := inspected(t, job(t, fields{"definition_of_done": tc.command, "setup": "make", "allowlist": []string{"bin", "lib.sh"}}))
		if r.Failed() {
			t.Fatalf("%s is refused before setup: %v", tc.command, r.Problems())
		}
		r.Baseline(redBaseline(tc.output), tree)
		if reason, text := verdict(t, r); (reason == proto.ReasonDoDBroken) != tc.broken {
			t.Errorf("%s: got %s, want broken = %t", tc.command, text, tc.broken)
		}
	}
}

func TestAGreenBaseline(t *testing.T) {
	weak := static(t, fields{"definition_of_done": fields{"command": "make", "assertion": "Build Succeeded"}})
	weak.GreenBaseline(false)
	c := weak.Correction()
	if c.Reason != proto.ReasonDoDTooWeak || string(c.PlanPatch) != `{"baseline":"any","job_id":null}` || !c.NeedsApproval || !strings.Contains(c.Errors[0].Fix, "contains:") {
		t.Errorf("got %+v", c)
	}
	finished := static(t, nil)
	finished.GreenBaseline(true)
	if c := finished.Correction(); c.Reason != proto.ReasonDoDAlreadyPasses || c.RecommendedAction != proto.ActionUseLocal || c.PlanPatch != nil {
		t.Errorf("got %+v", c)
	}
}
