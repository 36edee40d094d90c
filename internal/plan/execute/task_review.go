package execute

import (
	"cmp"
	"context"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// takeVerdict lets a review fail. An answer with no verdict may still object, so the
// model is asked what it comes to. One that then only reports passes, and says that it judged nothing.
func (tr *taskRunner) takeVerdict(ctx context.Context, outcome plan.Outcome) (plan.Outcome, error) {
	verdict, reason := recipe.ReviewVerdict(outcome.Answer)
	if verdict == "" {
		result, err := tr.askForVerdict(ctx, outcome.Answer)
		if err != nil {
			return plan.Outcome{}, err
		}
		if result.Status != proto.StatusPass {
			return plan.Outcome{Why: result.Error, Answer: outcome.Answer}, nil
		}
		verdict, reason = recipe.ReviewVerdict(result.Answer)
	}
	switch verdict {
	case "":
		tr.warn("the review gave no verdict, though asked twice, so its pass says only that the model answered")
		return outcome, nil
	case recipe.Unclear:
		tr.record.Reason = reasonReview
		outcome.Passed = false
		outcome.Why = "the review's verdict is neither PASS nor FAIL, which counts as a failure"
	case recipe.Fail:
		tr.record.Reason = reasonReview
		outcome.Passed = false
		outcome.Why = cmp.Or(reason, "the model's verdict is FAIL")
	}
	outcome.ModelJudged = []string{strings.TrimSuffix(verdict+": "+reason, ": ")}
	return outcome, nil
}

func (tr *taskRunner) askForVerdict(ctx context.Context, report string) (*proto.Result, error) {
	job := tr.task.Contract()
	job.BasePatches = nil // the base has them
	job.Prompt = recipe.ReviewPrompt(job.Prompt, text.Clip(report, findingBytes))
	return tr.Job(ctx, "verdict", job)
}
