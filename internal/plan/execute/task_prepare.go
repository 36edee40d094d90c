package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/skill"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// prepare returns a copy of the task whose job has all that is made just before it
// runs: its tests, and the change of its parts. If that fails, it returns how the task ends.
func (tr *taskRunner) prepare(ctx context.Context) (*plan.Task, *plan.Outcome, error) {
	t := *tr.task
	if t.Origin == proto.OriginModel && len(t.Job.Allowlist) > 0 {
		scope := drafting.ScopeIn(ctx, tr.base.cwd, t.Job.Allowlist)
		guarded := scope.NoAutomation()
		if t.Job.NotProved { // the tests are then all that checks it
			guarded = scope.NoTestsOrAutomation()
		}
		t.Job.NeverWrite = slices.Concat(t.Job.NeverWrite, guarded)
	}
	if tr.record.WithoutTests {
		t.Job.AllowNoBlindTests = true
		tr.warn("not all of its tests could be written, and a person let it run without")
	}
	job, end, err := tr.withTests(ctx, t.Job)
	if err != nil || end != nil {
		return nil, end, err
	}
	t.Job, err = tr.withParts(ctx, job)
	return &t, nil, err
}

// withParts runs a job for each part that a revision has given the task. None lands: the task's
// own job starts from their change, and so all of that is held to the task's allowlist and checks.
// After a part that fails, the task's own job goes on from what there is.
func (tr *taskRunner) withParts(ctx context.Context, job proto.Job) (_ proto.Job, err error) {
	if len(tr.task.Parts) == 0 || tr.record.Reuse != "" { // a patch that is reused has their change
		return job, nil
	}
	var patches []string
	for i, part := range tr.task.Parts {
		step := recipe.Without(partJob(job, part, patches), tr.writtenTests)
		result, err := tr.Job(ctx, fmt.Sprintf("part-%d", i+1), tr.withinBudget(step))
		if err != nil {
			return job, err
		}
		if result.Status != proto.StatusPass {
			tr.warn(fmt.Sprintf("its part %s (%s) ended with %s, so the task went on without that and any later part", part.ID, part.Title, result.Reason))
			break
		}
		if result.PatchArtifact != "" {
			patches = append(patches, result.PatchArtifact)
		}
	}
	if len(patches) > 0 {
		job.Patch, err = recipe.JoinPatches(patches)
	}
	return tr.withinBudget(job), err
}

func partJob(whole proto.Job, part proto.ProposedTask, patches []string) proto.Job {
	job := whole
	job.Title = part.Title
	job.Prompt = cmp.Or(part.Prompt, part.Title) + "\n\nDo only that. It is one step of this task, whose other steps are not yours:\n\n" + whole.Prompt
	job.DefinitionOfDone = &proto.Check{Command: cmp.Or(part.Check, "true"), Origin: proto.OriginModel}
	job.Baseline, job.Edits, job.NotProved = proto.BaselineAny, proto.EditsOptional, true
	job.BlindTests, job.BlindAttempts, job.NewTests = nil, 0, ""
	job.RegressionCheck, job.Strength = &proto.RegressionCheck{Off: true}, false
	job.ApplyToSource, job.CommitOnSuccess, job.PullRequest = false, nil, nil
	job.BasePatches, job.Patch = patches, ""
	return job
}

// addSkills has the task's models told its skills. Plans have had such a key for other tools, so one that is unknown is only a warning.
func (tr *taskRunner) addSkills(ctx context.Context) {
	if len(tr.task.Skills) == 0 {
		return
	}
	set := skill.In(ctx, tr.base.cwd, tr.skillFolders)
	instructions, unknown := set.Briefing(tr.task.Skills)
	tr.briefing = briefed(tr.briefing, instructions)
	if len(unknown) > 0 {
		tr.warn(fmt.Sprintf("it ran without these skills, which are unknown: %s; %s", text.List(unknown), set.Remedy()))
	}
}
