package worktree

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// refuseUnconvertible refuses the writes that a filter or an encoding would not store
// right. It also takes out of the change what new attributes have made so.
func (t *Task) refuseUnconvertible(ctx context.Context, accepted writes, by author, refusals map[string]*DeniedError) error {
	paths := slices.Collect(maps.Keys(accepted))
	var before map[string]conversion
	if t.changesRules(accepted, attributesFile) {
		paths = append(paths, t.editedPaths()...)
		var err error
		before, err = t.conversions(ctx, t.changedFile, t.editedPaths())
		if err != nil {
			return err
		}
	}
	found, err := t.conversions(ctx, t.treeWith(accepted), paths)
	if err != nil {
		return err
	}
	for _, at := range slices.Sorted(maps.Keys(found)) {
		c, how := found[at], by
		w, isFresh := accepted[at]
		if !isFresh && c.filter == before[at].filter && c.encoding == before[at].encoding {
			continue
		}
		if !isFresh {
			w, how = write{file: t.edits[at]}, byCommand
		}
		f, err := w.load()
		if err != nil || !f.isRegular() {
			continue
		}
		if plain, revealed := t.intake.revealed[at]; revealed && f.content == t.baseFile(at).content {
			accepted[at] = write{file: file{mode: f.mode, content: plain.content}} // git in the sandbox has put the base back
			continue
		}
		why, err := whyOf(t.convertible(ctx, c, f, how))
		if err != nil {
			return err
		}
		if why == "" {
			delete(t.intake.keptOut, at)
			continue
		}
		t.intake.keptOut[at] = why
		refusals[at] = t.deny(at, why)
		if !isFresh {
			t.put(at, t.original(at))
			t.note("With the new attributes, the change to %s is dropped: %s.", t.relative(at), why)
		}
		for _, from := range t.originals(ctx, w) {
			if moved, written := accepted[from]; written && moved.deletes() {
				refusals[from] = t.deny(from, "it was moved to a path that cannot be kept")
			}
		}
	}
	return nil
}

// convertible returns an unconvertible unless git would store a file so that a checkout gives it back.
func (t *Task) convertible(ctx context.Context, c conversion, f file, by author) error {
	if original := t.original(c.path); original.isRegular() && f.content == original.content {
		return nil
	}
	if err := t.runnable(c); err != nil || c.filter == mirror.LargeFiles && !c.fromBase {
		return err
	}
	if c.encoding != "" && by == byCommand && mixesInUTF8(c.encoding, t.original(c.path).content, f.content) {
		return unconvertible(fmt.Sprintf("its working-tree-encoding is %s, but text in UTF-8 was written to it; write_file and edit_file encode their text", c.encoding))
	}
	if c.filter != "" {
		if err := t.isPlainText(ctx, c, f, by); err != nil {
			return err
		}
	}
	hash, err := t.clean(ctx, c, f.content)
	if err != nil {
		return err
	}
	return t.comesBack(ctx, c, f.content, hash)
}

// comesBack returns an unconvertible if a check would be shown other words than were stored.
// Some filters leave alone what they have encrypted already. They would decrypt for the
// model any such text that it has copied, however it was altered on the way.
func (t *Task) comesBack(ctx context.Context, c conversion, content string, stored plumbing.Hash) error {
	if !c.isUsers() {
		return nil
	}
	r, err := t.read(ctx, c, stored)
	if err != nil || r.form != encrypted || slices.Equal(word.FindAllString(r.plain, -1), word.FindAllString(content, -1)) {
		return err
	}
	return unconvertible(fmt.Sprintf("its git filter %q would give back other text than was written, as it does for text that is encrypted already; write plain text", c.filter))
}

// isPlainText returns an unconvertible if a file has in it what a filter has encrypted already.
func (t *Task) isPlainText(ctx context.Context, c conversion, f file, by author) error {
	sealed, err := t.showsSealed(ctx, c)
	if err != nil {
		return err
	}
	if sealed && by == byCommand {
		return unconvertible(whySealed(c))
	}
	for _, at := range append(t.originals(ctx, write{file: f}), c.path) {
		r, err := t.readBase(ctx, at)
		if err != nil {
			return err
		}
		if r.sealed() && r.isQuotedIn(f.content) {
			return unconvertible(fmt.Sprintf("it has text of %s as the git filter %q stores it, which would be filtered twice", t.relative(at), c.filter))
		}
	}
	return nil
}

// isQuotedIn reports whether content has a line that only the stored form of the file has.
func (r reading) isQuotedIn(content string) bool {
	const shortest = 6
	for line := range strings.Lines(r.stored) {
		line = strings.TrimSpace(line)
		if len(line) >= shortest && strings.Contains(content, line) && (r.form == opaque || !strings.Contains(r.plain, line)) {
			return true
		}
	}
	return content == r.stored
}

// Unfiltered returns a refusal for each file that is not what its filter would store, of
// the patches that made the task's base. changes leads from the commit below them to the base.
func (t *Task) Unfiltered(ctx context.Context, changes []git.Change) ([]*DeniedError, error) {
	before, err := t.storedWrites(undoingAttributes(changes))
	if err != nil {
		return nil, err
	}
	unpatched := func(at string) file {
		if w, patched := before[at]; patched {
			return w.file
		}
		return t.baseFile(at)
	}
	found, err := t.conversions(ctx, unpatched, git.Paths(changes)) // a filter of either tree counts
	if err != nil {
		return nil, err
	}
	var denied []*DeniedError
	for _, change := range changes {
		why, err := t.whyNotStored(ctx, found[change.Path], change)
		if err != nil {
			return nil, err
		}
		if why != "" {
			denied = append(denied, t.deny(change.Path, why))
		}
	}
	return denied, nil
}

// undoingAttributes returns the changes that put the files of attributes back as they were.
func undoingAttributes(changes []git.Change) []git.Change {
	var undoing []git.Change
	for _, change := range changes {
		if path.Base(change.Path) == attributesFile {
			undoing = append(undoing, git.Change{Path: change.Path, Old: change.New, New: change.Old})
		}
	}
	return undoing
}

// whyNotStored says why a file of a stored change, such as a patch, is not what its filter would store.
func (t *Task) whyNotStored(ctx context.Context, c conversion, change git.Change) (string, error) {
	if !c.isUsers() || !change.New.IsRegular() || change.New.Hash == change.Old.Hash {
		return "", nil
	}
	r, err := t.read(ctx, c, change.New.Hash)
	raw := r.form == unfiltered
	if err == nil && r.form == encrypted {
		raw, err = t.neverStores(ctx, c, r.plain, change.New.Hash)
	}
	if err == nil && raw {
		return fmt.Sprintf("it has not been through its git filter %q", c.filter), nil
	}
	return whyOf(err)
}

// neverStores reports whether a filter always stores content as something other than a given file.
func (t *Task) neverStores(ctx context.Context, c conversion, content string, hash plumbing.Hash) (bool, error) {
	once, err := t.clean(ctx, c, content)
	if err != nil || once == hash {
		return false, err
	}
	delete(t.intake.cleaned, c.of(content))
	again, err := t.clean(ctx, c, content)
	return again == once, err
}
