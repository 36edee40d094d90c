package lack

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// A shell says the same of a missing file whether it then stops or goes on to fail in
// silence. Only a run with bash's trace on tells the two apart.

// traceMark starts each line of the trace. Bash repeats its first character in a subshell.
const traceMark = "+trace "

// withTrace returns a command that does the same, with a trace of itself and of the bash scripts that it starts.
func withTrace(command string) string {
	return `export BASH_ENV="$TMPDIR/trace.sh"; echo "PS4='` + traceMark + `'; set -x" >"$BASH_ENV"; . "$BASH_ENV"; ` + command
}

// preparations are the commands that run no code but the scripts that they name, which are traced too.
var preparations = strings.Fields(". source bash cd pwd dirname set export unset echo printf mkdir umask : true")

// diesOf reports whether a trace shows that the command ended at its complaint of a missing
// file, before anything had run that the job may change.
func (s *search) diesOf(trace string, l Lack) bool {
	var commands [][]string
	var complaint string
	for line := range strings.Lines(trace) {
		command, traced := strings.CutPrefix("+"+strings.TrimLeft(line, "+"), traceMark)
		switch words := strings.Fields(command); {
		case traced && len(words) > 0:
			commands, complaint = append(commands, words), ""
		case len(words) > 0:
			complaint = line
		}
	}
	if len(commands) == 0 || l.written == "" || !strings.Contains(complaint, l.written) {
		return false
	}
	last, earlier := commands[len(commands)-1], commands[:len(commands)-1]
	// Another program's complaint may come from a script that is not traced, and that went on.
	speaks := strings.HasPrefix(complaint, last[0]+": ") || slices.Contains([]string{".", "source", "cd"}, last[0])
	namesIt := slices.ContainsFunc(last[1:], func(word string) bool { return strings.Contains(word, l.written) })
	return speaks && namesIt && !slices.ContainsFunc(earlier, s.mayDependOnChange)
}

// mayDependOnChange reports whether a command of the trace runs code that the trace does not show, or names a writable file.
func (s *search) mayDependOnChange(command []string) bool {
	if !strings.Contains(command[0], "=") && !slices.Contains(preparations, command[0]) && !s.isBashScript(command[0]) {
		return true
	}
	return s.anyWritable(func(name, _ string) bool {
		return slices.ContainsFunc(command, func(word string) bool { return path.Base(word) == path.Base(name) })
	})
}

func (s *search) isBashScript(program string) bool {
	file, inside := hostpath.Below(s.Root, hostpath.From(s.cwd(), program))
	if !inside || s.Source.Root == "" {
		return false
	}
	first, _, _ := strings.Cut(s.checkoutText(file), "\n")
	return strings.HasPrefix(first, "#!") && strings.Contains(first, "bash")
}
