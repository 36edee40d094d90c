package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// cancelPatience bounds the wait for the fleet to end a cancelled job.
const cancelPatience = 15 * time.Second

// Job implements [plan.Steps]. A job's id is on record before it starts, so a
// later run asks for that job's result instead of starting another.
func (a *attempt) Job(ctx context.Context, name string, job proto.Job) (*proto.Result, error) {
	s, job := a.rec.Steps[name], a.complete(job)
	if s.Result != "" {
		var result proto.Result
		data, err := os.ReadFile(s.Result)
		if err = cmp.Or(err, json.Unmarshal(data, &result)); err != nil {
			return nil, fmt.Errorf("read a step's result: %w", err)
		}
		a.gather(&result)
		return &result, nil
	}

	var result *proto.Result
	var err error
	if s.open() {
		if result, err = a.rejoin(ctx, s, job); err != nil {
			return nil, err
		}
	}
	if result == nil || result.Status == proto.StatusCancelled || result.Reason == proto.ReasonWorkerLost {
		if result != nil {
			a.rec.Usage = a.rec.Usage.Add(result.Usage)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		s = step{JobID: jobfile.NewID(), OnFleet: a.Fleet != nil}
		if err := a.saveStep(name, s); err != nil {
			return nil, err
		}
		if result, err = a.start(ctx, s, job); err != nil {
			return nil, err
		}
	}
	if result.Status == proto.StatusCancelled && ctx.Err() != nil {
		return nil, cmp.Or(a.saveStep(name, step{}), context.Cause(ctx))
	}
	plan.DropLines(result)
	if s.Result, err = a.keep(context.WithoutCancel(ctx), name, s, result); err != nil {
		return nil, err
	}
	a.gather(result)
	return result, a.saveStep(name, s)
}

// Check implements [plan.Steps].
func (a *attempt) Check(ctx context.Context, name string, check proto.Check, patches ...string) (proto.CheckRun, error) {
	if earlier := a.rec.Steps[name].Check; earlier != nil {
		return *earlier, nil
	}
	a.say("%s: %s", name, check.Command)
	own := a.task.Job
	data, err := json.Marshal(a.complete(proto.Job{
		Prompt: name, Edits: proto.EditsNone, DefinitionOfDone: &check, BasePatches: patches,
		Setup: own.Setup, Network: own.Network, Hidden: own.Hidden, TimeoutSeconds: own.TimeoutSeconds,
	}))
	if err != nil {
		return proto.CheckRun{}, err
	}
	result := a.Runner.Check(ctx, runner.Request{Job: data, Files: a.private()})
	if ctx.Err() != nil {
		return proto.CheckRun{}, context.Cause(ctx)
	}
	plan.DropLines(result)
	outcome := cmp.Or(result.Baseline, &proto.CheckRun{ExitCode: -1, OutputTail: result.Error})
	return *outcome, a.saveStep(name, step{Check: outcome})
}

func (a *attempt) saveStep(name string, s step) error {
	a.rec.Steps[name] = s
	return a.save(a.rec)
}

// complete gives a job what it takes from its task and from the tasks before it.
func (a *attempt) complete(job proto.Job) proto.Job {
	t := a.task
	job.TaskID, job.Title = t.ID, cmp.Or(job.Title, t.Title)
	job.Cwd, job.Repo, job.Branch = a.base.cwd, a.base.repo, a.base.branch
	if job.Repo != "" {
		job.Cwd = ""
	}
	env := variables(a.plan, t)
	for name, value := range job.Env {
		if own, declared := t.Job.Env[name]; !declared || own != value {
			env[name] = value
		}
	}
	job.Env, job.BasePatches = env, text.Unique(slices.Concat(a.base.patches, job.BasePatches))
	return job
}

// files lists the plan's own.
func (r *run) files() []string { return append([]string{r.plan.Path}, r.plan.Files...) }

// private lists what no job may see, since it holds blind tests.
func (a *attempt) private() []string {
	files := a.files()
	followUps, _ := os.ReadDir(a.runDir)
	for _, entry := range followUps {
		if strings.HasPrefix(entry.Name(), a.stem+".followup-") {
			files = append(files, filepath.Join(a.runDir, entry.Name()))
		}
	}
	return append(files, a.dir)
}

// rejoin returns the result of a job that an earlier run left open.
func (a *attempt) rejoin(ctx context.Context, s step, job proto.Job) (*proto.Result, error) {
	if s.OnFleet { // it may not have been queued, and a fleet runs no id twice
		return a.start(ctx, s, job)
	}
	if result, ended := a.Runner.Finished(s.JobID); ended {
		return result, nil
	}
	return a.start(ctx, s, job) // which takes up its journal, if it has one
}

func (a *attempt) start(ctx context.Context, s step, job proto.Job) (*proto.Result, error) {
	job.JobID = s.JobID
	data, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	events := func(e proto.Event) {
		if e.Stage != proto.StageDone {
			a.tell(Update{Task: a.task.ID, Status: Running, Message: e.Message, Round: a.rec.Rounds + e.Round, Usage: a.rec.Usage.Add(e.Usage)})
		}
	}
	if !s.OnFleet {
		return a.Runner.Run(ctx, runner.Request{Job: data, Files: a.private(), Events: events})
	}
	if data, err = contract.Portable(ctx, data, a.files()); err != nil {
		return nil, err
	}
	if _, err = a.Fleet.Job(ctx, s.JobID); errors.Is(err, fleet.ErrUnknownJob) {
		_, err = a.Fleet.Submit(ctx, a.Queue, data)
	}
	var result *proto.Result
	if err == nil {
		a.say("queued as job %s", s.JobID)
		result, err = a.Fleet.Wait(ctx, s.JobID, events)
	}
	if result == nil && ctx.Err() != nil {
		return a.cancel(ctx, s.JobID)
	}
	return result, err
}

// cancel ends a job on the fleet, which may pass all the same.
func (r *run) cancel(ctx context.Context, jobID string) (*proto.Result, error) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelPatience)
	defer stop()
	if _, err := r.Fleet.Job(ctx, jobID); err != nil {
		return nil, err
	}
	if err := r.Fleet.Cancel(ctx, jobID); err != nil {
		return nil, err
	}
	return r.Fleet.Wait(ctx, jobID, nil)
}

// settleAbandoned cancels the fleet's jobs for tasks that have been edited or
// removed since, so that none lands beside its successor.
func (r *run) settleAbandoned(ctx context.Context) error {
	for id, rec := range r.all() {
		t := r.graph.Task(id)
		for name, s := range rec.Steps {
			if !s.open() || !s.OnFleet {
				continue
			}
			if r.Fleet == nil {
				return fmt.Errorf("task %s was left as job %s on the fleet, where it may still land; resume with --nats or --fleet", id, s.JobID)
			}
			if len(r.plan.Tasks) == 0 || !r.Restart && t != nil && r.digest(t) == rec.Digest {
				continue
			}
			if _, err := r.cancel(ctx, s.JobID); err != nil && !errors.Is(err, fleet.ErrUnknownJob) {
				return fmt.Errorf("end job %s, which task %s left on the fleet: %w; start a worker, and run the plan again", s.JobID, id, err)
			}
			rec.Steps = maps.Clone(rec.Steps)
			delete(rec.Steps, name)
			if err := r.save(rec); err != nil {
				return err
			}
		}
	}
	return nil
}

// keep copies a job's artifacts into the run directory, and points the result at
// the copies. Blind tests' logs stay where they are. It returns the result's file.
func (a *attempt) keep(ctx context.Context, name string, s step, result *proto.Result) (string, error) {
	dir, resultName := filepath.Join(a.rec.Artifacts, name), a.task.ID+".result.json"
	for file, path := range result.Artifacts {
		if file == resultName || strings.HasSuffix(file, ".log") || filepath.Base(file) != file {
			continue
		}
		var data []byte
		var err error
		if s.OnFleet {
			data, err = a.Fleet.Artifact(ctx, s.JobID, file)
		} else {
			data, err = os.ReadFile(path)
		}
		if err == nil {
			err = writeFile(filepath.Join(dir, file), data)
		}
		switch {
		case err == nil:
			if result.Artifacts[file] = filepath.Join(dir, file); path == result.PatchArtifact {
				result.PatchArtifact = result.Artifacts[file]
			}
		case path == result.PatchArtifact && result.Status == proto.StatusPass && !result.ApplyToSource:
			result.Status, result.Reason, result.Error = proto.StatusError, proto.ReasonInternal, fmt.Sprintf("The job passed, but its patch is lost: %v.", err)
		}
	}
	return filepath.Join(dir, resultName), writeJSON(filepath.Join(dir, resultName), result)
}

// gather adds a job's result to the task's evidence.
func (a *attempt) gather(result *proto.Result) {
	e := &a.rec.Evidence
	e.Jobs, e.Rounds, e.Usage = append(e.Jobs, result.JobID), e.Rounds+result.Rounds, e.Usage.Add(result.Usage)
	e.Reason, e.Correction = string(result.Reason), result.CourseCorrection
	if result.BlindTests.Total > 0 {
		e.BlindTests = &result.BlindTests
	}
	a.warn(result.Warnings...)
	if result.Status != proto.StatusPass {
		return
	}
	e.ChangedPaths = text.Unique(slices.Concat(e.ChangedPaths, result.ChangedPaths))
	if result.SourceCommit != "" && !result.SourceRollbackApplied {
		e.Commits, e.Branch = append(e.Commits, result.SourceCommit), result.Branch
		for _, patch := range a.base.patches {
			a.rec.Carried = append(slices.Clip(a.rec.Carried), statedir.Key(patch))
		}
		a.base.patches = nil
	}
}
