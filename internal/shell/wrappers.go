package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/text"
)

// wrapper describes a program that runs the command in its arguments.
type wrapper struct {
	valued   string // options that take the next word
	queries  string // options with which it runs nothing
	operands int    // words between the options and the command
}

var wrappers = map[string]wrapper{
	"builtin":  {},
	"command":  {queries: "-v -V"},
	"env":      {valued: "-u --unset -C --chdir", queries: "-S --split-string"},
	"exec":     {valued: "-a"},
	"gtimeout": {valued: "-k --kill-after -s --signal", operands: 1},
	"ionice":   {valued: "-c -n", queries: "-p"},
	"nice":     {valued: "-n --adjustment"},
	"nohup":    {},
	"setsid":   {},
	"stdbuf":   {valued: "-i -o -e"},
	"sudo":     {valued: "-u -g -C -D -h -p", queries: "-v -l"},
	"time":     {valued: "-f -o"},
	"timeout":  {valued: "-k --kill-after -s --signal", operands: 1},
	"xargs":    {valued: "-I -n -P -L -d -E -s -a"},
	"xvfb-run": {valued: "-s -n -e -f -p -w"},
}

// wrapped returns the index of the command that words[0] runs, or 0 if it runs none.
func wrapped(words []string) int {
	name := path.Base(words[0])
	w, ok := wrappers[name]
	if !ok {
		return 0
	}
	operands := w.operands
	for i := 1; i < len(words); i++ {
		word := words[i]
		switch {
		case slices.Contains(strings.Fields(w.queries), word):
			return 0
		case slices.Contains(strings.Fields(w.valued), word):
			i++
		case strings.HasPrefix(word, "-"), (name == "env" || name == "sudo") && strings.Contains(word, "="):
		case operands > 0:
			operands--
		default:
			return i
		}
	}
	return 0
}

// clearsEnv reports whether a wrapper and its options start the command without the caller's variables.
func clearsEnv(words []string) bool {
	name := path.Base(words[0])
	return name == "sudo" || name == "env" && slices.ContainsFunc(words, func(word string) bool {
		return word == "-i" || word == "-" || word == "--ignore-environment"
	})
}

var shells = text.Set("bash sh dash zsh ksh")

// scriptArgument returns the index of SCRIPT in `bash -c SCRIPT`, or 0.
func scriptArgument(words []string) int {
	if !shells[path.Base(words[0])] {
		return 0
	}
	inline := false
	for i := 1; i < len(words); i++ {
		word := words[i]
		switch {
		case strings.HasPrefix(word, "--"):
		case strings.HasPrefix(word, "-"), strings.HasPrefix(word, "+"):
			inline = inline || strings.Contains(word, "c")
			if strings.ContainsAny(word, "oO") {
				i++
			}
		case inline:
			return i
		default:
			return 0
		}
	}
	return 0
}
