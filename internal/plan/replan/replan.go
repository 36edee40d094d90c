// Package replan asks the plan role about one task that failed, and reads its proposal as a
// revision of that task. Whatever the proposal says of other tasks is passed over.
package replan

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

// Read returns what a proposal makes of the task that failed. ok is false if it changes
// nothing and the task uses the host, since such a command may not be safe to repeat, or if it only asks questions.
func Read(p *plan.Plan, failed *plan.Task, proposal proto.PlanProposal) (r plan.Revision, ok bool) {
	if len(proposal.Tasks) == 0 {
		return r, false
	}
	own, steps := sortOut(p, failed, proposal.Tasks)
	if len(steps) == 0 {
		return plan.Revision{Drop: true}, true
	}
	for i, step := range steps {
		step.DependsOn = nil // their order says it
		isLast := i == len(steps)-1
		switch {
		case step.ID == own:
			r = withChanges(r, p, failed, step)
			if isLast || !failed.TakesWholeJob() {
				r.Advice = advice(failed, step)
			} else { // more follows it, so the task's own check is not due yet
				r.Parts = append(r.Parts, proto.ProposedTask{ID: step.ID, Title: step.Title, Prompt: step.Prompt})
			}
		case isPart(failed, step):
			r.Parts = append(r.Parts, step)
		default:
			r.Before = append(r.Before, step)
		}
	}
	return r, len(failed.OnHost()) == 0 || !reflect.ValueOf(r).IsZero()
}

// sortOut returns the new tasks and the one that stands for the failed task, each after those that
// it depends on, and the id of that one. It has the failed task's id, or else its check.
func sortOut(p *plan.Plan, failed *plan.Task, proposed []proto.ProposedTask) (own string, steps []proto.ProposedTask) {
	existing := p.Graph()
	ordered, others := plan.Ordered(proposed)
	for _, t := range ordered {
		switch {
		case t.ID == failed.ID && isOtherSort(failed, t):
			t.ID = freeID(t.ID, existing, others)
		case t.ID == failed.ID:
			own = t.ID
		case existing.Task(t.ID) != nil:
			continue
		case own != failed.ID && t.Check != "" && hasCheck(p, failed, t.Check) && !isOtherSort(failed, t):
			own = t.ID
		}
		steps = append(steps, t)
	}
	return own, steps
}

// isOtherSort reports whether one of the two is for a model and the other for the host.
func isOtherSort(t *plan.Task, p proto.ProposedTask) bool {
	if t.Runner.OnHost() {
		return len(p.Files) > 0
	}
	return p.Command != ""
}

func freeID(id string, existing, proposed *plan.Graph) string {
	for existing.Task(id) != nil || proposed.Task(id) != nil {
		id += "a"
	}
	return id
}

func hasCheck(p *plan.Plan, t *plan.Task, command string) bool {
	own := strings.TrimSpace(cmp.Or(t.Job.DefinitionOfDone, &proto.Check{}).Command)
	return own == command || p.IsGated(t) && strings.Contains(own, command)
}

// withChanges adds what a proposal changes of the task's contract. What it leaves out stays, and so do files that it no longer names.
func withChanges(r plan.Revision, p *plan.Plan, t *plan.Task, own proto.ProposedTask) plan.Revision {
	r.Allow = outside(t, own.Files)
	if own.Check != "" && !hasCheck(p, t, own.Check) {
		r.Check = own.Check
	}
	if t.CallsNoModel() && own.Command != t.Command {
		r.Command = own.Command
	}
	return r
}

func advice(t *plan.Task, own proto.ProposedTask) string {
	if t.Runner.OnHost() || own.Prompt == strings.TrimSpace(t.Job.Prompt) {
		return ""
	}
	return own.Prompt
}

// isPart reports whether a new task can be done within the failed one, whose contract then judges it.
func isPart(t *plan.Task, p proto.ProposedTask) bool {
	return t.TakesWholeJob() && !plan.Proposed(p, proto.Job{}).Runner.OnHost() && len(outside(t, p.Files)) == 0
}

// outside returns the entries that may name more than a task may write.
func outside(t *plan.Task, entries []string) []string {
	const deep = "a/b/c/d/e/f/g/h" // both start at the task's folder, and may lead up from it
	list, err := allowlist.New(deep, t.Job.Allowlist)
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
		return slices.Contains(t.Job.Allowlist, entry) || err == nil && list.Allows(path.Join(deep, entry))
	})
}
