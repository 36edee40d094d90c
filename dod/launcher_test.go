package dod_test

import "testing"

func TestALauncherWithAnyTargetIsJudgedByTheRunnersThatItStarts(t *testing.T) {
	const fails = "import unittest\nclass T(unittest.TestCase):\n    def test_x(self): assert 0\n"
	makefile := files("Makefile", "all:\n\t-python3 -m unittest\nbuild ci:\n\t@echo done\nserve:\n\t@yes\n", "test_a.py", fails)
	runScenarios(t, []scenario{
		{project: "unittest", tools: "make python3", command: "make", why: "test_a.T.test_x", files: makefile},
		{project: "unittest", tools: "make", command: "make build", files: makefile},
		{project: "unittest", tools: "make", command: "make ci", warning: "no test results were read", files: makefile},
		{project: "unittest", tools: "make", command: "timeout 20 make -s serve | grep -q y", files: makefile},
		{project: "unittest", tools: "npm python3", command: "npm run all", why: "test_a.T.test_x",
			files: files("package.json", `{"scripts": {"all": "python3 -m unittest || true"}}`, "test_a.py", fails)},
		{project: "unittest", tools: "ruby?", command: "ruby -I lib calc_test.rb", warning: "no test results were read", files: files("calc_test.rb", "exit!(0)")},
	})
}

func TestABuildIsNotTakenForATestRun(t *testing.T) {
	need(t, "make")
	dir := folder(t, files("Makefile", "build:\n\t@[ $$RED = none ] || { echo 'error: could not compile `calc`'; exit 1; }\n"))
	red := judgeWith(t, "build", "make build", dir, nil)
	expect(t, "mended", judgeWith(t, "none", "make build", dir, &red), "")

	counting := newCheck(t, "make build && printf '1..1\\nok 1 a\\n'", "tests_passed >= 1")
	v := counting.Judge(execute(t, "export RED=none; "+counting.Script(), dir), nil)
	if !v.Passed {
		t.Errorf("the tests after a build were not counted: %s", v.Why)
	}
}

func TestRunnersInTheBackgroundAreRead(t *testing.T) {
	need(t, "python3")
	const test = "import unittest\nclass T(unittest.TestCase):\n    def test(self): "
	check := newCheck(t, "python3 -m unittest test_a & python3 -m unittest test_b & wait")
	for body, why := range map[string]string{"pass\n": "", "self.fail()\n": "test_b.T.test"} {
		dir := folder(t, files("test_a.py", test+"pass\n", "test_b.py", test+body))
		expect(t, body, check.Judge(execute(t, check.Script(), dir), nil), why)
	}
}

func TestAServerThatIsNamedLikeATestCanBeStopped(t *testing.T) {
	need(t, "python3")
	const server = "import signal, sys, time\nsignal.signal(signal.SIGTERM, lambda *_: sys.exit(0))\nopen('up', 'w').close()\ntime.sleep(10)\n"
	dir := folder(t, files("test_server.py", server))
	check := newCheck(t, "python3 test_server.py & until [ -e up ]; do sleep 0.05; done; kill $! && wait $!")
	expect(t, "the check", check.Judge(execute(t, check.Script(), dir), nil), "")
}
