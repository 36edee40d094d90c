package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/git"
)

// plan is what must happen to each file for the working tree to hold a change.
type plan struct {
	writes    []git.Change
	conflicts []Obstacle
	merged    []string
	replaced  map[string]bool // by job id
}

func (s *scratch) plan(ctx context.Context, tree workingTree, change Change, earlier []Change) (plan, error) {
	wanted, err := s.read(ctx, tree, change)
	if err != nil {
		return plan{}, err
	}
	var applied []edit
	if len(earlier) > 0 {
		applied, err = s.appliedOf(ctx, tree, earlier, s.startOf(ctx, tree, change, wanted))
	}
	if err != nil {
		return plan{}, err
	}
	p := plan{replaced: map[string]bool{}}
	for _, path := range tree.paths {
		now := tree.files[path]
		old := s.outdated(ctx, path, now, applied)
		target, err := s.target(ctx, path, now, wanted, old)
		leftOut := now == absent && tree.staged[path].Sparse && wanted.touches(path)
		switch {
		case errors.Is(err, errClash), leftOut:
			p.conflicts = append(p.conflicts, Obstacle{Path: path, Why: whyClash(tree, path, wanted, old)})
			continue
		case err != nil:
			return plan{}, fmt.Errorf("merge %s: %w", path, err)
		case target == now:
			continue
		}
		p.writes = append(p.writes, git.Change{Path: path, Old: now, New: target})
		if wanted.touches(path) && target != wanted.after[path] {
			p.merged = append(p.merged, path)
		}
		if old != nil {
			p.replaced[old.jobID] = true
		}
	}
	return p, nil
}

// target is what a file must become. old is the earlier change that it holds, or nil.
func (s *scratch) target(ctx context.Context, path string, now git.Entry, wanted edit, old *edit) (git.Entry, error) {
	before, after := wanted.before[path], wanted.after[path]
	if old == nil {
		return s.merge(ctx, before, now, after)
	}
	if wanted.touches(path) && old.before[path] == before { // one step leaves alone the lines that both changes share
		return s.merge(ctx, old.after[path], now, after)
	}
	undone, err := s.merge(ctx, old.after[path], now, old.before[path])
	if err != nil {
		return absent, err
	}
	return s.merge(ctx, before, undone, after)
}

func whyClash(tree workingTree, path string, wanted edit, old *edit) string {
	now := tree.files[path]
	switch {
	case now == absent && tree.staged[path].Sparse:
		return "the sparse checkout leaves it out: see `git sparse-checkout add`"
	case old != nil:
		return "what job " + old.jobID + " put there has been edited since"
	case wanted.before[path] == absent:
		return "the change adds this file, and another is there"
	case now == absent:
		return "the change edits this file, and it is gone"
	case wanted.after[path] == absent:
		return "the change deletes this file, and it has been edited"
	}
	return "it has been edited where the change edits it"
}
