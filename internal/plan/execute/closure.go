package execute

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"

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

	Errors    []plan.Finding `json:"errors,omitempty"` // of a wrong plan
	Gate      *GateRun       `json:"gate,omitempty"`   // once every task has passed
	LeftOut   []plan.Box     `json:"left_out,omitempty"`
	Questions []Question     `json:"questions,omitempty"`
	Notes     []string       `json:"notes,omitempty"`
	Warnings  []string       `json:"warnings,omitempty"`
	Usage     proto.Usage    `json:"usage"`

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

// assess decides the closure from the records.
func (r *run) assess(ctx context.Context, report *plan.Report, ran map[string]bool) *Closure {
	c := &Closure{
		SchemaVersion: formatVersion, Plan: r.plan.Path, RunDir: r.progress.runDir, Errors: report.Errors, Notes: r.plan.Notes, LeftOut: r.plan.LeftOut,
		Passed: []string{}, Failed: []string{}, Blocked: []string{}, Unfinished: []string{}, Evidence: map[string]Evidence{}, Usage: r.planning,
	}
	lists := map[Status]*[]string{Passed: &c.Passed, Failed: &c.Failed, Blocked: &c.Blocked, Pending: &c.Unfinished, Running: &c.Unfinished}
	for _, t := range r.plan.Tasks {
		if r.graph.Task(t.ID) != t { // a duplicate id
			continue
		}
		e := r.currentEvidence(ctx, t)
		e.Title, e.Runner, e.Optional = t.Title, t.Runner, t.Optional
		e.Earlier = ran != nil && e.Status == Passed && !ran[t.ID]
		if e.Patch != "" && r.hasLanded(e.Patch) {
			e.Notes = append(slices.Clip(e.Notes), "its patch is on the branch already")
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
	spent := r.spentByTry(c)
	for _, try := range slices.Sorted(maps.Keys(spent)) {
		c.Usage = c.Usage.Add(spent[try])
	}
	c.Outcome, c.Action = c.decide(report.Valid)
	return c
}

// spentByTry adds the tries that a closure tells of to those before the last replanning.
func (r *run) spentByTry(c *Closure) map[string]proto.Usage {
	spent := map[string]proto.Usage{}
	maps.Copy(spent, r.tried)
	for id, e := range c.Evidence {
		if !e.Earlier && e.Reason != reasonBranch && e.Usage != (proto.Usage{}) {
			spent[cmp.Or(e.Artifacts, id)] = e.Usage
		}
	}
	return spent
}

func (c *Closure) decide(valid bool) (Outcome, Action) {
	somePassed := len(c.Passed) > 0
	anyPassed := slices.ContainsFunc(c.Order, func(id string) bool { return c.Evidence[id].Status == Passed }) // optional ones too
	unreached := len(c.Blocked) > 0 || slices.ContainsFunc(c.LeftOut, plan.Box.BarsGoal) || c.Gate != nil && !c.Gate.Passed
	switch {
	case !valid:
		return WrongPlan, RevisePlan
	case len(c.Unfinished) > 0:
		return InsufficientEvidence, AskHuman
	case len(c.Failed) > 0 && somePassed:
		return PartiallyAchieved, CreateFollowUp
	case len(c.Failed) > 0:
		return PlanBlocked, AskHuman
	case c.waitsOnlyForPeople() && somePassed:
		return PartiallyAchieved, AskHuman
	case c.waitsOnlyForPeople():
		return PlanBlocked, AskHuman
	case unreached && somePassed:
		return PartiallyAchieved, RevisePlan
	case unreached || !anyPassed:
		return PlanBlocked, RevisePlan
	}
	return GoalAchieved, NoAction
}

// conclude writes the closure and the files that it names, even if ctx has ended.
func (r *run) conclude(ctx context.Context, report *plan.Report, replans []string) (c *Closure, err error) {
	c, err = r.judgeAtEnd(ctx, report)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	c.Replans = replans
	if c.Outcome != WrongPlan {
		r.combine(ctx, c)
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
	if err := writeJSON(r.progress.product("closure.json"), c); err != nil {
		return nil, err
	}
	return c, r.noteLatest(false)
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
		c.Products = last.Products
		c.Warnings = text.Unique(slices.Concat(last.Warnings, c.Warnings))
	}
}
