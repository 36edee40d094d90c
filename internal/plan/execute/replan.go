package execute

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// replan makes the mechanical corrections that the last pass, or else validation, calls
// for, and asks the plan role about the other failures. It returns the follow-up plan that holds them, or "" if there is none.
func (r *run) replan(ctx context.Context, report *plan.Report) (path string, err error) {
	var amendments []orchestrate.Amendment
	givenUp := map[string]bool{}
	retry := false
	var forPlanner []*plan.Task
	for _, t := range r.plan.Tasks {
		correction := report.Corrections[t.ID]
		evidence := r.currentEvidence(ctx, t)
		failed := report.Valid && evidence.Status == Failed
		if failed {
			correction = evidence.Correction
		}
		amendment := orchestrate.Amend(t, correction)
		switch {
		case amendment != nil:
			amendments = append(amendments, *amendment)
		case mayPassLater(correction):
			retry = true
		case failed:
			givenUp[t.ID] = true
			if r.isForPlanner(t, evidence) && len(forPlanner) < mostRevised {
				forPlanner = append(forPlanner, t)
			}
		}
	}
	closure := r.assess(ctx, report, r.ran)
	for _, t := range forPlanner {
		revision, err := r.revise(ctx, t, closure)
		if err != nil || ctx.Err() != nil {
			return "", err
		}
		// Two revisions may each add a task of one id.
		if revision != nil && plan.Validate(orchestrate.Amended(r.plan, append(slices.Clip(amendments), *revision)), HostOf(r.options.Config)).Valid {
			amendments = append(amendments, *revision)
			delete(givenUp, t.ID)
		}
	}
	amended := orchestrate.Amended(r.plan, amendments)
	if len(amendments) == 0 && !retry || !plan.Validate(amended, HostOf(r.options.Config)).Valid {
		return "", nil
	}
	r.tried = r.spentByTry(closure)
	r.use(amended)
	r.givenUp = givenUp
	if err := r.progress.edit(func(h *header) { h.Amendments = append(h.Amendments, amendments...) }); err != nil {
		return "", err
	}
	return r.writeFollowUp(r.remainder(ctx))
}

// mayPassLater leaves out source_dirty, which only a person can cure.
func mayPassLater(c *proto.CourseCorrection) bool {
	return c != nil && c.Retryable && c.Reason != proto.ReasonSourceDirty
}

// remainder is a plan of the work that is left, which runs from any folder. Its
// tasks name the patches of those that have passed.
func (r *run) remainder(ctx context.Context) *plan.Plan {
	left := map[*plan.Task]bool{}
	for _, t := range r.graph.Order {
		status := r.currentEvidence(ctx, t).Status
		servesOthers := t.KeepRunning && r.isReliedOn(ctx, t)
		cleansUp := t.Always && slices.ContainsFunc(t.DependsOn, func(id string) bool { return left[r.graph.Task(id)] })
		left[t] = status != Passed && status != Skipped || servesOthers || cleansUp
	}
	// waitsFor maps a task to the nearest ones that are left among those it follows.
	waitsFor := map[*plan.Task][]string{}
	for _, t := range r.graph.Order {
		for parent := range r.graph.Parents(t) {
			if left[parent] {
				waitsFor[t] = append(waitsFor[t], parent.ID)
			} else {
				waitsFor[t] = append(waitsFor[t], waitsFor[parent]...)
			}
		}
		waitsFor[t] = text.Unique(waitsFor[t])
	}

	rest := *r.plan
	rest.Root = r.root
	rest.DerivedFrom = r.plan.AllFiles()
	rest.Preamble.Blockers = nil // none was open, or no task would have run
	rest.Tasks = nil
	for _, t := range r.plan.Tasks {
		if !left[t] {
			continue
		}
		b := r.baseOf(ctx, t)
		next := *t
		next.Done = false
		if next.Job.Prompt != "" {
			next.Job.Prompt = briefed(next.Job.Prompt, r.briefing(t))
		}
		if t.Advice != "" || len(t.Parts) > 0 {
			rest.Notes = append(slices.Clip(rest.Notes), revisionNote(t))
		}
		next.DependsOn = waitsFor[t]
		next.Job.Branch, next.Job.BasePatches = b.branch, b.patches
		if next.Job.Cwd != "" {
			next.Job.Cwd = b.cwd
		}
		if r.mustLand(t) {
			next.Job = landing(next.Job)
		}
		rest.Tasks = append(rest.Tasks, &next)
	}
	return &rest
}

// revisionNote tells a reader of a follow-up plan what its fields cannot hold.
func revisionNote(t *plan.Task) string {
	note := "In the original plan's run, task " + t.ID + " was replanned."
	for _, part := range t.Parts {
		note += " First: " + text.Sentence(part.Title)
	}
	if t.Advice != "" {
		note += " Advice: " + text.FitLine(t.Advice, 1000)
	}
	return note
}

// writeFollowUp takes the next free number, unless the last follow-up says the same.
func (r *run) writeFollowUp(p *plan.Plan) (string, error) {
	data, err := orchestrate.Write(p)
	if err != nil {
		return "", fmt.Errorf("write the follow-up plan: %w", err)
	}
	path := func(n int) string { return r.progress.product(fmt.Sprintf("followup-%d.yaml", n)) }
	var last []byte
	for n := 1; ; n++ {
		found, err := os.ReadFile(path(n))
		switch {
		case err == nil:
			last = found
		case !errors.Is(err, fs.ErrNotExist):
			return "", err
		case bytes.Equal(last, data):
			return path(n - 1), nil
		default:
			return path(n), writeFile(path(n), data)
		}
	}
}
