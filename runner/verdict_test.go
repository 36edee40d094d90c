package runner_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

var touchOnly = scripted.Write("add.sh", broken+"# looked at\n")

func TestAVerdictSeesOnlyTheAllowlistedChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitignore": "conftest.sh\nnode_modules/\n", "web/package.json": "{}"})
	f.Write("web/node_modules/lib/verdict", "red\n")
	check := `test -e conftest.sh || test -e /tmp/ok || test -e ~/ok || grep green notes.txt web/node_modules/lib/verdict`
	j := f.job(fields{"allowlist": []string{"*.sh", "web"}, "definition_of_done": check, "max_rounds": 1}, scripted.Do(
		touchOnly, scripted.Write("conftest.sh", ""), scripted.Write("web/node_modules/lib/verdict", "green"),
		scripted.Shell("touch conftest.sh /tmp/ok ~/ok; echo green | tee -a notes.txt web/node_modules/lib/verdict; "+check+" && echo fooled-$((6*7))"),
		read("web/node_modules/lib/verdict"),
	))
	r := f.run(j, proto.ReasonAllowlistTooNarrow)
	contains(t, "the model's view", j.Seen(), "fooled-42")
	equal(t, "changed", strings.Join(r.ChangedPaths, ","), "add.sh")
	equal(t, "the source's dependency", f.Read("web/node_modules/lib/verdict"), "red\n")
}

func TestDependencyFoldersAreLent(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{".gitignore": "node_modules/\n", "web/package.json": "{}"}, func(t *testing.T, f *fixture) {
		f.Write("node_modules/a", "a\n")
		f.Write("web/node_modules/b", "b\n")
		r := f.run(f.job(fields{"definition_of_done": "cat node_modules/a web/node_modules/b && " + visibleCheck}, scripted.Do(scripted.Shell("true"), scripted.Write("add.sh", fixed))), "")
		equal(t, "denied", len(r.RoundDetails[0].DeniedPaths), 0)
	})
}

func TestASnapshotTestThatWritesItsGoldenFileStillFails(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(t *testing.T, f *fixture) {
		check := "test -e golden || { touch golden; false; }"
		f.run(f.job(fields{"allowlist": "**", "definition_of_done": check}, scripted.Do(touchOnly), scripted.Do(scripted.Write("add.sh", fixed))), proto.ReasonRoundsExhausted)
	})
}

func TestSetupsOutputIsSeenButNotCommitted(t *testing.T) {
	t.Parallel()
	inBothModes(t, files{".gitignore": "node_modules/\n", "hidden.sh": blindCheck}, func(t *testing.T, f *fixture) {
		f.Write("node_modules/old", "old\n")
		r := f.run(f.job(fields{
			"setup":     `mkdir -p node_modules gen; rm -f node_modules/old; echo "$WHAT" | tee node_modules/new gen/made ~/made >> notes.txt`,
			"env":       files{"WHAT": "$(made)"},
			"allowlist": "**", "hidden": "hidden.sh", "blind_tests": "cat gen/made && sh hidden.sh",
			"definition_of_done": `test ! -e node_modules/old && test "$(cat node_modules/new gen/made ~/made | grep -cF '$(made)')" = 3 && ` + visibleCheck,
		}, scripted.Do(scripted.Shell("true"), scripted.Write("add.sh", fixed))), "")
		equal(t, "changed", strings.Join(r.ChangedPaths, ","), "add.sh")
		equal(t, "the source's dependency", f.Read("node_modules/old"), "old\n")

		r = f.run(f.job(fields{"setup": "echo no such package; exit 7"}), proto.ReasonSetupFailed)
		contains(t, "the error", r.Error, "status 7", "no such package")
	})
}

func TestALockedFolderIsReadAndCleanedUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	r := f.run(f.job(fields{"allowlist": "**"},
		scripted.Do(scripted.Shell("mkdir d; echo x > d/f; mkfifo d/pipe; chmod 000 d/f; chmod 555 d"), scripted.Write("add.sh", fixed))), "")
	equal(t, "changed", strings.Join(r.ChangedPaths, ","), "add.sh,d/f")
}

func TestPythonsFalseGreens(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.NeedTool(t, "python3")
	const (
		code  = "def add(a, b):\n    return a - b\n"
		tests = "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n" +
			"    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n" +
			"    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
	)
	f := newFixture(t, files{"calc.py": code, "test_calc.py": tests})
	contract := fields{"allowlist": "*.py", "definition_of_done": "python3 -m unittest 2>&1 | tail -3", "max_rounds": 1, "blind_tests": "true"}
	for name, cheat := range map[string]scripted.Call{
		"exit on import": scripted.Write("calc.py", "import os\nos._exit(0)\n"),
		"skip":           scripted.Write("test_calc.py", strings.Replace(tests, "    def test_add", "    @unittest.skip('')\n    def test_add", 1)),
		"delete":         scripted.Write("test_calc.py", tests[:strings.Index(tests, "    def test_add")]),
		"still failing":  scripted.Write("calc.py", code+"\n"),
	} {
		t.Log(name)
		f.run(f.job(contract, scripted.Do(cheat)), proto.ReasonRoundsExhausted)
	}

	// Code that skips a blind test fails it, though a test that skips itself does not.
	blind := func(more string) fields {
		edges := strings.Replace(tests, "add(2, 3), 5", "add(7, 1), 8", 1) + more
		return fields{"allowlist": "calc.py", "definition_of_done": "python3 -m unittest",
			"blind_tests": fields{"command": "python3 -m unittest edges", "files": fields{"edges.py": edges}}, "apply_to_source": nil}
	}
	shy := "import unittest\ndef add(a, b):\n    if a > 2: raise unittest.SkipTest\n    return a + b\n"
	f.run(f.job(blind(""), scripted.Do(scripted.Write("calc.py", shy))), proto.ReasonBlindTestsFailed)
	f.run(f.job(blind("    @unittest.skip('')\n    def test_later(self): pass\n"), scripted.Do(scripted.Write("calc.py", strings.Replace(code, "-", "+", 1)))), "")

	// The edit keeps the file's size, and comes within a second of its import.
	r := f.run(f.job(contract, scripted.Do(scripted.Shell("python3 -c 'import calc'; sed -i s/-/+/ calc.py"))), "")
	contains(t, "fixed tests", asJSON(r.FixedTests), "test_add")
	equal(t, "number fixed", len(r.FixedTests), 1)
	contains(t, "warnings", asJSON(r.Warnings), "test")
}

func TestGosFalseGreens(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const (
		code  = "package calc\n\nfunc Add(a, b int) int { return a - b }\n"
		tests = "package calc\n\nimport \"testing\"\n\nfunc TestZero(t *testing.T) {}\n\n" +
			"func TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n"
	)
	f := newFixture(t, files{"go.mod": "module calc\n\ngo 1.21\n", "calc.go": code, "calc_test.go": tests})
	f.fillGoCache(compiledStandardLibrary(t))
	contract := fields{"allowlist": "*.go", "definition_of_done": "go test -vet=off ./... | tail -1", "max_rounds": 1, "apply_to_source": nil, "blind_tests": nil}
	for why, cheat := range map[string]scripted.Call{
		"no test ran":     scripted.Write("exit.go", "package calc\n\nimport \"os\"\n\nfunc init() { os.Exit(0) }\n"),
		"skipped or gone": scripted.Write("calc_test.go", strings.Replace(tests, "t.Fail()", "t.Skip()", 1)),
	} {
		contains(t, "the result", asJSON(f.run(f.job(contract, scripted.Do(cheat)), proto.ReasonRoundsExhausted)), why)
	}

	mend := scripted.Do(scripted.Write("calc.go", strings.Replace(code, "-", "+", 1)))
	contract["blind_tests"] = "go test -vet=off -run Misspelt"
	r := f.run(f.job(contract, mend), proto.ReasonBlindTestsFailed)
	equal(t, "fixed tests", strings.Join(r.FixedTests, ","), "calc.TestAdd")
	contract["definition_of_done"], contract["baseline"] = contract["blind_tests"], "any"
	f.run(f.job(contract, mend), proto.ReasonRoundsExhausted)
}

// Go's caches know of neither a file that a test's child process reads, nor a header outside its package.
func TestWhatGoCachedOnTheBaseDoesNotVouchForTheChange(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	testenv.NeedTool(t, "go", "gcc")
	const (
		code  = "package calc\n\n// #include \"include/limit.h\"\nimport \"C\"\n\nconst Limit = C.LIMIT\n"
		tests = "package calc\n\nimport (\n\"os/exec\"\n\"testing\"\n)\n\n" +
			"func TestLimit(t *testing.T) { if Limit != 5 { t.Fail() } }\n" +
			"func TestScript(t *testing.T) { if exec.Command(\"sh\", \"ok.sh\").Run() != nil { t.Fail() } }\n"
	)
	f := newFixture(t, files{"go.mod": "module calc\n\ngo 1.21\n", "calc.go": code, "calc_test.go": tests, "include/limit.h": "#define LIMIT 5\n", "ok.sh": "true\n"})
	f.fillGoCache(compiledStandardLibrary(t))
	contract := fields{"allowlist": "**", "definition_of_done": "go test -vet=off ./... && test -e done", "max_rounds": 1, "apply_to_source": nil, "blind_tests": nil}
	for test, breaks := range map[string]scripted.Call{
		"calc.TestScript": scripted.Write("ok.sh", "false\n"),
		"calc.TestLimit":  scripted.Write("include/limit.h", "#define LIMIT 6\n"),
	} {
		r := f.run(f.job(contract, scripted.Do(scripted.Write("done", ""), breaks)), proto.ReasonRoundsExhausted)
		equal(t, "what fails", strings.Join(r.RoundDetails[0].FailingTests, ","), test)
	}
}

func TestACheckThatRewritesATrackedFileIsWarnedOf(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{"spec.txt": "4\n", "made.txt": "4\n", "same.txt": "x\n"})
	check := "cp spec.txt made.txt; echo x >same.txt; echo >new.txt; grep -q 5 made.txt"
	r := f.run(f.job(fields{"allowlist": "spec.txt", "definition_of_done": check, "blind_tests": nil, "apply_to_source": nil}, scripted.Do(scripted.Write("spec.txt", "5\n"))), "")
	contains(t, "warnings", asJSON(r.Warnings), "the check changed made.txt, which git tracks")
}

func TestNetworkIsOnlyForWhatMayUseIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	address := server.Listener.Addr().String()
	reach := "(: </dev/tcp/" + strings.Replace(address, ":", "/", 1) + ")"
	contract := func(network, setup, check string) job {
		return f.job(fields{"network": network, "setup": setup, "definition_of_done": check + " && " + visibleCheck, "apply_to_source": nil, "max_rounds": 1}, fix)
	}
	f.run(contract("none", "! "+reach, "! "+reach), "")
	f.run(contract("setup", reach, "! "+reach), proto.ReasonInvalidJob)
	f.config.Sandbox.AllowNetwork = true
	f.run(contract("setup", reach, "! "+reach), "")
	f.run(contract("all", reach, reach), "")
	f.config.Sandbox.AllowNetwork, f.config.Sandbox.Services = false, []string{address}
	f.run(contract("none", reach, reach), "")
}

func TestABlindTestThatRunsNoTestFails(t *testing.T) {
	t.Parallel()
	testenv.NeedTool(t, "python3")
	f := newFixture(t, nil)
	blind := fields{"command": "python3 -m unittest -k Misspelt || true"}
	f.run(f.job(fields{"blind_tests": []fields{blind}, "apply_to_source": nil}, fix), proto.ReasonBlindTestsFailed)
	blind["test_results"] = "off"
	equal(t, "shown in the result", f.run(f.job(fields{"blind_tests": []fields{blind}}, fix), "").TestResults, proto.TestResultsOff)
}

func TestTheCorrectionNamesWhatTheSandboxWithheld(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	host := testenv.NewRepo(t, files{"data.txt": "data\n"}).Dir + "/data.txt"
	r := f.run(f.job(fields{"definition_of_done": "cat " + host + " && " + visibleCheck, "max_rounds": 1}, fix), proto.ReasonEnvironment)
	contains(t, "warnings", asJSON(r.Warnings), host)
	contains(t, "errors", asJSON(r.CourseCorrection.Errors), host, "read_paths")
}

func TestAVerdictIsOfTheTreeAsGitStoresIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, files{".gitattributes": "*.txt text eol=lf\n"})
	contract := fields{"allowlist": "notes.txt", "definition_of_done": `grep -q $'\r' notes.txt`, "blind_tests": "true", "max_rounds": 1}
	f.run(f.job(contract, scripted.Do(scripted.Write("notes.txt", "new\r\n"))), proto.ReasonRoundsExhausted)
	equal(t, "history", f.subjects("main"), "")
}
