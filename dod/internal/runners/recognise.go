package runners

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
)

// form describes the calls of some programs. Each list is of words with spaces between them,
// and an empty field allows anything.
type form struct {
	programs string
	// commands lists the subcommands, and valued the options that may come before one with a value.
	commands, valued string
	// The call has one of the arguments in with, and none of those in without.
	with, without string
	// These are tried on the arguments, with a space before and after each.
	matching, unless *lazyregexp.Regexp
	// passesOn says that the arguments are a command, which is recognised in its turn.
	passesOn bool
}

func (f form) fits(program string, args []string) bool {
	has := func(words string) bool {
		return slices.ContainsFunc(args, func(arg string) bool {
			flag, _, _ := strings.Cut(arg, "=")
			return among(words, flag)
		})
	}
	line := " " + strings.Join(args, " ") + " "
	return among(f.programs, program) &&
		(f.commands == "" || among(f.commands, subcommand(args, f.valued))) &&
		(f.with == "" || has(f.with)) && !has(f.without) && !has(queries) &&
		(f.matching == nil || f.matching.MatchString(line)) &&
		(f.unless == nil || !f.unless.MatchString(line))
}

// queries lists the options with which no program runs a test.
const queries = "-h --help --version"

func among(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

var (
	python     = lazyregexp.New(`^(python|pypy)[\d.]*$|^coverage$`)
	testScript = lazyregexp.New(`^(run[-_]?)?tests?(\.(sh|bash|py))?$`)
	testModule = lazyregexp.New(`^(test_.*|.*_tests?)\.py$`)
	rubyTest   = lazyregexp.New(`^(test_.*|(.*_)?(tests?|spec))\.rb$`)
	// testProgram matches a script that is a test by its name, as those written with tape are.
	testProgram = lazyregexp.New(`(^|[/._-])(tests?|spec)(/.*)?\.[cm]?[jt]s$|\.t$|\.bats$`)
)

// recognise returns the runner whose results a call is judged by, or "".
func recognise(call shell.Call) string {
	if call.Builtin || call.Wrapper || call.Inverted {
		return ""
	}
	if call.Dynamic { // "$PYTHON" -m pytest
		if runner := pythonRunner(call.Args); runner != "" && slices.Contains(call.Args, "-m") {
			return runner
		}
	}
	runner := runnerOf(call.Name, call.Args)
	if call.Background && runsScript(runner) { // it may be a server, and `kill $!` must reach it
		return ""
	}
	return runner
}

func runnerOf(name string, args []string) string {
	program, _, _ := strings.Cut(path.Base(name), "@")
	for _, runner := range table {
		if slices.ContainsFunc(runner.calls, func(f form) bool { return f.fits(program, args) }) {
			return runner.id
		}
	}
	for _, launcher := range launchers {
		if !launcher.fits(program, args) {
			continue
		}
		if !launcher.passesOn {
			return anyRunner
		}
		if runner := behind(args); runner != "" {
			return runner
		}
	}
	if slices.ContainsFunc(tasks, func(f form) bool { return f.fits(program, args) }) {
		return anyTask
	}
	if python.MatchString(program) {
		return pythonRunner(args)
	}
	switch {
	case slices.ContainsFunc(args, func(arg string) bool { return among(queries, arg) }):
	case testScript.MatchString(program), rubyTest.MatchString(program):
		return anyRunner
	case testProgram.MatchString(name):
		return anyScript
	}
	return ""
}

// subcommand returns the first argument that is neither an option nor the value of one.
func subcommand(args []string, valued string) string {
	for i := 0; i < len(args); i++ {
		if among(valued, args[i]) {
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
		case among(launcherValued, arg):
			i++
		case strings.HasPrefix(arg, "-"), strings.Contains(arg, "="), among("run exec dlx tool x", arg):
		case arg == "test":
			return anyRunner
		default:
			return runnerOf(arg, args[i+1:])
		}
	}
	return ""
}

const launcherValued = `--with --with-requirements --from --python -p --package --project --directory --extra --group
	--env-file -n --name -e --prefix -w --workspace --filter -F -C --dir --cwd --require -r --import -I`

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
