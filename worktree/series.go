package worktree

import (
	"context"
)

// Series is a branch's tip with patches applied in order, none of which has
// landed. It exists only in the source's mirror.
type Series struct {
	source *Source
	tip    string
	commit string // the tip with every patch
}

// OpenSeries applies patches to a branch, or to HEAD if branch is empty. The
// caller closes the series.
func (s *Store) OpenSeries(ctx context.Context, at Location, branch string, patches [][]byte) (*Series, error) {
	source, err := s.Open(ctx, at)
	if err != nil {
		return nil, err
	}
	tip, err := source.Tip(ctx, branch)
	if err != nil {
		source.Close()
		return nil, err
	}
	commit, err := source.mirror.Patched(ctx, tip.Commit, patches)
	if err != nil {
		source.Close()
		return nil, err
	}
	return &Series{source: source, tip: tip.Commit, commit: commit}, nil
}

// Close lets the source's files be evicted. Its scratch checkouts must be removed first.
func (s *Series) Close() { s.source.Close() }

// Squashed returns one patch that does what the whole series does.
func (s *Series) Squashed(ctx context.Context) ([]byte, error) {
	patch, _, err := s.source.mirror.Patch(ctx, s.tip, s.commit)
	return patch, err
}

// SourceName returns the path or URL of the repository at a location. It is the
// same for every folder of a checkout.
func SourceName(ctx context.Context, at Location) (string, error) {
	found, err := at.locate(ctx)
	return found.Name, err
}
