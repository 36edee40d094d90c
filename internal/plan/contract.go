package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

// Contract is the ordinary job that carries out a CodeRunner or Scillm task.
func (t *Task) Contract() proto.Job {
	job := t.Job
	job.TaskID, job.Title = t.ID, t.Title
	if t.Runner != Scillm {
		return job
	}
	job.MaxRounds, job.AllowNoBlindTests = 1, true
	job.Edits = cmp.Or(job.Edits, proto.EditsOptional)
	job.DefinitionOfDone = cmp.Or(job.DefinitionOfDone, &proto.Check{Command: "true"})
	if t.Review {
		job.Edits, job.Allowlist, job.ApplyToSource, job.CommitOnSuccess = proto.EditsNone, nil, false, nil
	} else if len(job.Allowlist) == 0 {
		job.Allowlist = []string{"."}
	}
	return job
}

// CheckJob returns what preflight finds in a job that a recipe would run for t.
func CheckJob(t *Task, job proto.Job) []Problem {
	problems, _ := checkJob(t, job, t.services)
	return problems
}

// checkJob also returns preflight's correction, if it refuses the job.
func checkJob(t *Task, job proto.Job, services []string) (problems []Problem, _ *proto.CourseCorrection) {
	job.TaskID = "task" // the graph's check covers ids
	if validID.MatchString(t.ID) {
		job.TaskID = t.ID
	}
	text, _ := json.Marshal(job) // its raw field was read as JSON
	report := preflight.Contract(jobfile.Read(text), services)
	for _, found := range report.Problems() {
		if t.file == nil || !t.file.Invalid(found.Field) { // else it is reported, and is missing only for that
			problems = append(problems, t.errorAt(found.Field, found.Fix, found.Field+": "+found.Cause))
		}
	}
	for _, warning := range report.Advice {
		problems = append(problems, t.warningAt(warning))
	}
	return problems, report.Correction()
}

// checkTask finds what is wrong with one task on its own.
func checkTask(t *Task, host Host) (problems []Problem, correction *proto.CourseCorrection) {
	switch {
	case t.Recipe != nil:
		onHost := *t
		onHost.services = host.Services
		_, problems = t.Recipe.Explain(&onHost)
	case t.Runner.OnHost():
		problems = checkHostTask(t, host)
	default:
		job := t.Contract()
		if t.Job.DefinitionOfDone == nil && t.Command != "" && job.Prompt == "" {
			job.DefinitionOfDone = &proto.Check{Command: t.Command} // so that preflight sees a local task
		}
		problems, correction = checkJob(t, job, host.Services)
		problems = append(checkModelTask(t), slices.DeleteFunc(problems, func(p Problem) bool {
			return p.Warning && t.Job.DefinitionOfDone == nil && strings.Contains(p.Message, "definition of done")
		})...)
	}
	if done := t.Job.DefinitionOfDone; done != nil && t.Recipe == nil {
		if check, err := dod.New(*done); err == nil {
			for _, description := range check.Descriptions() {
				problems = append(problems, t.warningAt(problem.Unchecked(description)))
			}
		}
	}
	if t.file == nil {
		return problems, correction
	}
	if len(t.file.Errors) > 0 {
		correction = nil // it was made without the faulty fields
	}
	return append(fileProblems(t, t.file), problems...), correction
}

func checkModelTask(t *Task) (problems []Problem) {
	if t.Command != "" && t.Job.Prompt != "" {
		problems = append(problems, t.Warnf("move it to a local task, or to definition_of_done", "command is not run by a %s task", t.Runner))
	}
	if t.Runner == Scillm && !t.Review && t.Job.DefinitionOfDone == nil {
		problems = append(problems, t.Warnf("add definition_of_done, or mode: review if it should only answer", "nothing checks what this task edits"))
	}
	if t.Runner == CodeRunner && len(t.Job.BlindTests) == 0 && !t.Job.ApplyToSource && !t.Job.AllowNoBlindTests {
		problems = append(problems, t.Warnf("add blind_tests, or allow_no_blind_tests: true", "no blind test checks the change"))
	}
	return problems
}

func checkHostTask(t *Task, host Host) (problems []Problem) {
	done := t.Job.DefinitionOfDone
	switch {
	case t.Runner == Skill && t.Skill == "":
		problems = append(problems, t.Errorf("name it in skill", "the skill task names no skill"))
	case t.Runner == Skill && !host.HasSkills:
		problems = append(problems, t.Warnf("set skill_command in the config", "this host has no command that runs skills"))
	case t.Runner == Local && t.Command == "" && done == nil:
		problems = append(problems, t.Errorf("add a command, a definition_of_done or a prompt", "the task has nothing to run"))
	case t.Runner == Local && t.Command == "" && t.Job.Prompt != "":
		problems = append(problems, t.Warnf("add a command, or give the task to a model with another runner",
			"a local task calls no model, so only its definition of done runs"))
	}
	if len(t.Job.BlindTests) > 0 {
		problems = append(problems, t.Warnf("move them to definition_of_done", "a %s task does not run blind_tests", t.Runner))
	}
	if _, err := shell.Parse(t.Command); t.Command != "" && err != nil {
		problems = append(problems, t.Errorf("mend its syntax", "command: %v", err))
	}
	if done == nil {
		return problems
	}
	const field = "definition_of_done"
	if _, err := dod.New(*done); err != nil {
		problems = append(problems, t.errorAt(field+".assertion", "mend the assertion", field+": "+err.Error()))
	}
	switch script, err := shell.Parse(done.Command); {
	case done.Command == "" && t.Command == "" && t.Runner == Local:
		problems = append(problems, t.errorAt(field, "give the shell command to run", field+": it has no command"))
	case done.Command == "":
	case err != nil:
		problems = append(problems, t.errorAt(field+".command", "mend its syntax", field+": "+err.Error()))
	case t.Command == "" && len(done.Assertion) == 0 && script.CannotFail():
		problems = append(problems, t.warningAt(&problem.Problem{Field: field, Cause: "the definition of done cannot fail", Fix: "drop any `|| true` or closing `echo`"}))
	}
	return problems
}

// fileProblems rewords what the job reader found.
func fileProblems(t *Task, f *jobfile.File) (problems []Problem) {
	for _, e := range f.Errors {
		problems = append(problems, Problem{Task: t.ID, Line: cmp.Or(e.Line, t.Line), Message: e.Field + ": " + e.Cause, Fix: e.Fix})
	}
	for _, warning := range f.Warnings {
		p := t.warningAt(warning)
		p.Line = cmp.Or(warning.Line, p.Line)
		problems = append(problems, p)
	}
	return problems
}

func (t *Task) errorAt(field, fix, message string) Problem {
	p := Problem{Task: t.ID, Line: t.Line, Message: message, Fix: fix}
	if t.file != nil {
		p.Line = cmp.Or(t.file.Line(field), t.Line)
	}
	return p
}

// warningAt places a warning about a job at its field.
func (t *Task) warningAt(warning *problem.Problem) Problem {
	p := t.errorAt(warning.Field, cmp.Or(warning.Fix, "change it if that is not what you meant"), warning.Cause)
	p.Warning = true
	return p
}
