package terminal

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/coderunner/code-runner/internal/jobid"
	"github.com/coderunner/code-runner/internal/shell"
)

// Typed is what a person typed, as far as the next command must repeat it. No word is quoted yet.
type Typed struct {
	Place []string // the flags that say where jobs are: --config, --state-dir and --nats
	Model []string // --model and --base-url
	Plan  []string // the flags that say which run of a plan is meant: --cwd and --run-dir
	Again []string // all that follows the program's name, if that starts the job anew
}

// Remember makes the commands that the screen suggests work as the typed one did.
// Call it before the screen is shared.
func (s *Screen) Remember(typed Typed) { s.typed = typed }

// readOnly lists the commands that call no model.
var readOnly = []string{"apply", "artifacts", "cancel", "logs", "show", "status"}

// Command is a code-runner command that can be pasted into bash, with the global flags
// that it needs of those that were typed.
func (s *Screen) Command(name string, args ...string) string {
	words := slices.Concat([]string{name}, args, s.typed.Place)
	if !slices.Contains(readOnly, name) {
		words = append(words, s.typed.Model...)
	}
	return commandLine(words)
}

// PlanCommand is [Screen.Command] for a subcommand of plan, about the run that was typed.
func (s *Screen) PlanCommand(name string, args ...string) string {
	return s.Command("plan", slices.Concat([]string{name}, args, s.typed.Plan)...)
}

// Repeat is a command that another process was given, with this one's --config and --state-dir if it has none of its own.
func (s *Screen) Repeat(words ...string) string {
	for flag := range slices.Chunk(s.typed.Place, 2) {
		if flag[0] != "--nats" && !slices.Contains(words, flag[0]) {
			words = slices.Concat(words, flag)
		}
	}
	return commandLine(words)
}

// JobCommand is [Screen.Command] with a job's short id as the first argument.
func (s *Screen) JobCommand(name, jobID string, args ...string) string {
	id := strings.TrimLeft(jobid.Short(jobID), "-") // an id's ending names the job too, and is no flag
	return s.Command(name, append([]string{id}, args...)...)
}

// feedback stands in a command for the words that the person is to write.
const feedback = "…"

func commandLine(words []string) string {
	line := "code-runner " + words[0] // a command's name needs no quotes, though do is a word of bash's
	for _, word := range words[1:] {
		if word == feedback {
			line += ` "` + feedback + `"`
		} else {
			line += " " + Quote(word)
		}
	}
	return Clean(line)
}

// Quote makes text one word of a command that a person may paste into bash.
func Quote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil { // it holds a NUL, which no command can take
		return Line(text)
	}
	if strings.Contains(text, "!") && !strings.HasPrefix(quoted, "$'") { // at a prompt, only single quotes keep it from the history
		return shell.Quote(text)
	}
	return quoted
}
