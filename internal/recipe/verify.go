package recipe

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// The facts of a bug plan.
const (
	factBefore = "before"
	factAfter  = "after"
)

// Verify is a gate. It calls a model only if its check fails.
type Verify struct {
	Guard
	// Bug is set for VF, the gate that shows a reproduced bug to be gone.
	Bug *Bug `json:"bug,omitempty"`
}

// Bug is a reproduction, which passes while the bug is there.
type Bug struct {
	Task  string      `json:"task"`
	Check proto.Check `json:"check"`
}

// Name is the recipe's name in YAML.
func (*Verify) Name() string { return "verify" }

// IsGate implements [plan.Gate].
func (*Verify) IsGate() {}

// job has the task's own check, or else that the reproduction fails, or else none.
func (r *Verify) job(t *plan.Task) proto.Job {
	if checkOf(t).Command != "" || r.Bug == nil {
		return t.Job
	}
	command := r.Bug.Check.Command
	for _, assertion := range r.Bug.Check.Assertion {
		if text, ok := strings.CutPrefix(assertion, "contains:"); ok {
			command = shell.Printing(command, text)
		}
	}
	return jobWith(t, proto.Check{Command: shell.Not(command), TestResults: proto.TestResultsOff, Repeat: r.Bug.Check.Repeat})
}

// Explain lists the gate's steps.
func (r *Verify) Explain(t *plan.Task) []string {
	var steps []string
	for _, check := range r.verdicts(r.job(t)) {
		steps = append(steps, "check: "+check.Command)
	}
	steps = append(steps, fmt.Sprintf("if it fails, up to %d [FIX %s] tasks", maxFixes, t.ID))
	if r.Bug != nil {
		steps = append(steps, "run the reproduction of task "+r.Bug.Task+" again, and compare it with BEFORE")
	}
	return steps
}

// Validate checks the job that the recipe would run.
func (r *Verify) Validate(t *plan.Task, host plan.Host) []plan.Finding {
	return t.Refusals(r.bind(r.job(t)), host)
}

// Run starts with the check, so a rerun lands no fix twice.
func (r *Verify) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	guard, job := r.now(ctx, steps), r.job(t)
	if job.DefinitionOfDone == nil && r.Gate == nil {
		return new(Unchecked).Run(ctx, t, steps)
	}
	failed, err := firstFailure(ctx, steps, "check", guard.verdicts(job))
	if err != nil {
		return plan.Outcome{}, err
	}
	outcome := plan.Outcome{Passed: true}
	if failed != nil {
		fix := guard.bind(job)
		if r.Bug != nil {
			fix.Prompt = render("bug", map[string]any{"Task": fix.Prompt, "Command": r.Bug.Check.Command, "Before": steps.Facts(r.Bug.Task)[factBefore]})
		}
		outcome, err = mend(ctx, steps, fix, *failed, func(fix *proto.Job, n int) { labelFix(t, fix, n) })
	}
	switch {
	case job.DefinitionOfDone != nil:
	case guard.GreenAt != "":
		outcome.Notes = append(outcome.Notes, "It names no command, and the gate may be red until task "+guard.GreenAt+", so nothing was run.")
	default:
		outcome.Notes = append(outcome.Notes, "It names no command, so only the gate was run.")
	}
	if err != nil || !outcome.Passed || r.Bug == nil {
		return outcome, err
	}
	return r.compare(ctx, steps, outcome)
}

// firstFailure runs checks in turn, and returns nil if all pass. The first step has the given name.
func firstFailure(ctx context.Context, steps plan.Steps, name string, checks []proto.Check, patches ...string) (*setback, error) {
	for i, check := range checks {
		step := name
		if i > 0 {
			step += fmt.Sprintf("-%d", i+1)
		}
		run, err := steps.Check(ctx, step, check, patches...)
		if err != nil {
			return nil, err
		}
		if !run.Passed {
			return &setback{"the check `" + text.FitLine(check.Command, 200) + "` does not pass", run.OutputTail}, nil
		}
	}
	return nil, nil
}

// labelFix names the nth fix of a gate, which counts from 1.
func labelFix(t *plan.Task, fix *proto.Job, n int) {
	fix.Title = fmt.Sprintf("%s.%d [FIX %[1]s] %[3]s", t.ID, n, t.Title)
	fix.CommitMessage = cmp.Or(fix.CommitMessage, "fix: "+t.Title) + fmt.Sprintf("\n\n%s.%d [FIX %[1]s]", t.ID, n)
}

// compare fails a goal whose bug shows just as it did before.
func (r *Verify) compare(ctx context.Context, steps plan.Steps, outcome plan.Outcome) (plan.Outcome, error) {
	run, err := steps.Check(ctx, "after", r.Bug.Check)
	if err != nil {
		return plan.Outcome{}, err
	}
	if outcome.Facts == nil {
		outcome.Facts = map[string]string{}
	}
	outcome.Facts[factAfter] = transcript(run)
	before, kept := steps.Facts(r.Bug.Task)[factBefore]
	if kept {
		outcome.Facts[factBefore] = before
	} else {
		outcome.Notes = append(outcome.Notes, "Task "+r.Bug.Task+" was not run here, so there is no BEFORE to compare with.")
	}
	switch {
	case !run.Passed:
	case before == transcript(run):
		outcome.Passed = false
		outcome.Output = run.OutputTail
		outcome.Why = "the bug is still there: the reproduction of task " + r.Bug.Task + " gives just what it gave BEFORE"
	default:
		outcome.Notes = append(outcome.Notes, "The reproduction of task "+r.Bug.Task+" still exits 0, so only this task's own Verify shows the bug to be gone.")
	}
	return outcome, nil
}

func transcript(run proto.CheckRun) string {
	return strings.TrimSpace("exit status " + strconv.Itoa(run.ExitCode) + "\n" + run.OutputTail)
}

// Reproduce is a gate that passes while the bug is there, so no model may mend it.
type Reproduce struct{}

// Name is the recipe's name in YAML.
func (*Reproduce) Name() string { return "reproduce" }

// Explain names the reproduction.
func (*Reproduce) Explain(t *plan.Task) []string {
	return []string{"reproduce the bug, and keep the output as BEFORE: " + checkOf(t).Command}
}

// Validate checks the job that the recipe would run.
func (*Reproduce) Validate(t *plan.Task, host plan.Host) []plan.Finding {
	return t.Refusals(t.Job, host)
}

// Run keeps the output for VF.
func (*Reproduce) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	run, err := steps.Check(ctx, "before", checkOf(t))
	if err != nil || !run.Passed {
		return plan.Outcome{Why: "the bug was not reproduced, so no fix could be shown to work; correct this task's Verify", Output: run.OutputTail}, err
	}
	return plan.Outcome{Passed: true, Facts: map[string]string{factBefore: transcript(run)}}, nil
}

// Hosted is a task that changes files, but whose Verify needs the host. The
// change lands on the gate, and Verify follows.
type Hosted struct {
	Guard
	Verify proto.Check `json:"verify"`
}

// Name is the recipe's name in YAML.
func (*Hosted) Name() string { return "hosted" }

// HostChecks implements [plan.HostUser].
func (r *Hosted) HostChecks() []proto.Check { return []proto.Check{r.Verify} }

// Explain says what runs where.
func (r *Hosted) Explain(t *plan.Task) []string {
	return append(r.explain(t.Job), "on the host, once that has landed: "+r.Verify.Command)
}

// Validate checks the job that the recipe would run.
func (r *Hosted) Validate(t *plan.Task, host plan.Host) []plan.Finding {
	return t.Refusals(r.bind(t.Job), host)
}

// Run relies on the job's edits being optional, since a rerun finds them landed.
func (r *Hosted) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	result, err := steps.Job(ctx, "work", r.now(ctx, steps).bind(t.Job))
	if err != nil {
		return plan.Outcome{}, err
	}
	if result.Status != proto.StatusPass {
		return stopped(result, "its job"), nil
	}
	run, err := steps.Host(ctx, "verify", r.Verify)
	if err != nil || !run.Passed {
		return plan.Outcome{Why: fmt.Sprintf("its change has landed, but its Verify did not pass on the host (exit status %d)", run.ExitCode), Output: run.OutputTail}, err
	}
	return plan.Outcome{Passed: true}, nil
}

// Unchecked is a task that nothing can check, and that is therefore not tried.
type Unchecked struct{}

const (
	uncheckedWhy = "the task names no command that could check its work, so it is blocked"
	uncheckedFix = "put a command in backticks in its Verify, or name one for all such tasks with --gate"
)

// Name is the recipe's name in YAML.
func (*Unchecked) Name() string { return "unchecked" }

// Explain says that nothing will run.
func (*Unchecked) Explain(*plan.Task) []string { return []string{"blocked: nothing can check it"} }

// Validate warns, unless the task is done.
func (*Unchecked) Validate(t *plan.Task, _ plan.Host) []plan.Finding {
	if t.Done {
		return nil
	}
	return []plan.Finding{t.Warnf(uncheckedFix, uncheckedWhy)}
}

// Run blocks the task.
func (*Unchecked) Run(context.Context, *plan.Task, plan.Steps) (plan.Outcome, error) {
	return plan.Outcome{Blocked: true, Why: uncheckedWhy + "; " + uncheckedFix}, nil
}
