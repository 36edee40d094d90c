package landing

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// findByContent is for a change that had landed, and of which the history shows no
// sign, as after a squash or a new message. undo would take it out of the tip.
func findByContent(ctx context.Context, m *mirror.Mirror, original change.Change, commit string, undo mirror.Merged) (Fate, error) {
	tip := undo.Change.Base().Commit
	whole, err := undoesAll(ctx, m, original, undo)
	if err != nil {
		return Fate{}, err
	}
	if whole {
		carrier, err := firstWithAll(ctx, m, original, commit, undo.Change)
		return Fate{State: Standing, Tip: tip, Commit: carrier}, err
	}
	remains := undo.Change.Paths()
	for _, path := range undo.Conflicts {
		if left, err := leavesLines(m, original, tip, path); err != nil {
			return Fate{}, err
		} else if left {
			remains = append(remains, path)
		}
	}
	if len(remains) == 0 {
		return Fate{State: Removed, Tip: tip}, nil
	}
	return Fate{State: Scattered, Tip: tip, Remains: remains}, nil
}

// undoesAll reports whether undo takes out as much as original put in, and puts
// back as much as it took out. Less may be a person's own, like edit.
func undoesAll(ctx context.Context, m *mirror.Mirror, original change.Change, undo mirror.Merged) (bool, error) {
	if len(undo.Conflicts) > 0 {
		return false, nil
	}
	_, made, err := m.Patch(ctx, original.Base().Commit, original.Tree())
	if err != nil {
		return false, err
	}
	_, found, err := m.Patch(ctx, undo.Change.Tree(), undo.Change.Base().Commit)
	return made == found, err
}

// firstWithAll returns the oldest commit, since the original's parent, that holds all of its change.
func firstWithAll(ctx context.Context, m *mirror.Mirror, original change.Change, commit string, undo change.Change) (string, error) {
	tip := undo.Base().Commit
	suspects, err := m.Git().With("GIT_LITERAL_PATHSPECS=1").Run(ctx,
		append([]string{"rev-list", "--reverse", "--topo-order", tip, "^" + original.Base().Parent, "--"}, undo.Paths()...)...)
	if err != nil {
		return "", err
	}
	for suspect := range strings.FieldsSeq(suspects) {
		undoThere, err := m.Undo(ctx, commit, suspect)
		if err != nil {
			return "", err
		}
		if whole, err := undoesAll(ctx, m, original, undoThere); whole || err != nil {
			return suspect, err
		}
	}
	return tip, nil
}

// leavesLines reports whether a file of the tip may still hold some of a change.
// That is ruled out only if the change added lines to it, and none is there.
func leavesLines(m *mirror.Mirror, original change.Change, tip, path string) (bool, error) {
	files := original.Files()
	i := slices.IndexFunc(files, func(file git.Change) bool { return file.Path == path })
	if i < 0 { // it has been renamed
		return true, nil
	}
	top, err := m.Objects.Commit(tip)
	if err != nil {
		return false, err
	}
	present, err := m.Objects.Lookup(top.Tree, path)
	if err != nil {
		return false, err
	}
	before, beforeErr := lineSet(m, files[i].Old)
	after, afterErr := lineSet(m, files[i].New)
	now, nowErr := lineSet(m, present)
	if err := errors.Join(beforeErr, afterErr, nowErr); err != nil {
		return false, err
	}
	maps.DeleteFunc(after, func(line string, _ bool) bool { return before[line] })
	for added := range after {
		if now[added] {
			return true, nil
		}
	}
	return len(after) == 0, nil
}

func lineSet(m *mirror.Mirror, file git.Entry) (map[string]bool, error) {
	lines := map[string]bool{}
	if !file.IsRegular() {
		return lines, nil
	}
	content, err := m.Objects.Blob(file.Hash)
	for line := range bytes.Lines(content) {
		lines[string(line)] = true
	}
	return lines, err
}
