package mirror

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/coderunner/code-runner/internal/git"
)

// Merge carries changes over to another commit, and returns them as changes to
// that commit, with the paths that it could not carry. It merges file by file
// and follows no renames, so the result never touches a path that changes did not.
func (m *Mirror) Merge(ctx context.Context, changes []git.Change, onto string) (merged []git.Change, conflicts []string, err error) {
	commit, err := m.Commit(onto)
	if err != nil {
		return nil, nil, err
	}
	for _, change := range changes {
		theirs, blocked, err := m.fileAt(commit.Tree, change, changes)
		if err != nil {
			return nil, nil, err
		}
		result, clean := change.New, !blocked
		if clean && theirs != change.Old && theirs != change.New {
			if result, clean, err = m.mergeFile(ctx, change, theirs); err != nil {
				return nil, nil, err
			}
		}
		if !clean {
			conflicts = append(conflicts, change.Path)
		} else if result != theirs {
			merged = append(merged, git.Change{Path: change.Path, Old: theirs, New: result})
		}
	}
	return merged, conflicts, nil
}

// fileAt returns the file that tree has at the change's path. A new file is
// blocked if tree has a file for one of its folders, or a folder in its place,
// that all does not delete.
func (m *Mirror) fileAt(tree string, change git.Change, all []git.Change) (file git.Entry, blocked bool, err error) {
	if file, err = m.Lookup(tree, change.Path); err != nil || file.Exists() && !file.IsDir() {
		return file, false, err
	}
	if !change.New.Exists() {
		return git.Entry{}, false, nil
	}
	survives := func(at string, entry git.Entry) bool {
		return !slices.Contains(all, git.Change{Path: at, Old: entry})
	}
	if file.IsDir() {
		inside, err := m.Diff(file.Hash.String(), git.EmptyTree)
		return git.Entry{}, slices.ContainsFunc(inside, func(c git.Change) bool { return survives(change.Path+"/"+c.Path, c.Old) }), err
	}
	for dir := path.Dir(change.Path); dir != "."; dir = path.Dir(dir) {
		if entry, err := m.Lookup(tree, dir); err != nil || entry.Exists() {
			return git.Entry{}, !entry.IsDir() && survives(dir, entry), err
		}
	}
	return git.Entry{}, false, nil
}

func (m *Mirror) mergeFile(ctx context.Context, change git.Change, theirs git.Entry) (merged git.Entry, clean bool, err error) {
	if !change.Old.IsRegular() || !change.New.IsRegular() || !theirs.IsRegular() {
		return merged, false, nil
	}
	if merged = change.New; merged.Mode == change.Old.Mode {
		merged.Mode = theirs.Mode
	}
	switch {
	case change.New.Hash == change.Old.Hash:
		merged.Hash = theirs.Hash
		return merged, true, nil
	case theirs.Hash == change.Old.Hash, theirs.Hash == change.New.Hash:
		return merged, true, nil
	}

	dir, err := os.MkdirTemp(m.dir, "merge-")
	if err != nil {
		return merged, false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	args := []string{"merge-file", "--stdout"}
	for i, side := range []git.Entry{change.New, change.Old, theirs} {
		content, err := m.Blob(side.Hash)
		if err != nil {
			return merged, false, err
		}
		args = append(args, filepath.Join(dir, strconv.Itoa(i)))
		if err := os.WriteFile(args[len(args)-1], content, 0o600); err != nil {
			return merged, false, err
		}
	}
	content, err := m.Git().Feed(ctx, nil, args...)
	if git.ExitCode(err) > 0 { // overlapping edits, or a binary file
		return merged, false, nil
	} else if err != nil {
		return merged, false, err
	}
	merged.Hash, err = m.WriteBlob(content)
	return merged, true, err
}
