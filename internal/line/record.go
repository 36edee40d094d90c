// Package line orders the jobs that want to land on one branch, so that they can run
// their checks at the same time. Each builds its commit on that of the job ahead, as if
// that had landed, and only the head lands.
//
// The line only saves time. It has no leader and makes no verdict, and a branch is as safe
// with a lost or wrong record as with none: a commit lands under the branch's turn, and only
// on the parent that it was judged on.
package line

import (
	"cmp"
	"slices"
)

// Version is the format of a stored Record.
const Version = 1

const (
	// MostEntries bounds a record, which every job in the line reads after each change.
	MostEntries = 256

	// The depth is how many commits may be stacked on the branch's tip.
	firstDepth, leastDepth, mostDepth = 16, 4, 64
)

// Record is one branch's line. It changes only by compare-and-swap, and each entry only
// by its owner, unless that has died.
type Record struct {
	Version int     `json:"version"`
	Source  string  `json:"source"`
	Branch  string  `json:"branch"`
	Tip     string  `json:"tip,omitempty"` // the branch, as a head saw it last
	Depth   int     `json:"depth"`
	Entries []Entry `json:"entries"` // the head first
}

// Entry is one job's place.
type Entry struct {
	ID     string `json:"id"` // also names the lease that shows its owner to be alive
	JobID  string `json:"job_id"`
	Online bool   `json:"online,omitempty"` // its code may have the network before it has landed

	// The rest holds only while Parent is what the entry should stand on.
	Parent string `json:"parent,omitempty"`
	Commit string `json:"commit,omitempty"` // Parent if the change adds nothing to it; empty if others cannot have it
	State  State  `json:"state"`
}

// State is how far an entry has come on its parent.
type State string

// The states.
const (
	Waiting  State = "waiting"
	Checking State = "checking"
	Passed   State = "passed"
	Failing  State = "failing" // those behind step over it, but its verdict is final only at the head
)

// Footing is what an entry should build on. The zero Footing means that it must wait.
type Footing struct {
	Tip     string   // the branch
	Commits []string // those of the entries ahead, which are stacked on Tip in this order
	Online  bool     // all of those may have the network
}

// Parent is the commit on top.
func (f Footing) Parent() string {
	if len(f.Commits) == 0 {
		return f.Tip
	}
	return f.Commits[len(f.Commits)-1]
}

// footing returns what the entry at a position should build on: the nearest one ahead that
// is not failing. That is unknown until each entry ahead has built on its own footing.
func (r Record) footing(position int) Footing {
	f := Footing{Tip: r.Tip, Online: true}
	for _, ahead := range r.Entries[:position] {
		switch {
		case ahead.Parent != f.Parent():
			return Footing{}
		case ahead.State == Failing || ahead.Commit == ahead.Parent:
			continue
		case ahead.Commit == "":
			return Footing{}
		}
		f.Commits = append(f.Commits, ahead.Commit)
		f.Online = f.Online && ahead.Online
	}
	return f
}

// StateAt is the state of the entry at a position. One whose parent has changed waits again.
func (r Record) StateAt(position int) State {
	entry := r.Entries[position]
	if entry.Parent != r.footing(position).Parent() {
		return Waiting
	}
	return entry.State
}

// position returns -1 for an entry that is not in the line.
func (r Record) position(id string) int {
	return slices.IndexFunc(r.Entries, func(e Entry) bool { return e.ID == id })
}

// The edits below return a new record. A write that had no answer is made again, so each
// can be applied twice.

func (r Record) joined(entry Entry) Record {
	if r.position(entry.ID) >= 0 || len(r.Entries) >= MostEntries {
		return r
	}
	r.Version = Version
	r.Depth = cmp.Or(r.Depth, firstDepth)
	r.Entries = slices.Concat(r.Entries, []Entry{entry})
	return r
}

// with replaces an entry. If that is the head and has seen the branch, its parent is the tip.
func (r Record) with(entry Entry, onTip bool) Record {
	position := r.position(entry.ID)
	if position < 0 {
		return r
	}
	r.Entries = slices.Clone(r.Entries)
	r.Entries[position] = entry
	if onTip && position == 0 {
		r.Tip = entry.Parent
	}
	return r
}

// Exit is how a job leaves the line. The zero Exit says nothing of the branch.
type Exit struct {
	Tip    string // the branch as the job saw it last, under the turn
	Landed bool
	Failed bool // its commit failed a check, so whatever was built on it is wasted
}

func (r Record) without(id string, exit Exit) Record {
	position := r.position(id)
	if position < 0 {
		return r
	}
	r.Entries = slices.Concat(r.Entries[:position], r.Entries[position+1:])
	if position == 0 {
		r.Tip = cmp.Or(exit.Tip, r.Tip)
	}
	if len(r.Entries) == 0 { // nobody watches the branch now
		r.Tip = ""
	}
	switch {
	case exit.Landed:
		r.Depth = min(r.Depth+1, mostDepth)
	case exit.Failed:
		r.Depth = max(r.Depth/2, leastDepth)
	}
	return r
}
