package dod_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// These checks have no baseline, like blind tests, and another test passes beside the one that is cut short.
func TestATestProgramThatEndsEarlyFails(t *testing.T) {
	testenv.Slow(t)
	const pythonTest = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        pass\n"
	const main = "if __name__ == '__main__':\n    unittest.main()\n"
	const nodeTest = "require('node:test').test('it', () => {\n"
	dir := folder(t, map[string]string{
		"quit.py":        "import os\nos._exit(0)\n",
		"test_fine.py":   pythonTest + main,
		"test_import.py": "import quit\n" + pythonTest + main,
		"test_midway.py": pythonTest + "        import quit\n" + main,
		"test_plain.py":  "import unittest.mock\nassert True\n",
		"test.sh":        "#!/bin/sh\npython3 -m unittest test_fine && python3 -m \"$@\"\n",

		"quit.js":        "process.exit(0)\n",
		"fine.test.js":   nodeTest + "require('child_process').execFileSync(process.execPath, ['quit.js']) })\n",
		"import.test.js": "require('./quit')\n" + nodeTest + "})\n",
		"midway.test.js": nodeTest + "require('./quit') })\n",
		"plain.test.js":  "process.exit(0)\n",
	})
	for _, c := range []struct{ tool, command, why string }{
		{"python3", "python3 test_fine.py && python3 test_plain.py", ""},
		{"python3", "python3 test_import.py", "no test ran"},
		{"python3", "python3 test_midway.py", "no test ran"},
		{"python3", "python3 -m unittest test_fine && python3 -E -m unittest test_import", "ended before its tests did"},
		{"python3", "python3 -m unittest test_fine; python3 -m unittest -k Misspelt test_fine; true", "no test ran in one of the calls"},
		{"python3", "python3 -m unittest --bad-option || python3 -m unittest test_fine", ""},
		{"python3", "./test.sh unittest test_midway", "ended before its tests did"},
		{"pytest", "./test.sh pytest test_import.py", "pytest ended before it reported one"},
		{"node", "node --test fine.test.js plain.test.js", ""},
		{"node", "node --test import.test.js", "ended before its tests did"},
		{"node", "node --test fine.test.js midway.test.js", "ended before its tests did"},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			testenv.NeedTool(t, c.tool)
			check := newCheck(t, c.command)
			expect(t, c.command, check.Judge(execute(t, check.Script(), dir), nil), c.why)
		})
	}
}

func TestNodeNeedNotPrintItsDuration(t *testing.T) {
	const output = "# Subtest: t\nok 1 - t\n1..1\n# tests 1\n# pass 1\n# fail 0\n# cancelled 0\n# skipped 0\n# todo 0\n"
	expect(t, "forced exit", newCheck(t, "node --test --test-force-exit").Judge(printed(0, output), nil), "")
}

func TestAPassWarnsOfTestsThatItSaysNothingAbout(t *testing.T) {
	output := func(results ...string) (text string) {
		for _, result := range results {
			_, name, _ := strings.Cut(result, " ")
			text += "=== RUN   " + name + "\n--- " + result + " (0.00s)\n"
		}
		return text
	}
	const ok, failed = "PASS\nok  \tcalc\t0.1s\n", "FAIL\nFAIL\tcalc\t0.1s\n"
	check := newCheck(t, "go test -v")
	for before, want := range map[string]string{
		output("FAIL: TestA", "SKIP: TestB") + failed: "",
		output("FAIL: TestA", "PASS: TestB") + failed: "what passed before the change is now skipped or gone: calc.TestB",
		"=== RUN \nFAIL\tcalc [build failed]\n":       "what could not load before the change is now skipped, so it was never seen to pass: calc.TestB",
	} {
		v := check.Judge(printed(0, output("PASS: TestA", "SKIP: TestB")+ok), new(check.Judge(printed(1, before), nil)))
		if expect(t, before, v, ""); strings.Join(v.Warnings, "\n") != want {
			t.Errorf("after\n%sthe warnings are %q, want %q", before, v.Warnings, want)
		}
	}
}
