// Package review grades a plan of any format against its repository and this host. It calls no
// model, and the only commands that it runs are first checks, in the sandbox.
package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
)

// Grade is how much a finding weighs.
type Grade string

// The grades. Only what is known for sure is a Fail.
const (
	Pass Grade = "PASS"
	Warn Grade = "WARN"
	Fail Grade = "FAIL"
)

// Check names what a finding is about. A waiver names one.
type Check string

// The checks.
const (
	Valid        Check = "valid"
	Questions    Check = "questions"
	ReadContext  Check = "read_context"
	Backend      Check = "backend"
	Skill        Check = "skill"
	Baseline     Check = "baseline"
	CanFail      Check = "dod_can_fail"
	BlindTests   Check = "blind_tests"
	Dependencies Check = "dependencies"
	Device       Check = "design_device"
	Approval     Check = "design_approval"
	VisualCheck  Check = "design_dod"
	SkillOverlap Check = "skill_overlap"
	Size         Check = "size"
	PromptPaths  Check = "prompt_paths"
	Requirements Check = "requirements"
	Persona      Check = "persona"
	Governance   Check = "governance"
	Waivers      Check = "waivers"
)

// holds says what each check has found to be so, if it has found nothing wrong.
var holds = map[Check]string{
	Valid:        "the plan is valid",
	Questions:    "no question is open",
	ReadContext:  "each read_context file is there, or is made in time",
	Backend:      "each backend is known",
	Skill:        "each skill is known",
	Baseline:     "each task that can start now passes `check`",
	CanFail:      "each definition of done can fail",
	BlindTests:   "each code task has blind tests, or gets them",
	Dependencies: "no task needs what only a task that it does not follow makes",
	Device:       "the design names its device",
	Approval:     "a person approves the design before it is built",
	VisualCheck:  "no user interface is checked only by a build",
	SkillOverlap: "no task seems to repeat a skill",
	Size:         "no task names over 3 files",
	PromptPaths:  "each path in a prompt is there, or is made",
	Requirements: "each requirement is cited",
	Persona:      "the plan says who it is for",
	Governance:   "the files that its model read have not changed",
	Waivers:      "each waiver waives something",
}

// Finding is one thing that a review has seen.
type Finding struct {
	Task       string `json:"task"` // empty if it concerns no one task
	Check      Check  `json:"check"`
	Grade      Grade  `json:"grade"`
	Message    string `json:"message"`
	Line       int    `json:"line"`
	Suggestion string `json:"suggestion"`
	// Waived is a person's reason, if this would have been a Fail.
	Waived string `json:"waived,omitempty"`
}

// Report is a review. It counts its findings by grade. Each check that applied and found nothing has one that says so.
type Report struct {
	File     string    `json:"file"`
	Pass     int       `json:"pass"`
	Warn     int       `json:"warn"`
	Fail     int       `json:"fail"`
	Findings []Finding `json:"findings"`
}

// Faults words each Fail but the open questions, for the model that proposed the plan.
func (r *Report) Faults() (faults []string) {
	for _, f := range r.Findings {
		switch {
		case f.Grade != Fail || f.Check == Questions:
		case f.Task != "":
			faults = append(faults, fmt.Sprintf("Task %s: %s; %s", f.Task, f.Message, f.Suggestion))
		default:
			faults = append(faults, f.Message+"; "+f.Suggestion)
		}
	}
	return faults
}

// reviewer holds one review while it is made.
type reviewer struct {
	plan      *plan.Plan
	graph     *plan.Graph
	open      []*plan.Task // those that are still to run
	rehearsal execute.Rehearsal
	config    *config.Config
	trees     map[[2]string]*tree // by folder and branch; nil where git cannot tell

	applied  []Check
	findings []Finding
	byTask   map[string][]Finding // the same, as they were before any waiver
}

// Review grades a plan as its next run would find it. With no o.Local, it runs no check, and says so.
func Review(ctx context.Context, p *plan.Plan, o execute.Options) (*Report, error) {
	rehearsal, err := execute.Rehearse(p, o)
	if err != nil {
		return nil, err
	}
	r := &reviewer{plan: rehearsal.Plan(), graph: rehearsal.Plan().Graph(), rehearsal: rehearsal, config: o.Config, trees: map[[2]string]*tree{}, byTask: map[string][]Finding{}}
	for _, t := range r.plan.Tasks {
		if !rehearsal.IsOver(ctx, t) {
			r.open = append(r.open, t)
		}
	}
	r.checkValid()
	if len(r.plan.Tasks) > 0 {
		r.checkContracts()
		r.checkSkills(ctx)
		all := r.makers(ctx)
		r.checkFiles(ctx, all)
		r.checkDesign()
		r.checkRequirements()
		r.checkGovernance(ctx, all)
		err = r.checkBaselines(ctx, o.Local != nil)
		r.waive()
	}
	return r.report(), err
}

func (r *reviewer) applies(checks ...Check) { r.applied = append(r.applied, checks...) }

// add notes a finding about t, or about the whole plan if t is nil.
func (r *reviewer) add(check Check, grade Grade, t *plan.Task, line int, suggestion, format string, args ...any) {
	f := Finding{Check: check, Grade: grade, Message: fmt.Sprintf(format, args...), Line: max(line, 1), Suggestion: suggestion}
	if t != nil {
		f.Task = t.ID
	}
	r.record(f)
}

func (r *reviewer) record(f Finding) {
	r.findings = append(r.findings, f)
	r.byTask[f.Task] = append(r.byTask[f.Task], f)
}

// waive turns each Fail that a person has given a reason for into a note. What keeps the plan from running cannot be waived.
func (r *reviewer) waive() {
	for _, w := range r.plan.Waivers {
		r.applies(Waivers)
		used := false
		for i, f := range r.findings {
			if string(f.Check) == w.Check && f.Task == w.Task && f.Grade == Fail && f.Check != Valid && f.Check != Questions {
				r.findings[i].Grade, r.findings[i].Waived = Pass, w.Reason
				r.findings[i].Message += " (waived: " + w.Reason + ")"
				used = true
			}
		}
		if !used {
			r.add(Waivers, Warn, nil, w.Line, "give it the task and the check of a FAIL that lets the plan run, or remove it", "the waiver of %.60q waives nothing", w.Check)
		}
	}
}

func (r *reviewer) report() *Report {
	report := &Report{File: r.plan.Path, Findings: slices.Clone(r.findings)}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	for _, check := range r.applied {
		if !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Check == check }) {
			report.Findings = append(report.Findings, Finding{Check: check, Grade: Pass, Message: holds[check], Line: 1, Suggestion: "nothing to change"})
		}
	}
	counts := map[Grade]*int{Pass: &report.Pass, Warn: &report.Warn, Fail: &report.Fail}
	for _, f := range report.Findings {
		*counts[f.Grade]++
	}
	return report
}
