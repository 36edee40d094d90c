package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/repofile"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Job implements [plan.Steps].
func (tr *taskRunner) Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error) {
	if file := tr.record.Steps[name].Result; file != "" {
		result, err := readResult(file)
		if err != nil {
			return nil, fmt.Errorf("read a step's result: %w", err)
		}
		return result, tr.gather(result)
	}
	result, err := tr.resumeOrStart(ctx, name, tr.complete(tr.forOlderWorkers(ctx, job)))
	if err != nil {
		return nil, err
	}
	if result.Status == proto.StatusCancelled && ctx.Err() != nil {
		return nil, cmp.Or(tr.saveStep(name, step{}), context.Cause(ctx))
	}
	s := tr.record.Steps[name]
	dir := filepath.Join(tr.record.Artifacts, name)
	tr.jobs.copyArtifacts(context.WithoutCancel(ctx), s, result, dir)
	s.Result = filepath.Join(dir, artifact.Result.FileName(tr.task.ID))
	if err := writeJSON(s.Result, result); err != nil {
		return nil, err
	}
	if err := tr.gather(result); err != nil {
		return nil, err
	}
	return result, tr.saveStep(name, s)
}

// onEarlierWork suits a job to a task that is done again while the branch has its
// work. The check may be green then, and the model may find nothing to change.
func (tr *taskRunner) onEarlierWork(job proto.Job) proto.Job {
	if tr.earlierWork < edited || !isRequired(job.Edits) || job.NewTests != "" {
		return job
	}
	if tr.earlierWork == whole || job.Baseline != proto.BaselineAny {
		job.Edits = proto.EditsOptional
	}
	job.Baseline = proto.BaselineAny
	job.Prompt = briefed(job.Prompt, "This task was done before, and a person has asked for it again. Look at what is there, and mend or finish it.")
	return job
}

func isRequired(edits proto.Edits) bool { return edits == "" || edits == proto.EditsRequired }

// forOlderWorkers drops the `regression_check: false` of a step that writes failing tests, where there
// is sure to be no check to turn off. A plan that uses no newer field then still runs on any worker.
func (tr *taskRunner) forOlderWorkers(ctx context.Context, job proto.Job) proto.Job {
	written := tr.task.JobFile != nil && tr.task.JobFile.Has("regression_check")
	if written || job.RegressionCheck == nil || !job.RegressionCheck.Off || tr.base.repo != "" {
		return job
	}
	found, err := git.Repo{Dir: tr.base.cwd}.Run(ctx, "ls-tree", "--full-tree", "--end-of-options", cmp.Or(tr.base.branch, "HEAD"), repofile.Name)
	if err == nil && found == "" {
		job.RegressionCheck = nil
	}
	return job
}

// resumeOrStart puts a job's id on record before the job starts. A later run then
// asks for that job's result, and starts another only if it was cut short.
func (tr *taskRunner) resumeOrStart(ctx context.Context, name string, job proto.Job) (*proto.Result, error) {
	if s := tr.record.Steps[name]; s.open() {
		result, err := tr.runStep(ctx, s, job)
		if err != nil || result.Status != proto.StatusCancelled && result.Reason != proto.ReasonWorkerLost {
			return result, err
		}
		tr.record.Usage = tr.record.Usage.Add(result.Usage)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s := step{JobID: jobfile.NewID(), OnFleet: tr.jobs.fleet != nil}
	if err := tr.saveStep(name, s); err != nil {
		return nil, err
	}
	return tr.runStep(ctx, s, job)
}

func (tr *taskRunner) runStep(ctx context.Context, s step, job proto.Job) (*proto.Result, error) {
	if s.OnFleet {
		tr.say("queued as job " + s.JobID)
	}
	return tr.jobs.run(ctx, s, job, tr.show)
}

func readResult(file string) (*proto.Result, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var result proto.Result
	return &result, json.Unmarshal(data, &result)
}

// Check implements [plan.Steps].
func (tr *taskRunner) Check(ctx context.Context, name string, check proto.Check, patches ...string) (proto.CheckRun, error) {
	if earlier := tr.record.Steps[name].Check; earlier != nil {
		return *earlier, nil
	}
	tr.say(name + ": " + check.Command)
	ran, err := tr.runCheck(ctx, name, check, patches...)
	if err != nil {
		return proto.CheckRun{}, err
	}
	return *ran, tr.saveStep(name, step{Check: ran})
}

func (tr *taskRunner) runCheck(ctx context.Context, name string, check proto.Check, patches ...string) (*proto.CheckRun, error) {
	own := tr.task.Job
	return tr.jobs.baseline(ctx, tr.complete(proto.Job{
		Prompt: name, Edits: proto.EditsNone, DefinitionOfDone: &check, BasePatches: patches,
		Format: proto.NoCommand, RegressionCheck: &proto.RegressionCheck{Off: true}, // neither runs, so neither may refuse the check
		Setup: own.Setup, Network: own.Network, Hidden: own.Hidden, TimeoutSeconds: own.TimeoutSeconds,
	}))
}

func (tr *taskRunner) saveStep(name string, s step) error {
	tr.record.Steps[name] = s
	return tr.progress.save(tr.record)
}

// complete gives a job what it takes from its task and from the tasks before it.
func (tr *taskRunner) complete(job proto.Job) proto.Job {
	job.TaskID = tr.task.ID
	job.Title = cmp.Or(job.Title, tr.task.Title)
	job.Prompt = briefed(job.Prompt, tr.briefing)
	if advice := tr.task.Advice; advice != "" && job.Role == "" && job.Edits != proto.EditsNone {
		job.Prompt = briefed(job.Prompt, "An earlier try at this task failed. All of the task still holds, and a planner advises:\n"+advice)
	}
	job.Cwd, job.Repo, job.Branch = tr.base.cwd, tr.base.repo, tr.base.branch
	if job.Repo != "" {
		job.Cwd = ""
	}
	job.BasePatches = text.Unique(slices.Concat(tr.base.patches, job.BasePatches))

	// The task's own variables are expanded. Those that a recipe set stay as they are.
	env := maps.Clone(tr.variables)
	for name, value := range job.Env {
		if own, declared := tr.task.Job.Env[name]; !declared || own != value {
			env[name] = value
		}
	}
	job.Env = env
	return tr.withPullRequest(job)
}

// gather adds a job's result to the task's record. A job that landed took the
// base's patches with it.
func (tr *taskRunner) gather(result *proto.Result) error {
	rec := &tr.record
	rec.Jobs = append(rec.Jobs, result.JobID)
	rec.Rounds += result.Rounds
	rec.Usage = rec.Usage.Add(result.Usage)
	rec.Reason = string(result.Reason)
	rec.Correction = result.CourseCorrection
	if !result.Role.Drafts() {
		rec.ModelWritten, rec.NotProved = result.ModelWritten, result.NotProved
	}
	if result.BlindTests.Total > 0 {
		rec.BlindTests = &result.BlindTests
	}
	for _, warning := range result.Warnings {
		if !tr.isAboutStandIn(warning) {
			tr.warn(warning)
		}
	}
	rec.notePullRequest(result)
	if result.Status != proto.StatusPass {
		return nil
	}
	rec.ChangedPaths = text.Unique(slices.Concat(rec.ChangedPaths, result.ChangedPaths))
	if result.SourceCommit == "" || result.SourceRollbackApplied {
		return nil
	}
	rec.Commits = append(rec.Commits, result.SourceCommit)
	rec.Branch, rec.Tip = result.Branch, ""
	carried := tr.base.patches
	if len(carried) == 0 {
		return nil
	}
	tr.base.patches = nil
	return tr.progress.edit(func(h *header) {
		for _, patch := range carried {
			h.Committed[statedir.Key(patch)] = result.SourceCommit
		}
	})
}

// isAboutStandIn reports whether a warning is of the check that [plan.Task.Contract] gives a task that has none.
func (tr *taskRunner) isAboutStandIn(warning string) bool {
	return tr.task.Recipe == nil && tr.task.Job.DefinitionOfDone == nil && !tr.task.WriteTests && strings.HasPrefix(warning, "the definition of done")
}
