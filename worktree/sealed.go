package worktree

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// Commands see the base's filtered files as they are stored, as in a fresh clone, so no
// secret is decrypted for the model unless the allowlist names its very path. What the
// change writes is plain text, and goes through the filter as it is stored.

// reveal decrypts the base's files that the allowlist names by their very paths.
func (t *Task) reveal(ctx context.Context) error {
	for _, at := range t.spec.Allow.Named() {
		if !t.base().at(at).isFile() || !t.mayHaveUsersFilter(at) || !t.writable(at) {
			continue
		}
		r, err := t.readBase(ctx, at)
		if _, err := whyOf(err); err != nil { // a write to that path will be refused with the reason
			return err
		}
		if r.form == encrypted {
			t.intake.revealed[at] = file{mode: t.baseFile(at).mode, content: r.plain}
			t.stale = true
		}
	}
	return t.sync()
}

// mayHaveUsersFilter is a quick look at the rules' text, which spares most reads a question to git.
func (t *Task) mayHaveUsersFilter(at string) bool {
	rules := t.attributesText(ruleFiles(t.baseFile, attributesFile, []string{at})) + t.attributesText(ruleFiles(t.changedFile, attributesFile, []string{at}))
	return strings.Count(rules, "filter=") > strings.Count(rules, "filter="+mirror.LargeFiles+" ")
}

// showsSealed reports whether commands see a file in a form that is not for editing.
func (t *Task) showsSealed(ctx context.Context, c conversion) (bool, error) {
	f, edited := t.edits[c.path]
	if edited && f.content != t.baseFile(c.path).content {
		return t.intake.unread[c.of(f.content)], nil
	}
	if _, revealed := t.intake.revealed[c.path]; revealed {
		return false, nil
	}
	r, err := t.readBase(ctx, c.path)
	return r.sealed(), err
}

// Sealed returns a [DeniedError] if a file is shown as a filter has encrypted it, and so
// is no use to read or to edit.
func (t *Task) Sealed(ctx context.Context, name string) error {
	at, n, err := t.resolve(name, true)
	if err != nil || !n.isFile() || !t.mayHaveUsersFilter(at) {
		return nil
	}
	found, err := t.conversions(ctx, t.changedFile, []string{at})
	if err != nil || found[at].filter == "" {
		return err
	}
	sealed, err := t.showsSealed(ctx, found[at])
	if _, err := whyOf(err); err != nil || !sealed {
		return err
	}
	return t.deny(at, whySealed(found[at]))
}

// SealedWarning names the base's files that commands see encrypted though the user's own
// checkout has their plain text, or returns "". It reads the whole index, so it is for a job that has failed.
func (t *Task) SealedWarning(ctx context.Context) (string, error) {
	if len(t.source.mirror.FilterNames()) == 0 {
		return "", nil
	}
	index, err := git.ReadIndex(ctx, t.source.git(t.slot), nil)
	if err != nil {
		return "", err
	}
	found, err := t.conversions(ctx, t.baseFile, slices.Collect(maps.Keys(index)))
	if err != nil {
		return "", err
	}
	var sealed []string
	encrypts := map[string]bool{} // one file speaks for all that have its filter
	for _, at := range slices.Sorted(maps.Keys(found)) {
		c := found[at]
		if _, revealed := t.intake.revealed[at]; revealed || !c.isUsers() || !index[at].IsRegular() || t.spec.Hidden.Allows(at) {
			continue
		}
		if _, tried := encrypts[c.filter]; !tried {
			r, err := t.read(ctx, c, index[at].Hash)
			if _, err := whyOf(err); err != nil {
				return "", err
			}
			encrypts[c.filter] = r.form == encrypted
		}
		if encrypts[c.filter] {
			sealed = append(sealed, at)
		}
	}
	if len(sealed) == 0 {
		return "", nil
	}
	return fmt.Sprintf("commands see %s as a git filter has encrypted or encoded it; if a check needs the plain text, "+
		"name that very path in allowlist, which also shows it to the model", t.inWords(sealed)), nil
}

func whySealed(c conversion) string {
	return fmt.Sprintf("the git filter %q stores it encrypted or encoded, and its plain text is shown only if the allowlist names that very path; "+
		"write_file can replace all of it, which loses what it holds", c.filter)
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

// loadFiltered turns a file of a stored change, as a checkout of the mirror has it, into
// what a person would see who has the filter. Storing that gives the same file again.
func (t *Task) loadFiltered(ctx context.Context, c conversion, change git.Change, f file) (file, error) {
	if change.New.Hash == change.Old.Hash {
		return file{mode: f.mode, content: t.original(c.path).content}, nil
	}
	sealed := c.fromBase
	if c.isUsers() {
		r, err := t.read(ctx, c, change.New.Hash)
		if why, err := whyOf(err); why != "" || err != nil {
			return f, err
		}
		if r.form == encrypted && !c.fromBase { // with no attribute, no clone would decrypt it
			f.content = r.plain
		}
		sealed = r.sealed() && f.content != r.plain || r.form == opaque
	}
	t.intake.cleaned[c.of(f.content)] = change.New.Hash
	t.intake.unread[c.of(f.content)] = sealed
	return f, nil
}

// filterDoubts warns of what filters have done to a stored change, or kept out of it.
func (t *Task) filterDoubts(ctx context.Context, files []git.Change, found map[string]conversion) ([]string, error) {
	var doubts, unmarked, replaced []string
	for _, at := range slices.Sorted(maps.Keys(t.intake.keptOut)) {
		doubts = append(doubts, fmt.Sprintf("a write to %s was refused: %s", t.relative(at), t.intake.keptOut[at]))
	}
	doubts = doubts[:min(len(doubts), 5)]
	for _, change := range files {
		c := found[change.Path]
		if c.filter == "" || !change.New.IsRegular() || change.New.Hash == change.Old.Hash {
			continue
		}
		if c.fromBase {
			unmarked = append(unmarked, c.path)
		}
		r, err := t.readBase(ctx, c.path)
		if _, err := whyOf(err); err != nil {
			return nil, err
		}
		if _, revealed := t.intake.revealed[c.path]; r.sealed() && !revealed {
			replaced = append(replaced, c.path)
		}
	}
	if len(unmarked) > 0 {
		doubts = append(doubts, fmt.Sprintf("the change takes the git filter off %s; it was applied all the same, and a checkout will not undo it", t.inWords(unmarked)))
	}
	if len(replaced) > 0 {
		doubts = append(doubts, fmt.Sprintf("the change replaces %s, whose plain text a git filter kept from the job; to have a file edited, name its very path in allowlist", t.inWords(replaced)))
	}
	return doubts, nil
}
