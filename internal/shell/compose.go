package shell

import (
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// All returns a command that runs each in turn, and passes only if all do. None
// sees another's folder or variables. Empty and repeated commands are left out.
func All(commands ...string) string {
	var parts []string
	seen := map[string]bool{"": true}
	for _, command := range commands {
		if !seen[command] {
			seen[command] = true
			parts = append(parts, command)
		}
	}
	if len(parts) > 1 {
		for i, part := range parts {
			parts[i] = Subshell(part)
		}
	}
	return strings.Join(parts, " && ")
}

// Sequence is [All] for commands that build on each other, and so share one shell.
func Sequence(commands []string) string {
	if len(commands) == 1 {
		return commands[0]
	}
	parts := make([]string, len(commands))
	for i, command := range commands {
		parts[i] = group(command)
	}
	return strings.Join(parts, " &&\n")
}

// Not returns a command that passes when the given one runs and fails. A missing
// program is not such a failure.
func Not(command string) string {
	return Subshell(command) + "; case $? in 0|126|127) false ;; esac"
}

// Printing returns a command that passes when the given one passes and prints each text.
func Printing(command string, texts ...string) string {
	if len(texts) == 0 {
		return command
	}
	check := "out=$(" + group(command) + ` 2>&1); status=$?; printf '%s\n' "$out"; [ $status = 0 ]`
	for _, text := range texts {
		check += " && grep -qF -- " + Quote(text) + ` <<<"$out"`
	}
	return check
}

// Silent returns a command that passes when the given one prints nothing, and
// exits with 0 or 1, as grep does.
func Silent(command string) string {
	return "out=$(" + group(command) + `); [ $? -le 1 ] && ! printf %s "$out" | grep .`
}

// Quietly returns a command that passes when the given one does. It prints nothing
// then, and else the heading and the output. The given one is only a string in it, so a
// check's rules about test runners do not reach it.
func Quietly(command, heading string) string {
	return `log=$(mktemp); (eval ` + Quote(command) + `) >"$log" 2>&1 || { echo ` + Quote(heading) + `; cat "$log"; exit 1; }`
}

// KeepGoing returns a command whose test runners go on past a failure, if they can be told so.
func KeepGoing(command string) string {
	return `export CODE_RUNNER_KEEP_GOING=1 PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} --continue-on-collection-errors"; ` + command
}

// compound matches a command that cannot stand beside an operator as it is.
var compound = lazyregexp.New(`[;&|#\n]|<<|^(?:cd|export|exit|exec|source|set|!|\.)\s|^\w+=\S*$`)

// Subshell makes one operand of a command, which then changes nothing in the shell around it.
func Subshell(command string) string {
	switch {
	case !compound.MatchString(command):
		return command
	case strings.ContainsAny(command, "#\n") || strings.HasSuffix(command, `\`):
		return "( " + command + "\n)"
	}
	return "( " + command + " )"
}

// group makes one operand of a command, which still runs in the shell around it.
func group(command string) string {
	if !compound.MatchString(command) {
		return command
	}
	return "{ " + command + "\n}"
}
