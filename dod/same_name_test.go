package dod_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// judgeWith runs a command in a folder, with the name of the case that is to fail in $RED.
func judgeWith(t *testing.T, red, command, dir string, baseline *dod.Verdict) dod.Verdict {
	t.Helper()
	check := newCheck(t, command)
	return check.Judge(execute(t, "export RED="+red+"; "+check.Script(), dir), baseline)
}

// Each project has two cases, one and two, that its runner prints under the same name.
func TestANewFailureDoesNotHideBehindAnOldOneOfTheSameName(t *testing.T) {
	testenv.Slow(t)
	both := func(name, text string) map[string]string {
		all := map[string]string{}
		for _, word := range []string{"one", "two"} {
			all[strings.ReplaceAll(name, "CASE", word)] = strings.ReplaceAll(text, "CASE", word)
		}
		return all
	}
	const class = "import os, unittest\nclass T(unittest.TestCase):\n    def test_x(self):\n"
	const subTests = class + "        for n in ('one', 'two'):\n            with self.subTest(n=n): assert n != os.environ['RED']\n"
	const subTestAndRest = class + "        with self.subTest('m', o=object()): assert 'one' != os.environ['RED']\n        assert 'two' != os.environ['RED']\n"
	const hasSubtests = "pytest --fixtures | grep -q _pytest/subtests"
	python := both("CASE/test_a.py", class+"        assert 'CASE' != os.environ['RED']\n")
	node := both("CASE.test.js", "require('./shared')('CASE')")
	node["shared.js"] = "module.exports = name => require('node:test')('works', () => require('assert')(name != process.env.RED))"
	rust := both("tests/CASE.rs", `#[test] fn works() { assert!(std::env::var("RED").unwrap() != "CASE") }`)
	rust["Cargo.toml"] = "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[[test]]\nname = \"own\"\nharness = false\n"
	rust["tests/own.rs"] = "fn main() {}"
	for _, c := range []struct {
		tool, probe, all, alone, id string
		files                       map[string]string
	}{
		{"node", "", "node --test", "node --test two.test.js", "two.test.js > works", node},
		{"node", "", "node --test --test-reporter=dot", "node two.test.js", "two.test.js > works", node},
		{"node", "", "node --test --test-reporter=junit --test-reporter-destination=own.xml", "", "two.test.js > works", node},
		{"node", "", "(cd one; node --test); cd two; node --test", "node --test two/a.test.js", "two/a.test.js > works",
			both("CASE/a.test.js", "require('node:test')('works', () => require('assert')('CASE' != process.env.RED))")},
		{"bats", "", "bats --formatter tap13 -r .", "bats t/two.bats", "t/two.bats > works", both("t/CASE.bats", `@test "works" { [ CASE != "$RED" ]; }`)},
		{"cargo", "", "cargo test --no-fail-fast", "cargo test --test two", "tests/two.rs::works", rust},
		{"rspec?", "", "(cd one; rspec); cd two; rspec", "rspec two/spec", "two/spec/a_spec.rb > a > works",
			both("CASE/spec/a_spec.rb", "describe('a') { it('works') { raise if ENV['RED'] == 'CASE' } }")},
		{"python3", "", "python3 -m unittest discover -s one; cd two; python3 -m unittest", "python3 -m unittest two.test_a", "two.test_a.T.test_x", python},
		{"pytest", "", "(cd one; pytest); cd two; pytest", "pytest two", "two/test_a.py::T::test_x", python},
		{"python3", "", "python3 -m unittest test_a", "", "test_a.T.test_x[n='two']", files("test_a.py", subTests)},
		{"python3", "", "python3 -m unittest test_b", "", "test_b.T.test_x", files("test_b.py", subTestAndRest)},
		{"pytest", hasSubtests, "pytest test_a.py", "", "test_a.py::T::test_x[n='two']", files("test_a.py", subTests)},
		{"pytest", hasSubtests, "pytest test_b.py", "", "test_b.py::T::test_x", files("test_b.py", subTestAndRest)},
	} {
		t.Run(c.tool+" "+c.id, func(t *testing.T) {
			t.Parallel()
			need(t, c.tool)
			if c.probe != "" && execute(t, c.probe, t.TempDir()).ExitCode != 0 {
				t.Skipf("%s fails", c.probe)
			}
			dir := folder(t, c.files)
			parent, change := judgeWith(t, "one", c.all, dir, nil), judgeWith(t, "two", c.all, dir, nil)
			got := dod.RegressionRuns{Change: []dod.Verdict{change, change}, Parent: parent}.Decide()
			if got.Passed || !slices.Equal(got.Broken, []string{c.id}) {
				t.Errorf("broken %q, already failing %q\n%s", got.Broken, got.AlreadyFailing, change.Output)
			}
			command := c.all
			if c.alone != "" {
				command = c.alone
				change = judgeWith(t, "two", command, dir, nil)
			}
			fixed := judgeWith(t, "none", command, dir, &change)
			if !fixed.Passed || !slices.Equal(fixed.Fixed, []string{c.id}) || len(fixed.Warnings) > 0 {
				t.Errorf("%s: fixed %q because %q, with warnings %q\n%s", command, fixed.Fixed, fixed.Why, fixed.Warnings, fixed.Output)
			}
		})
	}
}

func TestSubtestsAreFollowedButNotCounted(t *testing.T) {
	need(t, "python3")
	dir := folder(t, files("test_a.py", `import os, unittest
class T(unittest.TestCase):
    def test_x(self):
        again = os.path.exists('once')
        open('once', 'w').close()
        for n in range(3):
            with self.subTest(n=n):
                if n and os.environ['RED'] == 'skip': self.skipTest('')
                assert not n or again
`))
	const command = "python3 -m unittest"
	red := judgeWith(t, "none", command, dir, nil)
	expect(t, "skipped", judgeWith(t, "skip", command, dir, &red), "skipped or gone: test_a.T.test_x[n=1]")
	counting := newCheck(t, "rm once; "+command+" || "+command, "tests_passed >= 2")
	expect(t, "retried", counting.Judge(execute(t, "export RED=none; "+counting.Script(), dir), &red), "1 test passed, and")
}
