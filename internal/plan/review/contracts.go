package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/text"
)

// mostFiles is how many files one task should write.
const mostFiles = 3

// checkValid takes over what validation finds. A few of its warnings have checks of their own.
func (r *reviewer) checkValid() {
	r.applies(Valid)
	if len(r.plan.Tasks) > 0 {
		r.applies(Questions, CanFail)
	}
	if len(r.plan.Tasks) > 0 && r.plan.Format == plan.Orchestrate {
		r.applies(Persona)
	}
	open := map[*plan.Task]bool{}
	for _, t := range r.open {
		open[t] = true
	}
	report := plan.Validate(r.plan, execute.HostOf(r.config))
	for _, found := range slices.Concat(report.Errors, report.Warnings) {
		f := Finding{
			Task: found.Task, Check: Valid, Grade: Warn, Message: found.Message(), Line: max(found.Problem.Line, 1),
			Suggestion: cmp.Or(found.Problem.Fix, "mend it"),
		}
		switch {
		case found.Blocker != nil:
			f.Check, f.Grade = Questions, Fail
		case !found.Warning:
			f.Grade = Fail
		case found.Problem.Code == plan.NoBlindTests:
			continue
		case found.Problem.Code == plan.NoPersona:
			f.Check = Persona
		case found.Problem.Code == plan.CannotFail && open[r.graph.Task(found.Task)]:
			f.Check, f.Grade = CanFail, Fail
		}
		if f.Check != CanFail || !r.has(CanFail, f.Task) { // the reader and preflight may both see it
			r.record(f)
		}
	}
}

func (r *reviewer) has(check Check, taskID string) bool {
	return slices.ContainsFunc(r.byTask[taskID], func(f Finding) bool { return f.Check == check })
}

// checkContracts makes the checks that need only a task and the config.
func (r *reviewer) checkContracts() {
	r.applies(Backend, BlindTests, Size)
	var unblinded []*plan.Task
	for _, t := range r.open {
		r.checkBackends(t)
		editsUnchecked := t.Runner == plan.Scillm && len(t.Job.Allowlist) > 0 && plan.MayHoldCode(t.Job.Allowlist)
		if (t.IsCodeTask() || editsUnchecked) && !t.HasBlindTests() && !t.WriteTests {
			unblinded = append(unblinded, t)
		}
		files := slices.DeleteFunc(slices.Clone(t.Job.Allowlist), func(entry string) bool { return strings.HasPrefix(entry, "!") })
		if len(files) > mostFiles && !t.Runner.OnHost() {
			r.add(Size, Warn, t, t.FieldLine("allowlist"), "split it into tasks of up to 3 files", "it may write %d files", len(files))
		}
	}
	if r.plan.Format != plan.Orchestrate && len(unblinded) > 0 {
		r.add(BlindTests, Warn, unblinded[0], unblinded[0].Line, "run the plan with --write-tests",
			"no blind test checks %s, of which this is the first; in Markdown only --write-tests gives any", text.Count(len(unblinded), "code task"))
		return
	}
	for _, t := range unblinded {
		r.add(BlindTests, Fail, t, t.Line, "add blind_tests, or write_tests: true", "the code task has neither blind tests nor write_tests")
	}
}

func (r *reviewer) checkBackends(t *plan.Task) {
	if t.Recipe == nil && t.Runner.OnHost() {
		return
	}
	check := func(field, name string) {
		if _, _, err := r.config.Backend(name); name != "" && err != nil {
			r.add(Backend, Fail, t, t.FieldLine(field), cmp.Or(problem.From(err).Fix, "name a backend of the config"), "the backend %.60q is unknown on this host", name)
		}
	}
	check("backend", t.Job.Backend)
	for _, name := range t.Job.EscalationChain {
		check("escalation_chain", name)
	}
}

// ownText is what a task says itself, without the documents that a Markdown task is told besides.
func (r *reviewer) ownText(t *plan.Task) string {
	if r.plan.Format == plan.Orchestrate {
		return t.Title + "\n" + t.Job.Prompt
	}
	return t.Source
}

// checkRequirements needs a requirements.md beside the plan.
func (r *reviewer) checkRequirements() {
	requirements, err := recipe.ReadRequirements(r.plan.Folder())
	if err != nil {
		r.add(Requirements, Warn, nil, 1, "mend it, or move it out of the plan's folder", "requirements.md cannot be read: %v", err)
	}
	all := recipe.Criteria(requirements)
	if len(all) == 0 {
		return
	}
	r.applies(Requirements)
	var cited []string
	var texts strings.Builder
	for _, t := range r.plan.Tasks {
		cited = append(cited, t.Requirements...)
		if r.plan.Format == plan.Orchestrate {
			texts.WriteString(r.ownText(t) + "\n")
		}
	}
	for _, missed := range recipe.Uncited(all, cited) {
		if !text.HasWord(texts.String(), missed.ID) {
			r.add(Requirements, Warn, nil, r.plan.Tasks[0].Line, "cite it in the task that fulfils it, or add such a task",
				"no task cites the requirement %s: %s", missed.ID, text.FitLine(missed.Text, 120))
		}
	}
}
