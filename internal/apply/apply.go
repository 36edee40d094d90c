// Package apply puts a job's change in a person's working tree: all of it or none, and
// never over their edits. It writes neither the index nor the repository's objects.
package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

// Change is what one job changed.
type Change struct {
	JobID string
	Base  string // the commit that the job started from
	Patch []byte // with paths from the repository's root
}

// Done says what [To] did.
type Done struct {
	Root     string   // the top of the working tree
	Paths    []string // what it wrote or deleted; none if the change was there already
	Merged   []string // those of Paths that keep edits which the job never saw
	Replaced []string // the earlier jobs whose changes made way
}

// The reasons of a [Refusal].
const (
	NoRepository    = "no_repository"
	WrongRepository = "wrong_repository"
	Conflict        = "conflict"
	NoPatch         = "no_patch"
	BlindTests      = "blind_tests"
)

// Refusal is why a change cannot go into a working tree, which is then as it was.
type Refusal struct {
	Reason    string
	Cause     string
	Obstacles []Obstacle // with Conflict
}

func (r *Refusal) Error() string { return r.Cause }

// Obstacle is a path that is in a change's way.
type Obstacle struct{ Path, Why string }

// To puts a change in the working tree that dir is in. earlier holds, newest first, the
// changes of the jobs that it is a retry of: whatever the tree has of them is replaced.
// An error is a *[Refusal] if the tree or the folder is the cause.
func To(ctx context.Context, dir string, change Change, earlier []Change) (Done, error) {
	s, err := openScratch(ctx, dir)
	if err != nil {
		return Done{}, err
	}
	defer s.close()
	all := append([]Change{change}, earlier...)
	if !slices.ContainsFunc(all, func(c Change) bool { return s.hasCommit(ctx, c.Base) }) {
		return Done{}, &Refusal{Reason: WrongRepository, Cause: fmt.Sprintf("the repository at %s lacks commit %.12s, which the job started from", s.root, change.Base)}
	}
	paths, err := s.pathsOf(ctx, all...)
	if err != nil {
		return Done{}, err
	}
	tree, err := s.snapshot(ctx, paths)
	if err != nil {
		return Done{}, fmt.Errorf("read the working tree: %w", err)
	}
	p, err := s.plan(ctx, tree, change, earlier)
	if err != nil {
		return Done{}, err
	}
	inTheWay, err := s.obstacles(ctx, tree, p.writes)
	if err != nil {
		return Done{}, err
	}
	obstacles := slices.Concat(p.conflicts, inTheWay)
	if len(obstacles) > 0 {
		return Done{}, conflict(obstacles)
	}
	if err := s.write(ctx, tree, p.writes); err != nil {
		return Done{}, err
	}
	return Done{Root: s.root, Paths: git.Paths(p.writes), Merged: p.merged, Replaced: slices.Sorted(maps.Keys(p.replaced))}, nil
}

func conflict(obstacles []Obstacle) *Refusal {
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int { return strings.Compare(a.Path, b.Path) })
	obstacles = slices.CompactFunc(obstacles, func(a, b Obstacle) bool { return a.Path == b.Path })
	return &Refusal{Reason: Conflict, Cause: "the change does not fit what the working tree holds now", Obstacles: obstacles}
}
