package execute

import (
	"context"
	"encoding/json"
	"os"
	"reflect"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

// Outcome is how a plan ended.
type Outcome string

// The outcomes are a closed set.
const (
	GoalAchieved         Outcome = "goal_achieved"
	PartiallyAchieved    Outcome = "partially_achieved"
	PlanBlocked          Outcome = "blocked"
	WrongPlan            Outcome = "wrong_plan"
	InsufficientEvidence Outcome = "insufficient_evidence"
)

// Action is what a planner should do next.
type Action string

// The actions are a closed set.
const (
	NoAction       Action = "none"
	CreateFollowUp Action = "create_followup_plan"
	RevisePlan     Action = "revise_existing_plan"
	AskHuman       Action = "ask_human"
)

// Closure is the verdict on a plan. Its lists of ids leave out optional tasks.
type Closure struct {
	SchemaVersion int     `json:"schema_version"`
	Outcome       Outcome `json:"outcome"`
	Action        Action  `json:"recommended_action"`

	Passed     []string            `json:"passed_tasks"`
	Failed     []string            `json:"failed_tasks"`
	Blocked    []string            `json:"blocked_tasks"`
	Unfinished []string            `json:"unfinished_tasks"`
	Evidence   map[string]Evidence `json:"task_evidence"`
	Order      []string            `json:"-"` // every task, as in the file

	Errors   []plan.Problem `json:"errors,omitempty"` // of a wrong plan
	Notes    []string       `json:"notes,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Usage    proto.Usage    `json:"usage"`

	Plan   string `json:"plan"`
	RunDir string `json:"run_dir"`
	Products
}

// Products are the files that a run leaves beside its evidence.
type Products struct {
	CombinedPatch string   `json:"combined_patch,omitempty"` // the first of Patches
	Patches       []Patch  `json:"combined_patches,omitempty"`
	Replans       []string `json:"replans,omitempty"` // the follow-up plans that were run
	FollowUp      string   `json:"followup_plan,omitempty"`
	Interview     string   `json:"interview_request,omitempty"`
}

// Patch is all that passed and has not landed in one repository.
type Patch struct {
	Source string `json:"source"`
	Path   string `json:"path"`
}

// assess decides the closure from the records alone.
func (r *run) assess(ctx context.Context, report *plan.Report) *Closure {
	c := &Closure{
		SchemaVersion: formatVersion, Plan: r.plan.Path, RunDir: r.runDir, Errors: report.Errors, Notes: r.plan.Notes, Warnings: r.warnings,
		Passed: []string{}, Failed: []string{}, Blocked: []string{}, Unfinished: []string{}, Evidence: map[string]Evidence{},
	}
	lists := map[Status]*[]string{Passed: &c.Passed, Failed: &c.Failed, Blocked: &c.Blocked, Pending: &c.Unfinished, Running: &c.Unfinished}
	for _, t := range r.plan.Tasks {
		if r.graph.Task(t.ID) != t {
			continue
		}
		e := r.standing(ctx, t)
		e.Title, e.Runner, e.Optional = t.Title, t.Runner, t.Optional
		if e.Earlier = r.Runner != nil && e.Status == Passed && !r.ran[t.ID]; !e.Earlier {
			c.Usage = c.Usage.Add(e.Usage)
		}
		if correction := report.Corrections[t.ID]; correction != nil {
			e.Correction = correction
		}
		c.Evidence[t.ID], c.Order = e, append(c.Order, t.ID)
		if list := lists[e.Status]; list != nil && !t.Optional {
			*list = append(*list, t.ID)
		}
	}
	c.Outcome, c.Action = c.decide(report.Valid)
	return c
}

func (c *Closure) decide(valid bool) (Outcome, Action) {
	progress := len(c.Passed) > 0
	switch {
	case !valid:
		return WrongPlan, RevisePlan
	case len(c.Unfinished) > 0:
		return InsufficientEvidence, AskHuman
	case len(c.Failed) > 0 && progress:
		return PartiallyAchieved, CreateFollowUp
	case len(c.Failed) > 0:
		return PlanBlocked, AskHuman
	case len(c.Blocked) > 0 && progress:
		return PartiallyAchieved, RevisePlan
	case len(c.Blocked) > 0:
		return PlanBlocked, RevisePlan
	}
	return GoalAchieved, NoAction
}

// conclude writes the closure, and the files that it names.
func (r *run) conclude(ctx context.Context, report *plan.Report, replans []string) (c *Closure, err error) {
	c = r.assess(ctx, report)
	c.Replans = replans
	if report.Valid {
		r.combine(ctx, c)
		r.noteUndone(ctx, c)
	}
	if c.Action == CreateFollowUp {
		if c.FollowUp, err = r.writeFollowUp(r.remainder(ctx)); err != nil {
			return nil, err
		}
	}
	if c.Interview, err = r.writeInterview(c); err != nil {
		return nil, err
	}
	return c, writeJSON(r.product("closure.json"), c)
}

// noteUndone warns of skipped tasks whose commits the checkout has lost. They do
// not run again unasked, since a rebase or a squash looks the same as a reset.
func (r *run) noteUndone(ctx context.Context, c *Closure) {
	var undone []string
	for _, t := range r.plan.Tasks {
		e, tip := c.Evidence[t.ID], "HEAD"
		if !e.Earlier || len(e.Commits) == 0 || r.repo(t) != "" {
			continue
		}
		if t.Job.TargetBranch != "" || r.baseOf(ctx, t).branch != "" {
			tip = "refs/heads/" + e.Branch
		}
		if _, err := (git.Repo{Dir: r.cwd(t)}).Run(ctx, "merge-base", "--is-ancestor", e.Commits[len(e.Commits)-1], tip); err != nil {
			undone = append(undone, t.ID)
		}
	}
	if len(undone) > 0 {
		c.Warnings = append(c.Warnings, "the branch no longer has the commits of these tasks, which were skipped as passed: "+
			text.List(undone)+"; if their work was undone, untick any boxes of theirs and run the plan with --restart")
	}
}

// recall adds the last run's products to a closure, if that run ended in the same way.
func (r *run) recall(c *Closure) {
	var last Closure
	data, err := os.ReadFile(r.product("closure.json"))
	if err == nil && json.Unmarshal(data, &last) == nil && last.Plan == c.Plan &&
		reflect.DeepEqual([]any{last.Outcome, last.Passed, last.Failed}, []any{c.Outcome, c.Passed, c.Failed}) {
		c.Products, c.Warnings = last.Products, last.Warnings
	}
}
