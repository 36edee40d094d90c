package runner_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

const (
	pyBroken = "def add(a, b):\n    return a - b\n"
	pyFixed  = "def add(a, b):\n    return a + b\n"
	unittest = "python3 -m unittest"
)

func unitFile(imports, name, body string) string {
	return fmt.Sprintf("import unittest\nfrom calc import %s\n\n\nclass T(unittest.TestCase):\n%s", imports, unitMethod(name, body))
}

func unitMethod(name, body string) string {
	return fmt.Sprintf("    def test_%s(self):\n        %s\n", name, body)
}

var (
	zeroTest = unitFile("add", "zero", "self.assertEqual(add(2, 0), 2)")
	sumTest  = unitFile("add", "sum", "self.assertEqual(add(2, 3), 5)")
	goodTest = hands(files{"test_sum.py": sumTest}, unittest+" test_sum", "calc.py")
)

func newCalc(t *testing.T, more files) *fixture {
	testenv.NeedTool(t, "python3")
	all := files{"calc.py": pyBroken, "test_zero.py": zeroTest, ".gitignore": "__pycache__/\n"}
	maps.Copy(all, more)
	return newFixture(t, all)
}

// hands is a round that writes files, and proposes a command for them.
func hands(written files, command string, allowlist ...string) scripted.Round {
	var calls []scripted.Call
	for name, content := range written {
		calls = append(calls, scripted.Write(name, content))
	}
	calls = append(calls, scripted.Tool("propose_check", fields{"command": command, "allowlist": append([]string{}, allowlist...), "hint": "Try other operands."}))
	return scripted.Round{Calls: calls, More: true}
}

// writer is a job of a role that writes tests.
func (f *fixture) writer(role proto.Role, task string, changed fields, rounds ...scripted.Round) job {
	all := fields{"task_id": "sum", "model_role": role, "prompt": task, "cwd": f.Dir, "regression_check": unittest, "max_rounds": 2}
	maps.Copy(all, changed)
	text, _ := json.Marshal(all)
	return job{Script: f.model.ScriptFor(string(role), "", rounds...), text: text}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestBadTestsGoBackToTheModel(t *testing.T) {
	t.Parallel()
	bad := func(content string) scripted.Round {
		return hands(files{"test_bad.py": content}, unittest+" test_bad", "calc.py")
	}
	old := func(content string) scripted.Round { return hands(files{"test_zero.py": content}, unittest, "calc.py") }
	newMethod := unitMethod("sum", "self.assertEqual(add(2, 3), 5)")
	for name, c := range map[string]struct {
		first scripted.Round
		told  string
	}{
		"green":                  {bad(unitFile("add", "bad", "self.assertEqual(add(3, 0), 3)")), "Your tests pass on the code as it is"},
		"a syntax error":         {bad("def test_(:\n"), "did not load"},
		"an invented name":       {bad(unitFile("plus", "bad", "self.assertEqual(plus(2, 3), 5)")), "cannot run without plus"},
		"an invented name, late": {bad(unitFile("add", "bad", "import numpyy")), "cannot run without numpyy"},
		"green, beside an old red one": {
			hands(files{"test_bad.py": zeroTest}, unittest+" test_bad test_red", "calc.py"), "could be told to be one of yours",
		},
		"an old test made a string": {
			old(strings.Replace(zeroTest, "class T", "'''\nclass T", 1) + "'''\nclass U(unittest.TestCase):\n" + newMethod), "now lies inside a string",
		},
		"an old test switched off, and a green one added": {
			hands(files{"test_sum.py": sumTest, "test_a.py": zeroTest + "import test_zero\ndel test_zero.T\n", "test_b.py": ""}, unittest+" test_sum", "calc.py"), "no longer run",
		},
		"red by its command": {
			hands(files{"test_sum.py": zeroTest}, "echo 'def add(a, b): return 0' > calc.py; "+unittest+" test_sum", "calc.py"), "The command itself changes calc.py",
		},
		"only skipped":          {hands(files{"test_sum.py": unitFile("add", "bad", "self.skipTest('later')")}, unittest+" test_sum", "calc.py"), "runs none of your tests"},
		"no runner":             {hands(files{"test_sum.py": sumTest}, "false", "calc.py"), "No test results could be read"},
		"another's test":        {hands(files{"test_sum.py": sumTest}, unittest+" test_red", "calc.py"), "runs none of your tests"},
		"a live endpoint":       {hands(files{"test_sum.py": sumTest}, "curl http://localhost:8080/sum", "calc.py"), "cannot be a check"},
		"no proposal":           {scripted.Do(scripted.Write("test_sum.py", sumTest)), "No command has been proposed"},
		"no file":               {hands(nil, unittest+" test_red", "calc.py"), "No test has been written"},
		"the fix itself":        {hands(files{"calc.py": pyFixed}, unittest, "calc.py"), "not test files"},
		"only CI files":         {hands(files{"test_sum.py": sumTest}, unittest+" test_sum", ".github/workflows/ci.yml", "test_zero.py"), "names nothing that a fix may write"},
		"a way out":             {hands(files{"test_sum.py": sumTest}, unittest+" test_sum", "../calc.py"), "leads out of the repository"},
		"an old test replaced":  {old(sumTest), "is changed or gone"},
		"an old test cut short": {old(strings.Replace(zeroTest, "(self):\n", "(self):\n        return\n", 1) + newMethod), "lines are added to"},
		"an old test deleted":   {scripted.Round{More: true, Calls: append([]scripted.Call{scripted.Shell("rm test_zero.py")}, goodTest.Calls...)}, "test_zero.py was deleted"},
		"an old test switched off": {
			hands(files{"test_sum.py": sumTest, "test_a.py": "import test_zero\ndel test_zero.T\n"}, unittest+" test_sum", "calc.py"), "old tests fail or no longer run",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newCalc(t, files{"test_red.py": unitFile("add", "red", "self.fail()")})
			j := f.writer(proto.RoleTests, "add(2, 3) gives -1", nil, c.first, goodTest)
			r := f.run(j, "")
			contains(t, "what the model was told", j.Seen(), c.told)
			equal(t, "rounds", r.Rounds, 2)
			equal(t, "files", fmt.Sprint(r.ChangedPaths), "[test_sum.py]")
			equal(t, "the proposal", fmt.Sprint(*r.Proposal), "{python3 -m unittest test_sum [calc.py]}")
		})
	}
}

func TestATestMustBeRedTwice(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	f.config.Sandbox.Mode = config.ModeNone // so that a run can leave a mark for the next
	mark := t.TempDir() + "/ran"
	once := unitFile("add", "once", fmt.Sprintf("import os; ran = os.path.exists(%q); open(%[1]q, 'w').close(); self.assertTrue(ran)", mark))
	r := f.run(f.writer(proto.RoleTests, "add(2, 3) gives -1", fields{"max_rounds": 1}, hands(files{"test_once.py": once}, unittest+" test_once", "calc.py")), proto.ReasonRoundsExhausted)
	contains(t, "the error", r.Error, "Two runs on the same code gave different results")
	equal(t, "the proposal", r.Proposal, nil)
}

func TestTestsThatAreAccepted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		task                        string
		round                       scripted.Round
		failing, allowlist, warning string
	}{
		"added to an old file": {
			"add(2, 3) gives -1", hands(files{"test_zero.py": zeroTest + "\n" + unitMethod("sum", "self.assertEqual(add(2, 3), 5)")}, unittest, "calc.py"),
			"test_sum", "[calc.py]", "",
		},
		"lacking a name from the task": {
			"Add mul(a, b) to calc.py", hands(files{"test_mul.py": unitFile("mul", "mul", "self.assertEqual(mul(2, 3), 6)")}, unittest+" test_mul", "calc.py"),
			"test_mul", "[calc.py]", "for want of mul",
		},
		"asking for CI files and tests": {
			"add(2, 3) gives -1", hands(files{"test_sum.py": sumTest}, unittest+" test_sum", "calc.py", ".github/workflows/ci.yml", ".husky", "test_zero.py"),
			"test_sum", "[calc.py]", "may write .github/workflows/ci.yml, .husky, and was refused",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newCalc(t, nil)
			r := f.run(f.writer(proto.RoleTests, c.task, fields{"max_rounds": 1}, c.round), "")
			contains(t, "the red tests", fmt.Sprint(r.Baseline.FailingTests), c.failing)
			equal(t, "the allowlist", fmt.Sprint(r.Proposal.Allowlist), c.allowlist)
			contains(t, "the warnings", fmt.Sprint(r.Warnings), c.warning)
			equal(t, "whether it warns", len(r.Warnings) > 0, c.warning != "")
			equal(t, "the source", f.Git("status", "--short"), "")
		})
	}
}

func TestAModelWithNoToolsProposesInWords(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	backend := f.config.Backends["main"]
	backend.EditFormat = config.EditText
	f.config.Backends["main"] = backend
	reply := "test_sum.py\n```python\n" + sumTest + "```\nCHECK: `" + unittest + " test_sum`\nALLOW: calc.py, lib\n"
	r := f.run(f.writer(proto.RoleTests, "add(2, 3) gives -1", nil, scripted.Round{Text: reply}), "")
	equal(t, "the proposal", fmt.Sprint(*r.Proposal), "{python3 -m unittest test_sum [calc.py lib]}")
}

func TestARoleHasItsOwnBackend(t *testing.T) {
	t.Parallel()
	f := newCalc(t, nil)
	f.config.Backends["strong"] = f.config.Backends["main"]
	f.config.Roles = map[string]string{"blind_tests": "strong"}
	equal(t, "the tests' backend", f.run(f.writer(proto.RoleTests, "add is wrong", nil, goodTest), "").Backend, "main")
	equal(t, "the blind tests' backend", f.run(f.writer(proto.RoleBlindTests, "add is wrong", fields{"backend": "main"}, goodTest), "").Backend, "strong")
}

func TestAllThatTheBlindRoleSaysIsSecret(t *testing.T) {
	t.Parallel()
	const secret = "zq4711" // no time, hash or path can hold these letters
	name := "test_" + secret
	chatter := scripted.Round{Calls: []scripted.Call{scripted.Shell("echo " + secret), scripted.Write(secret+".txt", ""), scripted.Tool("tool"+secret, nil)}, Text: "It is " + secret}
	unloadable := hands(files{name + ".py": unitFile("add"+secret, secret, "pass")}, unittest+" "+name)
	sound := hands(files{name + ".py": unitFile("add", secret, "self.assertEqual(add(4710, 1), 4711, '"+secret+"')")}, unittest+" "+name)
	sound.Calls[1].Args["hint"] = "The sum should be " + secret
	for ending, c := range map[string]struct {
		last   scripted.Round
		reason proto.Reason
	}{
		"a pass":         {sound, ""},
		"no sound test":  {unloadable, proto.ReasonRoundsExhausted},
		"giving up":      {scripted.Do(scripted.Tool("give_up", fields{"reason": secret})), proto.ReasonGaveUp},
		"a server fault": {scripted.Round{Status: 400, Text: "cannot parse " + secret}, proto.ReasonBackendUnavailable},
	} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			f := newCalc(t, nil)
			j := f.writer(proto.RoleBlindTests, "add(2, 3) gives -1", fields{"max_rounds": 3, "job_id": "j-1"}, chatter, unloadable, c.last)
			var log, events bytes.Buffer
			r, err := runner.New(runner.Options{Config: f.config, Logger: hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Trace, DisableTime: true})})
			if err != nil {
				t.Fatal(err)
			}
			result, err := r.Run(t.Context(), runner.Request{Job: j.text, Events: func(e proto.Event) { fmt.Fprintln(&events, e.Message, e.Tool) }})
			if err != nil || result.Reason != c.reason {
				t.Fatalf("%v: %s", err, asJSON(result))
			}
			marks := []string{secret, "!= 4711", "1), 4711"} // the expected value, as the test prints it and as it is written
			lacks(t, "the result", asJSON(result), marks...)
			lacks(t, "the events", events.String(), marks...)
			lacks(t, "the log", log.String(), marks...)
			for name, path := range result.Artifacts {
				if !artifact.Named(name).Secret {
					lacks(t, name, readFile(t, path), marks...)
				}
			}
			contains(t, "the secret transcript", readFile(t, result.Artifacts["sum.blind-transcript.jsonl"]), name, "add"+secret, " "+secret, secret+".txt", "tool"+secret)
			if c.reason == "" {
				test := readFile(t, result.Artifacts["sum.blind-test.json"])
				contains(t, "the test", test, `"origin": "model"`, "add(4710, 1)")
				lacks(t, "the test", test, "The sum should be")
			}
		})
	}
}
