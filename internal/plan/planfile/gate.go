package planfile

import (
	"cmp"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/markdown"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

const askGate = "name the command that runs the project's tests with --gate"

// gates are what can check a task, beside its own commands.
type gates struct {
	given      *proto.Check // by --gate
	regression *proto.Check // the repository's
	suggested  string
}

// readGate returns the check of --gate, or nil if none was given. Its faults go into p.
func readGate(p *plan.Plan, command string) *proto.Check {
	if command == "" {
		return nil
	}
	if _, err := shell.Parse(command); err != nil {
		p.Findings = append(p.Findings, plan.Errorf(1, "mend the command", "--gate is not valid shell: %v", err))
		command = "false" // so that the fault is not reported again for each task
	} else if markdown.CannotFail(command) {
		p.Findings = append(p.Findings, plan.Warnf(1, askGate, "--gate cannot fail: it exits 0 whatever the code does"))
	}
	return &proto.Check{Command: command}
}

// bindTasks holds the editing tasks of a YAML plan to --gate.
func bindTasks(p *plan.Plan, command string) {
	gate := readGate(p, command)
	for _, t := range p.Tasks {
		recipe.Bind(t, gate.Command)
	}
	p.Gate = &proto.Check{Command: shell.All(cmp.Or(p.Gate, gate).Command, gate.Command)}
}

// gateFor returns the gate of a task with this check of its own, or nil. The
// repository's check only stands in for one that is missing.
func (g gates) gateFor(own markdown.Check) *proto.Check {
	if g.given != nil || own.Command != "" {
		return g.given
	}
	return g.regression
}

// holdPlanTo makes a task's gate, unless it is nil, one that the finished plan must pass too.
func (c compiler) holdPlanTo(gate *proto.Check) { c.plan.Gate = cmp.Or(c.plan.Gate, gate) }

// suite returns the regression check for a task that must keep red tests, where the
// gate alone would take the place of the repository's. Otherwise it returns nil.
func (g gates) suite() *proto.RegressionCheck {
	if g.given == nil || g.regression == nil {
		return nil
	}
	both := *g.regression
	both.Command = shell.All(both.Command, g.given.Command)
	return &proto.RegressionCheck{Check: both}
}

// askGate is the fix for a task that nothing checks.
func (g gates) askGate() string {
	if g.suggested == "" {
		return askGate
	}
	return askGate + "; `code-runner init` would choose `" + g.suggested + "`"
}
