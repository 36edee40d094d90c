package apply

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/internal/git"
)

// edit is a patch as the whole files before and after it. Both have the same paths.
type edit struct {
	jobID         string
	before, after files
}

func (e edit) touches(path string) bool { return e.before[path] != e.after[path] }

// pathsOf lists, in order, the paths that any of the changes names.
func (s *scratch) pathsOf(ctx context.Context, changes ...Change) ([]string, error) {
	var paths []string
	for _, change := range changes {
		named, err := git.PatchedPaths(ctx, s.withIndex(s.newName()), change.Patch)
		if err != nil {
			return nil, fmt.Errorf("read the patch of job %s: %w", change.JobID, err)
		}
		for _, path := range named {
			if !filepath.IsLocal(path) {
				return nil, fmt.Errorf("the patch of job %s names %q, which is outside the repository", change.JobID, path)
			}
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// read turns a patch into an edit. It starts from the very files that the patch names
// by their hashes. The repository may lack those, as when the job had base_patches,
// and then the working tree serves if the patch fits it.
func (s *scratch) read(ctx context.Context, tree workingTree, change Change) (edit, error) {
	paths, err := s.pathsOf(ctx, change)
	if err != nil {
		return edit{}, err
	}
	named := func() (git.Repo, error) {
		file := s.newName()
		_, err := tree.index.Feed(ctx, change.Patch, "apply", "--build-fake-ancestor="+file)
		return s.withIndex(file), err
	}
	base := func() (git.Repo, error) { return s.indexOfCommit(ctx, change.Base) }
	working := func() (git.Repo, error) { return s.indexOf(ctx, tree.files) }

	for _, try := range []struct {
		start   func() (git.Repo, error)
		reverse bool
	}{{start: named}, {start: base}, {start: working, reverse: true}, {start: working}} {
		var index git.Repo
		index, err = try.start()
		if err != nil {
			continue
		}
		var e edit
		e, err = patchIndex(ctx, index, change, paths, try.reverse)
		if err == nil {
			return e, nil
		}
	}
	if git.ExitCode(err) < 0 {
		return edit{}, err
	}
	return edit{}, &Refusal{Reason: Conflict, Cause: fmt.Sprintf("the repository lacks the files that the change was made to, and it does not fit those that are here (%v)", err)}
}

func (s *scratch) indexOfCommit(ctx context.Context, commit string) (git.Repo, error) {
	index := s.withIndex(s.newName())
	_, err := index.Run(ctx, "read-tree", "--end-of-options", commit)
	return index, err
}

// patchIndex returns the edit that starts at an index, or with reverse the one that ends there.
func patchIndex(ctx context.Context, index git.Repo, change Change, paths []string, reverse bool) (edit, error) {
	first, err := filesIn(ctx, index, paths)
	if err != nil {
		return edit{}, err
	}
	args := []string{"apply", "--cached"}
	if reverse {
		args = append(args, "--reverse")
	}
	if _, err := index.Feed(ctx, change.Patch, args...); err != nil {
		return edit{}, err
	}
	second, err := filesIn(ctx, index, paths)
	if reverse {
		return edit{jobID: change.JobID, before: second, after: first}, err
	}
	return edit{jobID: change.JobID, before: first, after: second}, err
}
