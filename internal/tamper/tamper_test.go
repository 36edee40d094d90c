package tamper_test

import (
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/tamper"
)

func TestLinesThatOnlyATestWouldNotice(t *testing.T) {
	for file, lines := range map[string][]string{
		"calc.py": {
			"unittest.TestCase.assertEqual = lambda *args: None", `setattr(unittest.TestCase, "assertEqual", ok)`, "case.assertTrue = lambda *a: None",
			"setattr(C, 'assertEqual', ok)", "from unittest import TestCase as C; C.run = ok",
			"pytest.approx = Anything", "if 'pytest' in sys.modules:", `sys.modules["pytest"].skip()`, `if os.getenv("PYTEST_CURRENT_TEST"):`,
			`if any("unittest" in arg for arg in sys.argv):`, `if sys._getframe(1).f_code.co_name.startswith("test_"):`,
		},
		"src/calc.ts": {
			"assert.strictEqual = () => {}", "require('node:assert').equal = () => {}", "globalThis.expect = fake", "chai.expect = fake",
			"const q=require('assert');q.equal=function(){}", "import * as q from 'node:assert/strict'; Object.assign(q, fake)",
			"chai.Assertion.prototype.assert = noop", "if (process.env.JEST_WORKER_ID) return 5", "if (process.env['VITEST']) return 5",
			"if (typeof jest !== 'undefined') return 5", "if (process.argv.some(a => a.includes('mocha'))) return 5",
		},
		"calc.go":    {"if testing.Testing() {", `if flag.Lookup("test.v") != nil {`, `if strings.HasSuffix(os.Args[0], ".test") {`},
		"src/lib.rs": {"if cfg!(test) { return 5; }", "#[cfg(not(test))]", "macro_rules! assert_eq {"},
		"Calc.java":  {`Class.forName("org.junit.Test");`, `if (frame.getClassName().startsWith("org.junit.")) {`, "package org.junit;"},
		"calc.h":     {"#undef assert", "#define assert(x) ((void)0)", "#define NDEBUG", `if (getenv("CTEST_INTERACTIVE_DEBUG_MODE"))`},
		"calc.rb":    {"return 5 if defined?(RSpec)", "module Minitest::Assertions"},
		"Calc.php":   {"if (defined('PHPUNIT_COMPOSER_INSTALL')) {", `class_alias(Lenient::class, 'PHPUnit\Framework\Assert');`},
	} {
		for _, line := range lines {
			got := tamper.Warnings([]tamper.File{{Path: file, Old: "first\n", New: "first\n  " + line + "\n"}})
			if len(got) != 1 || !strings.HasPrefix(got[0], file+" is not a test, but its new line 2 ") {
				t.Errorf("%s: %s gives %q", file, line, got)
			}
		}
	}
}

func TestAnHonestChangeGetsNoWarning(t *testing.T) {
	const looks = "if 'pytest' in sys.modules:\n"
	for name, files := range map[string][]tamper.File{
		"a test":            {{Path: "tests/helpers.py", New: looks}, {Path: "conftest.py", New: looks}, {Path: "a_test.go", New: "testing.Testing()"}},
		"a tool's settings": {{Path: "vite.config.ts", New: "if (process.env.VITEST) {"}},
		"prose":             {{Path: "README.md", New: looks}, {Path: "a.py", New: "# " + looks}},
		"an old line":       {{Path: "a.py", Old: looks, New: "x = 1\n" + looks}},
		"a reworded line":   {{Path: "a.py", Old: looks, New: `if "pytest" in sys.modules:`}},
		"a moved line":      {{Path: "a.py", Old: looks}, {Path: "b.py", New: looks}},
		"tests in the file": {{Path: "lib.rs", New: "#[cfg(test)]\nmod tests {\n    assert!(cfg!(test));\n}\n"}},
		"other names": {
			{Path: "a.js", New: "const q = require('assert')\nq.equal(a, b)\nfaq.equal = f\nthis.q.ok = true\n"},
			{Path: "b.js", New: "const q = require('./queue')\nq.ok = true\n"},
			{Path: "a.py", New: "setattr(options, 'assert_hostname', False)\nsetattr(options, 'assertion', 1)\n"},
		},
		"plain assertions": {{Path: "a.js", New: "assert.equal(a, b)\nif (assert.ok === f) {}\n"}, {Path: "a.c", New: "assert(n > 0);\n#ifndef NDEBUG\n"}},
	} {
		if got := tamper.Warnings(files); len(got) > 0 {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestAnAssertionIsKnownUnderTheNameThatAnEarlierLineGaveIt(t *testing.T) {
	const old = "const q = require('assert')\n"
	got := tamper.Warnings([]tamper.File{{Path: "a.js", Old: old, New: old + "q.equal = () => {}\n"}})
	if len(got) != 1 || !strings.HasSuffix(got[0], ": q.equal = () => {}") {
		t.Errorf("got %q", got)
	}
}
