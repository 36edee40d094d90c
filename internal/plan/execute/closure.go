package execute

import (
	"context"
	"encoding/json"
	"os"
	"slices"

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

	Errors   []plan.Finding `json:"errors,omitempty"` // of a wrong plan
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

// assess decides the closure from the records. ran holds the tasks that this
// process started, and is nil if it runs none: then no task counts as earlier.
func (r *run) assess(ctx context.Context, report *plan.Report, ran map[string]bool) *Closure {
	c := &Closure{
		SchemaVersion: formatVersion, Plan: r.plan.Path, RunDir: r.progress.runDir, Errors: report.Errors, Notes: r.plan.Notes, Warnings: r.warnings,
		Passed: []string{}, Failed: []string{}, Blocked: []string{}, Unfinished: []string{}, Evidence: map[string]Evidence{},
	}
	lists := map[Status]*[]string{Passed: &c.Passed, Failed: &c.Failed, Blocked: &c.Blocked, Pending: &c.Unfinished, Running: &c.Unfinished}
	for _, t := range r.plan.Tasks {
		if r.graph.Task(t.ID) != t { // a duplicate id
			continue
		}
		e := r.currentEvidence(ctx, t)
		e.Title, e.Runner, e.Optional = t.Title, t.Runner, t.Optional
		e.Earlier = ran != nil && e.Status == Passed && !ran[t.ID]
		if !e.Earlier {
			c.Usage = c.Usage.Add(e.Usage)
		}
		if correction := report.Corrections[t.ID]; correction != nil {
			e.Correction = correction
		}
		c.Evidence[t.ID] = e
		c.Order = append(c.Order, t.ID)
		if list := lists[e.Status]; list != nil && !t.Optional {
			*list = append(*list, t.ID)
		}
	}
	c.Outcome, c.Action = c.decide(report.Valid)
	return c
}

func (c *Closure) decide(valid bool) (Outcome, Action) {
	somePassed := len(c.Passed) > 0
	switch {
	case !valid:
		return WrongPlan, RevisePlan
	case len(c.Unfinished) > 0:
		return InsufficientEvidence, AskHuman
	case len(c.Failed) > 0 && somePassed:
		return PartiallyAchieved, CreateFollowUp
	case len(c.Failed) > 0:
		return PlanBlocked, AskHuman
	case len(c.Blocked) > 0 && somePassed:
		return PartiallyAchieved, RevisePlan
	case len(c.Blocked) > 0:
		return PlanBlocked, RevisePlan
	}
	return GoalAchieved, NoAction
}

// conclude writes the closure and the files that it names, even if ctx has ended.
func (r *run) conclude(ctx context.Context, report *plan.Report, replans []string) (c *Closure, err error) {
	ctx = context.WithoutCancel(ctx)
	c = r.assess(ctx, report, r.ran)
	c.Replans = replans
	if report.Valid {
		r.combine(ctx, c)
		r.noteUndone(ctx, c)
	}
	if c.Action == CreateFollowUp {
		c.FollowUp, err = r.writeFollowUp(r.remainder(ctx))
		if err != nil {
			return nil, err
		}
	}
	c.Interview, err = r.writeInterview(c)
	if err != nil {
		return nil, err
	}
	return c, writeJSON(r.progress.product("closure.json"), c)
}

// noteUndone warns of skipped tasks whose commits the checkout has lost. They do
// not run again unasked, since a rebase or a squash looks the same as a reset.
func (r *run) noteUndone(ctx context.Context, c *Closure) {
	var undone []string
	for _, t := range r.plan.Tasks {
		e := c.Evidence[t.ID]
		if !e.Earlier || len(e.Commits) == 0 || r.repo(t) != "" {
			continue
		}
		tip := "HEAD"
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
	data, err := os.ReadFile(r.progress.product("closure.json"))
	if err != nil {
		return
	}
	if err := json.Unmarshal(data, &last); err != nil {
		return
	}
	if last.Plan == c.Plan && last.Outcome == c.Outcome && slices.Equal(last.Passed, c.Passed) && slices.Equal(last.Failed, c.Failed) {
		c.Products, c.Warnings = last.Products, last.Warnings
	}
}
