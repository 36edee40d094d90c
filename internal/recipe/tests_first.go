package recipe

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Red is a task of a list that writes tests before their code. They land although
// they fail, or do not even load, and the guards of later tasks hold those to them.
// Its job makes a patch, which lands only if it holds tests alone and breaks nothing.
type Red struct {
	Guard
	// MayPass says that a test which is green at once is no fault.
	MayPass bool `json:"may_pass,omitempty"`
}

// Name is the recipe's name in YAML.
func (*Red) Name() string { return "red" }

// WritesTests implements [plan.TestWriter].
func (*Red) WritesTests() {}

// job is judged by the task's own Verify, if it has one.
func (r *Red) job(t *plan.Task) proto.Job {
	job := t.Job
	if r.Gate != nil {
		job.DefinitionOfDone = cmp.Or(job.DefinitionOfDone, watching(*r.Gate))
	}
	job.RegressionCheck = &proto.RegressionCheck{Off: true}
	return job
}

// Explain says what the tests must pass.
func (r *Red) Explain(t *plan.Task) []string {
	unlocked := Guard{Gate: r.Gate, GreenAt: r.GreenAt} // it may add to the tests of earlier red tasks
	return append([]string{explainEdits(t), "RED: only tests may be written, and they are then locked"}, unlocked.explain(t.Job)...)
}

// Validate checks the job that the recipe would run.
func (r *Red) Validate(t *plan.Task, host plan.Host) []plan.Finding {
	findings := t.Refusals(r.job(t), host)
	if r.Gate != nil && r.GreenAt == "" && !t.Done {
		findings = append(findings, t.Warnf("add the task that makes them pass", "no later task turns its tests green, so it fails unless the gate passes with them"))
	}
	return findings
}

// Run throws away each attempt that falls short, and tells the next why.
func (r *Red) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	run := &redRun{Red: r, task: t, steps: steps, earlier: r.now(ctx, steps).locked}
	for n := 1; n <= maxFixes; n++ {
		name := "job"
		if n > 1 {
			name = fmt.Sprintf("red-%d", n)
		}
		end, err := run.attempt(ctx, name)
		if err != nil {
			return plan.Outcome{}, err
		}
		if end != nil {
			return *end, nil
		}
	}
	return run.last.outcome("its tests could not land in %d attempts", maxFixes), nil
}

// redRun is the attempts of one red task. Its methods return how the task ends, or
// else nil, with last saying why the attempt fell short.
type redRun struct {
	*Red
	task    *plan.Task
	steps   plan.Steps
	earlier []string // the test files of the red tasks before it

	last   setback
	strays []string // the files that earlier attempts should not have written
	judged claims   // by the review of this attempt, if it had one
}

func (r *redRun) attempt(ctx context.Context, name string) (*plan.Outcome, error) {
	r.judged = nil
	job := Without(new(draft).extending(r.job(r.task)), r.strays)
	job.Prompt = render("tests_first", map[string]any{"Task": job.Prompt, "Last": r.last})
	mayBeFulfilled := reviewsNoChange(r.task) && r.last.Why == ""
	if mayBeFulfilled {
		job.Edits = proto.EditsOptional
	}
	written, err := r.steps.Job(ctx, name, job)
	switch {
	case err != nil:
		return nil, err
	case written.Status != proto.StatusPass:
		return new(outcomeOf(written)), nil
	case written.ApplyToSource: // an earlier release began this step, and landed it
		return new(r.passed(written)), nil
	case len(written.ChangedPaths) == 0 && mayBeFulfilled:
		end, objection, err := judgeNoChange(ctx, r.task, r.steps, job, written.Answer)
		r.last = setback{Why: objection}
		return end, err
	case len(written.ChangedPaths) == 0 && r.last.Why != "":
		return nil, nil
	case len(written.ChangedPaths) == 0: // the task is being done again, and its tests are there
		return &plan.Outcome{Passed: true}, nil
	}
	patch, err := os.ReadFile(written.PatchArtifact)
	if err != nil {
		return &plan.Outcome{Why: fmt.Sprintf("its patch cannot be read: %v; check the run directory, and run the plan again", err)}, nil
	}
	if strays := r.straysOf(written.ChangedPaths); len(strays) > 0 {
		r.strays = append(r.strays, strays...)
		r.last = setback{Why: "it wrote files that are not tests: " + text.List(strays)}
		return nil, nil
	}
	if line := weakened(string(patch), r.earlier); line != "" {
		r.last = setback{Why: fmt.Sprintf("it takes from a test that was there (%.200s)", line)}
		return nil, nil
	}
	if r.mayWriteAnywhere() && !slices.ContainsFunc(written.ChangedPaths, isNamedAsTest) {
		if ok, end, err := r.holdsOnlyTests(ctx, name, written); !ok {
			return end, err
		}
	}
	if r.Gate == nil {
		return r.land(ctx, name+"-land", r.job(r.task), written)
	}
	return r.landUnderGate(ctx, name, written)
}

func (r *redRun) testFiles(changed []string) []string {
	tests, _ := testFiles(changed, cmp.Or(r.task.Job.DefinitionOfDone, r.Gate, &proto.Check{}).Command)
	return tests
}

func (r *redRun) mayWriteAnywhere() bool { return slices.Contains(r.task.Job.Allowlist, ".") }

func isNamedAsTest(name string) bool { return isTest(name) || testfile.ByPath(name) }

// straysOf returns the files that a task with no file list wrote beside its tests.
// If no file is named as a test is, the names cannot tell, and it returns none.
func (r *redRun) straysOf(changed []string) []string {
	tests := r.testFiles(changed)
	others := slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return slices.Contains(tests, name) || testfile.ByPath(name) })
	if !r.mayWriteAnywhere() || len(others) == len(changed) {
		return nil
	}
	return others
}

const onlyTests = "the change adds the tests that the task asks for, and none of the code that would make them pass"

// holdsOnlyTests has a review judge a patch whose files are not named as tests are.
func (r *redRun) holdsOnlyTests(ctx context.Context, name string, written *proto.Result) (ok bool, end *plan.Outcome, _ error) {
	job := jobWith(r.task, noCheck)
	job.BasePatches = append(slices.Clip(job.BasePatches), written.PatchArtifact)
	asked := review{Task: r.task.Job.Prompt, Changed: written.ChangedPaths, Claims: claims{{ID: "C1", Text: onlyTests}}}
	judged, end, err := asked.ask(ctx, r.steps, name+"-review", job)
	if err != nil || end != nil {
		return false, end, err
	}
	if judged[0].verdict == Fail {
		r.last = setback{Why: "no file that it wrote is named as a test is, and a review found: " + judged[0].evidence}
		return false, nil, nil
	}
	r.judged = judged
	return true, nil, nil
}

// landUnderGate sees what the gate makes of the tests, and lands them if they break nothing.
func (r *redRun) landUnderGate(ctx context.Context, name string, written *proto.Result) (*plan.Outcome, error) {
	with, err := r.steps.Check(ctx, name+"-gate", *r.Gate, written.PatchArtifact)
	if err != nil {
		return nil, err
	}
	switch {
	case !with.Passed && r.GreenAt == "":
		return &plan.Outcome{Why: "the gate fails with its tests, and no later task would turn them green; add the task that makes them pass", Output: with.OutputTail}, nil
	case r.task.Job.DefinitionOfDone == nil && !r.MayPass && addsNoFailure(written.Baseline, with):
		r.last = setback{"the new tests pass already, or the gate does not run them", with.OutputTail}
		return nil, nil
	}
	job := r.task.Job
	job.RegressionCheck = r.suite(job)
	job.DefinitionOfDone = watching(job.RegressionCheck.Check)
	result, err := r.steps.Job(ctx, name+"-land", landing(job, written.PatchArtifact, written.ChangedPaths))
	if err != nil {
		return nil, err
	}
	end := r.landed(result, written)
	if held := result.RegressionCheck; end == nil && held != nil && !held.Passed && onlyHides(with, held.Broken) {
		end, err = r.land(ctx, name+"-land-unjudged", r.job(r.task), written)
		if end != nil {
			end.Notes = append(end.Notes, "With its tests the gate cannot show whether the others still pass; task "+r.GreenAt+" will.")
		}
	}
	if end != nil && end.Passed && with.Passed {
		end.Notes = append(end.Notes, "The gate passes with its tests, so they were never seen to fail there.")
	}
	return end, err
}

func (r *redRun) land(ctx context.Context, name string, job proto.Job, written *proto.Result) (*plan.Outcome, error) {
	result, err := r.steps.Job(ctx, name, landing(job, written.PatchArtifact, written.ChangedPaths))
	if err != nil {
		return nil, err
	}
	return r.landed(result, written), nil
}

// landed reads the result of a landing. A task beside this one may have moved the branch since the patch was made.
func (r *redRun) landed(result, written *proto.Result) *plan.Outcome {
	held, c := result.RegressionCheck, result.CourseCorrection
	refusedPatch := c != nil && slices.ContainsFunc(c.Errors, func(e proto.FieldError) bool { return e.Field == "patch" })
	switch {
	case result.Status == proto.StatusPass:
		return new(r.passed(written))
	case held != nil && !held.Passed:
		r.last = setback{Why: "it breaks what passed before: " + cmp.Or(text.List(held.Broken), r.Gate.Command)}
	case refusedPatch, result.Reason == proto.ReasonConflict, result.Reason == proto.ReasonBudgetExhausted:
		r.last = setback{Why: "it no longer applied or passed, since the branch had moved"}
	default:
		return new(stopped(result, "its landing"))
	}
	return nil
}

func (r *redRun) passed(written *proto.Result) plan.Outcome {
	patch, _ := os.ReadFile(written.PatchArtifact) // without it, no file is known to be deleted
	gone := deletedBy(string(patch), written.ChangedPaths)
	tests := slices.DeleteFunc(r.testFiles(written.ChangedPaths), func(name string) bool { return slices.Contains(gone, name) })
	outcome := plan.Outcome{Passed: true, ModelJudged: r.judged.summaries(), Facts: map[string]string{factLocked: strings.Join(tests, "\n")}}
	if len(tests) == 0 {
		outcome.Notes = []string{"No file that it wrote is named as a test file is, so none could be locked."}
	}
	return outcome
}

// addsNoFailure reports whether the gate is seen to be no redder with a patch than before.
func addsNoFailure(before *proto.CheckRun, with proto.CheckRun) bool {
	if with.Passed || before == nil || len(with.FailingTests) == 0 || loadError(with) != "" {
		return with.Passed
	}
	return !slices.ContainsFunc(with.FailingTests, func(test string) bool { return !slices.Contains(before.FailingTests, test) })
}

// onlyHides reports whether the new tests only keep the gate from showing the others,
// as one that does not compile does with its package. broken is what the regression check missed.
func onlyHides(with proto.CheckRun, broken []string) bool {
	if len(with.FailingTests) == 0 {
		return !with.Passed
	}
	// A file or package that does not load fails under a name which starts those of its tests.
	hides := func(failing, test string) bool {
		unit, _, _ := strings.Cut(failing, " ")
		return strings.HasPrefix(test, unit) && !slices.Contains(with.FailingTests, test)
	}
	isExplained := func(name string) bool {
		return slices.ContainsFunc(with.FailingTests, func(failing string) bool { return hides(failing, name) }) ||
			slices.ContainsFunc(broken, func(test string) bool { return hides(name, test) && slices.Contains(with.FailingTests, name) })
	}
	return loadError(with) != "" && !slices.ContainsFunc(broken, func(name string) bool { return !isExplained(name) })
}
