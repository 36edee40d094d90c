package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
)

// These list a shell's leftover processes, one a line. In a PID namespace, they are
// all but the first process and the shell itself.
const (
	listNamespace = `for _p in /proc/[0-9]*; do [ $_p = /proc/1 ] || [ $_p = /proc/$$ ] || ` +
		`{ while IFS= read -rd '' _a; do printf '%s ' "${_a//$'\n'/ }"; done <$_p/cmdline; echo; }; done`
	listJobs = `jobs -r`
)

// observed returns a script that does what another does, and notes in $CODE_RUNNER_REPORTS
// what its shell is left with. The script's lines keep their numbers.
// The script may set its own trap, or call the built-in exit, so both take the note.
func observed(script string, isolated bool) string {
	list, temporary := listJobs, ":"
	if isolated {
		list, temporary = listNamespace, listTemporary
	}
	return `_notes=$CODE_RUNNER_REPORTS; /usr/bin/env -0 >"$_notes/before"; ` + temporary + ` >"$_notes/temporary-before"; ` +
		`_note() { set +efux; /usr/bin/env -0 >|"$_notes/after"; ` + list + ` >|"$_notes/running"; ` + temporary + ` >|"$_notes/temporary-after" || :; }; ` +
		`exit() { { _status=$?; [ $BASH_SUBSHELL != 0 ] || _note; } 2>/dev/null; builtin exit "${1-$_status}"; }; ` +
		`trap '{ _note; } 2>/dev/null' EXIT; eval ` + shell.Quote(script) + `; ` +
		`exit`
}

// shellOwn are the variables that a shell changes by itself.
var shellOwn = []string{"_", "PWD", "OLDPWD", "SHLVL"}

// readObservations reads what an [observed] script has noted.
func readObservations(dir string) (exports map[string]string, stranded []string) {
	const longestLine = 200
	before := parseEnv(strings.Split(readNote(dir, "before"), "\x00"))
	exports = parseEnv(strings.Split(readNote(dir, "after"), "\x00"))
	maps.DeleteFunc(exports, func(name, value string) bool {
		old, wasSet := before[name]
		return wasSet && old == value || slices.Contains(shellOwn, name)
	})
	for line := range strings.Lines(readNote(dir, "running")) {
		if process := text.FitLine(line, longestLine); process != "" {
			stranded = append(stranded, process)
		}
	}
	return exports, text.Unique(stranded)
}

// readNote reads a file that a command which has ended could have replaced by anything.
func readNote(dir, name string) string {
	const largest = 1 << 20
	path := filepath.Join(dir, name)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return ""
	}
	return readText(path)
}
