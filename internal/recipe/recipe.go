// Package recipe carries out work that takes more than one job or command, such
// as red then green, or a review. Each recipe composes ordinary jobs from its task's
// own job, which holds the prompt, the allowlist, the check and the commit message.
package recipe

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// maxFixes bounds the fresh contexts that a failing step gets.
const maxFixes = 3

// All makes each recipe, for reading a plan that was converted to YAML.
var All = plan.Recipes{
	"phase":     func() plan.Recipe { return new(Phase) },
	"verify":    func() plan.Recipe { return new(Verify) },
	"reproduce": func() plan.Recipe { return new(Reproduce) },
	"hosted":    func() plan.Recipe { return new(Hosted) },
	"unchecked": func() plan.Recipe { return new(Unchecked) },
	"work":      func() plan.Recipe { return new(Work) },
	"red":       func() plan.Recipe { return new(Red) },
	"checklist": func() plan.Recipe { return new(Checklist) },
	"block":     func() plan.Recipe { return new(Block) },
}

//go:embed prompts/*.txt
var promptFiles embed.FS

var prompts = template.Must(template.New("").Funcs(template.FuncMap{"fenced": fenced, "join": strings.Join}).ParseFS(promptFiles, "prompts/*.txt"))

// render fills in a prompt. The templates are ours, so a failure is a bug.
func render(name string, data any) string {
	var prompt strings.Builder
	if err := prompts.ExecuteTemplate(&prompt, name+".txt", data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(prompt.String())
}

func fenced(body string) string { return text.Fenced("", strings.TrimSpace(body)) }

// checkOf returns a task's check, which a YAML plan may have left out.
func checkOf(t *plan.Task) proto.Check {
	return *cmp.Or(t.Job.DefinitionOfDone, &proto.Check{})
}

// jobWith is the task's job with another check.
func jobWith(t *plan.Task, check proto.Check) proto.Job {
	job := t.Job
	job.DefinitionOfDone = &check
	return job
}

// Without returns a job that may not write these files.
func Without(job proto.Job, files []string) proto.Job {
	job.Allowlist = slices.Clone(job.Allowlist)
	for _, name := range files {
		job.Allowlist = append(job.Allowlist, "!"+allowlist.Literal(name))
	}
	return job
}

// failedAs returns a failure, with the evidence that was gathered before it.
func failedAs(gathered, failure plan.Outcome) plan.Outcome {
	gathered.Why, gathered.Output, gathered.Blocked = failure.Why, failure.Output, failure.Blocked
	return gathered
}

// setback is why a job failed, as the next one is told.
type setback struct{ Why, Output string }

func setbackOf(result *proto.Result) setback {
	s := setback{Why: cmp.Or(result.Error, string(result.Status))}
	if n := len(result.RoundDetails); n > 0 {
		s.Output = result.RoundDetails[n-1].StdoutTail + result.RoundDetails[n-1].StderrTail
	} else if result.Baseline != nil {
		s.Output = result.Baseline.OutputTail
	}
	return s
}

func (s setback) outcome(format string, args ...any) plan.Outcome {
	return plan.Outcome{Why: fmt.Sprintf(format, args...) + ": " + s.Why, Output: s.Output}
}

// mendable reports whether a fresh context could do better than a job did.
func mendable(result *proto.Result) bool {
	return result.Status == proto.StatusFail && !slices.Contains(
		[]proto.Reason{proto.ReasonGaveUp, proto.ReasonBudgetExhausted, proto.ReasonSourceDirty}, result.Reason)
}

// stopped is the outcome of a job that no further job could mend.
func stopped(result *proto.Result, step string) plan.Outcome {
	s := setbackOf(result)
	if c := result.CourseCorrection; c != nil && len(c.Errors) > 0 {
		s.Why = strings.TrimSuffix(s.Why, ".") + "; " + c.Errors[0].Fix
	}
	outcome := s.outcome("%s ended with %s", step, result.Reason)
	outcome.Blocked = result.Status == proto.StatusPreflightFail
	return outcome
}

// unfinished is the change that the next job goes on from.
func unfinished(result *proto.Result) string {
	if result.Reason == proto.ReasonConflict {
		return "" // it was made for a commit that is no longer the tip
	}
	return result.PatchArtifact
}

// fixPrompt asks a fresh context to go on from a setback. n counts the fixes from 1.
func fixPrompt(task string, n int, last setback) string {
	return render("fix", map[string]any{"Task": task, "N": n, "Of": maxFixes, "Last": last})
}

// mend runs a job until it passes, each time in a fresh context that starts from
// the change so far. label, unless it is nil, names the nth fix.
func mend(ctx context.Context, steps plan.Steps, job proto.Job, last setback, label func(fix *proto.Job, n int)) (plan.Outcome, error) {
	for n := 1; n <= maxFixes; n++ {
		fix := job
		fix.Prompt = fixPrompt(job.Prompt, n, last)
		if label != nil {
			label(&fix, n)
		}
		name := fmt.Sprintf("fix-%d", n)
		result, err := steps.Job(ctx, name, fix)
		switch {
		case err != nil:
			return plan.Outcome{}, err
		case result.Status == proto.StatusPass:
			return plan.Outcome{Passed: true, Facts: map[string]string{"fixes": fmt.Sprint(n)}}, nil
		case !mendable(result):
			return stopped(result, name), nil
		}
		job.Patch = unfinished(result)
		last = setbackOf(result)
	}
	return last.outcome("its check still fails after %d fix attempts", maxFixes), nil
}

// explainEdits says what a task's model may write, for a dry run.
func explainEdits(t *plan.Task) string {
	return "has the model edit " + strings.Join(t.Job.Allowlist, ", ") + ", and lands a commit"
}
