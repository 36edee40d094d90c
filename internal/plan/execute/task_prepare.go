package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/recipe/drafting"
	"github.com/coderunner/code-runner/internal/skill"
	"github.com/coderunner/code-runner/proto"
)

// prepare returns a copy of the task whose job has all that is made just before it
// runs: its tests, and the change of its parts. If that fails, it returns how the task ends.
func (tr *taskRunner) prepare(ctx context.Context) (*plan.Task, *plan.Outcome, error) {
	t := *tr.task
	if t.Origin == proto.OriginModel && len(t.Job.Allowlist) > 0 {
		t.Job.NeverWrite = slices.Concat(t.Job.NeverWrite, drafting.ScopeIn(ctx, tr.base.cwd, t.Job.Allowlist).NoAutomation())
	}
	if tr.record.WithoutTests {
		t.Job.AllowNoBlindTests = true
		tr.warn("not all of its tests could be written, and a person let it run without")
	}
	var end *plan.Outcome
	var err error
	t.Job, end, err = tr.withTests(ctx, t.Job)
	if err != nil || end != nil {
		return nil, end, err
	}
	t.Job, end, err = tr.withParts(ctx, t.Job)
	return &t, end, err
}

// withParts runs a job for each part that a revision has given the task. None lands: the task's
// own job starts from their change, and so all of that is held to the task's allowlist and checks.
func (tr *taskRunner) withParts(ctx context.Context, job proto.Job) (proto.Job, *plan.Outcome, error) {
	if tr.record.Reuse != "" { // that patch has their change
		return job, nil, nil
	}
	var patches []string
	for i, part := range tr.task.Parts {
		result, err := tr.Job(ctx, fmt.Sprintf("part-%d", i+1), tr.withinBudget(partJob(job, part, patches)))
		if err != nil {
			return job, nil, err
		}
		if result.Status != proto.StatusPass {
			tr.record.Correction = nil // it is for a job that the plan does not have
			return job, &plan.Outcome{Why: fmt.Sprintf("its part %s (%s) ended with %s: %s", part.ID, part.Title, result.Reason, result.Error)}, nil
		}
		if result.PatchArtifact != "" {
			patches = append(patches, result.PatchArtifact)
		}
	}
	if len(patches) == 0 {
		return job, nil, nil
	}
	joined, err := recipe.JoinPatches(patches)
	job.Patch = joined
	return tr.withinBudget(job), nil, err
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

// addSkills has the task's models told its skills.
func (tr *taskRunner) addSkills(ctx context.Context) error {
	if len(tr.task.Skills) == 0 {
		return nil
	}
	instructions, err := SkillsIn(ctx, tr.base.cwd, tr.skillFolders).Briefing(tr.task.Skills)
	tr.briefing = briefed(tr.briefing, instructions)
	return err
}

// SkillsIn returns the skills of the checkout that dir is in, if any, and of some more folders.
func SkillsIn(ctx context.Context, dir string, more []string) skill.Set {
	root, _ := git.Repo{Dir: dir}.Root(ctx)
	return skill.Discover(root, more)
}
