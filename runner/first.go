package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// firstGoal is what a job begins with.
func (e *execution) firstGoal(job admission, first change.Change) *goal {
	spec := job.contract.Job
	g := &goal{change: first, rounds: spec.MaxRounds, attempt: e.journal.last.Attempt}
	switch retry := spec.Retry; {
	case retry == nil:
	case retry.Feedback == "":
		g.asItIs = retry.Commit != ""
	default:
		g.note = "The files hold what has been made of the earlier change. Go on from there, and act on the feedback."
		if retry.Passed {
			g.unwanted = first.Tree()
		}
		e.progress.Warn("the checks are those of the earlier job, so none shows that the feedback was met; the model's closing words may say")
	}
	return g
}

// refuseIfUndone refuses a retry whose check is green only because the earlier job's tests have gone from the branch.
func refuseIfUndone(job admission, baseline dod.Verdict) {
	retry := job.contract.Job.Retry
	if retry == nil || job.contract.NewTests == nil || len(retry.Fixed) == 0 {
		return
	}
	isFixed := func(test string) bool {
		return slices.ContainsFunc(retry.Fixed, func(fixed string) bool { return strings.Contains(test, fixed) })
	}
	if !slices.ContainsFunc(baseline.Tests().Passed, isFixed) {
		job.report.Add(proto.ReasonDoDTooWeak, proto.FieldError{
			Field: "retry_from", Error: "the check passes on the branch without running " + text.List(retry.Fixed) + ", so the earlier change seems to have been undone there",
			Fix: "start afresh with `code-runner do`",
		})
	}
}

func feedbackIgnored() *proto.CourseCorrection {
	c := correction.New(proto.StageRounds, proto.ReasonRoundsExhausted, "The model made no change for the feedback that still passes the checks.")
	c.Errors = []proto.FieldError{{
		Field: "retry_from.feedback", Error: "it led to no change",
		Fix: "read the model's answer, and say more exactly what should change; a retry cannot write tests, or files outside the allowlist",
	}}
	return c
}

// firstChange returns the job's own patch, or the change that it retries. With neither, that is empty.
func (e *execution) firstChange(ctx context.Context, job admission, base change.Base, task *worktree.Task) (change.Change, error) {
	field, forms := "retry_from", job.contract.Earlier
	if job.contract.Patch != nil {
		field, forms = "patch", [][]byte{job.contract.Patch}
	}
	patched, err := e.applyFirst(ctx, job, base, forms)
	if rejected, ok := errors.AsType[*mirror.PatchError](err); ok {
		job.report.Add(proto.ReasonInvalidJob, stalePatch(field, rejected))
		return change.Change{}, nil
	}
	if err != nil {
		return change.Change{}, err
	}
	objects := e.source.Mirror().Objects
	if patched == base.Commit {
		return change.New(objects, base, nil)
	}
	files, err := objects.Between(base.Commit, patched)
	if err != nil {
		return change.Change{}, err
	}
	err = task.Apply(ctx, files)
	if denied, ok := errors.AsType[*worktree.DeniedError](err); ok {
		job.report.Add(proto.ReasonInvalidJob, proto.FieldError{Field: field, Error: denied.Error(), Fix: "take that file out of the patch, or let the job write it"})
		return change.Change{}, nil
	}
	if err != nil {
		return change.Change{}, err
	}
	return change.New(objects, base, files)
}

// applyFirst returns a commit of base with the first form of a change that applies. That is
// base itself if there is no change, or it has landed.
func (e *execution) applyFirst(ctx context.Context, job admission, base change.Base, forms [][]byte) (commit string, err error) {
	if len(forms) == 0 {
		return base.Commit, nil
	}
	landed, err := job.verifier.HasLanded(ctx, base.Parent, forms[len(forms)-1])
	if err != nil || landed {
		return base.Commit, err
	}
	for _, patch := range forms {
		commit, err = e.source.Mirror().Patched(ctx, base.Commit, [][]byte{patch})
		if _, rejected := errors.AsType[*mirror.PatchError](err); !rejected {
			break
		}
	}
	return commit, err
}
