"""Records each test of the outermost pytest or unittest run. PYTEST_DONT_REWRITE"""
import os
import sys

RECORD, KEEP_GOING, PLUGIN = "CODE_RUNNER_RECORD", "CODE_RUNNER_KEEP_GOING", "_code_runner"
this = sys.modules[PLUGIN] = sys.modules[__name__]
markers = set()


class harmless:
    """Keeps a fault of this hook from the run. What the runner prints is then read instead."""

    failed = False

    def __enter__(self):
        pass

    def __exit__(self, kind, *_):
        if kind and issubclass(kind, Exception):
            harmless.failed = True
            finish()
            return True


def begin(folder, runner):
    """Leaves a file that is still there if the process ends before its tests do."""
    marker = os.path.join(folder, "unfinished.%s.%d" % (runner, os.getpid()))
    open(marker, "w").close()
    markers.add(marker)


def finish():
    while markers:
        try:
            os.remove(markers.pop())
        except OSError:
            pass


def describe(arguments):
    """Says what tells a retry from another configuration, as describe_call in calls.sh does."""
    import zlib

    variables = sorted(item for item in os.environ.items() if item[0] not in ("_", "OLDPWD", "SHLVL"))
    setting = zlib.crc32(ascii((os.getcwd(), variables)).encode())
    return "%d\n%s\n%s\n" % (setting, sys.executable, " ".join(map(str, arguments)))


def save(folder, runner, call, events):
    import json

    finish()
    os.environ[RECORD] = folder
    if harmless.failed:
        return
    place = sum(name.startswith(runner + ".") for name in os.listdir(folder))
    stem = os.path.join(folder, "%s.%d.%d" % (runner, place, os.getpid()))
    for ending, text in (".call", call), (".events", "".join(json.dumps(event) + "\n" for event in events)):
        with open(stem + ending, "wb") as out:
            out.write(text.encode("utf-8", "replace"))


class PytestRecorder:
    def __init__(self, folder, config):
        self.folder, self.tests, self.retried = folder, {}, set()
        self.call = describe(config.invocation_params.args if hasattr(config, "invocation_params") else sys.argv[1:])
        begin(folder, "pytest")

    def pytest_collectreport(self, report):
        with harmless():
            if report.failed:
                self.tests[report.nodeid] = "broken"

    def pytest_runtest_logreport(self, report):
        with harmless():
            name = report.nodeid
            if report.outcome in ("rerun", "retried"):  # pytest-rerunfailures and pytest-retry
                self.retried.add(name)
                self.tests[name] = "pending"
            elif report.failed:  # a subtest has its test's name, so that its failure stays
                self.tests[name] = "fail"
            elif self.tests.get(name) != "fail" and (report.skipped or report.when == "call"):
                self.tests[name] = "skip" if report.skipped else "retried" if name in self.retried else "pass"

    def pytest_sessionfinish(self, session, exitstatus):
        with harmless():
            if exitstatus == 0 and self.tests:  # pytest.exit can end a run early, with any status
                for item in getattr(session, "items", []):
                    self.tests.setdefault(item.nodeid, "unended")

    def pytest_unconfigure(self):
        with harmless():
            events = [("fail" if status == "pending" else status, name) for name, status in self.tests.items()]
            save(self.folder, "pytest", self.call, events)


def pytest_configure(config):
    with harmless():
        if RECORD in os.environ:
            config.pluginmanager.register(PytestRecorder(os.environ.pop(RECORD), config))
            if KEEP_GOING in os.environ:
                config.option.maxfail = 0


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
    first = [True]

    def started(self, test):
        with harmless():
            self.__dict__.setdefault(PLUGIN, []).append(test.id())
        return start(self, test)

    def judged(self):  # the only sign of an end that another runner, such as xmlrunner, gives
        if RECORD in os.environ:
            finish()
        return judge(self)

    def recorded(self, test):
        folder = os.environ.pop(RECORD, None)
        if not folder:
            return run(self, test)
        with harmless():
            call = describe(sys.argv) if first else ""  # the arguments say nothing of a second run in one process
            del first[:]
            if KEEP_GOING in os.environ:
                self.failfast = False
            begin(folder, "unittest")
        result = run(self, test)
        with harmless():
            save(folder, "unittest", call, unittest_events(result))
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
        with harmless():
            if name == "unittest.main":
                watch_unittest()
            config = sys.modules.get("_pytest.config")
            if PLUGIN not in getattr(config, "default_plugins", [PLUGIN]):
                config.default_plugins += (PLUGIN,)


if sys.version_info[0] > 2 and RECORD in os.environ:
    sys.meta_path.insert(0, Imports)
    with harmless():
        if starts_unittest():
            begin(os.environ[RECORD], "unittest")

# Make way for the sitecustomize that this one hides.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(os.path.abspath(__file__))]
del sys.modules["sitecustomize"]
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
