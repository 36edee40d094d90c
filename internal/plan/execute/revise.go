package execute

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/plan/replan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// mostRevised bounds the tasks that go to the plan role in one replanning.
const mostRevised = 5

// beyondPlanning lists the failures that no other plan would mend, or that a person must see first.
var beyondPlanning = []string{
	reasonBranch, reasonPrecondition, reasonCannotStart, string(proto.ReasonSourceDirty), string(proto.ReasonBudgetExhausted),
	string(proto.ReasonEnvironment), string(proto.ReasonRepoNotAllowed), string(proto.ReasonRepoUnusable), string(proto.ReasonForgeUnusable),
	string(proto.ReasonBackendUnavailable), string(proto.ReasonSandboxUnavailable), string(proto.ReasonSourceUnavailable),
	string(proto.ReasonForgeUnavailable), string(proto.ReasonPushRejected), string(proto.ReasonRevertFailed),
	string(proto.ReasonWorkerLost), string(proto.ReasonInternal), string(proto.ReasonCancelled),
}

// isForPlanner reports whether a failure that no mechanical correction fits should go to the plan role.
func (r *run) isForPlanner(t *plan.Task, e Evidence) bool {
	hasProposal := e.Correction != nil && e.Correction.NeedsApproval && orchestrate.Approve(t, e.Correction) != nil
	return !t.Optional && !r.givenUp[t.ID] && !hasProposal && !slices.Contains(beyondPlanning, e.Reason)
}

// revise asks the plan role about a failed task, and returns the amendment that may be made unasked, or nil.
// One that may not is put on the task's record, as a question. A planner that fails is only a warning.
func (r *run) revise(ctx context.Context, t *plan.Task, c *Closure) (*orchestrate.Amendment, error) {
	result, err := r.askPlanner(ctx, t, c)
	switch {
	case ctx.Err() != nil:
		return nil, nil //nolint:nilerr // the run is stopping, and ends with the closure that it has
	case err != nil:
		r.warnf("task %s was not replanned: %v", t.ID, err)
		return nil, nil
	case result.Status != proto.StatusPass || result.PlanProposal == nil:
		r.warnf("task %s was not replanned, as job %s ended with %s: %s", t.ID, result.JobID, result.Reason, result.Error)
		return nil, nil
	}
	rec := r.progress.record(t.ID)
	rec.PlannerAsks = result.PlanProposal.Questions
	revision, proposed := replan.Read(r.plan, t, *result.PlanProposal)
	amendment := &orchestrate.Amendment{Task: t.ID, Digest: t.Digest(), Reason: proto.Reason(rec.Reason), Revision: &revision}
	report := plan.Validate(orchestrate.Amended(r.plan, []orchestrate.Amendment{*amendment}), HostOf(r.options.Config))
	switch {
	case !proposed:
	case !report.Valid:
		r.warnf("task %s was not replanned, as the proposal makes the plan invalid: %s", t.ID, report.Errors[0])
	case len(revision.Demands(t)) > 0 || len(rec.PlannerAsks) > 0:
		rec.Proposed = amendment
	default:
		return amendment, nil
	}
	return nil, r.progress.save(rec)
}

func (r *run) askPlanner(ctx context.Context, t *plan.Task, c *Closure) (*proto.Result, error) {
	b := r.baseOf(ctx, t)
	tr := r.newTaskRunner(t, &b, r.progress.record(t.ID))
	job := tr.complete(replan.Job(r.plan, t, r.closureFor(ctx, t, c)))
	job.Hidden = r.hiddenAround(ctx, t)
	show := func(e proto.Event) {
		if e.Stage != proto.StageDone {
			r.observer.Update(Update{Task: t.ID, Status: Running, Message: "replanning: " + e.Message, Usage: tr.record.Usage.Add(e.Usage)})
		}
	}
	result, err := tr.jobs.run(ctx, step{JobID: jobfile.NewID(), OnFleet: tr.jobs.fleet != nil}, job, show)
	if err == nil {
		r.planning = r.planning.Add(result.Usage)
	}
	r.observer.Update(Update{Task: t.ID, Status: Failed, Message: tr.record.Why, Round: tr.record.Rounds, Usage: tr.record.Usage})
	return result, err
}

// closureFor is what the planner of one task is told.
func (r *run) closureFor(ctx context.Context, t *plan.Task, c *Closure) replan.Closure {
	e := c.Evidence[t.ID]
	told := replan.Closure{Outcome: string(c.Outcome), Reason: e.Reason, Why: e.Why, Output: text.Excerpt(e.Output, excerptBytes)}
	for _, id := range c.Order {
		told.Tasks = append(told.Tasks, fmt.Sprintf("%s (%s): %s", id, c.Evidence[id].Status, text.FitLine(c.Evidence[id].Title, 200)))
	}
	if e.Correction != nil {
		told.Tried = e.Correction.Evidence.Tried
	}
	switch {
	case correction.MayNameBlindTest(proto.Reason(e.Reason)):
		told.Why, told.Output = "it concerns a test that neither you nor its programmer may see", ""
	case r.mayQuoteSecrets(ctx, t):
		told.Why, told.Output = "what it printed is not shown, as that may quote a hidden test", ""
	}
	return told
}

// mayQuoteSecrets reports whether a task's output may. The plan may have been edited since that was written.
func (r *run) mayQuoteSecrets(ctx context.Context, t *plan.Task) bool {
	return r.progress.record(t.ID).NearSecrets || r.isNearSecrets(ctx, t)
}

// isNearSecrets reports whether a task runs a command on the host that could come upon a hidden file, or upon the plan's blind tests.
func (r *run) isNearSecrets(ctx context.Context, t *plan.Task) bool {
	if len(t.OnHost()) == 0 {
		return false
	}
	planIsThere := slices.ContainsFunc(r.plan.AllFiles(), func(file string) bool { return hostpath.Within(file, r.source(ctx, t)) })
	return slices.ContainsFunc(r.plan.Tasks, func(other *plan.Task) bool { return len(other.Job.Hidden) > 0 || planIsThere && other.HasBlindTests() })
}

// hiddenAround returns all that any task hides in t's repository, as patterns from t's folder.
func (r *run) hiddenAround(ctx context.Context, t *plan.Task) (patterns []string) {
	for _, other := range r.plan.Tasks {
		way, err := filepath.Rel(r.cwd(t), r.cwd(other))
		if err != nil || len(other.Job.Hidden) == 0 || r.source(ctx, other) != r.source(ctx, t) {
			continue
		}
		for _, pattern := range other.Job.Hidden {
			switch {
			case strings.HasPrefix(pattern, "!"): // it could bring back what another task hides
			case path.IsAbs(pattern) || way == ".":
				patterns = append(patterns, pattern)
			default:
				patterns = append(patterns, path.Join(allowlist.Literal(way), pattern))
			}
		}
	}
	return text.Unique(patterns)
}

// plannerQuestion words a failure with what the plan role has asked about it.
func plannerQuestion(t *plan.Task, rec record) string {
	question := "Task " + t.ID + " failed."
	if len(rec.PlannerAsks) > 0 {
		question += " The planner asks: " + strings.Join(rec.PlannerAsks, " ")
	}
	return question
}

// revisionRequest shows all that a revision would run on the host, so that is approved with it.
func (r *run) revisionRequest(t *plan.Task, rec record) request {
	revision := *rec.Proposed.Revision
	q := Question{Question: plannerQuestion(t, rec) + " May it be revised by plan_patch?", Context: rec.Why, Choices: choicesFor(t)}
	if demands := revision.Demands(t); len(demands) > 0 {
		q.Question += " That would " + strings.Join(demands, ", and ") + "."
	}
	q.PlanPatch, _ = json.Marshal(revision) // it holds only text
	if revision.Drop {
		return request{question: q, effect: skipEffect, grant: func() error { return r.drop(t) }}
	}
	var keys []string
	for _, revised := range r.plan.Revised(t, revision) {
		if revised.NeedsApproval() && !revised.AskApproval {
			q.OnHost = append(q.OnHost, revised.HostText()...)
			keys = append(keys, r.approvalKey(revised))
		}
	}
	return request{question: q, effect: "it will run as the planner has revised it", grant: func() error {
		err := r.progress.edit(func(h *header) {
			h.Amendments = append(h.Amendments, *rec.Proposed)
			h.Approved = append(h.Approved, keys...)
		})
		if err != nil {
			return err
		}
		rec.Proposed, rec.PlannerAsks = nil, nil
		return r.progress.save(rec)
	}}
}

// forgetAdvice takes the advice and the parts out of a task's revisions. Nobody asked for those, and they may be what is wrong.
func (r *run) forgetAdvice(t *plan.Task) error {
	return r.progress.edit(func(h *header) {
		for _, a := range h.Amendments {
			if a.Task == t.ID && a.Revision != nil {
				a.Revision.Advice, a.Revision.Parts = "", nil
			}
		}
	})
}
