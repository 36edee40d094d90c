package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/deliver"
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
		g.asItIs = mayHoldEarlierChange(job.contract, first)
	default:
		g.note = "Go on from the files as they are, and act on the feedback."
		if retry.Passed {
			g.unwanted = first.Tree()
		}
		e.progress.Warn("the checks are those of the earlier job, so none shows that the feedback was met; the model's closing words may say")
	}
	if g.attempt > 0 { // that attempt is spent, so the model must hear what it was to learn from it
		hints := deliver.BlindNote("An earlier change for this task, now gone,", spec.BlindTests, e.journal.last.Hinted)
		g.note = strings.TrimSpace(g.note + "\n" + hints)
	}
	return g
}

// mayHoldEarlierChange reports whether a retry has nothing to add to its base, since the earlier change is there,
// perhaps as a person has edited it. The baseline may then be green.
func mayHoldEarlierChange(c *contract.Contract, first change.Change) bool {
	return len(c.Earlier) > 0 && first.Empty()
}

// refuseIfUndone refuses a retry whose new tests could not be put on its base, unless the baseline shows them to be there.
func refuseIfUndone(job admission, base change.Base, baseline dod.Verdict) {
	retry := job.contract.Job.Retry
	if retry == nil || job.contract.NewTests == nil || len(retry.Fixed) == 0 || base.Commit != base.Parent && !baseline.Passed {
		return
	}
	isFixed := func(test string) bool {
		return text.HasAny(test, retry.Fixed...)
	}
	if tests := baseline.Tests(); !slices.ContainsFunc(slices.Concat(tests.Passed, tests.Failed), isFixed) {
		job.report.Add(proto.ReasonDoDTooWeak, proto.FieldError{
			Field: "retry_from", Error: "the branch has changed so that the check no longer runs " + text.List(retry.Fixed), Fix: "start afresh with `code-runner do`",
		})
	}
}

func hasFeedback(c *contract.Contract) bool { return c.Job.Retry != nil && c.Job.Retry.Feedback != "" }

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
	patched, err := e.applyFirst(ctx, base, forms)
	objects := e.source.Mirror().Objects
	rejected, isStale := errors.AsType[*mirror.PatchError](err)
	switch {
	case isStale && !mayStartAfresh(job.contract.Job):
		job.report.Add(proto.ReasonInvalidJob, stalePatch(field, rejected))
		return change.Change{}, nil
	case isStale:
		e.progress.Warn("the lines of the earlier change have been edited on the branch since, so this job started from the branch as it is")
		return change.New(objects, base, nil)
	case err != nil:
		return change.Change{}, err
	case patched == base.Commit:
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

// mayStartAfresh reports whether a retry can do without its earlier change. With a check that
// may be green anyway, and no feedback for a model to act on, it would pass with nothing done.
func mayStartAfresh(job proto.Job) bool {
	retry := job.Retry
	return retry != nil && (retry.Feedback != "" || retry.Commit != "" || job.Baseline != proto.BaselineAny)
}

// applyFirst returns a commit of base with the first form of a change that applies, or base itself if there is none.
func (e *execution) applyFirst(ctx context.Context, base change.Base, forms [][]byte) (commit string, err error) {
	commit = base.Commit
	for _, patch := range forms {
		commit, err = e.source.Mirror().Patched(ctx, base.Commit, [][]byte{patch})
		if _, rejected := errors.AsType[*mirror.PatchError](err); !rejected {
			break
		}
	}
	return commit, err
}
