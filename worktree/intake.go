package worktree

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/text"
)

// write is a file that may join the change. It is read only once that is needed, as
// most of what commands write is ignored. The zero write is a deletion.
type write struct {
	file
	from node // where the file is, if it has not been read
}

// writes are by their paths from the root.
type writes map[string]write

func (w write) deletes() bool { return !w.from.isFile() && w.deleted() }
func (w write) isLink() bool  { return w.from.isLink() || w.mode == filemode.Symlink }
func (w write) size() int64   { return w.from.size + int64(len(w.content)) }

func (w write) load() (file, error) {
	if w.from.exists() {
		return load(w.from)
	}
	return w.file, nil
}

// head returns the start of a regular file.
func (w write) head() string {
	if w.isLink() || !w.from.isFile() {
		return w.content[:min(len(w.content), headBytes)]
	}
	in, err := os.Open(w.from.from[0])
	if err != nil {
		return ""
	}
	defer in.Close()
	head, _ := io.ReadAll(io.LimitReader(in, headBytes))
	return string(head)
}

// author says how a write was made.
type author bool

const (
	byCommand  author = true  // from whatever the command saw, by any means
	byFileTool author = false // whole, and in the file's own encoding
)

// intake is what a task remembers from judging writes.
type intake struct {
	notes       []string                       // what the model has yet to be told
	keptOut     map[string]string              // why a filter or an encoding refused a path
	attributes  map[string]map[string][]string // git's answers, by the rules' text and then by path
	revealed    map[string]file                // the plain text of the base's encrypted files that the allowlist names
	readings    map[filtered]reading           // of stored files, by their hashes in place of their content
	cleaned     map[filtered]plumbing.Hash     // a filter need not give the same result twice
	smudged     map[git.Change]bool            // files of a loaded change that a filter shows in another form
	unread      map[filtered]bool              // files of a loaded change that are shown encrypted
	untracked   map[string]bool                // files that git rm --cached has taken out of the tree
	oversized   map[string]bool                // paths whose last write did not fit in the change
	firstUnseen string                         // where the look at a command's writes last stopped short
	recast      recast                         // by the change's attributes as they are now
	recasts     map[string]recast              // by the change's files of attributes
}

// beginIntake is a step of NewTask.
func (t *Task) beginIntake(ctx context.Context) error {
	t.intake = intake{
		keptOut: map[string]string{}, attributes: map[string]map[string][]string{}, revealed: map[string]file{},
		readings: map[filtered]reading{}, cleaned: map[filtered]plumbing.Hash{}, unread: map[filtered]bool{},
		smudged: map[git.Change]bool{}, untracked: map[string]bool{}, recasts: map[string]recast{}, oversized: map[string]bool{},
	}
	return t.reveal(ctx)
}

func (t *Task) note(format string, args ...any) {
	t.intake.notes = append(t.intake.notes, fmt.Sprintf(format, args...))
}

// Notes returns, once, what the latest writes did to other files of the change.
func (t *Task) Notes() []string {
	notes := t.intake.notes
	t.intake.notes = nil
	return notes
}

// take adds to the change those of some writes that git add would, and that the contract
// allows. It returns why it left each of the others out.
func (t *Task) take(ctx context.Context, fresh writes, by author) (map[string]*DeniedError, error) {
	all := maps.Clone(fresh)
	if t.changesRules(fresh, ignoreFile) {
		t.addUntracked(all)
	}
	refusals, err := t.refusePaths(ctx, all)
	if err != nil {
		return nil, err
	}
	t.refuseCompiled(ctx, fresh, refusals)
	left := t.holdBack(all, refusals)

	accepted := writes{}
	var joined []string
	for at, w := range all {
		_, isFresh := fresh[at]
		_, edited := t.edits[at]
		if refusals[at] == nil && (isFresh || !edited) {
			accepted[at] = w
		}
		if refusals[at] == nil && !isFresh && !edited {
			joined = append(joined, at)
		}
	}
	if err := t.refuseBrokenAttributes(ctx, accepted, refusals); err != nil {
		return nil, err
	}
	if err := t.refuseUnconvertible(ctx, accepted, by, refusals); err != nil {
		return nil, err
	}
	t.putAll(accepted, refusals)
	if err := t.followAttributes(ctx); err != nil {
		return nil, err
	}

	joined = slices.DeleteFunc(joined, func(at string) bool { return refusals[at] != nil })
	if len(joined) > 0 {
		t.note("Git no longer ignores %s, written earlier, which the change now has.", t.inWords(joined))
	}
	if len(left) > 0 {
		t.note("Git now ignores %s, which the change no longer has.", t.inWords(left))
	}
	return refusals, nil
}

// writesAt returns what a stack holds at some paths, where anything but a file is a deletion.
func writesAt(in stack, paths []string) writes {
	all := writes{}
	for _, at := range paths {
		all[at] = write{}
		if n := in.at(at); n.isFile() {
			all[at] = write{from: n}
		}
	}
	return all
}

// inWords lists paths from the root for a sentence.
func (t *Task) inWords(paths []string) string {
	return text.List(t.source.Relative(slices.Sorted(slices.Values(paths))))
}

// addUntracked adds the earlier writes on which a new ignore rule may bear.
func (t *Task) addUntracked(all writes) {
	for _, earlier := range []map[string]file{t.edits, t.held} {
		for at, f := range earlier {
			if _, written := all[at]; !written && !t.base().at(at).isFile() {
				all[at] = write{file: f}
			}
		}
	}
}

// putAll makes the writes that have not been refused, and refuses those that do not fit.
func (t *Task) putAll(accepted writes, refusals map[string]*DeniedError) {
	// Deletions go first, so that a file can take a folder's place and the reverse.
	for _, deletions := range []bool{true, false} {
		for _, at := range slices.Sorted(maps.Keys(accepted)) {
			if w := accepted[at]; refusals[at] == nil && w.deletes() == deletions {
				if err := t.putIfFit(at, w); err != nil {
					refusals[at] = t.deny(at, err.Error())
				}
			}
		}
	}
}

func (t *Task) putIfFit(at string, w write) error {
	if w.isLink() && path.Base(at) == ".gitmodules" {
		return errLinkedModules
	}
	if err := t.checkRoom(at, w.size()); err != nil {
		return err
	}
	if !w.deletes() {
		if err := t.misfit(at, w.size()); err != nil {
			return err
		}
	}
	f, err := w.load()
	if err != nil {
		return errUnreadable
	}
	t.put(at, f)
	return nil
}
