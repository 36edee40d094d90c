package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// mostBaselines bounds the checks of one review, which run one after another.
const mostBaselines = 50

// checkBaselines does what `code-runner check` does, for each task whose base is there already.
func (r *reviewer) checkBaselines(ctx context.Context, mayRun bool) error {
	changing := r.graph.SetOf(r.open...).And(r.graph.Where(mayChangeFiles))
	first := slices.DeleteFunc(slices.Clone(r.open), func(t *plan.Task) bool { return !r.canBeTried(ctx, t, changing) })
	if len(first) == 0 {
		return nil
	}
	r.applies(Baseline)
	untried := func(t *plan.Task, suggestion, why string) {
		r.add(Baseline, Warn, t, t.Line, suggestion, "its check was not tried, nor that of any later task, since %s", why)
	}
	switch {
	case !mayRun:
		untried(first[0], "run `code-runner plan review`", "no command could run")
		return nil
	case r.config.Sandbox.Mode == config.ModeNone:
		untried(first[0], "review it on a host that has one", "there is no sandbox, and a review runs nothing on the host")
		return nil
	case len(first) > mostBaselines:
		untried(first[mostBaselines], "review the plan again once some tasks have passed", "a review tries only so many")
		first = first[:mostBaselines]
	}
	for _, t := range first {
		result, err := r.rehearsal.Check(ctx, t, firstJob(t))
		if err != nil {
			return err
		}
		r.judgeBaseline(t, result)
	}
	return nil
}

// canBeTried reports whether a task is a job that nothing is known to refuse, and no task before it is still to change files.
func (r *reviewer) canBeTried(ctx context.Context, t *plan.Task, changing plan.Set) bool {
	_, unchecked := t.Recipe.(*recipe.Unchecked)
	isRefused := slices.ContainsFunc(r.byTask[t.ID], func(f Finding) bool {
		return f.Grade == Fail && slices.Contains([]Check{Valid, ReadContext, CanFail, Dependencies}, f.Check)
	})
	folder := r.rehearsal.Folder(t)
	hasNoRepository := folder != "" && folder == r.rehearsal.Root() && r.treeAt(ctx, folder, "") == nil // which has its own finding
	return !t.Runner.OnHost() && !unchecked && !isRefused && !hasNoRepository && r.graph.Before(t).And(changing).IsEmpty()
}

func mayChangeFiles(t *plan.Task) bool { return edits(t) || t.Command != "" || t.Skill != "" }

func onlyReproduces(t *plan.Task) bool {
	_, reproduces := t.Recipe.(*recipe.Reproduce)
	return reproduces
}

// firstJob gives a stand-in to a task that only a gate checks, so that the rest of it is tried.
func firstJob(t *plan.Task) proto.Job {
	job := t.FirstJob()
	if job.DefinitionOfDone == nil {
		job.DefinitionOfDone, job.Baseline = &proto.Check{Command: "true"}, proto.BaselineAny
	}
	return job
}

// judgeBaseline passes over what concerns a model, which is a check of its own.
func (r *reviewer) judgeBaseline(t *plan.Task, result *proto.Result) {
	if result.Status != proto.StatusPass && result.Status != proto.StatusPreflightFail {
		r.add(Baseline, Warn, t, t.Line, "run `code-runner doctor`", "its check could not be tried: %s", result.Error)
		return
	}
	for _, e := range cmp.Or(result.CourseCorrection, &proto.CourseCorrection{}).Errors {
		if e.Field != "backend" && !strings.HasPrefix(e.Field, "escalation_chain") {
			r.add(Baseline, Fail, t, t.FieldLine(e.Field), cmp.Or(e.Fix, "mend "+e.Field), "it fails `check`: %s: %s", e.Field, e.Error)
		}
	}
	if run := result.Baseline; onlyReproduces(t) && run != nil && !run.Passed && !r.has(Baseline, t.ID) {
		r.add(Baseline, Fail, t, t.Line, "give a command that shows the bug on the code as it is", "it does not reproduce the bug: %s", text.FitLine(cmp.Or(run.OutputTail, "its check fails"), 300))
	}
}
