package recipe

import (
	"context"
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// DefaultGate is what a phase must pass when no gate is given.
const DefaultGate = "make precommit"

// probeGate prints noGate if DefaultGate could never pass. A model that had to
// pass it then would write its own.
const (
	noGate    = "no-default-gate"
	probeGate = `if ! command -v make >/dev/null || LC_ALL=C make -n precommit 2>&1 | grep -Eq '(No rule to make target|how to make) .?precommit([^[:alnum:]_-]|$)'; ` +
		`then printf '%s-gate\n' no-default; fi`
)

// Phase is a numbered phase: one job, and fresh ones while its check fails.
type Phase struct {
	// UseDefaultGate adds DefaultGate to the task's check, if the project has it.
	UseDefaultGate bool `json:"use_default_gate,omitempty"`
}

// Name is the recipe's name in YAML.
func (*Phase) Name() string { return "phase" }

// TakesWholeJob implements [plan.Worker].
func (*Phase) TakesWholeJob() bool { return true }

func (r *Phase) gated(t *plan.Task) proto.Job {
	if r.UseDefaultGate {
		return WithGate(t.Job, &proto.Check{Command: DefaultGate})
	}
	return t.Job
}

// Explain lists the phase's steps.
func (r *Phase) Explain(t *plan.Task) []string {
	return append(explainChecks(r.gated(t)), fmt.Sprintf("up to %d fix attempts", maxFixes))
}

// Validate checks the job that the recipe would run.
func (r *Phase) Validate(t *plan.Task, host plan.Host) []plan.Finding {
	return t.Refusals(r.gated(t), host)
}

// Run lands the first job that passes.
func (r *Phase) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	if r.UseDefaultGate {
		probe, err := steps.Check(ctx, "gate", proto.Check{Command: probeGate})
		if err != nil {
			return plan.Outcome{}, err
		}
		if strings.Contains(probe.OutputTail, noGate) {
			return workWithoutGate(ctx, t, steps)
		}
	}
	return work(ctx, steps, r.gated(t))
}

func workWithoutGate(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	check := checkOf(t)
	if check.Command == "" {
		return plan.Outcome{Blocked: true, Why: "nothing can check this phase, as it has no Verify command and the project has no `" +
			DefaultGate + "`; name the command that runs its tests with --gate"}, nil
	}
	outcome, err := work(ctx, steps, jobWith(t, check))
	outcome.Notes = append(outcome.Notes, "The project has no `"+DefaultGate+"`, so only Verify checked the phase; name a gate with --gate.")
	return outcome, err
}

// work runs a job, and mends it if it fails.
func work(ctx context.Context, steps plan.Steps, job proto.Job) (plan.Outcome, error) {
	result, err := steps.Job(ctx, "work", job)
	switch {
	case err != nil:
		return plan.Outcome{}, err
	case result.Status == proto.StatusPass:
		return plan.Outcome{Passed: true}, nil
	case !mendable(result):
		return stopped(result, "its job"), nil
	}
	job.Patch = unfinished(result)
	return mend(ctx, steps, job, setbackOf(result), nil)
}
