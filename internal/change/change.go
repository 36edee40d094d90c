// Package change holds a job's product as a value that knows its base. A change
// cannot be altered, or put on another base: merging makes a new one.
package change

import (
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
)

// Base is what a change is made on.
type Base struct {
	Parent string // a commit of the source, and the parent of the change's own commit
	Commit string // Parent plus the job's base patches, or Parent itself if it has none
}

// At is the base that is just a commit.
func At(commit string) Base { return Base{Parent: commit, Commit: commit} }

// Change is the difference between a base and one tree. The zero Change has neither.
type Change struct {
	base  Base
	tree  string
	files []git.Change
}

// New returns the change that makes files of base. It fails unless base holds
// each file's old content.
func New(objects *git.Objects, base Base, files []git.Change) (Change, error) {
	commit, err := objects.Commit(base.Commit)
	if err != nil {
		return Change{}, fmt.Errorf("read a change's base: %w", err)
	}
	if len(files) == 0 {
		return Change{base: base, tree: commit.Tree}, nil
	}
	tree, err := objects.Rewrite(commit.Tree, files)
	if err != nil {
		return Change{}, fmt.Errorf("apply a change to %.12s: %w", base.Commit, err)
	}
	return Change{base: base, tree: tree, files: slices.Clone(files)}, nil
}

// ToTree returns the change from base to a tree.
func ToTree(objects *git.Objects, base Base, tree string) (Change, error) {
	commit, err := objects.Commit(base.Commit)
	if err != nil {
		return Change{}, fmt.Errorf("read a change's base: %w", err)
	}
	files, err := objects.Diff(commit.Tree, tree)
	if err != nil {
		return Change{}, fmt.Errorf("compare %.12s with its base: %w", tree, err)
	}
	return Change{base: base, tree: tree, files: files}, nil
}

// In returns the change that a commit made to its first parent.
func In(objects *git.Objects, hash string) (Change, error) {
	commit, err := objects.Commit(hash)
	if err != nil {
		return Change{}, err
	}
	return ToTree(objects, At(commit.Parent), commit.Tree)
}

// Base is what the change was made on.
func (c Change) Base() Base { return c.base }

// Tree is the base plus the change.
func (c Change) Tree() string { return c.tree }

// Files lists what differs from the base.
func (c Change) Files() []git.Change { return slices.Clone(c.files) }

// Paths lists the changed files, from the repository's root.
func (c Change) Paths() []string { return git.Paths(c.files) }

// Empty reports whether no file differs from the base.
func (c Change) Empty() bool { return len(c.files) == 0 }

// Exists is false for the zero Change.
func (c Change) Exists() bool { return c.tree != "" }
