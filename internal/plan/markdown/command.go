package markdown

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/shell"
)

// maxCommand is the longest text that is taken for a command.
const maxCommand = 16 << 10

var (
	// standalone holds the programs whose bare name is a whole command.
	standalone = strings.Fields(`make pytest tox nox rake rspec rubocop jest vitest mypy pyright flake8 tsc ctest phpunit true false`)
	// programs holds those that make a command of any text that starts with one.
	programs = strings.Fields(`[ [[ ! awk bash bats bazel black bun bundle bunx cargo cat cd cmake cmp composer cp curl dart deno diff
		docker dotnet echo egrep env eslint find flutter gh git go gofmt golangci-lint gradle grep head jq java just kill kubectl ls lsof
		mix mkdir mv mvn node npm npx php pip pipenv pnpm poetry prettier pylint python python3 rg rm rmdir ruby ruff sed sh shellcheck
		sleep swift tail terraform test timeout touch uv uvx wc wget yarn zig for while until if nohup`)

	assignments = lazyregexp.New(`^(?:\(\s*|\w+=(?:"[^"]*"|'[^']*'|[^\s$]|\$[^(\s])*\s+)*`)
	programName = lazyregexp.New(`^[a-z][\w.+-]*$`)
	callStart   = lazyregexp.New(`^[a-z./~$"!\[{]`)
	scriptName  = lazyregexp.New(`^(?:\./[\w./-]*/?[\w-]+|[\w./-]*bin/[\w.-]+|\.{0,2}/[\w./-]+\.(?:sh|py))$`)
	placeholder = lazyregexp.New(`<[a-z][\w -]*>|(?:^|[\s"'])(?:\.\.\.|…)(?:[\s"']|$)`)
	// sentence matches the words that show unquoted text to be more than a command.
	sentence = lazyregexp.New(`(?i)\s(?:pass(?:es)?|succeeds?|works?|fails?|exits?|returns?|shows?|prints?|is|are|the|and|with|should|must|that|after|all|sure)(?:[\s.,]|$)|[.,]$|\w,\s`)
	dotPath  = lazyregexp.New(`[\s/.]\.$`)
)

// parses reports whether text is shell, and not a sentence that happens to parse.
func parses(text string) bool {
	if text == "" || len(text) > maxCommand || shell.IsProse(text) {
		return false
	}
	_, err := shell.Parse(text)
	return err == nil
}

// isCall reports whether code has the shape of a program with its arguments, and
// not that of a name, a path or a line of the project's code.
func isCall(code string) bool {
	words := strings.Fields(assignments.ReplaceAllString(code, ""))
	hasArguments := len(words) > 1 && words[1] != "=" && words[1] != "==" && callStart.MatchString(words[0])
	return hasArguments && !placeholder.MatchString(code) && parses(code) || isCommand(code)
}

// isCommand reports whether code is a command by its looks alone. In doubt it says
// no. That is never enough to run a code span, whose place decides.
func isCommand(code string) bool {
	line, _, _ := strings.Cut(assignments.ReplaceAllString(code, ""), "\n") // a fence's language is no program
	words := strings.Fields(line)
	if len(words) == 0 || placeholder.MatchString(code) {
		return false
	}
	name := words[0]
	hasFlag := len(words) > 1 && len(words[1]) > 1 && words[1][0] == '-' && words[1][1] != '>' && words[1][1] != '='
	needsNoArguments := slices.Contains(standalone, name) && name != "true" && name != "false" || scriptName.MatchString(name)
	hasArguments := len(words) > 1 && words[1] != "="
	isProgram := slices.Contains(programs, path.Base(name)) || programName.MatchString(name) && hasFlag
	return (needsNoArguments || isProgram && hasArguments) && parses(code)
}

// isBareCommand is isCommand for text with no backticks round it. Nothing shows
// where such a command ends, so one that would leave the sandbox does not count.
func isBareCommand(text string) bool {
	line, _, _ := strings.Cut(text, `"`)
	line, _, _ = strings.Cut(line, "'")
	return (isCommand(text) || slices.Contains(standalone, text)) && !strings.Contains(text, "\n") &&
		!sentence.MatchString(dotPath.ReplaceAllString(line, "")) && !NeedsHost(text)
}

// CannotFail reports whether a command exits 0 whatever the state of the code.
func CannotFail(command string) bool {
	script, err := shell.Parse(command)
	return command != "" && err == nil && script.CannotFail()
}

// shellLanguages are the names that a fence of commands may have. It may also have none.
var shellLanguages = []string{"bash", "sh", "shell", "zsh", "console", "terminal", "shell-session", "shellsession", "sh-session"}

// command returns what a fence gives to run, or "" if it holds anything else.
func (f fence) command() string {
	if f.language != "" && !slices.Contains(shellLanguages, f.language) {
		return ""
	}
	if command := fenceCommand(typed(f.text)); parses(command) {
		return command
	}
	return ""
}

var promptLine = lazyregexp.New(`\A(?:\s*#.*\n)*\s*[$%] `)

// typed returns what follows the prompts of a transcript, without the output.
// Any other text it returns whole.
func typed(block string) string {
	if !promptLine.MatchString(block) {
		return block
	}
	prompt := promptLine.FindString(block)
	prompt = prompt[len(prompt)-2:]
	var lines []string
	open := "" // a command that goes on in the next line
	for line := range strings.SplitSeq(block, "\n") {
		command, prompted := strings.CutPrefix(line, prompt)
		if open != "" {
			command = open + "\n" + strings.TrimPrefix(line, "> ")
		} else if !prompted {
			continue
		}
		open = ""
		if len(command) < maxCommand && isUnfinished(command) {
			open = command
		} else {
			lines = append(lines, command)
		}
	}
	return strings.Join(append(lines, open), "\n")
}

func isUnfinished(command string) bool {
	_, err := syntax.NewParser().Parse(strings.NewReader(command+"\n"), "")
	return strings.HasSuffix(command, `\`) || syntax.IsIncomplete(err)
}

// fenceCommand turns a code fence into a command that fails if any of its lines does.
// set -e would not do: it passes over `! grep` and the left side of &&.
func fenceCommand(block string) string {
	block = strings.TrimSpace(block)
	if len(block) > maxCommand || strings.Contains(block, "$?") { // it looks after its own failures
		return block
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(block), "")
	if err != nil {
		return block
	}
	var commands []string
	start := 0
	for i, stmt := range file.Stmts {
		offset := int(stmt.Pos().Offset())
		if i == 0 {
			start = offset
		} else if stmt.Pos().Line() > file.Stmts[i-1].End().Line() && offset > start {
			commands = append(commands, strings.TrimSpace(block[start:offset]))
			start = offset
		}
	}
	if len(file.Stmts) == 0 {
		return ""
	}
	return shell.Sequence(append(commands, block[start:]))
}

// calls returns the programs that a command runs.
func calls(command string) []shell.Call {
	script, err := shell.Parse(command)
	if err != nil {
		return nil
	}
	return script.Calls()
}

// NeedsHost reports whether a command needs the user's credentials and remotes.
func NeedsHost(command string) bool {
	return callsGit(command, "push") || slices.ContainsFunc(calls(command), func(c shell.Call) bool { return c.Program() == "gh" })
}

// callsGit reports whether a command runs git with one of the verbs.
func callsGit(command string, verbs ...string) bool {
	return slices.ContainsFunc(calls(command), func(c shell.Call) bool {
		return c.Program() == "git" && slices.Contains(verbs, gitVerb(c.Args))
	})
}

func gitVerb(args []string) string {
	for i := 0; i < len(args); i++ {
		if args[i] == "-C" || args[i] == "-c" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i]
		}
	}
	return ""
}
