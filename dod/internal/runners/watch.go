package runners

import (
	"embed"
	"fmt"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/shell"
)

//go:embed hooks
var hooks embed.FS

// Plan is how the results of one command are got.
type Plan struct {
	// certain holds the runners that every successful run calls.
	certain  []string
	launches bool
}

// Launches reports whether the command calls a test launcher, such as `npm test` or `make test`.
func (p Plan) Launches() bool { return p.launches }

// calls returns how often every successful run calls a runner, at the least.
func (p Plan) calls(runner string) (count int) {
	for _, certain := range p.certain {
		if certain == runner {
			count++
		}
	}
	return count
}

// Watch returns a script that does what the given one does, with honest pipes,
// and that records its test runners in $CODE_RUNNER_REPORTS if that is set.
func Watch(script *shell.Script) (string, Plan) {
	var plan Plan
	for _, call := range script.Calls() {
		runner := recognise(call)
		plan.launches = plan.launches || runner == anyRunner
		if runner != "" && !call.Optional {
			plan.certain = append(plan.certain, runner)
		}
	}
	watched := false
	text := script.Rewrite(func(call shell.Call) shell.Edit {
		runner := recognise(call)
		if runner == "" {
			return shell.Edit{}
		}
		watched = true
		return shell.Edit{Finite: true, Before: `${CODE_RUNNER_REPORTS:+"$CODE_RUNNER_REPORTS/hooks/watch"} ${CODE_RUNNER_REPORTS:+` + runner + `} `}
	})
	if watched {
		text = installHooks() + text
	}
	return text, plan
}

// installHooks is one line of bash, so that the command's lines keep their numbers.
var installHooks = sync.OnceValue(func() string {
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`)
	var b strings.Builder
	b.WriteString(`[ -n "${CODE_RUNNER_REPORTS-}" ] && ( cd "$CODE_RUNNER_REPORTS" && mkdir -p hooks/bin hooks/python && cd hooks`)
	for _, hook := range []struct{ name, folder, start string }{
		{"watch", "", `"#!$BASH"`}, {"go", "bin/", `"#!$BASH"`},
		{"sitecustomize.py", "python/", ""}, {"node.cjs", "", ""}, {"vitest.mjs", "", ""},
	} {
		text, _ := hooks.ReadFile("hooks/" + hook.name)
		fmt.Fprintf(&b, ` && printf '%%s\n' %s $'%s' >%s`, hook.start, escape.Replace(string(text)), hook.folder+hook.name)
	}
	b.WriteString(` && chmod +x watch bin/go ) || unset CODE_RUNNER_REPORTS; `)
	return b.String()
})
