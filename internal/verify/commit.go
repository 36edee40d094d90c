package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

var errNoVerdict = errors.New("a tree with no verdict cannot become a commit")

// Commit is a checked tree on the base that it was judged on. Nothing else can land.
type Commit struct{ hash string }

// Hash names the commit in the mirror.
func (c Commit) Hash() string { return c.hash }

// Author makes the commit that a change would land as. It cannot land before [Checked.As] has taken it.
func Author(ctx context.Context, m *mirror.Mirror, c change.Change, message string, settings config.Git) (string, error) {
	hash, err := m.Author(ctx, git.Commit{Tree: c.Tree(), Parent: c.Base().Parent, Message: message}, settings)
	if err != nil {
		return "", fmt.Errorf("make the commit: %w", err)
	}
	return hash, nil
}

// Commit makes the change's commit. The caller chooses its words and its author,
// but neither its tree nor its parent.
func (c Checked) Commit(ctx context.Context, m *mirror.Mirror, message string, settings config.Git) (Commit, error) {
	if !c.verdict.Passed {
		return Commit{}, errNoVerdict
	}
	hash, err := Author(ctx, m, c.change, message, settings)
	if err != nil {
		return Commit{}, err
	}
	return c.As(m, hash)
}

// As takes a commit that was made before the verdict, if it has the very tree and parent that were judged.
func (c Checked) As(m *mirror.Mirror, hash string) (Commit, error) {
	if !c.verdict.Passed {
		return Commit{}, errNoVerdict
	}
	commit, err := m.Objects.Commit(hash)
	if err != nil {
		return Commit{}, err
	}
	if commit.Tree != c.change.Tree() || commit.Parent != c.change.Base().Parent {
		return Commit{}, fmt.Errorf("commit %.12s is not the tree that was judged, on the parent that it was judged on", hash)
	}
	return Commit{hash: hash}, nil
}
