package plan

import "math/big"

// Set holds some tasks of one [Graph], as one bit each. It never changes, and the zero Set is empty.
type Set struct{ positions *big.Int }

var noPositions big.Int

func (s Set) bits() *big.Int {
	if s.positions == nil {
		return &noPositions
	}
	return s.positions
}

// IsEmpty reports whether the set has no task.
func (s Set) IsEmpty() bool { return s.bits().Sign() == 0 }

// And returns the tasks that are in both sets.
func (s Set) And(other Set) Set { return Set{new(big.Int).And(s.bits(), other.bits())} }

// Or returns the tasks that are in either set.
func (s Set) Or(other Set) Set { return Set{new(big.Int).Or(s.bits(), other.bits())} }

// Without returns the tasks that other lacks.
func (s Set) Without(other Set) Set { return Set{new(big.Int).AndNot(s.bits(), other.bits())} }

// SetOf returns the set of some of the graph's tasks.
func (g *Graph) SetOf(tasks ...*Task) Set {
	positions := new(big.Int)
	for _, t := range tasks {
		positions.SetBit(positions, g.position[t], 1)
	}
	return Set{positions}
}

// Where returns the set of the tasks that pass a test.
func (g *Graph) Where(test func(*Task) bool) Set {
	positions := new(big.Int)
	for at, t := range g.Order {
		if test(t) {
			positions.SetBit(positions, at, 1)
		}
	}
	return Set{positions}
}

// Before returns all that t follows.
func (g *Graph) Before(t *Task) Set { return Set{g.ancestors[g.position[t]]} }

// First returns a set's earliest task in Order, or nil.
func (g *Graph) First(s Set) *Task {
	if s.IsEmpty() {
		return nil
	}
	return g.Order[s.bits().TrailingZeroBits()]
}

// followers returns, for each task, all that follow it.
func (g *Graph) followers() map[*Task]Set {
	after := make([]big.Int, len(g.Order))
	sets := map[*Task]Set{}
	for at := len(g.Order) - 1; at >= 0; at-- {
		t := g.Order[at]
		sets[t] = Set{&after[at]}
		for parent := range g.Parents(t) {
			if before := g.position[parent]; before < at { // else the edge closes a cycle
				after[before].Or(&after[before], &after[at])
				after[before].SetBit(&after[before], at, 1)
			}
		}
	}
	return sets
}

// groupBy returns the set of the tasks that have each key.
func groupBy[K comparable](g *Graph, key func(*Task) K) map[K]Set {
	sets := map[K]Set{}
	for at, t := range g.Order {
		k := key(t)
		if sets[k].positions == nil {
			sets[k] = Set{new(big.Int)}
		}
		sets[k].positions.SetBit(sets[k].positions, at, 1)
	}
	return sets
}
