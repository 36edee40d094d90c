package runners

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
)

// The runners, as the hooks name them.
const (
	goTest   = "go"
	pytest   = "pytest"
	unittest = "unittest"
	nodeTest = "node"
	jest     = "jest"
	vitest   = "vitest"
	cargo    = "cargo"
	maven    = "maven"
	// anyRunner is a launcher, such as `make test`: its output shows which runners it started.
	anyRunner = "any"
)

var (
	python     = regexp.MustCompile(`^(python|pypy)[\d.]*$|^coverage$`)
	testTarget = regexp.MustCompile(`(?i)(^|[^a-z])(tests?|check|spec|verify|cover|coverage|unit|e2e)([^a-z]|$)`)
	testScript = regexp.MustCompile(`^(run[-_]?)?tests?(\.(sh|bash|py))?$`)
	testModule = regexp.MustCompile(`^(test_.*|.*_tests?)\.py$`)
	// noGoTest matches the patterns by which `go test` is told only to compile.
	noGoTest = regexp.MustCompile(` --?run[ =](\^\$|\$\^|NONE|(?i:xxx+)) `)
	noMaven  = regexp.MustCompile(` -D ?(skipTests|maven\.test\.skip)(=true)? `)
)

// recognise returns the runner whose results a call is judged by, or "".
func recognise(call shell.Call) string {
	if call.Builtin || call.Wrapper || call.Inverted || call.Background {
		return ""
	}
	if call.Dynamic { // "$PYTHON" -m pytest
		if runner := pythonRunner(call.Args); runner != "" && slices.Contains(call.Args, "-m") {
			return runner
		}
	}
	return runnerOf(call.Name, call.Args)
}

func runnerOf(name string, args []string) string {
	has := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			flag, _, _ := strings.Cut(arg, "=")
			return slices.Contains(words, flag)
		})
	}
	when := func(yes bool, runner string) string {
		if yes && !has("-h", "--help", "--version") {
			return runner
		}
		return ""
	}
	line := " " + strings.Join(args, " ") + " "
	name, _, _ = strings.Cut(path.Base(name), "@")
	switch name {
	case "go":
		if has("gotestsum") {
			return anyRunner
		}
		return when(subcommand(args, "-C") == "test" && !has("-c", "-n", "-list", "-bench", "-fuzz") && !noGoTest.MatchString(line), goTest)
	case "pytest", "py.test", "pytest-3":
		return when(!has("--collect-only", "--co", "--fixtures", "--markers", "--setup-plan", "--setup-only", "-V"), pytest)
	case "unittest":
		return when(true, unittest)
	case "jest", "jest.js":
		return when(!has("--listTests", "--showConfig", "--clearCache"), jest)
	case "vitest", "vitest.mjs":
		return when(!slices.Contains([]string{"list", "bench", "init"}, subcommand(args)), vitest)
	case "node", "tsx":
		if has("--test") {
			return when(true, nodeTest)
		}
		return behind(args)
	case "cargo":
		command := subcommand(args, "-C", "--config", "--color", "-Z")
		return when((command == "test" || command == "t") && !has("--no-run", "--list"), cargo)
	case "mvn", "mvnw":
		if noMaven.MatchString(line) {
			return ""
		}
		return max(when(has("test", "surefire:test"), maven), when(has("package", "verify", "install"), anyRunner))
	case "npx", "bunx", "uvx", "uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "conda", "cross-env", "c8", "nyc":
		return when(!has("install", "add", "remove", "show", "sync"), behind(args))
	case "npm", "yarn", "pnpm", "bun":
		if has("install", "i", "add", "remove", "ls", "list", "why", "view") {
			return ""
		}
		if runner := behind(args); runner != "" && subcommand(args, launcherValued...) != "run" {
			return runner
		}
		return when(has("t") || slices.ContainsFunc(args, testTarget.MatchString), anyRunner)
	case "make", "gmake", "just", "task":
		return when(!has("-n", "--dry-run") && slices.ContainsFunc(args, testTarget.MatchString), anyRunner)
	case "tox", "nox", "gotestsum":
		return when(true, anyRunner)
	case "bash", "sh":
		return when(!has("-n") && testScript.MatchString(path.Base(subcommand(args))), anyRunner)
	}
	if python.MatchString(name) {
		return pythonRunner(args)
	}
	return when(testScript.MatchString(name), anyRunner)
}

// subcommand returns the first argument that is neither an option nor the value of one.
func subcommand(args []string, valued ...string) string {
	for i := 0; i < len(args); i++ {
		if slices.Contains(valued, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") && !strings.HasPrefix(args[i], "+") {
			return args[i]
		}
	}
	return ""
}

// behind returns the runner in the arguments of a program such as `uv run` or npx.
func behind(args []string) string {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case slices.Contains(launcherValued, arg):
			i++
		case strings.HasPrefix(arg, "-"), strings.Contains(arg, "="), arg == "run", arg == "exec", arg == "dlx", arg == "tool":
		case arg == "test":
			return anyRunner
		default:
			return runnerOf(arg, args[i+1:])
		}
	}
	return ""
}

var launcherValued = strings.Fields(`--with --with-requirements --from --python -p --package --project --directory --extra --group
	--env-file -n --name -e --prefix -w --workspace --filter -F -C --dir --cwd --require --import`)

func pythonRunner(args []string) string {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "-m" && i+1 < len(args):
			return runnerOf(args[i+1], args[i+2:])
		case arg == "-c":
			return ""
		case arg == "-W", arg == "-X", arg == "--source":
			i++
		case strings.HasPrefix(arg, "-"), arg == "run":
		case testModule.MatchString(path.Base(arg)), testScript.MatchString(path.Base(arg)),
			path.Base(arg) == "manage.py" && slices.Contains(args, "test"):
			return anyRunner
		default:
			return ""
		}
	}
	return ""
}
