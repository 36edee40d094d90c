package plan

import (
	"iter"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Graph answers questions about the dependencies of a plan's tasks. It passes
// over unknown ids and the edge that closes a cycle, which [Validate] reports.
type Graph struct {
	// Order has each task after those that it depends on, and else as in the file.
	Order []*Task

	byID      map[string]*Task
	position  map[*Task]int // in Order
	ancestors []*big.Int    // sets of positions
	cycles    [][]*Task
}

// Graph returns the plan's graph as it is now.
func (p *Plan) Graph() *Graph {
	g := &Graph{byID: map[string]*Task{}, position: map[*Task]int{}}
	for _, t := range slices.Backward(p.Tasks) {
		g.byID[t.ID] = t
	}
	for _, t := range p.Tasks {
		g.visit(t, nil)
	}
	return g
}

// visit adds t to Order after its parents. path holds the tasks that led to it.
func (g *Graph) visit(t *Task, path []*Task) {
	const open = -1 // the position of a task that is on the path
	if at, seen := g.position[t]; seen {
		if at == open && len(g.cycles) < 100 {
			g.cycles = append(g.cycles, slices.Clone(path[slices.Index(path, t):]))
		}
		return
	}
	g.position[t] = open
	path = append(path, t)
	ancestors := new(big.Int)
	for parent := range g.Parents(t) {
		g.visit(parent, path)
		if at := g.position[parent]; at != open {
			ancestors.Or(ancestors, g.ancestors[at])
			ancestors.SetBit(ancestors, at, 1)
		}
	}
	g.position[t] = len(g.Order)
	g.Order = append(g.Order, t)
	g.ancestors = append(g.ancestors, ancestors)
}

// Task returns the first task with an id, or nil.
func (g *Graph) Task(id string) *Task { return g.byID[id] }

// Parents yields the tasks that t names in DependsOn.
func (g *Graph) Parents(t *Task) iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for _, id := range t.DependsOn {
			if parent := g.byID[id]; parent != nil && !yield(parent) {
				return
			}
		}
	}
}

// Follows reports whether t depends on ancestor, directly or not.
func (g *Graph) Follows(t, ancestor *Task) bool {
	return g.ancestors[g.position[t]].Bit(g.position[ancestor]) == 1
}

// Ancestors returns all that t follows, in Order.
func (g *Graph) Ancestors(t *Task) (tasks []*Task) {
	set := g.ancestors[g.position[t]]
	for at := range set.BitLen() {
		if set.Bit(at) == 1 {
			tasks = append(tasks, g.Order[at])
		}
	}
	return tasks
}

// Wave is the number that the task's lane starts with, as in "2" or "2.1", or else 0.
func (t *Task) Wave() int {
	number, _, _ := strings.Cut(t.Lane, ".")
	wave, err := strconv.Atoi(number)
	if err != nil {
		return 0
	}
	return max(wave, 0)
}

// Waves groups the tasks that can start together, room permitting.
func (p *Plan) Waves() (groups [][]*Task) {
	g := p.Graph()
	level := map[*Task]int{}
	stages := map[int][]*Task{} // between barriers, by wave
	for _, t := range g.Order {
		wave := 0
		if p.WaveBarrier {
			wave = t.Wave()
		}
		stages[wave] = append(stages[wave], t)
	}
	for _, wave := range slices.Sorted(maps.Keys(stages)) {
		floor := len(groups) // no task joins a group from before a barrier
		for _, t := range stages[wave] {
			at := floor
			for parent := range g.Parents(t) {
				if before, placed := level[parent]; placed {
					at = max(at, before+1)
				}
			}
			level[t] = at
			if at == len(groups) {
				groups = append(groups, nil)
			}
			groups[at] = append(groups[at], t)
		}
	}
	return groups
}
