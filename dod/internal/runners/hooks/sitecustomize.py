"""Records each test of the outermost pytest or unittest run. PYTEST_DONT_REWRITE"""
import os
import sys

RECORD, PLUGIN = "CODE_RUNNER_RECORD", "_code_runner"
this = sys.modules[PLUGIN] = sys.modules[__name__]
markers = set()


def begin(folder, runner):
    """Leaves a file that is still there if the process ends before its tests do."""
    marker = os.path.join(folder, "unfinished.%s.%d" % (runner, os.getpid()))
    open(marker, "w").close()
    markers.add(marker)


def finish():
    for marker in filter(os.path.exists, markers):
        os.remove(marker)


def save(folder, runner, events):
    import json

    finish()
    os.environ[RECORD] = folder
    with open(os.path.join(folder, "%s.%d.events" % (runner, os.getpid())), "a") as out:
        out.writelines(json.dumps(event) + "\n" for event in events)


class PytestRecorder:
    def __init__(self, folder):
        self.folder, self.tests = folder, {}
        begin(folder, "pytest")

    def pytest_collectreport(self, report):
        if report.failed:
            self.tests[report.nodeid] = "broken"

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.tests[report.nodeid] = "fail"
        elif self.tests.get(report.nodeid) != "fail" and (report.skipped or report.when == "call"):
            self.tests[report.nodeid] = "pass" if report.passed else "skip"

    def pytest_sessionfinish(self, session, exitstatus):
        if exitstatus == 0 and self.tests:  # pytest.exit can end a run early, with any status
            for item in getattr(session, "items", []):
                self.tests.setdefault(item.nodeid, "fail")

    def pytest_unconfigure(self):
        save(self.folder, "pytest", [(status, name) for name, status in self.tests.items()])


def pytest_configure(config):
    if RECORD in os.environ:
        config.pluginmanager.register(PytestRecorder(os.environ.pop(RECORD)))


def unittest_events(result):
    tests = dict.fromkeys(result.__dict__.get(PLUGIN, []), "pass")
    for test, _ in result.skipped + result.expectedFailures:
        if not hasattr(test, "test_case"):  # a subtest
            tests[test.id()] = "skip"
    for test in [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses:
        name, kind = getattr(test, "test_case", test).id(), type(test).__name__
        tests.pop(name, None)
        if kind == "_FailedTest":
            tests[test._testMethodName] = "broken"
        elif kind == "_ErrorHolder":  # setUpClass (module.Class)
            tests[name.partition("(")[2].rstrip(")")] = "broken"
        else:
            tests[name] = "fail"
    return [(status, name) for name, status in tests.items()]


def watch_unittest():
    from unittest.result import TestResult
    from unittest.runner import TextTestRunner

    start, judge, run = TestResult.startTest, TestResult.wasSuccessful, TextTestRunner.run

    def started(self, test):
        self.__dict__.setdefault(PLUGIN, []).append(test.id())
        return start(self, test)

    def judged(self):  # the only sign of an end that another runner, such as xmlrunner, gives
        if RECORD in os.environ:
            finish()
        return judge(self)

    def recorded(self, test):
        folder = os.environ.pop(RECORD, None)
        if folder:
            begin(folder, "unittest")
        result = run(self, test)
        if folder:
            save(folder, "unittest", unittest_events(result))
        return result

    TestResult.startTest, TestResult.wasSuccessful, TextTestRunner.run = started, judged, recorded


def starts_unittest():
    """Says whether this process is meant to run unittest, before it imports code that could end it."""
    program = getattr(sys, "argv", [""])[0]
    if program == "-m":
        return getattr(sys, "orig_argv", [])[-len(sys.argv):][:1] == ["unittest"]
    name = os.path.basename(program)
    if not (name.startswith("test") or name.endswith(("_test.py", "_tests.py"))) or not os.path.isfile(program):
        return False
    with open(program, "rb") as script:
        return any(line.lstrip().startswith(b"unittest.main(") or b": unittest.main(" in line for line in script)


class Imports:
    """Finds no module. It waits for a runner to be imported, so that other programs pay nothing."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "unittest.main":
            watch_unittest()
        config = sys.modules.get("_pytest.config")
        if PLUGIN not in getattr(config, "default_plugins", [PLUGIN]):
            config.default_plugins += (PLUGIN,)


if sys.version_info[0] > 2 and RECORD in os.environ:
    sys.meta_path.insert(0, Imports)
    if starts_unittest():
        begin(os.environ[RECORD], "unittest")

# Make way for the sitecustomize that this one hides.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(os.path.abspath(__file__))]
del sys.modules["sitecustomize"]
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
