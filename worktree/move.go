package worktree

import (
	"context"
	"os"

	"github.com/coderunner/code-runner/internal/git"
)

// moveFiles brings the checkout in dir, and its index, from one commit to another with the same
// attributes and submodules. Git's work follows the size of its index, so it is given one
// that lists only the files that differ. What it makes of those goes back into the whole index.
func (s *Source) moveFiles(ctx context.Context, dir, index, from, to string) error {
	changes, err := s.changesWithAttributes(from, to)
	if err != nil {
		return err
	}
	whole, err := readRawIndex(index)
	if err != nil {
		return err
	}
	old, same := whole.split(git.Paths(changes))
	part := index + ".part"
	defer func() { _ = os.Remove(part) }()
	if err := old.write(part); err != nil {
		return err
	}
	tree, err := s.mirror.Objects.Rewrite(git.EmptyTree, additions(changes))
	if err != nil {
		return err
	}
	if _, err := s.mirror.WorkTree(dir, part).Set("checkout.workers=0").Run(ctx, "read-tree", "--reset", "-u", tree); err != nil {
		return s.explainCheckout(err)
	}
	written, err := readRawIndex(part)
	if err != nil {
		return err
	}
	// A file system may flush a file that is written over, or renamed over another.
	if err := os.Remove(index); err != nil {
		return err
	}
	return same.join(written).write(index)
}

// changesWithAttributes returns the files that differ between two commits, and
// with them the unchanged files of attributes that git needs to check those out.
func (s *Source) changesWithAttributes(from, to string) ([]git.Change, error) {
	objects := s.mirror.Objects
	changes, err := objects.Between(from, to)
	if err != nil {
		return nil, err
	}
	commit, err := objects.Commit(to)
	if err != nil {
		return nil, err
	}
	tree := objects.Tree(commit.Tree)
	for _, file := range git.AttributeFiles(git.Paths(changes)) {
		entry, err := tree.Lookup(file)
		if err != nil {
			return nil, err
		}
		if entry.Exists() && !entry.IsDir() {
			changes = append(changes, git.Change{Path: file, Old: entry, New: entry})
		}
	}
	return changes, nil
}

// additions returns the new side of changes, as files to add to an empty tree.
func additions(changes []git.Change) []git.Change {
	var added []git.Change
	for _, change := range changes {
		if change.New.Exists() {
			added = append(added, git.Change{Path: change.Path, New: change.New})
		}
	}
	return added
}
