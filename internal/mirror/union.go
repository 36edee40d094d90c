package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/coderunner/code-runner/internal/git"
)

// mendUnions takes out of a merged tree the lines that git's union driver has brought
// back. Where two sides clash, that driver keeps all the lines of both, even one that
// the tip has removed and the change only stood beside, such as a reverted job's.
func (m *Mirror) mendUnions(ctx context.Context, r git.Repo, trees sides, merged string) (string, error) {
	changed, err := m.Objects.Diff(trees.tip, merged)
	if err != nil {
		return "", err
	}
	unions, err := git.WithAttribute(ctx, r, git.Paths(changed), "merge", "union")
	if err != nil || len(unions) == 0 {
		return merged, err
	}
	base, baseErr := m.ancestorOf(ctx, merged, trees.base)
	tip, tipErr := m.ancestorOf(ctx, merged, trees.tip)
	change, changeErr := m.ancestorOf(ctx, merged, trees.change)
	if err := errors.Join(baseErr, tipErr, changeErr); err != nil {
		return "", err
	}

	var mended []git.Change
	for _, file := range changed {
		isUnion := slices.Contains(unions, file.Path) || slices.Contains(unions, tip.nameOf(file.Path)) // an old git goes by that name
		if !isUnion || !file.New.IsRegular() {
			continue
		}
		text, err := m.versionsOf(file, base, tip, change)
		if err != nil {
			return "", err
		}
		hash, err := m.Objects.WriteBlob([]byte(text.withoutRevived()))
		if err != nil {
			return "", err
		}
		mended = append(mended, git.Change{Path: file.Path, Old: file.New, New: git.Entry{Mode: file.New.Mode, Hash: hash}})
	}
	return m.Objects.Rewrite(merged, mended)
}

// ancestor is one of the trees that a merged tree came from.
type ancestor struct {
	tree     string
	oldNames map[string]string // by a file's name in the merged tree
}

func (m *Mirror) ancestorOf(ctx context.Context, merged, tree string) (ancestor, error) {
	out, err := m.Git().Feed(ctx, nil, "diff-tree", "-r", "--find-renames", "--diff-filter=R", "--name-status", "-z", tree, merged)
	if err != nil {
		return ancestor{}, err
	}
	oldNames := map[string]string{}
	for rename := range slices.Chunk(git.SplitZ(out), 3) { // a score, the old name and the new
		oldNames[rename[2]] = rename[1]
	}
	return ancestor{tree: tree, oldNames: oldNames}, nil
}

func (a ancestor) nameOf(path string) string { return cmp.Or(a.oldNames[path], path) }

// textIn returns the text that a merged file has in an ancestor, or "" if that lacks it.
func (m *Mirror) textIn(a ancestor, path string) (string, error) {
	entry, err := m.Objects.Lookup(a.tree, a.nameOf(path))
	if err != nil || !entry.IsRegular() {
		return "", err
	}
	blob, err := m.Objects.Blob(entry.Hash)
	return string(blob), err
}

// versions are one file's text on each side of a merge, and after it.
type versions struct{ base, tip, change, merged string }

func (m *Mirror) versionsOf(file git.Change, base, tip, change ancestor) (versions, error) {
	inBase, baseErr := m.textIn(base, file.Path)
	inTip, tipErr := m.textIn(tip, file.Path)
	inChange, changeErr := m.textIn(change, file.Path)
	merged, mergedErr := m.Objects.Blob(file.New.Hash)
	return versions{base: inBase, tip: inTip, change: inChange, merged: string(merged)}, errors.Join(baseErr, tipErr, changeErr, mergedErr)
}

// withoutRevived returns the merged text without the lines that are revived: the tip
// removed them, and the merge has more of them than the tip and the change account for.
func (v versions) withoutRevived() string {
	removed := linesGained(v.tip, terminated(v.base))
	added := linesGained(terminated(v.base), terminated(v.change))
	inTip := linesGained("", v.tip)
	inMerged := linesGained("", v.merged)
	revived := map[string]int{}
	for line, count := range removed {
		revived[line] = min(count, inMerged[line]-inTip[line]-added[line])
	}

	var kept strings.Builder
	for _, part := range diff.Do(v.tip, v.merged) {
		for line := range strings.Lines(part.Text) {
			switch {
			case part.Type == diffmatchpatch.DiffDelete:
			case part.Type == diffmatchpatch.DiffInsert && revived[bare(line)] > 0:
				revived[bare(line)]--
			default:
				kept.WriteString(line)
			}
		}
	}
	return kept.String()
}

// linesGained counts the lines that a diff from one text to another adds.
func linesGained(from, to string) map[string]int {
	counts := map[string]int{}
	for _, part := range diff.Do(from, to) {
		if part.Type != diffmatchpatch.DiffInsert {
			continue
		}
		for line := range strings.Lines(part.Text) {
			counts[bare(line)]++
		}
	}
	return counts
}

func bare(line string) string { return strings.TrimRight(line, "\r\n") }

// terminated ends the last line, so that adding one after it is no change to it.
func terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
