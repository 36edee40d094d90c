package recipe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Checklist is the gate that checks each criterion of requirements.md: by its
// command if it has one, and else by a review. Its fixes land only once all hold.
type Checklist struct {
	Guard
	// Commands maps a criterion's id to the command that checks it.
	Commands map[string]string `json:"commands,omitempty"`
	// Requirements is the text of requirements.md. If it is empty, the task's folder may have one.
	Requirements string `json:"requirements,omitempty"`
	// OnHost is the task's own Verify, if that needs the host. It runs last.
	OnHost *proto.Check `json:"on_host,omitempty"`
}

// Name is the recipe's name in YAML.
func (*Checklist) Name() string { return "checklist" }

// IsGate implements [plan.Gate].
func (*Checklist) IsGate() {}

// HostChecks implements [plan.HostUser].
func (r *Checklist) HostChecks() []proto.Check {
	if r.OnHost == nil {
		return nil
	}
	return []proto.Check{*r.OnHost}
}

// Explain lists the commands, and says what is left to a model.
func (r *Checklist) Explain(t *plan.Task) []string {
	steps := r.explain(t.Job)
	for _, id := range r.commandIDs() {
		steps = append(steps, "check "+id+": "+r.Commands[id])
	}
	steps = append(steps, "model-judged: each criterion of requirements.md that has no command", fmt.Sprintf("if any fails, up to %d [FIX %s] tasks", maxFixes, t.ID))
	if r.OnHost != nil {
		steps = append(steps, "on the host, last: "+r.OnHost.Command)
	}
	return steps
}

func (r *Checklist) commandIDs() []string { return slices.Sorted(maps.Keys(r.Commands)) }

// fixJob has all the commands in its check. If there is none and no gate, it has no check.
func (r *Checklist) fixJob(t *plan.Task, guard *Guard) proto.Job {
	job := t.Job
	for _, id := range r.commandIDs() {
		job.DefinitionOfDone = new(followedBy(*cmp.Or(job.DefinitionOfDone, &proto.Check{}), r.Commands[id]))
	}
	// What a review objects to stands until something changes, though every command may pass.
	job.Edits, job.Baseline = proto.EditsRequired, proto.BaselineAny
	return guard.bind(job)
}

const noCriteria = "requirements.md lists no criterion, so there is nothing to check"

const giveIDs = "start each criterion with an id, such as AC-1.1 or FR-1"

// Validate checks the job that would mend it, and the requirements if they came with the plan.
func (r *Checklist) Validate(t *plan.Task, host plan.Host) (findings []plan.Finding) {
	if job := r.fixJob(t, &r.Guard); job.DefinitionOfDone != nil {
		findings = t.Refusals(job, host)
	}
	if r.Requirements != "" && len(allCriteria(r.Requirements)) == 0 && !t.Done {
		findings = append(findings, t.Warnf(giveIDs, noCriteria))
	}
	return findings
}

// Run starts with the criteria, so a rerun lands no fix twice.
func (r *Checklist) Run(ctx context.Context, t *plan.Task, steps plan.Steps) (plan.Outcome, error) {
	requirements, err := requirementsOr(r.Requirements, steps.Dir())
	switch {
	case err != nil:
		return plan.Outcome{Blocked: true, Why: err.Error()}, nil //nolint:nilerr // the task is blocked, and the run goes on
	case requirements == "":
		return plan.Outcome{Blocked: true, Why: "there is no requirements.md to check, or it is empty; put one beside the plan, or in " + steps.Dir()}, nil
	case len(allCriteria(requirements)) == 0:
		return plan.Outcome{Blocked: true, Why: noCriteria + "; " + giveIDs}, nil
	}
	run := &checklistRun{Checklist: r, draft: draft{steps: steps}, task: t, guard: r.now(ctx, steps), requirements: requirements}
	failure, err := run.judgeAndMend(ctx)
	if err == nil && failure == nil {
		failure, err = run.checkOnHost(ctx)
	}
	if err != nil {
		return plan.Outcome{}, err
	}
	if failure != nil {
		return failedAs(run.outcome, *failure), nil
	}
	run.outcome.Passed = true
	run.outcome.Facts = map[string]string{factCriteria: digestOf(requirements)}
	return run.outcome, nil
}

// factCriteria identifies the criteria that a checklist has passed.
const factCriteria = "criteria_digest"

// digestOf leaves out all but the criteria, and whether their boxes are ticked.
func digestOf(requirements string) string {
	return statedir.Key(strings.NewReplacer("[x]", "[ ]", "[X]", "[ ]").Replace(fmt.Sprintf("%q", allCriteria(requirements))))
}

// Outdated reports whether the criteria have changed since the pass that has these
// facts. dir is the task's folder. A box that a person ticked is never outdated.
func (r *Checklist) Outdated(dir string, facts map[string]string) bool {
	passed, known := facts[factCriteria]
	requirements, err := requirementsOr(r.Requirements, dir)
	return known && (err != nil || digestOf(requirements) != passed)
}

// checklistRun is one try at a checklist. Its methods return nil, or how the task failed.
type checklistRun struct {
	*Checklist
	draft
	task         *plan.Task
	guard        *Guard
	requirements string
	outcome      plan.Outcome // has the latest verdicts
}

// judgeAndMend judges the criteria, and has what fails mended.
func (r *checklistRun) judgeAndMend(ctx context.Context) (*plan.Outcome, error) {
	unmet, failure, err := r.judge(ctx, 0)
	if err != nil || failure != nil || unmet == nil {
		return failure, err
	}
	job := r.fixJob(r.task, r.guard)
	if job.DefinitionOfDone == nil {
		return new(unmet.outcome("no command could check a fix, so none was tried; name one with --gate")), nil
	}
	for n := 1; n <= maxFixes; n++ {
		name := fmt.Sprintf("fix-%d", n)
		fix := r.extending(job)
		fix.Prompt = fixPrompt(job.Prompt, n, *unmet)
		result, err := r.steps.Job(ctx, name, fix)
		switch {
		case err != nil:
			return nil, err
		case mendable(result):
			continue
		case result.Status != proto.StatusPass:
			return new(unmet.outcome("%s ended with %s, and the checklist still fails", name, result.Reason)), nil
		case len(result.ChangedPaths) == 0:
			continue
		}
		r.keep(result)
		unmet, failure, err = r.judge(ctx, n)
		if err != nil || failure != nil {
			return failure, err
		}
		if unmet == nil {
			labelFix(r.task, &job, n)
			return r.land(ctx, job)
		}
	}
	return new(unmet.outcome("the checklist still fails after %d fix attempts", maxFixes)), nil
}

// judge gives each criterion its verdict on the draft, which holds n fixes. It
// returns what a fix would have to mend, or nil if all is well.
func (r *checklistRun) judge(ctx context.Context, n int) (unmet *setback, failure *plan.Outcome, err error) {
	unmet, err = firstFailure(ctx, r.steps, fmt.Sprintf("check-%d", n), r.checks(), r.patches...)
	if err != nil {
		return nil, nil, err
	}
	entries := r.entries()
	verdicts := map[string]claim{}
	var asked claims
	for i, c := range entries {
		command, given := r.Commands[c.ID]
		if !given {
			asked = append(asked, c)
			continue
		}
		run, err := r.steps.Check(ctx, fmt.Sprintf("criterion-%d-%d", n, i+1), proto.Check{Command: command}, r.patches...)
		if err != nil {
			return nil, nil, err
		}
		c.verdict, c.evidence = Pass, command
		if !run.Passed {
			c.verdict = Fail
			unmet = cmp.Or(unmet, &setback{c.String(), run.OutputTail})
		}
		verdicts[c.ID] = c
	}
	job := r.extending(jobWith(r.task, noCheck))
	judged, failure, err := review{Heading: "Acceptance checklist", Requirements: r.requirements, Claims: asked}.ask(ctx, r.steps, fmt.Sprintf("review-%d", n), job)
	for _, c := range judged {
		verdicts[c.ID] = c
	}
	for i, c := range entries {
		entries[i] = cmp.Or(verdicts[c.ID], c)
	}
	r.note(entries, judged)
	if objections := judged.objections(); len(objections) > 0 {
		unmet = cmp.Or(unmet, &setback{Why: "a review found that " + objections[0].summary()})
		unmet.Output = strings.TrimSpace(unmet.Output + "\n" + objections.inFull())
	}
	return unmet, failure, err
}

// checks are those that must pass beside the criteria.
func (r *checklistRun) checks() []proto.Check {
	checks := r.guard.verdicts(proto.Job{})
	if own := r.task.Job.DefinitionOfDone; own != nil {
		checks = append(checks, *own)
	}
	return checks
}

// entries are the criteria of requirements.md, and any other that the task has a command for.
func (r *checklistRun) entries() (all claims) {
	for _, entry := range allCriteria(r.requirements) {
		all = append(all, claim{ID: entry.ID, Text: entry.Text})
	}
	for _, id := range r.commandIDs() {
		if !slices.ContainsFunc(all, func(c claim) bool { return c.ID == id }) {
			all = append(all, claim{ID: id, Text: "named by the task, and not by requirements.md"})
		}
	}
	return all
}

// note puts the verdicts on all the criteria in the outcome. judged are those that a model gave.
func (r *checklistRun) note(all, judged claims) {
	r.outcome = plan.Outcome{ModelJudged: judged.summaries(), Answer: all.String()}
	for _, c := range all {
		ground := plan.OnModel
		if _, given := r.Commands[c.ID]; given {
			ground = plan.OnCommand
		}
		r.outcome.Criteria = append(r.outcome.Criteria, plan.Criterion{
			ID: c.ID, Text: text.FitLine(c.Text, 500), Passed: c.verdict == Pass, RestsOn: ground, Evidence: c.evidence,
		})
	}
}

func (r *checklistRun) checkOnHost(ctx context.Context) (*plan.Outcome, error) {
	if r.OnHost == nil {
		return nil, nil
	}
	run, err := r.steps.Host(ctx, "verify", *r.OnHost)
	if err != nil || run.Passed {
		return nil, err
	}
	return &plan.Outcome{Why: fmt.Sprintf("its Verify did not pass on the host (exit status %d)", run.ExitCode), Output: run.OutputTail}, nil
}
