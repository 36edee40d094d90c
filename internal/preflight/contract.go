package preflight

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

func (r *Report) addFileProblems() {
	for _, warning := range r.file.Warnings {
		r.advise(warning)
	}
	for _, fault := range r.file.Errors {
		f := refusal{problem: *fault, mended: r.file.Repaired(fault)}
		f.problem.Code = problem.Code(proto.ReasonInvalidJob)
		r.add(f)
	}
	maps.Copy(r.patch, r.file.Repairs)
}

// checkFields asks for the fields that the job's role needs.
func (r *Report) checkFields() {
	if r.job.Role.Drafts() {
		r.checkDrafter()
		return
	}
	r.checkRoute()
	r.checkComplete()
	if r.job.NewTests != "" && r.job.Edits != "" && r.job.Edits != proto.EditsRequired {
		r.refuse(proto.ReasonInvalidJob, "new_tests", "they land with a change, and this job need not make one", "leave out edits, or give the tests as the job's patch")
	}
	if r.job.Retry != nil && r.job.Patch != "" {
		r.refuse(proto.ReasonInvalidJob, "patch", "both patch and retry_from give a change to start from", "keep one of them")
	}
}

// checkDrafter checks a job that prepares others, and so has no check of its own.
func (r *Report) checkDrafter() {
	for _, need := range required {
		if (need.field == "task_id" || need.field == "prompt") && !r.file.Has(need.field) {
			r.lacks(need.field, need.fix)
		}
	}
	job := r.job
	for _, unfit := range []struct {
		field string
		isSet bool
	}{
		{"definition_of_done", job.DefinitionOfDone != nil}, {"blind_tests", len(job.BlindTests) > 0}, {"apply_to_source", job.ApplyToSource},
		{"patch", job.Patch != ""}, {"new_tests", job.NewTests != ""}, {"retry_from", job.Retry != nil},
		{"edits", job.Edits == proto.EditsNone && job.Role.WritesTests()},
	} {
		if unfit.isSet {
			r.refuse(proto.ReasonInvalidJob, unfit.field, fmt.Sprintf("a job whose model_role is %s only prepares other jobs", job.Role),
				"move it to the job that makes the change")
		}
	}
}

// checkRoute spots a task that is meant for another runner.
func (r *Report) checkRoute() {
	has := r.file.Has
	switch {
	case !has("prompt") && (has("definition_of_done") || has("command")):
		r.refuse(proto.ReasonNotACodeTask, "prompt", "the task has a command and no prompt, so there is nothing for a model to do",
			"run the command as a local task, or add a prompt that says what to change")
	case has("prompt") && !has("allowlist") && !has("definition_of_done"):
		r.refuse(proto.ReasonNoContract, "definition_of_done", "the task has a prompt, but neither an allowlist nor a definition of done, so it reads as a question for a model",
			"send it as a plain model call, or add allowlist and definition_of_done")
	}
}

var required = []struct{ field, fix string }{
	{"task_id", "give the task a name, such as fix-cache or 1.2"},
	{"prompt", "say what the model should change"},
	{"allowlist", "list the files, folders or globs that may be written"},
	{"definition_of_done", "give a command that fails now and will pass once the task is done"},
}

func (r *Report) checkComplete() {
	for _, need := range required {
		if !r.file.Has(need.field) && (need.field != "allowlist" || r.job.Edits != proto.EditsNone) {
			r.lacks(need.field, need.fix)
		}
	}
	for _, c := range r.checks() {
		if c.spec.Command == "" && !r.file.Invalid(c.field) {
			r.lacks(c.field+".command", "give the shell command to run")
		}
	}
	if r.job.ApplyToSource {
		r.checkLanding()
	} else if *r.job.CommitOnSuccess {
		r.warn("commit_on_success", "the product is a patch", "commit_on_success has no effect without apply_to_source: true")
	}
}

func (r *Report) lacks(field, fix string) {
	r.missing = append(r.missing, field)
	if !slices.ContainsFunc(r.refusals, func(f refusal) bool { return f.problem.Field == field }) {
		r.refuse(proto.ReasonIncompleteContract, field, "it is required, and is missing or empty", fix)
	}
}

// checkLanding requires the safeguards of a job that changes its source.
func (r *Report) checkLanding() {
	reason := proto.ReasonIncompleteContract
	if r.file.Repairs["apply_to_source"] != nil {
		reason = proto.ReasonInvalidJob // the key is misspelt, and these follow only from mending it
	}
	incomplete := func(field, what, fix, mendWith string) {
		r.missing = append(r.missing, field)
		r.mend(r.refusalAt(reason, field, what, fix), mendWith, true)
	}
	if !*r.job.CommitOnSuccess {
		incomplete("commit_on_success", "it is false, but apply_to_source lands a change only as a commit",
			"set it to true, or drop apply_to_source to get a patch", "commit_on_success")
	}
	if !*r.job.RollbackOnFailure {
		incomplete("rollback_on_failure", "it is false, but apply_to_source never leaves a failed change on the branch",
			"set it to true, or drop apply_to_source to get a patch", "rollback_on_failure")
	}
	if !r.file.Has("blind_tests") && !r.job.AllowNoBlindTests && !r.file.Invalid("allow_no_blind_tests") {
		incomplete("blind_tests", "apply_to_source needs at least one test that the model never sees",
			"add one to blind_tests, or set allow_no_blind_tests: true", "allow_no_blind_tests")
	}
}

// checks lists the job's checks, not yet read.
func (r *Report) checks() []*command {
	var checks []*command
	if done := r.job.DefinitionOfDone; done != nil {
		checks = append(checks, &command{field: "definition_of_done", spec: *done})
	}
	for i := range r.job.BlindTests {
		test := &r.job.BlindTests[i]
		checks = append(checks, &command{field: fmt.Sprintf("blind_tests[%d]", i), spec: test.Check, blind: test})
	}
	return checks
}
