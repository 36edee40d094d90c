package worktree

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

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
