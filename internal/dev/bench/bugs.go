package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/dev/rivals"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/shell"
)

// bug is one line of a real module, made wrong. The model mends it in the same steps under
// every agent: it searches, reads, makes a wrong edit, sees the check fail, makes the right
// edit, and sees the check pass.
type bug struct {
	name, module, file string
	prompt, check      string
	searchFor          string
	// The line as the module has it, as the job finds it, and after the wrong edit.
	right, faulty, stillWrong string
}

var bugs = []bug{
	{
		name: "cobra", module: module, file: faultyFile, check: moduleCheck, searchFor: "func ExactArgs",
		prompt: "ExactArgs accepts more arguments than it should.",
		right:  "\t\t" + rightLine, faulty: "\t\tif n > len(args) {", stillWrong: "\t\tif n >= len(args) {",
	},
	{
		name: "nats-server", module: "github.com/nats-io/nats-server/v2", file: "conf/parse.go", check: "go test ./conf", searchFor: "Process a suffix",
		prompt: "The config parser loses a size that is written in megabytes, such as 4MB.",
		right:  "\t\t" + `case "mb", "mi", "mib":`, faulty: "\t\t" + `case "mi", "mib":`, stillWrong: "\t\t" + `case "MB", "mi", "mib":`,
	},
}

// linesRead is how far the model reads on each side of the faulty line.
const linesRead = 20

func (b bug) task() rivals.Task {
	return rivals.Task{Prompt: b.prompt, Check: b.check, Allowlist: []string{b.file}}
}

// plant returns the file's text with the bug in it, and the number of its line.
func (b bug) plant(text string) (faulty string, line int, err error) {
	lines := strings.Split(text, "\n")
	index := slices.Index(lines, b.right)
	if index < 0 {
		return "", 0, fmt.Errorf("%s of %s no longer has the line %q; choose another in bugs.go", b.file, b.module, b.right)
	}
	lines[index] = b.faulty
	return strings.Join(lines, "\n"), index + 1, nil
}

func step(tool string, args map[string]any) scripted.Round {
	return scripted.Round{Calls: []scripted.Call{scripted.Tool(tool, args)}, More: true}
}

func bashStep(command string) scripted.Round { return step("bash", map[string]any{"command": command}) }

func (b bug) ourSteps(line int) []scripted.Round {
	edit := func(from, to string) scripted.Round {
		return step("edit_file", map[string]any{"path": b.file, "old_text": from, "new_text": to})
	}
	check := step("run_command", map[string]any{"command": b.check})
	return []scripted.Round{
		step("search", map[string]any{"pattern": b.searchFor}),
		step("read_file", map[string]any{"path": b.file, "start_line": line - linesRead, "end_line": line + linesRead}),
		edit(b.faulty, b.stillWrong), check, edit(b.stillWrong, b.right), check,
		{Text: "Done."},
	}
}

func (b bug) miniSteps(line int) []scripted.Round {
	edit := func(to string) scripted.Round {
		return bashStep("sed -i " + shell.Quote(fmt.Sprintf("%ds/.*/%s/", line, to)) + " " + b.file)
	}
	return []scripted.Round{
		bashStep("git grep -n " + shell.Quote(b.searchFor)),
		bashStep(fmt.Sprintf("sed -n %d,%dp %s", line-linesRead, line+linesRead, b.file)),
		edit(b.stillWrong), bashStep(b.check), edit(b.right), bashStep(b.check),
		bashStep("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
	}
}

// aiderSteps are only the edits. Aider has no tools: it sends the whole file, and runs the check itself.
func (b bug) aiderSteps(int) []scripted.Round {
	edit := func(from, to string) scripted.Round {
		return scripted.Round{Text: fmt.Sprintf("%s\n```go\n<<<<<<< SEARCH\n%s\n=======\n%s\n>>>>>>> REPLACE\n```\n", b.file, from, to)}
	}
	return []scripted.Round{edit(b.faulty, b.stillWrong), edit(b.stillWrong, b.right)}
}
