package execute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/proto"
)

// Tests that were written for a task are kept from one try to the next. Otherwise each rerun
// and replan would draw new ones, until it drew some that a wrong change passes.

// withTests returns a job with the tests that its task lacks, or else how the task ends.
func (tr *taskRunner) withTests(ctx context.Context, job proto.Job) (proto.Job, *plan.Outcome, error) {
	visible, blind := tr.task.LacksTests()
	_, hadTests := tr.record.Tests[drafting.TestsStep]
	isOnBranch := tr.earlierWork >= edited
	if isOnBranch && !hadTests && hasCheckWithoutTests(tr.task) { // no new test could fail now
		visible = false
	}
	if tr.record.WithoutTests {
		visible, blind = visible && hadTests, false
	}
	if !tr.task.WriteTests || !visible && !blind {
		return job, nil, nil
	}
	o := drafting.Options{Scope: drafting.ScopeIn(ctx, tr.base.cwd, job.Allowlist), NoVisibleTests: !visible, NoBlindTests: !blind}
	draft, err := drafting.Write(ctx, testSteps{tr}, job, o)
	if err != nil {
		return job, nil, err
	}
	if stopped := draft.Stopped; stopped != nil {
		if stopped.Status == proto.StatusFail {
			tr.record.Reason, tr.record.Correction = reasonNoTests, nil
		}
		return job, &plan.Outcome{Why: fmt.Sprintf("the %s role ended with %s: %s", stopped.Role, stopped.Reason, stopped.Error)}, nil
	}
	job = draft.Job
	if draft.Tests != nil {
		tr.record.WrittenCheck, tr.writtenTests = job.DefinitionOfDone, draft.Tests.ChangedPaths
	}
	job.Drafting = nil // the task's record has what those jobs spent and noticed
	if isOnBranch && hadTests {
		job.NewTests = ""
	}
	return tr.withinBudget(job), nil, nil
}

// mayGoOnWithoutTests reports whether a task has failed for want of tests, and something else would judge it.
func mayGoOnWithoutTests(t *plan.Task, rec record) bool {
	_, hasVisible := rec.Tests[drafting.TestsStep]
	return rec.Reason == reasonNoTests && (hasVisible || hasCheckWithoutTests(t))
}

func (r *run) withoutTestsRequest(t *plan.Task, rec record) request {
	rec.WithoutTests = true
	return request{
		question: Question{
			Question: fmt.Sprintf("Not all tests could be written for task %s. May it run with the checks that it has?", t.ID), Context: rec.Why, Choices: choicesFor(t),
		},
		effect: "it will run with the checks that it has, until it is edited or retried",
		grant:  func() error { return r.progress.save(rec) },
	}
}

// hasCheckWithoutTests reports whether something would judge a task if no tests were written for it.
func hasCheckWithoutTests(t *plan.Task) bool {
	bare := *t
	bare.WriteTests = false
	bare.Job.AllowNoBlindTests = true
	if bare.Recipe != nil {
		return !slices.ContainsFunc(bare.Recipe.Validate(&bare, plan.Host{}), func(f plan.Finding) bool { return !f.Warning })
	}
	return bare.Job.DefinitionOfDone != nil
}

// withinBudget leaves a job what the task's earlier steps have not spent of its budget.
func (tr *taskRunner) withinBudget(job proto.Job) proto.Job {
	const leastCost = 1e-9 // since 0 means no limit
	limits, spent := tr.task.Job, tr.record.Usage
	if limits.MaxTokens > 0 {
		job.MaxTokens = max(limits.MaxTokens-spent.TotalTokens, 1)
	}
	if limits.MaxCostUSD > 0 {
		job.MaxCostUSD = max(limits.MaxCostUSD-spent.CostUSD, leastCost)
	}
	return job
}

// forgetStaleTests lets the next try write new tests, if the branch has moved so that these can judge nothing.
func (rec *record) forgetStaleTests() {
	c := rec.Correction
	if c != nil && (c.Reason == proto.ReasonDoDAlreadyPasses || slices.ContainsFunc(c.Errors, func(e proto.FieldError) bool { return e.Field == "new_tests" })) {
		rec.Tests = nil
	}
}

// testSteps is the [drafting.Steps] of a task.
type testSteps struct{ tr *taskRunner }

// Job returns the result of an earlier try, if its tests can still be read.
func (s testSteps) Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error) {
	tr := s.tr
	if _, inThisTry := tr.record.Steps[name]; !inThisTry {
		if kept := s.kept(ctx, name); kept != nil {
			return kept, nil
		}
	}
	job.Drafting = nil
	job.Prompt = briefed(job.Prompt, s.hints(job.Role))
	result, err := tr.Job(ctx, name, tr.withinBudget(job))
	if err != nil || result.Status != proto.StatusPass {
		return result, err
	}
	tests := map[string]step{}
	maps.Copy(tests, tr.record.Tests)
	tests[name] = tr.record.Steps[name]
	tr.record.Tests = tests
	return result, tr.progress.save(tr.record)
}

func (s testSteps) kept(ctx context.Context, name string) *proto.Result {
	result, err := readResult(s.tr.record.Tests[name].Result)
	if err != nil {
		return nil
	}
	product := map[string]artifact.Artifact{drafting.TestsStep: artifact.Patch, drafting.BlindTestsStep: artifact.BlindTest}[name]
	if _, err := s.Artifact(ctx, result, product); err != nil {
		s.tr.warn("the tests of an earlier try can no longer be read, so new ones were written")
		return nil
	}
	return result
}

// hints tell a role that writes tests what only the plan knows.
func (s testSteps) hints(role proto.Role) string {
	var hints []string
	if allowed := s.tr.task.Job.Allowlist; len(allowed) > 0 && !slices.Contains(allowed, ".") {
		hints = append(hints, "The change may write only: "+strings.Join(allowed, ", "))
	}
	if role == proto.RoleTests && s.tr.hasSiblings {
		hints = append(hints, "Other tasks get their tests at the same time, so put yours in a new file, named for what it tests.")
	}
	return strings.Join(hints, "\n")
}

// Artifact takes a patch from the run directory. Blind tests never go there.
func (s testSteps) Artifact(ctx context.Context, result *proto.Result, a artifact.Artifact) ([]byte, error) {
	if !a.Secret {
		return os.ReadFile(result.PatchArtifact)
	}
	blind := s.tr.record.Tests[drafting.BlindTestsStep]
	if blind.OnFleet && s.tr.jobs.fleet == nil {
		return nil, fmt.Errorf("job %s ran on the fleet", blind.JobID)
	}
	return s.tr.jobs.side(blind).Artifact(ctx, cmp.Or(blind.JobID, result.JobID), a.FileName(result.TaskID))
}

// hasSiblings reports whether tests are written for another task that does not see t's, nor t its.
func (r *run) hasSiblings(t *plan.Task) bool {
	return t.WriteTests && slices.ContainsFunc(r.graph.Order, func(other *plan.Task) bool {
		return other != t && other.WriteTests && !r.graph.Follows(t, other) && !r.graph.Follows(other, t)
	})
}
