package worktree

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/text"
)

// Doubts returns warnings about stored changes to the task's base, and about what was
// kept out of them. It reads only those files and the folders on the way to them.
func (t *Task) Doubts(ctx context.Context, files []git.Change) ([]string, error) {
	stored, err := t.storedWrites(files)
	if err != nil {
		return nil, err
	}
	conversions, err := t.conversions(ctx, t.treeWith(stored), git.Paths(files))
	if err != nil {
		return nil, err
	}
	doubts, err := t.filterDoubts(ctx, files, conversions)
	if err != nil {
		return nil, fmt.Errorf("look at the filtered files: %w", err)
	}
	if binaries := t.newBinaries(files, stored, conversions); len(binaries) > 0 {
		doubts = append(doubts, "the change adds binary files, which no diff shows: "+text.List(t.source.Relative(binaries)))
	}
	if clashes := t.caseClashes(files); len(clashes) > 0 {
		doubts = append(doubts, "these names differ only in case or in how an accent is encoded, so macOS or Windows cannot check out both: "+text.List(clashes))
	}
	untracked := slices.DeleteFunc(slices.Clone(files), func(change git.Change) bool { return change.New.Exists() || !t.intake.untracked[change.Path] })
	if len(untracked) > 0 {
		doubts = append(doubts, fmt.Sprintf("after git rm --cached, the change deletes %s, also from each checkout that follows it; "+
			"to have your copy back, run git restore --source=%.12s on it", t.inWords(git.Paths(untracked)), t.spec.Base))
	}
	return append(doubts, t.linkDoubts(files, stored)...), nil
}

// newBinaries lists the added files that are binary. It leaves out those that were only
// moved, those that the allowlist names, and those that a filter stores.
func (t *Task) newBinaries(files []git.Change, stored writes, conversions map[string]conversion) []string {
	moved := map[git.Entry]bool{}
	for _, change := range files {
		moved[change.Old] = true
	}
	named := t.spec.Allow.Named()
	var binaries []string
	for _, change := range files {
		if change.Old.Exists() || !change.New.IsRegular() || moved[change.New] || slices.Contains(named, change.Path) {
			continue
		}
		head := []byte(stored[change.Path].head())
		if isBinary(text.ByMark(head).Decode(head)) && conversions[change.Path].filter == "" {
			binaries = append(binaries, change.Path)
		}
	}
	return binaries
}

// caseClashes lists, in pairs, each new file or folder and a name beside it that is
// the same to a file system that folds case.
func (t *Task) caseClashes(files []git.Change) []string {
	deleted, added := map[string]bool{}, map[string][]string{} // the new names in each folder
	for _, change := range files {
		deleted[change.Path] = !change.New.Exists()
		for at := change.Path; change.New.Exists() && at != "" && !t.base().at(at).exists(); at = parent(at) {
			added[parent(at)] = append(added[parent(at)], path.Base(at))
		}
	}
	stays := func(at string) bool {
		for file := range t.base().at(at).files(at) {
			if !deleted[file] {
				return true
			}
		}
		return len(added[at]) > 0 || t.inSubmodule(at)
	}
	fold := func(name string) string { return strings.ToLower(strings.ToUpper(norm.NFC.String(name))) }

	var clashes []string
	for dir, names := range added {
		old := map[string][]string{}
		for _, name := range t.base().at(dir).names() {
			old[fold(name)] = append(old[fold(name)], path.Join(dir, name))
		}
		fresh := map[string][]string{}
		for _, name := range text.Unique(names) {
			at, key := path.Join(dir, name), fold(name)
			for _, other := range slices.Concat(old[key], fresh[key]) {
				if slices.Contains(fresh[key], other) || stays(other) {
					clashes = append(clashes, t.relative(at)+" and "+t.relative(other))
				}
			}
			fresh[key] = append(fresh[key], at)
		}
	}
	slices.Sort(clashes)
	return clashes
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
