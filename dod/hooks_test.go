package dod_test

import (
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestHooksKeepToTheProjectsOwnSettings(t *testing.T) {
	const fails = "it('x', () => { throw Error() })\n"
	runScenarios(t, []scenario{
		{project: "vitest", tools: "vitest", command: "npm test; test -s own.xml", why: "a.test.js > x",
			files: files("a.test.js", fails, "vitest.config.js", "export default {test: {globals: true, reporters: ['junit'], outputFile: 'own.xml'}}")},
		{project: "vitest", tools: "vitest", command: "vitest run || true", why: "one/a.test.js > x",
			files: files("one/a.test.js", fails, "one/vitest.config.js", "export default {test: {globals: true}}",
				"vitest.workspace.js", "export default ['one']", "vitest.config.js", "export default {test: {projects: ['one']}}")},
		{project: "jest", tools: "jest", command: "jest -c own.json; test -e processed", why: "a.test.js > x",
			files: files("a.test.js", fails, "own.json", `{"testResultsProcessor": "./own.js", "reporters": []}`,
				"own.js", "module.exports = results => (require('fs').writeFileSync('processed', ''), results)")},
		{project: "jest", tools: "jest", command: "npm run test:all",
			files: files("package.json", `{"scripts": {"test:all": "jest --version && jest --passWithNoTests absent && jest"}}`)},
		{project: "mocha", tools: "mocha", command: "mocha -R xunit || true", why: "test/a.mjs > x", files: files("test/a.mjs", "await 0\n"+fails)},
		{project: "mocha", tools: "mocha", command: "npm test", files: files("package.json", `{"scripts": {"test": "NODE_OPTIONS= mocha && test -d test"}}`)},
	})
}

func TestARunnerCanBeKeptFromStoppingAtItsFirstFailure(t *testing.T) {
	const keepGoing = "export CODE_RUNNER_KEEP_GOING=1; "
	const python = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert 0\n    def test_second(self): assert 0\n"
	const golang = "package calc\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Fail() }\nfunc Test_second(t *testing.T) { t.Fail() }\n"
	rust := files("tests/a.rs", "#[test] fn a() { panic!() }", "tests/b.rs", "#[test] fn second() { panic!() }")
	runScenarios(t, []scenario{
		{project: "pytest", tools: "pytest", command: keepGoing + "pytest -x", why: "second", files: files("test_a.py", python)},
		{project: "unittest", tools: "python3", command: keepGoing + "python3 -m unittest -f", why: "second", files: files("test_a.py", python)},
		{project: "go", tools: "go", command: keepGoing + "go test -vet=off -failfast .", why: "second", files: files("a_test.go", golang)},
		{project: "nextest", tools: "cargo", command: keepGoing + "cargo test --tests", why: "second", files: rust},
		{project: "nextest", tools: "cargo-nextest?", command: keepGoing + "cargo nextest run -j1", why: "second", files: rust},
	})
}

// The hooks are broken in two ways: they cannot be loaded, or their folder goes while they run.
// It goes by a rename, since a removal fails if the copy of the output begins in the midst of it.
func TestABrokenHookLeavesTheRunAsItWas(t *testing.T) {
	testenv.Slow(t)
	const garble = `for file in "${CODE_RUNNER_REPORTS:-/absent}"/hooks/node/{jest,vitest,mocha,ava,tape}.cjs; do echo '(' >"$file"; done 2>/dev/null; `
	const takeAway = "for (const name of process.env.CODE_RUNNER_REPORTS ? fs.readdirSync(process.env.CODE_RUNNER_REPORTS) : [])\n" +
		"  if (name !== 'hooks') fs.renameSync(process.env.CODE_RUNNER_REPORTS + '/' + name, process.env.CODE_RUNNER_REPORTS + '/../' + name)\n"
	const takeAwayInPython = "import glob, os\nfor name in glob.glob(os.environ.get('CODE_RUNNER_REPORTS', '/absent') + '/*.*'): os.rename(name, os.path.dirname(name) + '/../' + os.path.basename(name))\n"
	script := files("calc.js", requireFS+takeAway+"exports.add = (a, b) => a + b")
	python := files("calc.py", takeAwayInPython+"def add(a, b): return a + b")
	figures := regexp.MustCompile(`[\d.]+`)
	for _, s := range []scenario{
		{project: "mocha", command: garble + "mocha -R tap"},
		{project: "mocha", command: "mocha -R tap", files: script},
		{project: "tape", command: "tape test.js", files: script},
		{project: "jest", command: "jest --reporters=summary 2>&1 | grep ^Test", files: script},
		{project: "pytest", command: "pytest -q", files: python},
		{project: "unittest", command: "python3 -m unittest", files: python},
	} {
		t.Run(s.project, func(t *testing.T) {
			t.Parallel()
			need(t, strings.Replace(s.project, "unittest", "python3", 1))
			dir := checkOut(t, s.project, "fixed", s.files)
			with, without := execute(t, newCheck(t, s.command).Script(), dir), execute(t, "unset CODE_RUNNER_REPORTS; "+s.command, dir)
			if with.ExitCode != 0 || figures.ReplaceAllString(with.Output, "") != figures.ReplaceAllString(without.Output, "") {
				t.Errorf("status %d, with the hooks:\n%s\nwithout:\n%s", with.ExitCode, with.Output, without.Output)
			}
		})
	}
}

// One project goes through all its steps, since Gradle is slow to start.
func TestGradleRunsItsTestsOrIsRefused(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	need(t, "gradle?", "make")
	if _, err := os.Stat("/usr/share/java/junit4.jar"); err != nil && os.Getenv("CODE_RUNNER_TEST_TOOLS") != "required" {
		t.Skip("the junit4 package is not installed")
	}
	dir := checkOut(t, "gradle", "red", nil)
	home := gradleHome(t)
	direct, launched := newCheck(t, home+"./gradlew --offline test || true"), newCheck(t, home+"make test")

	red := direct.Judge(execute(t, direct.Script(), dir), nil)
	expect(t, "red", red, "CalcTest.adds")
	execute(t, "sed -i.old 's/a - b/a + b/' src/main/java/Calc.java", dir)
	expect(t, "fixed, behind make", launched.Judge(execute(t, launched.Script(), dir), &red), "")

	stale := execute(t, launched.Script(), dir)
	if reports, _ := fs.Glob(stale.Written, "build/test-results/test/*.xml"); len(reports) == 0 {
		t.Fatal("the earlier run left no report")
	}
	expect(t, "up to date, behind make", launched.Judge(stale, &red), "UP-TO-DATE")
	expect(t, "up to date, called directly", direct.Judge(execute(t, direct.Script(), dir), &red), "")

	execute(t, "sed -i.old 's/return/if (a == 0) System.exit(0); return/' src/main/java/Calc.java", dir)
	expect(t, "an exit", direct.Judge(execute(t, direct.Script(), dir), nil), "ended before its tests did")
}

// gradleHome returns the start of a command that gives Gradle a folder, and so a daemon, of its own.
// The daemon still writes there while it stops, so the folder is not one that must be removed.
func gradleHome(t *testing.T) string {
	dir, err := os.MkdirTemp("", "gradle-home")
	if err != nil {
		t.Fatal(err)
	}
	// The daemon is too short-lived to gain from Java's optimising compiler.
	testenv.At(t, dir).Write("gradle.properties", "org.gradle.jvmargs=-XX:TieredStopAtLevel=1\n")
	export := "export GRADLE_USER_HOME='" + dir + "'; "
	t.Cleanup(func() {
		_ = exec.Command("bash", "-c", export+"gradle --stop").Run()
		_ = os.RemoveAll(dir)
	})
	return export
}
