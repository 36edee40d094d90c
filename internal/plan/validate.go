package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/proto"
)

// Host is what validation needs to know of the config.
type Host struct {
	Services  []string // those that the sandbox can reach
	HasSkills bool
}

// Report is all that is wrong with a plan, in the order of its lines.
type Report struct {
	Valid    bool      `json:"valid"`
	Errors   []Finding `json:"errors"`
	Warnings []Finding `json:"warnings"`

	// Corrections are preflight's, for the tasks that it would refuse.
	Corrections map[string]*proto.CourseCorrection `json:"-"`
}

// Validate makes every check that needs no repository.
func Validate(p *Plan, host Host) *Report {
	report := &Report{Errors: []Finding{}, Warnings: []Finding{}, Corrections: map[string]*proto.CourseCorrection{}}
	g := p.Graph()
	findings := slices.Concat(p.Findings, p.checkBlockers(), p.CheckGraph(g), p.checkLanes(g), p.checkOverlap(g))
	if p.Rules != nil {
		findings = append(findings, p.Rules(p)...)
	}
	if len(p.Tasks) == 0 && !slices.ContainsFunc(findings, func(f Finding) bool { return !f.Warning }) {
		findings = append(findings, Errorf(1, "add one; `code-runner plan new` writes an example", "the plan has no task"))
	}
	for _, t := range p.Tasks {
		own, correction := t.check(host)
		for _, found := range own {
			found.Warning = found.Warning || t.Done // it will not run
			findings = append(findings, found)
		}
		if correction != nil && !t.Done {
			report.Corrections[t.ID] = correction
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Problem.Line, b.Problem.Line) })
	for _, found := range slices.CompactFunc(findings, Finding.readsAs) {
		if found.Warning {
			report.Warnings = append(report.Warnings, found)
		} else {
			report.Errors = append(report.Errors, found)
		}
	}
	report.Valid = len(report.Errors) == 0
	return report
}

func (p *Plan) checkBlockers() (findings []Finding) {
	for _, b := range p.Blockers {
		if b.Answer != "" {
			continue
		}
		found := Errorf(b.Line, "settle it with `code-runner plan answer FILE "+b.ID+"=ANSWER`, or else remove it from questions_blockers or start it with \"Resolved:\"",
			"a blocker is still open: %.200q", b.Text)
		found.Blocker = &b
		findings = append(findings, found)
	}
	return findings
}

// Misread returns the faults in a YAML plan's fields, whose values would be lost
// if the plan were written again. Those of any other plan are returned as warnings.
func (p *Plan) Misread() []Finding {
	findings := slices.Clone(p.Findings)
	for _, t := range p.Tasks {
		if t.JobFile != nil {
			findings = append(findings, t.FindingsIn(t.JobFile)...)
		}
	}
	for i := range findings {
		findings[i].Warning = findings[i].Warning || p.Format != Orchestrate
	}
	return findings
}

// validID is the form of a job's task_id. A task's id also names its files.
var validID = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckGraph finds bad and duplicate ids, unknown dependencies, and cycles.
func (p *Plan) CheckGraph(g *Graph) (findings []Finding) {
	for _, t := range p.Tasks {
		first := g.Task(t.ID)
		switch {
		case t.ID == "":
			findings = append(findings, t.Errorf(`give it one, such as id: "1"`, "a task has no id"))
		case !validID.MatchString(t.ID):
			findings = append(findings, t.Errorf("use up to 128 letters, digits, '.', '_' and '-', starting with a letter or digit", "%.140q cannot be an id", t.ID))
		case first != t:
			findings = append(findings, t.Errorf("give each task its own id", "duplicate id %q: the task on line %d has it too", t.ID, first.Line))
		}
		for _, id := range t.DependsOn {
			if g.Task(id) == nil {
				findings = append(findings, t.errorAt(t.DependsLine, "name a task of this plan, or remove it", "it depends on the unknown task %.140q", id))
			}
		}
	}
	for _, cycle := range g.cycles {
		var ids []string
		for _, t := range append(cycle, cycle[0]) {
			ids = append(ids, t.ID)
		}
		findings = append(findings, cycle[0].errorAt(cycle[0].DependsLine, "remove one of these dependencies", "its dependencies form a cycle: %s", strings.Join(ids, " -> ")))
	}
	return findings
}

func (p *Plan) checkLanes(g *Graph) (findings []Finding) {
	declared := map[string]bool{"": true}
	for _, lane := range p.Lanes {
		declared[lane.ID] = true
	}
	for _, t := range p.Tasks {
		if len(p.Lanes) > 0 && !declared[t.Lane] {
			findings = append(findings, t.errorAt(t.LaneLine, "add it to lanes, or name one of those", "it is in the unknown lane %.140q", t.Lane))
		}
		for parent := range g.Parents(t) {
			if p.WaveBarrier && parent.Wave() > t.Wave() {
				findings = append(findings, t.errorAt(t.DependsLine, "move it to a later lane, or drop the wave barrier",
					"it is in wave %d but depends on task %s in wave %d, so neither could start", t.Wave(), parent.ID, parent.Wave()))
			}
		}
	}
	return findings
}
