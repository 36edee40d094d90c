package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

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
	Errors   []Problem `json:"errors"`
	Warnings []Problem `json:"warnings"`

	// Corrections are preflight's, for the tasks that it would refuse.
	Corrections map[string]*proto.CourseCorrection `json:"-"`
}

// Validate makes every check that needs no repository.
func Validate(p *Plan, host Host) *Report {
	report := &Report{Errors: []Problem{}, Warnings: []Problem{}, Corrections: map[string]*proto.CourseCorrection{}}
	g := p.Graph()
	problems := slices.Concat(p.Problems, p.GraphProblems(g), p.checkLanes(g), p.checkOverlap(g), p.checkPaperwork())
	for _, t := range p.Tasks {
		found, correction := checkTask(t, host)
		for _, problem := range found {
			problem.Warning = problem.Warning || t.Done // it will not run
			problems = append(problems, problem)
		}
		if correction != nil && !t.Done {
			report.Corrections[t.ID] = correction
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	for _, problem := range slices.Compact(problems) {
		if problem.Warning {
			report.Warnings = append(report.Warnings, problem)
		} else {
			report.Errors = append(report.Errors, problem)
		}
	}
	report.Valid = len(report.Errors) == 0
	return report
}

// validID is the form of a job's task_id. A task's id also names its files.
var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// GraphProblems finds bad and duplicate ids, unknown dependencies, and cycles.
func (p *Plan) GraphProblems(g *Graph) (problems []Problem) {
	for _, t := range p.Tasks {
		switch first := g.Task(t.ID); {
		case t.ID == "":
			problems = append(problems, t.Errorf(`give it one, such as id: "1"`, "a task has no id"))
		case !validID.MatchString(t.ID):
			problems = append(problems, t.Errorf("use up to 128 letters, digits, '.', '_' and '-', starting with a letter or digit", "%.140q cannot be an id", t.ID))
		case first != t:
			problems = append(problems, t.Errorf("give each task its own id", "duplicate id %q: the task on line %d has it too", t.ID, first.Line))
		}
		for _, id := range t.DependsOn {
			if g.Task(id) == nil {
				problems = append(problems, t.dependencyError("name a task of this plan, or remove it", "it depends on the unknown task %.140q", id))
			}
		}
	}
	for _, cycle := range g.cycles {
		var ids []string
		for _, t := range append(cycle, cycle[0]) {
			ids = append(ids, t.ID)
		}
		problems = append(problems, cycle[0].dependencyError("remove one of these dependencies", "its dependencies form a cycle: %s", strings.Join(ids, " -> ")))
	}
	return problems
}

func (p *Plan) checkLanes(g *Graph) (problems []Problem) {
	declared := map[string]bool{"": true}
	for _, lane := range p.Lanes {
		declared[lane.ID] = true
	}
	for _, t := range p.Tasks {
		if len(p.Lanes) > 0 && !declared[t.Lane] {
			problems = append(problems, Problem{Task: t.ID, Line: cmp.Or(t.laneLine, t.Line),
				Message: fmt.Sprintf("it is in the unknown lane %.140q", t.Lane), Fix: "add it to lanes, or name one of those"})
		}
		for parent := range g.Parents(t) {
			if p.WaveBarrier && parent.Wave() > t.Wave() {
				problems = append(problems, t.dependencyError("move it to a later lane, or drop the wave barrier",
					"it is in wave %d but depends on task %s in wave %d, so neither could start", t.Wave(), parent.ID, parent.Wave()))
			}
		}
	}
	return problems
}

func (t *Task) dependencyError(fix, format string, args ...any) Problem {
	p := t.Errorf(fix, format, args...)
	p.Line = cmp.Or(t.dependsLine, t.Line)
	return p
}
