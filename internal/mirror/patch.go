package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/proto"
)

// PatchError is a patch that does not apply.
type PatchError struct {
	Index int // which of the patches
	Why   string
}

func (e *PatchError) Error() string {
	return fmt.Sprintf("patch %d does not apply: %s", e.Index+1, e.Why)
}

// Patch returns what git apply needs to turn one commit or tree into another.
func (m *Mirror) Patch(ctx context.Context, from, to string) ([]byte, proto.Diffstat, error) {
	if err := m.Complete(ctx, from, to); err != nil {
		return nil, proto.Diffstat{}, err
	}
	out, err := m.Git().Feed(ctx, nil, "diff-tree", "-r", "--numstat", "--patch", "--binary", "--full-index", from, to)
	if err != nil {
		return nil, proto.Diffstat{}, fmt.Errorf("make a patch: %w", err)
	}
	counts, patch, _ := bytes.Cut(out, []byte("\n\n"))
	var stat proto.Diffstat
	for line := range strings.Lines(string(counts)) {
		fields := strings.Fields(line)
		added, _ := strconv.Atoi(fields[0]) // "-" for a binary file
		deleted, _ := strconv.Atoi(fields[1])
		stat.Files++
		stat.Insertions += added
		stat.Deletions += deleted
	}
	return patch, stat, nil
}

// Patched returns a commit that holds base plus patches. It is the same commit
// each time, so jobs on it share a worktree. A patch that base already holds is
// passed over.
func (m *Mirror) Patched(ctx context.Context, base string, patches [][]byte) (string, error) {
	if len(patches) == 0 {
		return base, nil
	}
	tree, err := m.editTree(ctx, base, func(index git.Repo) error {
		for i, patch := range patches {
			err := applyPatch(ctx, index, patch)
			if failed, ok := errors.AsType[*git.Error](err); ok {
				return &PatchError{Index: i, Why: failed.Output}
			}
			if err != nil {
				return fmt.Errorf("apply patch %d: %w", i+1, err)
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return m.Draft(git.Commit{Tree: tree, Parent: base, Message: "Apply patches\n"})
}

// editTree reads a tree into an index of its own, and returns the tree that edit leaves there.
func (m *Mirror) editTree(ctx context.Context, tree string, edit func(index git.Repo) error) (string, error) {
	if err := m.Complete(ctx, tree); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(m.dir, "patch-")
	if err != nil {
		return "", fmt.Errorf("make a folder for an index: %w", err)
	}
	defer os.RemoveAll(dir)
	index := m.WorkTree(dir, filepath.Join(dir, "index"))
	if _, err := index.Run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := edit(index); err != nil {
		return "", err
	}
	return index.Run(ctx, "write-tree")
}

// PatchState is what a commit shows of a patch.
type PatchState int

// The states.
const (
	PatchUnclear PatchState = iota // it applies neither way
	PatchAbsent                    // it applies
	PatchPresent                   // it applies only in reverse
)

// FindPatches tells which of a series of patches a commit holds. It takes them out
// from the last, so one whose lines a later one changed is found too.
func (m *Mirror) FindPatches(ctx context.Context, commit string, patches [][]byte) ([]PatchState, error) {
	states := make([]PatchState, len(patches))
	_, err := m.editTree(ctx, commit, func(index git.Repo) error {
		for i, patch := range slices.Backward(patches) {
			states[i] = stateOf(ctx, index, patch)
			if states[i] != PatchPresent {
				continue
			}
			if err := gitApply(ctx, index, patch, "--reverse"); err != nil {
				return fmt.Errorf("take out patch %d: %w", i+1, err)
			}
		}
		return nil
	})
	return states, err
}

func stateOf(ctx context.Context, index git.Repo, patch []byte) PatchState {
	switch {
	case gitApply(ctx, index, patch, "--check") == nil:
		return PatchAbsent
	case gitApply(ctx, index, patch, "--check", "--reverse") == nil:
		return PatchPresent
	}
	return PatchUnclear
}

func applyPatch(ctx context.Context, index git.Repo, patch []byte) error {
	if stateOf(ctx, index, patch) == PatchPresent {
		return nil
	}
	return gitApply(ctx, index, patch, "--3way")
}

func gitApply(ctx context.Context, index git.Repo, patch []byte, options ...string) error {
	if len(bytes.TrimSpace(patch)) == 0 {
		return nil
	}
	_, err := index.Feed(ctx, asGitWroteIt(patch), append([]string{"apply", "--cached", "--whitespace=nowarn"}, options...)...)
	return err
}

// PatchedPaths lists the files that a patch writes, whether or not it applies.
func (m *Mirror) PatchedPaths(ctx context.Context, patch []byte) ([]string, error) {
	paths, err := git.PatchedPaths(ctx, m.Git(), asGitWroteIt(patch))
	if err != nil {
		return nil, fmt.Errorf("read a patch: %w", err)
	}
	return paths, nil
}

// asGitWroteIt undoes what an editor or YAML may have done to a patch.
func asGitWroteIt(patch []byte) []byte {
	if header, _, _ := bytes.Cut(patch, []byte("\n")); bytes.HasSuffix(header, []byte("\r")) { // saved on Windows
		patch = bytes.ReplaceAll(patch, []byte("\r\n"), []byte("\n"))
	}
	if !bytes.HasSuffix(patch, []byte("\n")) { // as YAML's |- leaves it
		patch = append(bytes.Clone(patch), '\n')
	}
	return patch
}

// Unpatched returns the tree of a commit less a patch, or "" if that cannot be taken out cleanly.
func (m *Mirror) Unpatched(ctx context.Context, commit string, patch []byte) (string, error) {
	tree, err := m.editTree(ctx, commit, func(index git.Repo) error { return gitApply(ctx, index, patch, "--reverse") })
	if _, refused := errors.AsType[*git.Error](err); refused {
		return "", nil
	}
	return tree, err
}
