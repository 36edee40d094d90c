package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// Commit is a checked tree on the base that it was judged on. Nothing else can land.
type Commit struct{ hash string }

// Hash names the commit in the mirror.
func (c Commit) Hash() string { return c.hash }

// Commit makes the change's commit. The caller chooses its words and its author,
// but neither its tree nor its parent.
func (c Checked) Commit(ctx context.Context, m *mirror.Mirror, message string, settings config.Git) (Commit, error) {
	if !c.verdict.Passed {
		return Commit{}, errors.New("a tree with no verdict cannot become a commit")
	}
	hash, err := m.Author(ctx, git.Commit{Tree: c.change.Tree(), Parent: c.change.Base().Parent, Message: message}, settings)
	if err != nil {
		return Commit{}, fmt.Errorf("make the commit: %w", err)
	}
	return Commit{hash: hash}, nil
}
