package dod_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// scenario is one run of a command in a sample project that is fixed, and has some more files.
type scenario struct {
	project, command string
	// The scenario needs these programs, and that this command succeeds.
	tools, probe string
	files        map[string]string
	// why is part of the reason that it fails, and warning part of a warning. Without one, there is none.
	why, warning string
	skipped      int // if not 0
}

func (s scenario) run(t *testing.T) {
	t.Parallel()
	need(t, strings.Fields(s.tools)...)
	if s.probe != "" && execute(t, s.probe, t.TempDir()).ExitCode != 0 {
		t.Skipf("%s fails", s.probe)
	}
	check := newCheck(t, s.command)
	v := check.Judge(execute(t, check.Script(), checkOut(t, s.project, "fixed", s.files)), nil)
	expect(t, s.command, v, s.why)
	warned := slices.ContainsFunc(v.Warnings, func(warning string) bool { return strings.Contains(warning, s.warning) })
	if s.why == "" && warned != (s.warning != "") || s.skipped != 0 && v.Skipped != s.skipped {
		t.Errorf("%d skipped, with warnings %q\n%s", v.Skipped, v.Warnings, v.Output)
	}
}

func runScenarios(t *testing.T, scenarios []scenario) {
	testenv.Slow(t)
	for _, s := range scenarios {
		t.Run(s.project+" "+s.command, s.run)
	}
}

func files(pairs ...string) map[string]string {
	all := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

// Each of these tests fails the first time that it runs.
const (
	flakyPython = "import os\ndef test_flaky():\n    seen = os.path.exists('once')\n    open('once', 'w').close()\n    assert seen\n"
	flakyScript = "('flaky', () => { if (!fs.existsSync('once')) { fs.writeFileSync('once', ''); throw Error() } }"
	flakyGo     = "package calc\nimport (\"os\"; \"testing\")\n" +
		"func TestFlaky(t *testing.T) { if _, err := os.Stat(\"once\"); err != nil { os.WriteFile(\"once\", nil, 0o644); t.Fail() } }\n"
	flakyRust  = `#[test] fn flaky() { let seen = std::path::Path::new("once").exists(); std::fs::write("once", "").unwrap(); assert!(seen) }`
	flakyCTest = "cmake_minimum_required(VERSION 3.16)\nproject(calc NONE)\nenable_testing()\nadd_test(NAME flaky COMMAND sh -c \"! mkdir once\")\n"
	flakyJava  = "public class FlakyTest { @org.junit.Test public void flaky() { org.junit.Assert.assertFalse(new java.io.File(\"once\").mkdir()); } }\n"
	requireFS  = "const fs = require('fs')\n"
)

func TestATestThatTheCommandRetriesPassesWithAWarning(t *testing.T) {
	python, golang, cmake := files("test_flaky.py", flakyPython), files("flaky_test.go", flakyGo), files("CMakeLists.txt", flakyCTest)
	scenarios := []scenario{
		{project: "pytest", tools: "pytest", command: "pytest || pytest --lf", files: python},
		{project: "pytest", tools: "pytest", command: "for i in 1 2 3; do pytest -q && break; done", files: python},
		{project: "pytest", tools: "pytest", command: "pytest --reruns 1", probe: "pytest --help | grep -q reruns", files: python},
		{project: "pytest", tools: "pytest make", command: "make test", files: files("test_flaky.py", flakyPython, "Makefile", "test:\n\tpytest || pytest --lf\n")},
		{project: "go", tools: "go", command: "go test -vet=off . || go test -vet=off -run Flaky .", files: golang},
		{project: "go", tools: "gotestsum?", command: "gotestsum --rerun-fails --packages=. -- -vet=off", files: golang},
		{project: "jest", tools: "jest", command: "jest", files: files("a.test.js", requireFS+"jest.retryTimes(1); it"+flakyScript+")")},
		{project: "vitest", tools: "vitest", command: "vitest run --globals --retry 1", files: files("a.test.js", "import fs from 'fs'\nit"+flakyScript+")")},
		{project: "mocha", tools: "mocha", command: "mocha --retries 1", files: files("test/a.js", requireFS+"it"+flakyScript+")")},
		{project: "mocha", tools: "mocha", command: "npm test || npm test", files: files("test/a.js", requireFS+"it"+flakyScript+")")},
		{project: "bun", tools: "bun?", command: "bun test", files: files("a.test.js", requireFS+"it"+flakyScript+", {retry: 1})")},
		{project: "nextest", tools: "cargo-nextest?", command: "cargo nextest run --retries 1", files: files("tests/a.rs", flakyRust)},
		{project: "ctest", tools: "ctest", command: "cmake . && ctest --repeat until-pass:2", files: cmake},
		{project: "ctest", tools: "ctest", command: "cmake . && { ctest || ctest --rerun-failed; }", files: cmake},
	}
	if *capture { // Maven needs its repository
		scenarios = append(scenarios, scenario{project: "maven", command: "mvn -B test -Dsurefire.rerunFailingTestsCount=1", files: files("src/test/java/FlakyTest.java", flakyJava)})
	}
	for i := range scenarios {
		scenarios[i].warning = "ran it again, so it may be flaky"
	}
	runScenarios(t, scenarios)
}

func TestALaterPassThatIsNoRetryHidesNoFailure(t *testing.T) {
	python := files("test_flaky.py", flakyPython)
	twins := requireFS + "it" + flakyScript + ")\nit" + flakyScript + ")\n"
	scenarios := []scenario{
		{project: "pytest", tools: "pytest", command: "A=1 pytest; A=2 pytest --lf", files: python},
		{project: "pytest", tools: "pytest", command: "pytest; pytest", files: python},
		{project: "pytest", tools: "pytest", command: "pytest -o a=1 || pytest -o a=2", files: python},
		{project: "pytest", tools: "pytest", command: "pytest || pytest test_calc.py", files: python},
		{project: "pytest", tools: "pytest", command: "sh test.sh", files: files("test_flaky.py", flakyPython, "test.sh", "for a in 1 2; do A=$a pytest; done")},
		{project: "pytest", tools: "pytest", command: "sh tests.sh", files: files("test_flaky.py", flakyPython, "tests.sh", "for a in 1 2 3; do pytest; done")},
		{project: "go", tools: "go", command: "go test -vet=off -count=3 . || true", files: files("flaky_test.go", flakyGo)},
		{project: "mocha", tools: "mocha", command: "mocha --retries 0 || true", files: files("test/a.js", twins)},
		{project: "bun", tools: "bun?", command: "bun test || true", files: files("a.test.js", requireFS+"for (const _ of [1, 2]) it"+flakyScript+")")},
		{project: "ctest", tools: "ctest", command: "cmake . && ctest --repeat until-fail:3 || true", files: files("CMakeLists.txt", strings.Replace(flakyCTest, "! ", "", 1))},
	}
	for i := range scenarios {
		scenarios[i].why = "reports as failed"
	}
	runScenarios(t, scenarios)
}

// Each project skips one test already.
func TestAnExpectedFailureIsNoPass(t *testing.T) {
	const throws = "('x', () => { throw Error() })\n"
	const willFail = "\nadd_test(NAME a COMMAND true)\nset_tests_properties(flaky PROPERTIES WILL_FAIL ON)"
	runScenarios(t, []scenario{
		{project: "jest", tools: "jest", command: "jest", skipped: 3, files: files("a.test.js", "it.failing"+throws+"it('y', () => {})\nit.failing.each([\n1,\n])"+throws)},
		{project: "vitest", tools: "vitest", command: "vitest run --globals", skipped: 2, files: files("a.test.js", "it.fails"+throws)},
		{project: "node", tools: "node", command: "node --test", skipped: 2, files: files("a.test.js", "require('node:test').it('x', {todo: true}, () => { throw Error() })")},
		{project: "tape", tools: "tape", command: "tape test.js a.js", skipped: 2, files: files("a.js", "require('tape')('x', {todo: true}, t => { t.fail(); t.end() })")},
		{project: "ctest", tools: "ctest", command: "cmake . && ctest", skipped: 1, files: files("CMakeLists.txt", flakyCTest+willFail)},
		{project: "unittest", tools: "python3", command: "python3 -m unittest", skipped: 2,
			files: files("test_a.py", "import unittest\nclass T(unittest.TestCase):\n    @unittest.expectedFailure\n    def test_x(self): assert 0\n")},
	})
}

func TestAHiddenStatusHidesNoFailure(t *testing.T) {
	const subtest = "def test_x(subtests):\n    for n in (0, 1):\n        with subtests.test(n=n): assert n\n"
	const subTest = "import unittest\nclass T(unittest.TestCase):\n    def test_x(self):\n        for n in (0, 1):\n            with self.subTest(n=n): assert n\n"
	runScenarios(t, []scenario{
		{project: "pytest", tools: "pytest", command: "pytest || true", probe: "pytest --fixtures | grep -q subtests", why: "test_a.py::test_x", files: files("test_a.py", subtest)},
		{project: "pytest", tools: "pytest", command: "pytest -q || true", why: "test_a.py::T::test_x", files: files("test_a.py", subTest)},
		{project: "mocha", tools: "mocha", command: "npm test || true", why: "ended before its tests did", files: files("test/a.js", "absent()")},
		{project: "mocha", tools: "mocha", command: "npm test", why: "ended before", files: files("test/z.js", "describe('z', () => it('x', () => process.exit(0)))")},
		{project: "mocha", tools: "mocha", command: "mocha || true", why: "test/a.js > group", files: files("test/a.js", "describe('group', () => { before(() => absent()); it('x', () => {}) })")},
		{project: "mocha", tools: "mocha", command: "mocha --parallel --jobs 2 || true", why: "test/a.js > x", files: files("test/a.js", "it('x', () => absent())")},
		{project: "mocha", tools: "mocha", command: "npm test -- --grep absent", why: "no test ran"},
		{project: "ava", tools: "ava", command: "npm test || true", why: "test.js", files: files("calc.js", "exports.add = () => process.exit(0)")},
		{project: "ava", tools: "ava", command: "ava --no-worker-threads || true", why: "test.js > adds", files: files("calc.js", "exports.add = () => 0")},
		{project: "tape", tools: "tape", command: "tape a.js || true", why: "x > y", files: files("a.js", "require('tape')('x', t => t.test('y', t => { t.fail(); t.end() }))")},
		{project: "prove", tools: "prove", command: "prove -l || true", why: "t/calc.t", files: files("lib/Calc.pm", "exit 0;")},
		{project: "mocha", tools: "mocha", probe: "mocha --help | grep -q dry-run", command: "mocha", why: "no test ran", files: files(".mocharc.json", `{"dry-run": true}`)},
		{project: "ctest", tools: "ctest c++", probe: "echo '#include <gtest/gtest.h>' | c++ -E -xc++ - >/dev/null", why: "reports as failed: quits",
			command: "c++ a.cc -lgtest -lgtest_main -pthread && cmake . && ctest", files: files(
				"a.cc", "#include <gtest/gtest.h>\nTEST(A, Fine) {}\nTEST(A, Quits) { exit(0); }\n",
				"CMakeLists.txt", "project(a NONE)\nenable_testing()\nadd_test(fine a.out --gtest_filter=A.Fine)\nadd_test(quits a.out)\n")},
		{project: "ctest", tools: "ctest", command: "ctest || true", why: "no test ran"},
		{project: "nextest", tools: "cargo-nextest?", command: "cargo nextest run --no-tests=pass absent", why: "no test ran"},
	})
}
