package execute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// attempt is one go at a task, which may span several runs. It is the [plan.Steps]
// of a recipe, and takes one step at a time.
type attempt struct {
	*run
	task *plan.Task
	base base
	rec  record

	place     *workspace // made for the first host command
	lifelines lifelines
}

// runTask records how a task ends. After an error it has no end yet.
func (r *run) runTask(ctx context.Context, t *plan.Task) error {
	began := time.Now()
	a := &attempt{run: r, task: t, base: r.baseOf(ctx, t)}
	defer a.close()
	if err := a.begin(); err != nil {
		return err
	}
	outcome, err := a.carryOut(ctx)
	if err != nil {
		return err
	}
	e := &a.rec.Evidence
	switch e.Status = Failed; {
	case outcome.Passed:
		e.Status, e.Reason, e.Correction, a.rec.Reuse = Passed, "", nil, ""
	case outcome.Blocked:
		e.Status = Blocked
	}
	e.Why, e.Output, e.ModelJudged, e.Facts, e.Notes = outcome.Why, outcome.Output, outcome.ModelJudged, outcome.Facts, outcome.Notes
	e.DurationMS, a.rec.Steps = time.Since(began).Milliseconds(), nil
	return r.save(a.rec)
}

// nextRecord is a blank record with what must outlast an attempt.
func (r *run) nextRecord(t *plan.Task) record {
	old := r.record(t.ID)
	next := record{Task: t.ID, Digest: r.digest(t), Attempt: old.Attempt, Carried: old.Carried}
	if old.Digest == next.Digest && t.Recipe == nil && !t.Runner.OnHost() {
		next.Reuse = cmp.Or(old.Patch, old.Reuse)
	}
	return next
}

// begin takes up the attempt that a run left without an end, or else starts one.
// Its steps stand on other patches than before only if one may have landed.
func (a *attempt) begin() error {
	t, old := a.task, a.record(a.task.ID)
	a.rec = a.nextRecord(t)
	if old.Status == Running && old.Digest == a.rec.Digest && (old.Basis == a.base.key || a.lands(t) || t.Recipe != nil) {
		a.rec.Steps = maps.Clone(old.Steps)
	}
	if len(a.rec.Steps) == 0 {
		a.rec.Attempt, a.rec.Steps = a.rec.Attempt+1, map[string]step{}
	}
	a.rec.Basis = a.base.key
	a.rec.Evidence = Evidence{Status: Running, Artifacts: filepath.Join(a.taskDir(t.ID), strconv.Itoa(a.rec.Attempt))}
	a.say("started")
	return a.save(a.rec)
}

func (a *attempt) carryOut(ctx context.Context) (plan.Outcome, error) {
	if len(a.rec.Steps) == 0 { // else they held when the attempt began
		if why := a.unmetPrecondition(ctx); why != "" {
			a.rec.Reason = reasonPrecondition
			return plan.Outcome{Why: why}, context.Cause(ctx)
		}
	}
	switch t := a.task; {
	case t.Recipe != nil:
		return t.Recipe.Run(ctx, t, a)
	case t.Runner.OnHost():
		return a.runOnHost(ctx)
	}
	return a.runContract(ctx)
}

// runContract carries out a task that is one job.
func (a *attempt) runContract(ctx context.Context) (plan.Outcome, error) {
	job := a.task.Contract()
	job.BasePatches = nil // the base has them
	if a.lands(a.task) && !job.ApplyToSource {
		land(&job)
	}
	var result *proto.Result
	var err error
	if a.rec.Reuse != "" {
		again := job
		again.Patch = a.rec.Reuse
		result, err = a.Job(ctx, "reuse", again)
	}
	if err == nil && (result == nil || refusedPatch(result)) {
		result, err = a.Job(ctx, "job", job)
	}
	if err == nil && result.Status == proto.StatusPass && job.ApplyToSource && !result.ApplyToSource && result.PatchArtifact != "" {
		job.Patch = result.PatchArtifact // the job began in a run without --apply
		result, err = a.Job(ctx, "land", job)
	}
	if err != nil {
		return plan.Outcome{}, err
	}
	if result.Answer != "" && a.task.Runner == plan.Scillm {
		a.rec.Answer = result.Answer
		if err := writeFile(filepath.Join(a.rec.Artifacts, a.task.ID+".answer.md"), []byte(result.Answer+"\n")); err != nil {
			return plan.Outcome{}, err
		}
	}
	if a.task.Job.DefinitionOfDone == nil { // the job's is a stand-in
		a.rec.Warnings = slices.DeleteFunc(a.rec.Warnings, func(w string) bool { return strings.HasPrefix(w, "the definition of done") })
	}
	outcome := plan.Outcome{Passed: result.Status == proto.StatusPass, Why: result.Error}
	if outcome.Passed && !result.ApplyToSource {
		a.rec.Patch = result.PatchArtifact
	}
	if c := result.CourseCorrection; c != nil {
		outcome.Output = c.Evidence.Output
		if !c.Retryable {
			a.rec.Reuse = ""
		}
	}
	return outcome, nil
}

// land is what --apply does to a job.
func land(job *proto.Job) {
	job.ApplyToSource, job.CommitOnSuccess, job.RollbackOnFailure, job.AllowNoBlindTests = true, nil, nil, len(job.BlindTests) == 0
}

func refusedPatch(result *proto.Result) bool {
	return result.Status == proto.StatusPreflightFail && result.CourseCorrection != nil &&
		slices.ContainsFunc(result.CourseCorrection.Errors, func(e proto.FieldError) bool { return e.Field == "patch" })
}

// Facts implements [plan.Steps].
func (a *attempt) Facts(taskID string) map[string]string { return maps.Clone(a.record(taskID).Facts) }

// Dir implements [plan.Steps].
func (a *attempt) Dir() string { return a.base.cwd }

func (a *attempt) say(format string, args ...any) {
	a.tell(Update{Task: a.task.ID, Status: Running, Message: fmt.Sprintf(format, args...), Round: a.rec.Rounds, Usage: a.rec.Usage})
}

func (a *attempt) warn(warnings ...string) {
	a.rec.Warnings = text.Unique(slices.Concat(a.rec.Warnings, warnings))
}

// close ends what the task's commands left running, or hands that to the run.
func (a *attempt) close() {
	owner := &a.lifelines
	if a.task.KeepRunning && a.rec.Status == Passed {
		owner = &a.lingering
		owner.add(a.task.ID, a.lifelines.cut)
	}
	if a.place != nil {
		owner.add(a.task.ID, a.place.remove)
	}
	if owner == &a.lifelines {
		owner.cut()
	}
}
