package lineage

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// lines counts a file's lines by their text without white space, so that they are
// still known once someone has reformatted them. A line such as "}" tells nothing,
// and is left out. A binary file has none.
type lines map[string]int

func (c content) linesOf(file git.Entry) (lines, error) {
	counts := lines{}
	if !file.IsRegular() {
		return counts, nil
	}
	blob, err := c.mirror.Objects.Blob(file.Hash)
	if err != nil || bytes.IndexByte(blob, 0) >= 0 {
		return counts, err
	}
	for line := range strings.Lines(string(blob)) {
		if strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			counts[strings.Join(strings.Fields(line), "")]++
		}
	}
	return counts, nil
}

// sides returns a changed file's lines before and after.
func (c content) sides(file git.Change) (before, after lines, err error) {
	before, beforeErr := c.linesOf(file.Old)
	after, afterErr := c.linesOf(file.New)
	return before, after, errors.Join(beforeErr, afterErr)
}

// without returns the lines that other lacks.
func (l lines) without(other lines) lines {
	rest := maps.Clone(l)
	maps.DeleteFunc(rest, func(line string, _ int) bool { return other[line] > 0 })
	return rest
}

// foundIn says how many of the lines other has.
func (l lines) foundIn(other lines) int { return len(l) - len(l.without(other)) }

// leavesLines reports whether a tree may still hold some of the change to a file.
// That is ruled out if none of the lines that it added is there, or, where it only
// took lines out, if they are all back.
func (c content) leavesLines(tree *git.Tree, file git.Change) (bool, error) {
	present, err := tree.Lookup(file.Path)
	if err != nil {
		return false, err
	}
	before, after, sidesErr := c.sides(file)
	now, nowErr := c.linesOf(present)
	if err := errors.Join(sidesErr, nowErr); err != nil {
		return false, err
	}
	if added := after.without(before); len(added) > 0 {
		return added.foundIn(now) > 0, nil
	}
	removed := before.without(after)
	return len(removed) == 0 || removed.foundIn(now) < len(removed), nil
}

// movedTo lists the files to which someone has moved lines of the change. To git a
// move is a deletion and an unrelated addition, so undo leaves those lines alone. One
// shared line may be chance, so a file must have gained most of what another has lost.
func (c content) movedTo(undo mirror.Merged) ([]string, error) {
	displaced, err := c.displaced(undo)
	if err != nil || len(displaced) == 0 {
		return nil, err
	}
	tip, err := c.mirror.Objects.Commit(undo.Change.Base().Commit)
	if err != nil {
		return nil, err
	}
	since, err := change.ToTree(c.mirror.Objects, c.original.Base(), tip.Tree)
	if err != nil {
		return nil, err
	}
	losers := map[string][]int{} // for each line, the places in displaced that have it
	for i, lost := range displaced {
		for line := range lost {
			losers[line] = append(losers[line], i)
		}
	}
	var paths []string
	for _, file := range since.Files() {
		before, after, err := c.sides(file)
		if err != nil {
			return nil, fmt.Errorf("look for the change's lines in %s: %w", file.Path, err)
		}
		if hasMostOfAny(after.without(before), displaced, losers) {
			paths = append(paths, file.Path)
		}
	}
	return paths, nil
}

// hasMostOfAny reports whether gained has over half of one of the sets, which holders indexes by line.
func hasMostOfAny(gained lines, sets []lines, holders map[string][]int) bool {
	shared := map[int]int{}
	for line := range gained {
		for _, i := range holders[line] {
			shared[i]++
			if 2*shared[i] > len(sets[i]) {
				return true
			}
		}
	}
	return false
}

// displaced returns, file by file, the lines that the change added and undo does not take out.
func (c content) displaced(undo mirror.Merged) ([]lines, error) {
	takenOut := lines{}
	for _, file := range undo.Change.Files() {
		before, after, err := c.sides(file)
		if err != nil {
			return nil, err
		}
		for line, count := range before {
			takenOut[line] += max(count-after[line], 0)
		}
	}
	var displaced []lines
	for _, file := range c.original.Files() {
		before, after, err := c.sides(file)
		if err != nil {
			return nil, err
		}
		if lost := after.without(before).without(takenOut); len(lost) > 0 {
			displaced = append(displaced, lost)
		}
	}
	return displaced, nil
}
