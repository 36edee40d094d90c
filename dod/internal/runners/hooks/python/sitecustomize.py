"""Records each test of the outermost pytest or unittest run. PYTEST_DONT_REWRITE"""
import os
import sys

RECORD, KEEP_GOING, PLUGIN = "CODE_RUNNER_RECORD", "CODE_RUNNER_KEEP_GOING", "_code_runner"
SUBTESTS = PLUGIN + "_subtests"
this = sys.modules[PLUGIN] = sys.modules[__name__]
TOP = os.environ.get("CODE_RUNNER_TOP", "")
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


def from_top(path):
    """Returns a path from the folder in which the command began, or "" if it is not a project's file there."""
    path = os.path.realpath(path)
    return path[len(TOP) + 1:] if TOP and path.startswith(TOP + "/") and "-packages/" not in path else ""


class Subtests:
    """Holds the outcomes of one test's subtests, each under a label of its own."""

    def __init__(self):
        self.outcomes, self.uses = [], {}

    def add(self, status, message, values):
        import re

        parts = ([] if message is None else [str(message)]) + ["%s=%s" % item for item in values]
        label = "[%s]" % re.sub(r"(?<= at )0x[0-9a-f]+", "0x", ", ".join(parts))[:200]
        use = self.uses[label] = self.uses.get(label, -1) + 1
        self.outcomes.append((status, label + "#%02d" % use if use else label))

    def events(self, status, name):
        """Returns them with the test's own outcome. A test counts once, so its first failed subtest stands for it."""
        events = []
        for outcome, label in self.outcomes:
            if outcome == "fail" and status in ("pass", "retried", "skip"):
                status = "loaded"
                events.append(("fail", name + label))
            else:
                events.append(("subtest " + outcome, name + label))
        return events + [(status, name)]


class PytestRecorder:
    def __init__(self, folder, config):
        self.folder, self.tests, self.subtests, self.retried = folder, {}, {}, set()
        self.root = from_top(str(getattr(config, "rootpath", None) or config.rootdir))
        self.call = describe(config.invocation_params.args if hasattr(config, "invocation_params") else sys.argv[1:])
        self.modules, self.empty = [], []
        options = [getattr(config.option, name, None) for name in ("keyword", "markexpr", "deselect")]
        self.selection = ascii(options + [config.getini("python_classes"), config.getini("python_functions")])
        begin(folder, "pytest")

    def whole(self, name):
        return self.root + "/" + name if self.root else name

    def pytest_collectreport(self, report):
        with harmless():
            if report.failed:
                self.tests[report.nodeid] = "broken"
            elif report.passed and report.nodeid.endswith(".py") and not report.nodeid.endswith("__init__.py"):
                self.modules.append(report.nodeid)

    def pytest_collection_finish(self, session):
        with harmless():
            selected = {item.nodeid.partition("::")[0] for item in session.items}
            self.empty = [name for name in self.modules if name not in selected]

    def pytest_runtest_logreport(self, report):
        with harmless():
            name = report.nodeid
            if report.outcome in ("rerun", "retried"):  # pytest-rerunfailures and pytest-retry
                self.retried.add(name)
                self.tests[name] = "pending"
                self.subtests.pop(name, None)
            elif type(report).__module__ == "_pytest.subtests":
                status = "fail" if report.failed else "skip" if report.skipped else "pass"
                self.subtests.setdefault(name, Subtests()).add(status, report.context.msg, report.context.kwargs.items())
                self.tests.setdefault(name, "pending")
            elif report.failed and not self.fails_by_subtests(report):  # a plugin's subtest has its test's name, so its failure stays
                self.tests[name] = "fail"
            elif self.tests.get(name) != "fail" and (report.skipped or report.when == "call"):
                self.tests[name] = "skip" if report.skipped else "retried" if name in self.retried else "pass"

    def fails_by_subtests(self, report):
        outcomes = self.subtests.get(report.nodeid, Subtests()).outcomes
        return isinstance(report.longrepr, str) and report.longrepr.startswith("contains ") and any(status == "fail" for status, _ in outcomes)

    def pytest_sessionfinish(self, session, exitstatus):
        with harmless():
            if exitstatus == 0 and self.tests:  # pytest.exit can end a run early, with any status
                for item in getattr(session, "items", []):
                    self.tests.setdefault(item.nodeid, "unended")

    def pytest_unconfigure(self):
        with harmless():
            events = [("selection", self.selection)] + [("empty", self.whole(name)) for name in self.empty]
            for name, status in self.tests.items():
                events += self.subtests.get(name, Subtests()).events("fail" if status == "pending" else status, self.whole(name))
            save(self.folder, "pytest", self.call, events)


def pytest_configure(config):
    with harmless():
        if RECORD in os.environ:
            config.pluginmanager.register(PytestRecorder(os.environ.pop(RECORD), config))
            if KEEP_GOING in os.environ:
                config.option.maxfail = 0


def show(value, depth=0):
    """Shows a subtest's parameter without running its code, which unittest does only for a failure."""
    kind = type(value)
    if kind in (list, tuple) and depth < 3:
        return "(%s)" % ", ".join(show(item, depth + 1) for item in value[:20])
    if kind is dict and depth < 3:
        return show(list(value.items()), depth)
    if kind in (str, bytes, bool, float, type(None)) or kind is int and value.bit_length() < 1000:
        return repr(value)
    return value.__name__ if kind in (type, type(show), type(len)) else kind.__name__


def with_folder(name):
    """Names a test's module by its file, so that it is the same whichever folder is searched or run in."""
    module = name
    while module and module not in sys.modules:
        module = module.rpartition(".")[0]
    path = from_top(getattr(sys.modules.get(module), "__file__", None) or "/")
    dotted = os.path.splitext(path)[0].replace("/__init__", "").replace("/", ".")
    return dotted + name[len(module):] if path else name


def unittest_events(result):
    tests = dict.fromkeys(result.__dict__.get(PLUGIN, []), "pass")
    subtests = result.__dict__.get(SUBTESTS, {})
    for test, _ in result.skipped + result.expectedFailures:
        if not hasattr(test, "test_case"):  # a subtest
            tests[test.id()] = "skip"
    for test in [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses:
        name, kind = getattr(test, "test_case", test).id(), type(test).__name__
        if hasattr(test, "test_case") and name in subtests:
            continue
        tests.pop(name, None)
        if kind == "_FailedTest":
            tests[test._testMethodName] = "broken"
        elif kind == "_ErrorHolder":  # setUpClass (module.Class)
            tests[name.partition("(")[2].rstrip(")")] = "broken"
        else:
            tests[name] = "fail"
    return [event for name, status in tests.items() for event in subtests.get(name, Subtests()).events(status, with_folder(name))]


def watch_unittest():
    from unittest.loader import TestLoader
    from unittest.result import TestResult
    from unittest.runner import TextTestRunner

    start, judge, run = TestResult.startTest, TestResult.wasSuccessful, TextTestRunner.run
    add_subtest, load = TestResult.addSubTest, TestLoader.loadTestsFromModule
    first, empty = [True], []

    def loaded(self, module, *arguments, **options):
        suite = load(self, module, *arguments, **options)
        with harmless():
            if not hasattr(module, "__path__") and hasattr(suite, "countTestCases") and not suite.countTestCases():
                empty.append(("empty", with_folder(getattr(module, "__name__", ""))))
        return suite

    def started(self, test):
        with harmless():
            self.__dict__.setdefault(PLUGIN, []).append(test.id())
        return start(self, test)

    def subtest_ended(self, test, subtest, error):
        with harmless():
            message = subtest._message
            message = None if type(message) is object else message if type(message) in (str, type(None)) else show(message)
            subtests = self.__dict__.setdefault(SUBTESTS, {}).setdefault(test.id(), Subtests())
            subtests.add("fail" if error else "pass", message, [(key, show(value)) for key, value in subtest.params.items()])
        return add_subtest(self, test, subtest, error)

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
            save(folder, "unittest", call, [("selection", " ".join(sys.argv[1:]))] + empty + unittest_events(result))
        return result

    TestResult.startTest, TestResult.wasSuccessful, TextTestRunner.run = started, judged, recorded
    TestResult.addSubTest, TestLoader.loadTestsFromModule = subtest_ended, loaded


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
