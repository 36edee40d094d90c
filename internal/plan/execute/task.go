package execute

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/recipe"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// taskRunner carries out one task, a step at a time, and writes its record. It is
// the [plan.Steps] of a recipe. It knows nothing of the graph.
type taskRunner struct {
	task         *plan.Task
	base         *base // shared with host; it loses its patches once they land
	variables    map[string]string
	mustLand     bool // its change is to be a commit, not a patch
	precedesJob  bool // a later task runs a job, which sees only what is committed
	source       string
	briefing     string
	skillFolders []string // of the config
	writtenTests []string // the files of its visible tests, once they are written
	hasSiblings  bool     // other tasks get tests that it does not see
	earlierWork  presence // how much the branch has of what the task did before

	record   record
	progress *progress
	observer Observer
	jobs     jobs
	host     *host
}

// runTask records how a task ends. After an error it has no end yet.
func (r *run) runTask(ctx context.Context, t *plan.Task) error {
	b := r.baseOf(ctx, t)
	tr := r.newTaskRunner(t, &b, r.openRecord(t, b))
	tr.source = r.source(ctx, t)
	tr.record.NearSecrets = r.isNearSecrets(ctx, t)
	if tr.record.Unproposed {
		tr.earlierWork = whole
	}
	tr.record.Repeat = tr.record.Repeat && !r.isOvertaken(t, tr.record)
	if c, local := r.checkoutOf(t); local {
		tr.record.Tip = c.tip(ctx, b.branch)
	}
	err := tr.run(ctx)
	if t.KeepRunning && tr.record.Status == Passed {
		r.lingering.add(tr.host)
	} else {
		tr.host.close()
	}
	return err
}

func (r *run) newTaskRunner(t *plan.Task, b *base, rec record) *taskRunner {
	tr := &taskRunner{
		task: t, base: b, variables: variables(r.plan, t), mustLand: r.mustLand(t), precedesJob: r.precedesJob(t),
		briefing: r.briefing(t), earlierWork: r.earlierWork[t.ID], skillFolders: r.options.Config.Skills, hasSiblings: r.hasSiblings(t),
		record: rec, progress: r.progress, observer: r.observer, jobs: r.jobs(),
	}
	tr.host = &host{
		task: t, base: b, variables: tr.variables, briefing: r.hostBriefing(t, tr.briefing), say: tr.say,
		skillCommand: r.options.Config.SkillCommand, stateDir: r.options.Config.StateDir, runDir: r.progress.runDir,
		scratchDir: filepath.Join(r.progress.taskDir(t.ID), "checkout"), logDir: rec.Artifacts,
	}
	return tr
}

func (r *run) precedesJob(t *plan.Task) bool {
	return slices.ContainsFunc(r.graph.Order, func(later *plan.Task) bool { return !later.Runner.OnHost() && r.graph.Follows(later, t) })
}

// nextRecord is a blank record with what must outlast a try at the task.
func (r *run) nextRecord(t *plan.Task) record {
	old := r.progress.record(t.ID)
	next := record{
		Task: t.ID, Digest: r.digest(t), Try: old.Try, Sequence: old.Sequence,
		Overruled: old.Overruled, Guidance: old.Guidance,
	}
	if old.Digest != next.Digest {
		return next
	}
	next.Prior, next.Moved, next.Repeat = old.work(), old.Moved, old.Repeat
	next.Unproposed = old.Unproposed
	next.Tests, next.WithoutTests = old.Tests, old.WithoutTests
	if t.Recipe == nil && !t.Runner.OnHost() {
		next.Reuse = cmp.Or(old.Patch, old.Reuse)
	}
	return next
}

// openRecord takes up the try that an earlier run left without an end, or else
// starts one. Steps that were taken on another base count only if one may have landed.
func (r *run) openRecord(t *plan.Task, b base) record {
	old, rec := r.progress.record(t.ID), r.nextRecord(t)
	mayHaveLanded := r.mustLand(t) || t.Recipe != nil
	if old.Status == Running && old.Digest == rec.Digest && (old.Basis == b.key || mayHaveLanded) {
		rec.Steps = maps.Clone(old.Steps)
	}
	if len(rec.Steps) == 0 {
		rec.Try++
		rec.Steps = map[string]step{}
	}
	rec.Basis = b.key
	rec.Evidence = Evidence{Status: Running, Artifacts: filepath.Join(r.progress.taskDir(t.ID), strconv.Itoa(rec.Try))}
	return rec
}

func (tr *taskRunner) run(ctx context.Context) error {
	began := time.Now()
	tr.say("started")
	if err := tr.progress.save(tr.record); err != nil {
		return err
	}
	outcome, err := tr.carryOut(ctx)
	if err != nil {
		return err
	}
	rec := &tr.record
	rec.end(outcome, time.Since(began))
	rec.RestsOn = groundsOf(tr.task, outcome)
	if done := tr.task.Job.DefinitionOfDone; done != nil && done.Origin == proto.OriginModel { // no job says so of a gate or a command
		rec.ModelWritten = text.Unique(append([]string{"definition_of_done"}, rec.ModelWritten...))
	}
	if !outcome.Passed {
		return tr.progress.save(*rec)
	}
	if !rec.Repeat {
		rec.Sequence = tr.progress.nextSequence()
	}
	if rec.Patch == "" && tr.earlierWork >= edited { // its pass rests on what it landed before, too
		rec.Commits = slices.Concat(rec.Prior.Commits, rec.Commits)
		rec.Branch = cmp.Or(rec.Branch, rec.Prior.Branch)
		rec.ChangedPaths = text.Unique(slices.Concat(rec.Prior.Paths, rec.ChangedPaths))
	}
	if rec.Moved != nil {
		rec.ChangedPaths = text.Unique(slices.Concat(rec.Moved.Paths, rec.ChangedPaths))
	}
	rec.Repeat = false
	rec.TickOwed = tr.task.HasBox
	return tr.progress.save(*rec)
}

// groundsOf says what an outcome rests on.
func groundsOf(t *plan.Task, outcome plan.Outcome) (grounds []plan.Ground) {
	if outcome.Blocked {
		return nil
	}
	if t.AskApproval {
		grounds = append(grounds, plan.OnPerson)
	}
	hasCheck := t.Job.DefinitionOfDone != nil && !t.Job.NotProved || t.WriteTests
	onCommand := t.Runner.OnHost() && !t.OnlyAsks() || hasCheck || t.Recipe != nil && len(outcome.ModelJudged) == 0
	if onCommand || slices.ContainsFunc(outcome.Criteria, func(c plan.Criterion) bool { return c.RestsOn == plan.OnCommand }) {
		grounds = append(grounds, plan.OnCommand)
	}
	if len(outcome.ModelJudged) > 0 {
		grounds = append(grounds, plan.OnModel)
	}
	return grounds
}

func (tr *taskRunner) carryOut(ctx context.Context) (plan.Outcome, error) {
	if len(tr.record.Steps) == 0 { // else the preconditions held when this try began
		if err := tr.host.checkPreconditions(ctx); err != nil {
			return tr.fail(ctx, reasonPrecondition, err.Error(), "")
		}
	}
	if tr.task.OnlyAsks() { // and it would not have started without an answer
		return plan.Outcome{Passed: true}, nil
	}
	if tr.task.Recipe == nil && tr.task.Runner.OnHost() {
		return tr.runOnHost(ctx)
	}
	tr.addSkills(ctx)
	t, end, err := tr.prepare(ctx)
	switch {
	case err != nil:
		return plan.Outcome{}, err
	case end != nil:
		return *end, nil
	case t.Recipe != nil:
		t.Job = tr.onEarlierWork(t.Job)
		return t.Recipe.Run(ctx, t, tr)
	}
	return tr.runContract(ctx, t.Contract())
}

// fail ends a task for a reason that is not a job's. If the run is stopping, that
// may be the true cause, so the task then has no outcome.
func (tr *taskRunner) fail(ctx context.Context, reason, why, output string) (plan.Outcome, error) {
	tr.record.Reason = reason
	return plan.Outcome{Why: why, Output: output}, context.Cause(ctx)
}

// runContract carries out a task that is one job.
func (tr *taskRunner) runContract(ctx context.Context, job proto.Job) (plan.Outcome, error) {
	result, err := tr.contractResult(ctx, job)
	if err != nil {
		return plan.Outcome{}, err
	}
	rec := &tr.record
	outcome := plan.Outcome{Passed: result.Status == proto.StatusPass, Why: result.Error}
	if result.Answer != "" && (tr.task.Runner == plan.Scillm || tr.task.Job.Edits == proto.EditsNone) {
		outcome.Answer = result.Answer
		if err := writeFile(filepath.Join(rec.Artifacts, tr.task.ID+".answer.md"), []byte(result.Answer+"\n")); err != nil {
			return plan.Outcome{}, err
		}
	}
	if outcome.Passed && tr.task.Review {
		return tr.takeVerdict(ctx, outcome)
	}
	if outcome.Passed && !result.ApplyToSource {
		rec.Patch = result.PatchArtifact
	}
	if c := result.CourseCorrection; c != nil {
		outcome.Output = c.Evidence.Output
		if !c.Retryable {
			rec.Reuse = ""
		}
	}
	return outcome, nil
}

// contractResult runs the task's job, and sees that its change lands if it must.
func (tr *taskRunner) contractResult(ctx context.Context, job proto.Job) (*proto.Result, error) {
	job = tr.onEarlierWork(job)
	job.BasePatches = nil // the base has them
	if tr.task.Review {
		job.Prompt = recipe.ReviewPrompt(job.Prompt, "")
	}
	if tr.mustLand {
		job = landing(job)
	}
	result, err := tr.reuseOrRun(ctx, job)
	if err != nil {
		return nil, err
	}
	// A job that began in a run without --apply gives only a patch.
	if result.Status == proto.StatusPass && job.ApplyToSource && !result.ApplyToSource && result.PatchArtifact != "" {
		job.Patch = result.PatchArtifact
		return tr.Job(ctx, "land", job)
	}
	return result, nil
}

// reuseOrRun starts the job from the patch that passed before, if that still applies.
func (tr *taskRunner) reuseOrRun(ctx context.Context, job proto.Job) (*proto.Result, error) {
	if tr.record.Reuse != "" {
		again := job
		again.Patch = tr.record.Reuse
		result, err := tr.Job(ctx, "reuse", again)
		if err != nil || !refusedPatch(result) {
			return result, err
		}
		// A person may have committed it with edits. A check that was red without the work shows that.
		if job.Baseline != proto.BaselineAny && isRequired(job.Edits) && job.NewTests == "" {
			job.Baseline, job.Edits = proto.BaselineAny, proto.EditsOptional
		}
	}
	return tr.Job(ctx, "job", job)
}

// landing returns a job as --apply changes it.
func landing(job proto.Job) proto.Job {
	if !job.ApplyToSource {
		job.ApplyToSource = true
		job.CommitOnSuccess, job.RollbackOnFailure = nil, nil
		job.AllowNoBlindTests = len(job.BlindTests) == 0
	}
	return job
}

func refusedPatch(result *proto.Result) bool {
	return result.Status == proto.StatusPreflightFail && result.CourseCorrection != nil &&
		slices.ContainsFunc(result.CourseCorrection.Errors, func(e proto.FieldError) bool { return e.Field == "patch" })
}

// Facts implements [plan.Steps].
func (tr *taskRunner) Facts(taskID string) map[string]string {
	return maps.Clone(tr.progress.record(taskID).Facts)
}

// Dir implements [plan.Steps].
func (tr *taskRunner) Dir() string { return tr.base.cwd }

func (tr *taskRunner) say(message string) { tr.show(proto.Event{Message: message}) }

// show tells the observer of an event, with the rounds and spend of the earlier steps added.
func (tr *taskRunner) show(e proto.Event) {
	if e.Stage != proto.StageDone {
		tr.observer.Update(Update{Task: tr.task.ID, Status: Running, Message: e.Message, Round: tr.record.Rounds + e.Round, Usage: tr.record.Usage.Add(e.Usage)})
	}
}

func (tr *taskRunner) warn(warnings ...string) {
	tr.record.Warnings = text.Unique(slices.Concat(tr.record.Warnings, warnings))
}
