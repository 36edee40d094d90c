package runners

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/shell"
)

//go:embed hooks
var hooks embed.FS

// Plan is how the results of one command are got.
type Plan struct {
	// certain holds the runners that every successful run calls.
	certain []string
	// possible holds what each of the command's calls is recognised as.
	possible []string
}

// Launches reports whether the command calls a test launcher, such as `npm test` or `make test`.
func (p Plan) Launches() bool { return slices.Contains(p.possible, anyRunner) }

// MayTest reports whether any call may turn out to run tests, as even `make lint` may.
func (p Plan) MayTest() bool { return len(p.possible) > 0 }

// CallsTests reports whether a call is there to run tests: a runner, a launcher or a test script.
func (p Plan) CallsTests() bool {
	return slices.ContainsFunc(p.possible, func(runner string) bool { return runner != anyTask })
}

// RunsScripts reports whether tests may run as one step of a script that is not read, such as a recipe of make.
func (p Plan) RunsScripts() bool { return slices.ContainsFunc(p.possible, runsScript) }

// MaySkipRunner reports whether the command has a call of a runner that a successful run need not make.
func (p Plan) MaySkipRunner() bool {
	runners := func(calls []string) int { return len(slices.DeleteFunc(slices.Clone(calls), runsScript)) }
	return runners(p.possible) > runners(p.certain)
}

func runsScript(runner string) bool {
	return runner == anyRunner || runner == anyScript || runner == anyTask
}

// calls returns how often every successful run calls a runner, at the least.
func (p Plan) calls(runner string) (count int) {
	for _, certain := range p.certain {
		if certain == runner {
			count++
		}
	}
	return count
}

// PlanOf returns how the results of a script are got.
func PlanOf(script *shell.Script) Plan {
	var plan Plan
	for _, call := range script.Calls() {
		runner := recognise(call)
		if runner == "" {
			continue
		}
		plan.possible = append(plan.possible, runner)
		if runner != anyScript && runner != anyTask && !call.Optional && !call.Background {
			plan.certain = append(plan.certain, runner)
		}
	}
	return plan
}

// Watch returns a script that does what the given one does, with honest pipes,
// and that records its test runners in $CODE_RUNNER_REPORTS if that is set.
func Watch(script *shell.Script) (string, Plan) {
	// A watched call outlives a reader that leaves, and a task may be a server that only this would end.
	readerMayLeave := slices.ContainsFunc(script.Calls(), func(call shell.Call) bool { return among("head grep", call.Name) })
	var needed []string
	text := script.Rewrite(func(call shell.Call) shell.Edit {
		label := recognise(call)
		if label == "" || label == anyTask && call.Diverted && readerMayLeave {
			return shell.Edit{}
		}
		switch label {
		case anyScript:
			label = anyRunner
		case anyTask:
			label = anyRunner + ".tentative"
		}
		hook := hookOf(label)
		needed = append(needed, hook)
		if call.Fallback {
			label += ".fallback"
		}
		return shell.Edit{Finite: true, Before: `${CODE_RUNNER_REPORTS:+"$CODE_RUNNER_REPORTS/hooks/watch"} ${CODE_RUNNER_REPORTS:+` + label + ":" + hook + `} `}
	})
	if len(needed) > 0 {
		text = installHooks(needed) + text
	}
	return text, PlanOf(script)
}

// allHooks is the hook of a launcher, which may start any runner.
const allHooks = "all"

func hookOf(id string) string {
	if i := slices.IndexFunc(table, func(r runner) bool { return r.id == id }); i >= 0 {
		return table[i].hook
	}
	return allHooks
}

// hookFiles lists what each hook consists of. One with no name is always needed.
var hookFiles = []struct {
	hook, glob string
	program    bool
	// standsInFor lists the programs under whose names the file goes on PATH.
	standsInFor string
}{
	{glob: "watch", program: true},
	{glob: "calls.sh"},
	{hook: "go", glob: "go", program: true, standsInFor: "go"},
	{hook: "options", glob: "options", program: true},
	{hook: "options", glob: "bats-report", program: true},
	{hook: "options", glob: "shim", program: true, standsInFor: "bats bun cargo cargo-nextest deno gradle"},
	{hook: "options", glob: "listener.gradle"},
	{hook: "python", glob: "python/*.py"},
	{hook: "node", glob: "node/*"},
	{hook: "ruby", glob: "ruby/*"},
	{hook: "php", glob: "php/*"},
}

var bashEscape = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`)

// installHooks is one line of bash, so that the command's lines keep their numbers.
// If the hooks cannot be written, the command runs without them. They name a test's file
// from $CODE_RUNNER_TOP, the folder in which the command begins.
func installHooks(needed []string) string {
	var folders, programs []string
	var writes strings.Builder
	for _, files := range hookFiles {
		if files.hook != "" && !slices.Contains(needed, files.hook) && !slices.Contains(needed, allHooks) {
			continue
		}
		sources, _ := fs.Glob(hooks, "hooks/"+files.glob)
		for _, source := range sources {
			content, _ := hooks.ReadFile(source)
			for _, target := range targets(source, files.standsInFor) {
				folders = append(folders, path.Dir(target))
				start := ""
				if files.program {
					start = `"#!$BASH"`
					programs = append(programs, target)
				}
				fmt.Fprintf(&writes, ` && printf '%%s\n' %s $'%s' >%s`, start, bashEscape.Replace(strings.TrimSpace(string(content))), target)
			}
		}
	}
	return fmt.Sprintf(`[ -n "${CODE_RUNNER_REPORTS-}" ] && ( cd "$CODE_RUNNER_REPORTS" && mkdir -p %s%s && chmod +x %s ) 2>/dev/null && export CODE_RUNNER_TOP="$(pwd -P)" || unset CODE_RUNNER_REPORTS; `,
		strings.Join(slices.Compact(folders), " "), &writes, strings.Join(programs, " "))
}

// targets returns where a file goes. Each stand-in has a folder of its own, so that
// only those of installed programs need be on PATH.
func targets(source, standsInFor string) []string {
	if standsInFor == "" {
		return []string{source}
	}
	var all []string
	for program := range strings.FieldsSeq(standsInFor) {
		all = append(all, path.Join("hooks/bin", program, program))
	}
	return all
}
