package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// A change is only files, so what else a command does ends with it. This file makes such
// things last where files can hold them, and otherwise notes that they did not. The
// command's .git is not trusted: it is only read here, and git runs on it only in the sandbox.

// outcome is the tree before a command, and the layers that the command put over it, top first.
type outcome struct{ before, uppers stack }

func (o outcome) after() stack { return slices.Concat(o.uppers, o.before) }

// wrote reports whether the command changed any file at or below a path.
func (o outcome) wrote(at string) bool {
	for file := range o.uppers.at(at).files(at) {
		if !same(o.before.at(file), o.after().at(file)) {
			return true
		}
	}
	return false
}

// popStash brings back the work that a command has left in a stash. The run's layer is
// of use only if it exited with 0, and the caller discards it.
func (t *Task) popStash(ctx context.Context, o outcome) (run, error) {
	// Staging everything lets a stash merge with later work on the same file.
	const script = `while git rev-parse --quiet --verify refs/stash; do git add --update && git stash pop --quiet || exit; done`
	return t.runOnce(ctx, sandbox.Command{Script: script, Timeout: time.Minute}, o.after())
}

// stashRefusal is how git refuses to stash while a file is only intended to be added.
var stashRefusal = lazyregexp.New(`Cannot save the current (worktree|index) state`)

// noteGit tells what a command's git has failed to do, or has done for that command alone.
func (t *Task) noteGit(o outcome, output string) {
	if stashRefusal.MatchString(output) {
		t.note("Git cannot stash a change that adds a file. To see a file as it was, run git show HEAD:path.")
	}
	if slices.ContainsFunc([]string{".git/HEAD", ".git/refs/heads", ".git/refs/tags"}, o.wrote) {
		t.note("Commits, branches and tags end with the command: HEAD is the base again, and the files that were kept are uncommitted. They are committed for you.")
	}
}

// followIndex adds to a command's writes what it did to git's index alone.
func (t *Task) followIndex(ctx context.Context, o outcome, all writes) error {
	if !o.wrote(".git/index") {
		return nil
	}
	was, is, after := indexModes(o.before), indexModes(o.after()), o.after()
	if is == nil {
		return nil
	}
	var untracked []string
	for at, mode := range was {
		if is[at] == mode || !storable(at) || !after.at(at).isFile() {
			continue
		}
		if _, listed := is[at]; !listed && t.base().at(at).isFile() {
			untracked = append(untracked, at)
		}
	}
	for at, mode := range is {
		if mode == was[at] || !fs.ValidPath(at) {
			continue
		}
		// The index has a mode that neither it nor the file had, so update-index --chmod gave it.
		f, err := load(after.at(at))
		old, _ := load(o.before.at(at))
		if err == nil && f.isRegular() && (file{mode: mode}).isRegular() && f.mode != mode && (old.deleted() || old.mode == f.mode) {
			all[at] = write{file: file{mode: mode, content: f.content}}
		}
	}
	return t.untrack(ctx, all, untracked)
}

// untrack does for git rm --cached what the next git add would: a file leaves the tree if it is ignored.
func (t *Task) untrack(ctx context.Context, all writes, paths []string) error {
	ignored, err := t.ignored(ctx, all, paths, nil)
	if err != nil {
		return fmt.Errorf("ask git which paths it ignores: %w", err)
	}
	for _, at := range ignored {
		all[at] = write{}
		t.intake.untracked[at] = true
	}
	if gone := slices.DeleteFunc(slices.Clone(ignored), func(at string) bool { return !t.writable(at) }); len(gone) > 0 {
		t.note("After git rm --cached, the change deletes %s, so later commands will not see it.", t.inWords(gone))
	}
	if rest := slices.DeleteFunc(paths, func(at string) bool { return slices.Contains(ignored, at) }); len(rest) > 0 {
		t.note("Git still tracks %s: git rm --cached lasts only for a file that git ignores. Ignore it first, or delete it.", t.inWords(rest))
	}
	return nil
}

// indexModes returns the mode of each file in the index, or nil if that cannot be read.
func indexModes(in stack) map[string]filemode.FileMode {
	f, err := load(in.at(".git/index"))
	var decoded index.Index
	if err != nil || !f.isRegular() || decodeIndex(f.content, &decoded) != nil {
		return nil
	}
	modes := map[string]filemode.FileMode{}
	for _, entry := range decoded.Entries {
		modes[entry.Name] = entry.Mode
	}
	return modes
}

// decodeIndex survives an index that a command has forged.
func decodeIndex(content string, into *index.Index) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("decode an index: %v", failure)
		}
	}()
	return index.NewDecoder(strings.NewReader(content)).Decode(into)
}

// noteEmptyFolders tells of the folders that a command made and left empty, unless git ignores them.
func (t *Task) noteEmptyFolders(ctx context.Context, o outcome, all writes) error {
	const most = 1000
	empty := map[string]bool{}
	for _, upper := range o.uppers {
		_ = filepath.WalkDir(upper, func(host string, entry fs.DirEntry, err error) error {
			if err != nil || host == upper {
				return nil
			}
			at := host[len(upper)+1:]
			delete(empty, parent(at))
			switch {
			case entry.IsDir() && entry.Name() == ".git":
				return fs.SkipDir
			case entry.IsDir() && len(empty) < most:
				empty[at] = true
			}
			return nil
		})
	}
	folders := slices.DeleteFunc(slices.Collect(maps.Keys(empty)), func(at string) bool {
		return o.before.at(at).isDir() || !o.after().at(at).isDir() || t.unreachable(at) != nil
	})
	ignored, err := t.ignored(ctx, all, nil, folders)
	if err != nil {
		return fmt.Errorf("ask git which paths it ignores: %w", err)
	}
	folders = slices.DeleteFunc(folders, func(at string) bool { return slices.Contains(ignored, at) })
	if len(folders) > 0 {
		t.note("Git keeps no empty folder, so %s is gone. To keep one, put a file in it, such as %s.",
			t.inWords(folders), t.relative(path.Join(slices.Min(folders), ".gitkeep")))
	}
	return nil
}
