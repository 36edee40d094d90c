package plan

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/shell"
	"github.com/coderunner/code-runner/proto"
)

const doneField = "definition_of_done"

// Contract is the ordinary job that carries out a CodeRunner or Scillm task.
func (t *Task) Contract() proto.Job {
	job := t.Job
	job.TaskID, job.Title = t.ID, t.Title
	if t.Runner != Scillm {
		return job
	}
	job.MaxRounds = 1
	job.AllowNoBlindTests = true
	job.Edits = cmp.Or(job.Edits, proto.EditsOptional)
	job.DefinitionOfDone = cmp.Or(job.DefinitionOfDone, &proto.Check{Command: "true"})
	if t.Review {
		job.Edits, job.Allowlist = proto.EditsNone, nil
		job.ApplyToSource, job.CommitOnSuccess = false, nil
	} else if len(job.Allowlist) == 0 {
		job.Allowlist = []string{"."}
	}
	return job
}

// Refusals returns the errors that preflight finds in a job that a recipe would run for t.
func (t *Task) Refusals(job proto.Job, host Host) []Finding {
	return t.refusalsIn(t.preflight(job, host))
}

func (t *Task) preflight(job proto.Job, host Host) *preflight.Report {
	job.TaskID = "task" // the graph's check covers ids
	if validID.MatchString(t.ID) {
		job.TaskID = t.ID
	}
	data, _ := json.Marshal(t.withStandIns(job)) // its raw field was read as JSON
	return preflight.Contract(jobfile.Read(data), host.Services)
}

// withStandIns fills in what write_tests will, so that preflight can judge the rest of a job.
func (t *Task) withStandIns(job proto.Job) proto.Job {
	if !t.WriteTests {
		return job
	}
	visible, blind := t.LacksTests()
	job.AllowNoBlindTests = job.AllowNoBlindTests || blind
	if visible && job.Prompt != "" {
		job.DefinitionOfDone = cmp.Or(job.DefinitionOfDone, &proto.Check{Command: "false"})
		if len(job.Allowlist) == 0 {
			job.Allowlist = []string{"."}
		}
	}
	return job
}

// FirstJob is the task's own job, as far as it is known before the task runs.
func (t *Task) FirstJob() proto.Job { return t.withStandIns(t.Contract()) }

func (t *Task) refusalsIn(report *preflight.Report) (findings []Finding) {
	for _, p := range report.Problems() {
		// A field that could not be read is reported already, and is missing only for that.
		if t.JobFile == nil || !t.JobFile.Invalid(p.Field) {
			findings = append(findings, t.jobError(*p, t.FieldLine(p.Field)))
		}
	}
	return findings
}

// check finds what is wrong with one task on its own, and preflight's correction if that would refuse it.
func (t *Task) check(host Host) (findings []Finding, correction *proto.CourseCorrection) {
	switch {
	case t.Recipe != nil:
		findings = t.Recipe.Validate(t, host)
	case t.Runner.OnHost():
		findings = append(t.checkHostCommand(host), t.checkHostDone()...)
	default:
		findings, correction = t.checkContract(host)
	}
	if t.WriteTests && !t.MakesChange() {
		findings = append(findings, t.Warnf("remove write_tests, or make it a code-runner task", "no tests are written for a task of this kind"))
	}
	if done := t.Job.DefinitionOfDone; done != nil && t.Recipe == nil {
		if check, err := dod.New(*done); err == nil {
			for _, description := range check.Descriptions() {
				findings = append(findings, t.jobWarning(*problem.Unchecked(description), t.FieldLine(doneField)))
			}
		}
	}
	if t.JobFile == nil {
		return findings, correction
	}
	if len(t.JobFile.Errors) > 0 {
		correction = nil // it was made without the faulty fields
	}
	return append(t.FindingsIn(t.JobFile), findings...), correction
}

func (t *Task) checkContract(host Host) (findings []Finding, _ *proto.CourseCorrection) {
	hasDone := t.Job.DefinitionOfDone != nil
	if t.Command != "" && t.Job.Prompt != "" {
		findings = append(findings, t.Warnf("move it to a local task, or to definition_of_done", "command is not run by a %s task", t.Runner))
	}
	if t.Runner == Scillm && !t.Review && !hasDone {
		findings = append(findings, t.Warnf("add definition_of_done, or mode: review if it should only answer", "nothing checks what this task edits"))
	}
	if t.Runner == CodeRunner && len(t.Job.BlindTests) == 0 && !t.Job.ApplyToSource && !t.Job.AllowNoBlindTests && !t.WriteTests {
		findings = append(findings, t.Warnf("add blind_tests, write_tests: true or allow_no_blind_tests: true", "no blind test checks the change").As(NoBlindTests))
	}

	job := t.Contract()
	if !hasDone && t.Command != "" && job.Prompt == "" {
		job.DefinitionOfDone = &proto.Check{Command: t.Command} // so that preflight sees a local task
	}
	report := t.preflight(job, host)
	findings = append(findings, t.refusalsIn(report)...)
	for _, p := range report.Advice {
		if hasDone || p.Field != doneField { // else it is about a stand-in
			findings = append(findings, t.jobWarning(*p, t.FieldLine(p.Field)))
		}
	}
	return findings, report.Correction()
}

func (t *Task) checkHostCommand(host Host) (findings []Finding) {
	switch {
	case t.OnlyAsks():
	case t.Runner == Skill && t.Skill == "":
		findings = append(findings, t.Errorf("name it in skill", "the skill task names no skill"))
	case t.Runner == Skill && !host.HasSkills:
		findings = append(findings, t.Warnf("set skill_command in the config", "this host has no command that runs skills"))
	case t.Runner == Local && t.Command == "" && t.Job.DefinitionOfDone == nil:
		findings = append(findings, t.Errorf("add a command, a definition_of_done or a prompt", "the task has nothing to run"))
	case t.Runner == Local && t.Command == "" && t.Job.Prompt != "":
		findings = append(findings, t.Warnf("add a command, or give the task to a model with another runner",
			"a local task calls no model, so only its definition of done runs"))
	}
	if len(t.Job.BlindTests) > 0 {
		findings = append(findings, t.Warnf("move them to definition_of_done", "a %s task does not run blind_tests", t.Runner))
	}
	if check := t.Job.RegressionCheck; check != nil && !check.Off {
		findings = append(findings, t.Warnf("move it to definition_of_done", "a %s task does not run regression_check", t.Runner))
	}
	if strings.TrimSpace(t.Job.Format) != "" {
		findings = append(findings, t.Warnf("add it to the task's command", "a %s task does not run format", t.Runner))
	}
	if _, err := shell.Parse(t.Command); err != nil {
		findings = append(findings, t.Errorf("mend its syntax", "command: %v", err))
	}
	return findings
}

func (t *Task) checkHostDone() (findings []Finding) {
	done := t.Job.DefinitionOfDone
	if done == nil {
		return nil
	}
	fail := func(at, cause, fix string) {
		findings = append(findings, t.jobError(problem.Problem{Field: doneField, Cause: cause, Fix: fix}, t.FieldLine(at)))
	}
	if _, err := dod.New(*done); err != nil {
		fail(doneField+".assertion", err.Error(), "mend the assertion")
	}
	script, err := shell.Parse(done.Command)
	switch {
	case done.Command == "" && t.Command == "" && t.Runner == Local:
		fail(doneField, "it has no command", "give the shell command to run")
	case done.Command == "":
	case err != nil:
		fail(doneField+".command", err.Error(), "mend its syntax")
	case t.Command == "" && len(done.Assertion) == 0 && script.CannotFail():
		weak := problem.Problem{Code: preflight.CannotFail, Cause: "the definition of done cannot fail", Fix: "drop any `|| true` or closing `echo`"}
		findings = append(findings, t.jobWarning(weak, t.FieldLine(doneField)))
	}
	return findings
}

// FindingsIn returns what the job reader found in f, as findings about t.
func (t *Task) FindingsIn(f *jobfile.File) (findings []Finding) {
	for _, p := range f.Errors {
		findings = append(findings, t.jobError(*p, cmp.Or(p.Line, t.Line)))
	}
	for _, p := range f.Warnings {
		findings = append(findings, t.jobWarning(*p, cmp.Or(p.Line, t.FieldLine(p.Field))))
	}
	return findings
}

// FieldLine returns the line of one of the job's fields, or else the task's.
func (t *Task) FieldLine(field string) int {
	if t.JobFile == nil {
		return t.Line
	}
	return cmp.Or(t.JobFile.Line(field), t.Line)
}

// jobError places a problem of the task's job on a line of the plan.
func (t *Task) jobError(p problem.Problem, line int) Finding {
	p.Line = line
	return Finding{Problem: p, Task: t.ID}
}

func (t *Task) jobWarning(p problem.Problem, line int) Finding {
	p.Line = line
	p.Field = "" // a warning's cause names its own subject
	p.Fix = cmp.Or(p.Fix, "change it if that is not what you meant")
	return Finding{Problem: p, Task: t.ID, Warning: true}
}
