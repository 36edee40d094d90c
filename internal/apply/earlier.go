package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
)

// This file finds what the working tree holds of the changes that a retry takes the place of.

// startOf returns the files that a change was made to, as far as they are known. Those
// that it does not touch come from its base, unless the patch starts at another commit.
func (s *scratch) startOf(ctx context.Context, tree workingTree, change Change, wanted edit) files {
	index, err := s.indexOfCommit(ctx, change.Base)
	if err != nil {
		return wanted.before
	}
	base, err := filesIn(ctx, index, tree.paths)
	if err != nil {
		return wanted.before
	}
	for path, entry := range wanted.before {
		if base[path] != entry {
			return wanted.before
		}
	}
	return base
}

// appliedOf returns the earlier changes of which the working tree holds at least one whole
// file. It leaves out what the retry has at its start, since the retry builds on that.
func (s *scratch) appliedOf(ctx context.Context, tree workingTree, earlier []Change, start files) ([]edit, error) {
	var applied []edit
	for _, change := range earlier {
		e, err := s.read(ctx, tree, change)
		if errors.As(err, new(*Refusal)) { // so the working tree does not hold it
			continue
		}
		if err != nil {
			return nil, err
		}
		for path, entry := range start {
			if e.touches(path) && !s.holds(ctx, entry, e.after[path], e.before[path]) {
				e.before[path] = e.after[path]
			}
		}
		isThere := func(path string) bool {
			return e.touches(path) && s.holds(ctx, tree.files[path], e.before[path], e.after[path])
		}
		if slices.ContainsFunc(slices.Collect(maps.Keys(e.after)), isThere) {
			applied = append(applied, e)
		}
	}
	return applied, nil
}

// outdated returns the earlier change that a file holds, or nil. Of several, that is
// the one that has the others in it. One that is there in part comes last.
func (s *scratch) outdated(ctx context.Context, path string, now git.Entry, applied []edit) *edit {
	var whole, part *edit
	for _, e := range applied {
		before, after := e.before[path], e.after[path]
		switch {
		case !e.touches(path):
		case s.holds(ctx, now, before, after):
			if whole == nil || !s.holds(ctx, whole.after[path], before, after) {
				whole = &e
			}
		case part == nil && !s.holds(ctx, now, after, before):
			part = &e
		}
	}
	if whole != nil {
		return whole
	}
	return part
}
