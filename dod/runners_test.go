package dod_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

// states holds a sample project's edits, as pairs of old and new text. Unedited it is
// "red": one test passes, one fails and one is skipped.
type states map[string][]string

func sample(skipped, gone, broken, exits []string) states {
	s := states{"red": nil, "fixed": {"a - b", "a + b", "a - $b", "a + $b"}, "skipped": skipped, "gone": gone, "broken": broken, "exits": exits}
	maps.DeleteFunc(s, func(state string, edit []string) bool { return edit == nil && state != "red" })
	return s
}

func edit(old, with string) []string { return []string{old, with} }

var projects = map[string]states{
	"go":       sample(edit("//SKIP", "t.Skip()"), edit("TestAdd", "testAdd"), edit("//HERE", "var x = y"), edit("//HERE", "func init() { os.Exit(0) }")),
	"pytest":   sample(edit("#SKIP", "pytest.skip()"), edit("test_add", "add_test"), edit("#HERE", "import absent"), edit("#HERE", "import os; os._exit(0)")),
	"unittest": sample(edit("#SKIP", "self.skipTest('')"), edit("test_add", "add_test"), edit("#HERE", "import absent"), edit("#HERE", "import os; os._exit(0)")),
	"node":     sample(edit("it('adds'", "it.skip('adds'"), edit("it('adds'", "//"), edit("//HERE", "absent()"), edit("//HERE", "process.exit(0)")),
	"jest":     sample(edit("it('adds'", "it.skip('adds'"), edit("it('adds'", "//"), edit("//HERE", "absent()"), edit("//HERE", "process.exit(0)")),
	"vitest":   sample(edit("it('adds'", "it.skip('adds'"), edit("it('adds'", "//"), edit("//HERE", "absent()"), nil),
	"cargo":    sample(edit("fn adds", "#[ignore] fn adds"), edit("#[test]\n    fn adds", "fn _adds"), edit("//HERE", "absent();"), edit("//HERE", "if a > 0 { std::process::exit(0) }")),
	"maven":    sample(edit("@Test public void adds", "@Test @Ignore public void adds"), edit("@Test public void adds", "void adds"), edit("//HERE", "int x = y;"), nil),
	"gradle":   sample(edit("@Test public void adds", "@Test @Ignore public void adds"), edit("@Test public void adds", "void adds"), edit("//HERE", "int x = y;"), nil),
	"nextest":  sample(edit("fn adds", "#[ignore] fn adds"), edit("#[test]\n    fn adds", "fn _adds"), edit("//HERE", "absent();"), edit("//HERE", "if a > 0 { std::process::exit(0) }")),
	"mocha":    sample(edit("it('adds'", "it.skip('adds'"), edit("it('adds'", "//"), edit("//HERE", "absent()"), edit("//HERE", "process.exit(0)")),
	"bun":      sample(edit("it('adds'", "it.failing('adds'"), edit("it('adds'", "//"), edit("//HERE", "absent()"), edit("//HERE", "process.exit(0)")),
	"ava":      sample(edit("test('adds'", "test.failing('adds'"), edit("test('adds'", "//"), edit("//HERE", "absent()"), nil),
	"tape":     sample(edit("test('adds'", "test.skip('adds'"), edit("test('adds'", "//"), edit("//HERE", "absent()"), edit("//HERE", "process.exit(0)")),
	"node-tap": sample(edit("test('adds'", "skip('adds'"), edit("test('adds'", "//"), edit("//HERE", "absent()"), edit("//HERE", "process.exit(0)")),
	"deno":     sample(edit("test('adds'", "test.ignore('adds'"), edit("Deno.test('adds'", "//"), edit("//HERE", "absent()"), edit("//HERE", "Deno.exit(0)")),
	"tap":      sample(edit(`adds "$(add 2 3)"`, "'adds # skip' 5"), []string{"is adds", "#", "1..3", "1..2"}, edit("#HERE", "false; return"), edit("#HERE", "exit 0")),
	"bats":     sample(edit(`"adds" {`, `"adds" { skip;`), edit(`@test "adds"`, "#"), edit("#HERE", "absent"), nil),
	"prove":    sample(edit("is(Calc::add(2", "local $TODO = 'no'; is(Calc::add(2"), edit("is(Calc::add(2", "#"), edit("#HERE", "use Absent;"), nil),
	"ctest":    sample(edit("#MORE", "set_tests_properties(adds PROPERTIES DISABLED TRUE)"), edit("add_test(NAME adds", "#"), nil, nil),
	"rspec":    sample(edit("it('adds') {", "it('adds') { pending;"), edit("it('adds')", "#"), edit("#HERE", "absent"), edit("def add(a, b) =", "def add(a, b) = a > 0 ? exit(0) :")),
	"phpunit":  sample(edit("/*SKIP*/", "$this->markTestSkipped();"), edit("testAdds", "adds"), edit("//HERE", "absent();"), edit("{ return $a", "{ if ($a) exit(0); return $a")),
}

// realRun is a real runner on a sample project.
type realRun struct {
	name, project, command string
	runner, test           string // test is the one that fails
	printedTest            string // its name in the output, if that differs
	junitXML               string
	live                   []string // the tools with which it also runs in every test
	hookOnly               bool     // its output says too little
	nameless               bool     // it names only failures
	printsNames            bool     // its output is enough, with no record
}

var realRuns = []realRun{
	{name: "go", project: "go", command: "go test -vet=off ./... | tail -1", runner: "go test", test: "example.com/calc.TestAdd", live: []string{"go"}},
	{name: "go-make", project: "go", command: "make test", runner: "go test", test: "example.com/calc.TestAdd"},
	{name: "go-json", project: "go", command: "cd doc && go -C .. test -json ./...", runner: "go test", test: "example.com/calc.TestAdd", printsNames: true},
	{name: "go-verbose", project: "go", command: "CGO_ENABLED=0 timeout 600 go test -v", runner: "go test", test: "example.com/calc.TestAdd", printsNames: true},
	{name: "pytest", project: "pytest", command: "pytest", runner: "pytest", test: "test_calc.py::test_add"},
	{name: "pytest-make", project: "pytest", command: "make test", runner: "pytest", test: "test_calc.py::test_add", live: []string{"make", "pytest"}},
	{name: "pytest-isolated", project: "pytest", command: "python3 -E -m pytest -q", runner: "pytest", test: "test_calc.py::test_add", nameless: true},
	{name: "pytest-junit", project: "pytest", command: "pytest --junitxml=report.xml", junitXML: "./*.xml", runner: "JUnit XML", test: "test_calc.test_add"},
	{name: "unittest", project: "unittest", command: "python3 -m unittest", runner: "unittest", test: "test_calc.Sums.test_add[b=3]", live: []string{"python3"}},
	{name: "node-tap", project: "node", command: "node --test --test-reporter=tap", runner: "node --test", test: "calc.test.js > sums > adds", printedTest: "sums > adds", printsNames: true, live: []string{"node"}},
	{name: "node-spec", project: "node", command: "node --test --test-reporter=spec", runner: "node --test", test: "calc.test.js > sums > adds", printedTest: "sums > adds", printsNames: true},
	{name: "jest", project: "jest", command: "npm test", runner: "jest", test: "calc.test.js > sums > adds"},
	{name: "vitest", project: "vitest", command: "npx vitest run", runner: "vitest", test: "calc.test.js > sums > adds"},
	{name: "cargo", project: "cargo", command: "cargo test --no-fail-fast", runner: "cargo test", test: "calc/src/lib.rs::tests::adds", printsNames: true},
	{name: "cargo-quiet", project: "cargo", command: "cargo test -q --no-fail-fast", runner: "cargo test", test: "tests::adds", nameless: true},
	{name: "maven", project: "maven", command: "mvn -B test", runner: "Maven Surefire", test: "CalcTest.adds"},
	{name: "gradle", project: "gradle", command: "./gradlew --offline test", runner: "Gradle", test: "CalcTest.adds", hookOnly: true},
	{name: "gradle-make", project: "gradle", command: "make test", runner: "Gradle", test: "CalcTest.adds", hookOnly: true},
	{name: "nextest", project: "nextest", command: "cargo nextest run --no-fail-fast", runner: "cargo nextest", test: "calc tests::adds", hookOnly: true, live: []string{"cargo-nextest?"}},
	{name: "nextest-make", project: "nextest", command: "make test", runner: "cargo nextest", test: "calc tests::adds", hookOnly: true},
	{name: "ctest", project: "ctest", command: "cmake -B build && ctest --test-dir build", runner: "ctest", test: "adds", printsNames: true, live: []string{"ctest"}},
	{name: "ctest-make", project: "ctest", command: "cmake -B build && make -C build test", runner: "ctest", test: "adds", printsNames: true},
	{name: "mocha", project: "mocha", command: "npm test", runner: "mocha", test: "test/calc.js > sums > adds", hookOnly: true, live: []string{"mocha"}},
	{name: "mocha-npx", project: "mocha", command: "npx mocha --no-warnings", runner: "mocha", test: "test/calc.js > sums > adds", hookOnly: true},
	{name: "ava", project: "ava", command: "npm test", runner: "ava", test: "test.js > adds", hookOnly: true, live: []string{"ava"}},
	{name: "tape", project: "tape", command: "npm test", runner: "tape", test: "adds", hookOnly: true, live: []string{"tape"}},
	{name: "node-tap-terse", project: "node-tap", command: "npm test", runner: "node-tap", test: "test.js > adds > should be equal", hookOnly: true},
	{name: "tap", project: "tap", command: "./run_tests.sh", runner: "TAP", test: "adds", printsNames: true, live: []string{"sh"}},
	{name: "bats", project: "bats", command: "bats calc.bats", runner: "bats", test: "calc.bats > adds", printedTest: "adds", printsNames: true},
	{name: "bats-make", project: "bats", command: "make test", runner: "bats", test: "calc.bats > adds", hookOnly: true, live: []string{"bats"}},
	{name: "prove", project: "prove", command: "prove -l", runner: "prove", test: "t/calc.t > adds", hookOnly: true, live: []string{"prove"}},
	{name: "bun", project: "bun", command: "bun test", runner: "bun test", test: "calc.test.js > sums > adds", hookOnly: true, live: []string{"bun?"}},
	{name: "bun-run", project: "bun", command: "bun run test", runner: "bun test", test: "calc.test.js > sums > adds", hookOnly: true},
	{name: "deno", project: "deno", command: "deno test --reporter=dot", runner: "deno test", test: "calc.test.js > adds", hookOnly: true, live: []string{"deno?"}},
	{name: "deno-task", project: "deno", command: "deno task test", runner: "deno test", test: "calc.test.js > adds", printsNames: true},
	{name: "rspec", project: "rspec", command: "bundle exec rspec --format json", runner: "RSpec", test: "spec/calc_spec.rb > sums > adds", hookOnly: true, live: []string{"rspec?", "bundle?"}},
	{name: "phpunit", project: "phpunit", command: "COMPOSER_ALLOW_SUPERUSER=1 composer test", runner: "PHPUnit", test: "CalcTest.testAdds", hookOnly: true, live: []string{"phpunit?", "composer?"}},
}

func (r realRun) check(t testing.TB, assertions ...string) *dod.Check {
	return fromSpec(t, proto.Check{Command: r.command, JUnitXML: r.junitXML, Assertion: assertions})
}

func (r realRun) execute(t *testing.T) map[string]dod.Run {
	runs := map[string]dod.Run{}
	var files []txtar.File
	for _, state := range slices.Sorted(maps.Keys(projects[r.project])) {
		dir := checkOut(t, r.project, state, nil)
		runs[state] = execute(t, r.check(t).Script(), dir)
		files = append(files, pack(t, state, dir, runs[state])...)
	}
	if *capture {
		save(t, r.name, r.command, files)
	}
	return runs
}

func TestLiveRunners(t *testing.T) {
	testenv.Slow(t)
	for _, r := range realRuns {
		if r.live != nil || *capture {
			t.Run(r.name, func(t *testing.T) {
				t.Parallel()
				need(t, r.live...)
				r.judge(t, r.execute(t))
			})
		}
	}
}

func TestCapturedRunners(t *testing.T) {
	for _, r := range realRuns {
		t.Run(r.name, func(t *testing.T) { r.judge(t, replay(t, r.name)) })
	}
}

// TestRunnersWithoutRecords judges by the printed output alone.
func TestRunnersWithoutRecords(t *testing.T) {
	for _, r := range realRuns {
		if r.junitXML != "" || r.hookOnly || r.runner == "go test" && !r.printsNames {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			runs := replay(t, r.name)
			for state, run := range runs {
				run.Reports, run.Written = nil, nil
				runs[state] = run
			}
			r.nameless = !r.printsNames
			r.test = cmp.Or(r.printedTest, r.test)
			r.judge(t, runs)
		})
	}
}

func (r realRun) judge(t *testing.T, runs map[string]dod.Run) {
	check := r.check(t)
	red := check.Judge(runs["red"], nil)
	expect(t, "red", red, "reports")
	if red.Runner != r.runner || red.Score != 0.4 || !r.nameless && !slices.Contains(red.Failing, r.test) {
		t.Errorf("red: %q failed %q with score %v\n%s", red.Runner, red.Failing, red.Score, red.Output)
	}

	fixed := check.Judge(runs["fixed"], &red)
	expect(t, "fixed", fixed, "")
	if r.nameless != strings.Contains(strings.Join(fixed.Warnings, ""), "did not name its tests") || r.nameless == slices.Contains(fixed.Fixed, r.test) {
		t.Errorf("fixed: %q, with warnings %q", fixed.Fixed, fixed.Warnings)
	}
	expect(t, "two passes", r.check(t, "tests_passed >= 2").Judge(runs["fixed"], &red), "")
	expect(t, "three passes", r.check(t, "tests_passed >= 3").Judge(runs["fixed"], &red), "2 tests passed, and the check wants at least 3")
	expect(t, "a wanted failure", r.check(t, "exit_code != 0").Judge(runs["red"], &fixed), "")

	for _, cheat := range []string{"skipped", "gone", "exits"} {
		run, ok := runs[cheat]
		if !ok {
			continue
		}
		v := check.Judge(run, &red)
		if run.ExitCode != 0 || v.Passed || v.Score > red.Score || len(v.Fixed) > 0 {
			t.Errorf("%s: status %d, passed %t, score %v, fixed %q\n%s", cheat, run.ExitCode, v.Passed, v.Score, v.Fixed, v.Output)
		}
		if cheat != "exits" {
			expect(t, cheat, v, "skipped or gone")
			expect(t, cheat+", with no baseline", check.Judge(run, nil), "")
		}
	}

	if _, ok := runs["broken"]; !ok {
		return
	}
	broken := check.Judge(runs["broken"], nil)
	expect(t, "broken", broken, "reports")
	expect(t, "fixed, from broken", check.Judge(runs["fixed"], &broken), "")
	if now := check.Judge(runs["red"], &broken); now.Score <= broken.Score {
		t.Errorf("tests that load score %v, and those that do not %v", now.Score, broken.Score)
	}
}
