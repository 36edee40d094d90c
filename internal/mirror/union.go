package mirror

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
)

// refuseRevivals makes a conflict of each file into which git's union driver has brought
// a line back. Where two sides clash, that driver keeps all the lines of both, even one
// that the tip has removed and the change only stood beside, such as a reverted job's.
func (m *Mirror) refuseRevivals(ctx context.Context, original change.Change, merged Merged) (Merged, error) {
	if slices.Equal(original.Files(), merged.Change.Files()) { // the tip has touched none of them
		return merged, nil
	}
	asMade, asMerged := alteredIn(original, merged.Change), alteredIn(merged.Change, original)
	revived, err := m.withRevivedLines(asMade, asMerged)
	if err != nil || len(revived) == 0 {
		return merged, err
	}
	unions, err := m.unions(ctx, merged.Change)
	if err != nil || len(unions) == 0 {
		return merged, err
	}
	for _, file := range revived {
		if slices.Contains(unions, file.Path) || !file.Old.Exists() { // an old git goes by the name before a rename
			merged.Revivals = append(merged.Revivals, file.Path)
		}
	}
	if len(merged.Revivals) == 0 { // a driver of the user's own did it
		return merged, nil
	}
	merged.Conflicts = slices.Concat(merged.Conflicts, merged.Revivals)
	merged.Change, err = m.salvage(original, merged.Change, merged.Conflicts)
	return merged, err
}

// alteredIn returns those of a change's files that the other does not have just so, and
// any that it makes or deletes, as that may be half of a rename.
func alteredIn(c, other change.Change) []git.Change {
	same := map[git.Change]bool{}
	for _, file := range other.Files() {
		same[file] = file.Old.Exists() && file.New.Exists()
	}
	return slices.DeleteFunc(c.Files(), func(file git.Change) bool { return same[file] })
}

// withRevivedLines returns the merged files with a line that the base had, the tip lacks,
// and the change did not add. Lines are counted over all the files, so renames do not matter.
func (m *Mirror) withRevivedLines(asMade, asMerged []git.Change) ([]git.Change, error) {
	inBase, inChange, inTip := map[string]int{}, map[string]int{}, map[string]int{}
	var err error
	for _, file := range asMade {
		err = errors.Join(err, m.countLines(file.Old, inBase), m.countLines(file.New, inChange))
	}
	for _, file := range asMerged {
		err = errors.Join(err, m.countLines(file.Old, inTip))
	}
	var revived []git.Change
	for _, file := range asMerged {
		inMerged := map[string]int{}
		err = errors.Join(err, m.countLines(file.New, inMerged))
		for line := range inMerged {
			if inBase[line] > 0 && inTip[line] == 0 && inChange[line] <= inBase[line] {
				revived = append(revived, file)
				break
			}
		}
	}
	return revived, err
}

// countLines adds to counts a file's lines that are not blank.
func (m *Mirror) countLines(file git.Entry, counts map[string]int) error {
	if !file.IsRegular() {
		return nil
	}
	blob, err := m.Objects.Blob(file.Hash)
	for line := range strings.Lines(string(blob)) {
		if text := strings.TrimSpace(line); text != "" {
			counts[text]++
		}
	}
	return err
}

// unions lists a change's files that its base marks as merge=union.
func (m *Mirror) unions(ctx context.Context, c change.Change) ([]string, error) {
	base, err := m.Objects.Commit(c.Base().Commit)
	if err != nil {
		return nil, err
	}
	r, err := m.mergeRepo(sides{tip: base.Tree, change: c.Tree()}, withDrivers)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(r.Dir)
	return git.WithAttribute(ctx, r, c.Paths(), "merge", "union")
}
