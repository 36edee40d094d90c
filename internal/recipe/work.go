package recipe

import (
	"context"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// Work is a task of a list that changes files, in one job under its guard.
//
// With no check of its own, only the gate can judge it, and that may be green with
// nothing done. Some tasks rightly change nothing, such as "run the linter". So if
// the job ends with no change, a review decides whether the task is fulfilled.
type Work struct {
	Guard
	// ReviewNoChange asks for that review though the task has a check of its own.
	ReviewNoChange bool `json:"review_no_change,omitempty"`
}

// Name is the recipe's name in YAML.
func (*Work) Name() string { return "work" }

// TakesWholeJob implements [plan.Worker]. Where tests that were written first are red, those are the ones to pass.
func (r *Work) TakesWholeJob() bool { return len(r.Awaited) == 0 && r.GreenAt == "" }

func reviewsNoChange(t *plan.Task) bool { return t.Job.DefinitionOfDone == nil && t.Job.Edits == "" }

func (r *Work) reviews(t *plan.Task) bool { return r.ReviewNoChange || reviewsNoChange(t) }

// Explain says what the change must pass.
func (r *Work) Explain(t *plan.Task) []string {
	steps := append([]string{explainEdits(t)}, r.explain(t.Job)...)
	if r.reviews(t) {
		steps = append(steps, "if nothing changes, model-judged: the task is fulfilled already")
	}
	return steps
}

// Validate checks the job that the recipe would run.
func (r *Work) Validate(t *plan.Task, host plan.Host) []plan.Finding {
	return t.Refusals(r.bind(t.Job), host)
}

// Run has one job do the work, and a second if a review finds that the first has not.
func (r *Work) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	job := r.now(ctx, steps).bind(t.Job)
	first := job
	if r.reviews(t) {
		first.Edits = proto.EditsOptional
	}
	result, err := r.attempt(ctx, steps, "job", first)
	if err != nil {
		return plan.Outcome{}, err
	}
	if result.Status != proto.StatusPass || len(result.ChangedPaths) > 0 || !r.reviews(t) {
		return outcomeOf(result), nil
	}
	end, objection, err := judgeNoChange(ctx, t, steps, job, result.Answer)
	if err != nil {
		return plan.Outcome{}, err
	}
	if end != nil {
		return *end, nil
	}
	job.Prompt += "\n\nAn earlier attempt was not enough: " + objection
	result, err = r.attempt(ctx, steps, "again", job)
	if err != nil {
		return plan.Outcome{}, err
	}
	outcome := outcomeOf(result)
	if len(result.ChangedPaths) == 0 && (outcome.Passed || mendable(result)) { // the objection stands
		outcome.Passed, outcome.Why = false, objection
	}
	outcome.Facts = map[string]string{"review": objection}
	return outcome, nil
}

// attempt runs a job that lands its change. One that must turn red tests green lands
// only once that is seen to be the work of its code.
func (r *Work) attempt(ctx context.Context, steps plan.Steps, name string, job proto.Job) (*proto.Result, error) {
	if len(r.Awaited) == 0 || r.GreenAt != "" || r.Gate == nil {
		return steps.Job(ctx, name, job)
	}
	written, err := steps.Job(ctx, name, new(draft).extending(job))
	if err != nil || written.Status != proto.StatusPass || written.ApplyToSource || len(written.ChangedPaths) == 0 {
		return written, err
	}
	why, err := silenced(ctx, steps, name, *r.Gate, written)
	if err != nil {
		return nil, err
	}
	if why != "" {
		return &proto.Result{Status: proto.StatusFail, Error: why, ChangedPaths: written.ChangedPaths}, nil
	}
	landed, err := steps.Job(ctx, name+"-land", landing(job, written.PatchArtifact, written.ChangedPaths))
	if err == nil && landed.Reason == proto.ReasonBudgetExhausted {
		landed.Error = notAgain
	}
	return landed, err
}

const fulfilled = "the task needs no change: all that it asks for is there already, or it asks only for an answer, or only for checks, and they hold"

// judgeNoChange reviews a task whose job passed with an answer and no change. It
// returns how the task ends, or else why the work is still to be done.
func judgeNoChange(ctx context.Context, t *plan.Task, steps plan.Steps, job proto.Job, answer string) (end *plan.Outcome, objection string, _ error) {
	judged, failure, err := review{Task: t.Job.Prompt, Claims: claims{{ID: "C1", Text: fulfilled}}}.ask(ctx, steps, "review", job)
	switch {
	case err != nil:
		return nil, "", err
	case failure != nil:
		failure.Why = "no file was changed, and " + failure.Why
		return failure, "", nil
	case judged[0].verdict == Fail:
		return nil, "no file was changed, and a review found the task not done: " + judged[0].evidence, nil
	}
	return &plan.Outcome{
		Passed: true, ModelJudged: judged.summaries(), Answer: answer,
		Notes: []string{"It changed no file, so its pass rests on a model's word that none had to change."},
	}, "", nil
}

// outcomeOf is the outcome of a task that ends as its job did.
func outcomeOf(result *proto.Result) plan.Outcome {
	outcome := plan.Outcome{Passed: result.Status == proto.StatusPass, Why: result.Error}
	if outcome.Passed && len(result.ChangedPaths) == 0 {
		outcome.Answer = result.Answer
	}
	if c := result.CourseCorrection; c != nil {
		outcome.Output = c.Evidence.Output
	}
	return outcome
}
