package lineage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

// content looks for a candidate's change in the files of later commits.
type content struct {
	mirror   *mirror.Mirror
	commit   string
	original change.Change // what that commit did
}

// withoutHistory is for a change that had landed, and of which the history shows no
// sign, as after a squash or a new message. undo would take it out of the tip.
func (c content) withoutHistory(ctx context.Context, undo mirror.Merged) (Fate, error) {
	tip := undo.Change.Base().Commit
	carrier, err := c.carrier(ctx, undo, c.original.Base().Parent)
	if err != nil || carrier != "" {
		return Fate{State: Standing, Tip: tip, Commit: carrier}, err
	}
	remains, err := c.remains(undo)
	if err != nil {
		return Fate{}, err
	}
	moved, err := c.movedTo(undo)
	remains = slices.Compact(slices.Sorted(slices.Values(append(remains, moved...))))
	if len(remains) == 0 {
		return Fate{State: Removed, Tip: tip}, err
	}
	return Fate{State: Scattered, Tip: tip, Remains: remains}, err
}

// withHistory is for a change whose commit, or a rewrite of it, is in the tip's
// history with no revert. It stands unless later commits have left nothing of it.
func (c content) withHistory(fate Fate, undo mirror.Merged) (_ Fate, err error) {
	if len(undo.Conflicts) > 0 {
		return fate, nil
	}
	fate.Remains, err = c.movedTo(undo)
	if undo.Change.Empty() && len(fate.Remains) == 0 {
		fate.State = Removed
	}
	return fate, err
}

// despiteRevert is for a change that a commit claims to revert, and of which the tip
// may have something all the same. It still stands if that revert was only of a part,
// or a person has brought it all back. What another job has landed is that job's.
func (c content) despiteRevert(ctx context.Context, fate Fate, undo mirror.Merged) (Fate, error) {
	if undo.Change.Empty() && len(undo.Conflicts) == 0 {
		return fate, nil
	}
	if !fate.RevertedByUs {
		undoThen, err := c.mirror.Undo(ctx, c.commit, fate.Revert)
		if err != nil {
			return Fate{}, err
		}
		if left, err := c.remains(undoThen); err != nil || len(left) > 0 {
			return Fate{State: Standing, Tip: fate.Tip, Commit: fate.Commit}, err
		}
	}
	fate.Remains = undo.Change.Paths()
	carrier, err := c.carrier(ctx, undo, fate.Revert)
	if err != nil || carrier == "" {
		return fate, err
	}
	commit, err := c.mirror.Objects.Commit(carrier)
	if err != nil || JobOf(commit.Message) != "" {
		return fate, err
	}
	return Fate{State: Standing, Tip: fate.Tip, Commit: carrier}, nil
}

// carrier returns the oldest commit after since that holds the whole change, or ""
// if the tip that undo is for does not hold it all.
func (c content) carrier(ctx context.Context, undo mirror.Merged, since string) (string, error) {
	if whole, err := c.undoesAll(ctx, undo); err != nil || !whole {
		return "", err
	}
	tip := undo.Change.Base().Commit
	if err := c.mirror.CompleteFolders(ctx, tip, since); err != nil {
		return "", err
	}
	suspects, err := c.mirror.Git().With("GIT_LITERAL_PATHSPECS=1").Run(ctx,
		append([]string{"rev-list", "--reverse", "--topo-order", tip, "^" + since, "--"}, undo.Change.Paths()...)...)
	if err != nil {
		return "", fmt.Errorf("list the commits that touch the change's files: %w", err)
	}
	for suspect := range strings.FieldsSeq(suspects) {
		undoThere, err := c.mirror.Undo(ctx, c.commit, suspect)
		if err != nil {
			return "", err
		}
		if whole, err := c.undoesAll(ctx, undoThere); whole || err != nil {
			return suspect, err
		}
	}
	return tip, nil
}

// undoesAll reports whether undo takes out as much as the change put in, and puts
// back as much as it took out. Less may be a like edit of a person's own.
func (c content) undoesAll(ctx context.Context, undo mirror.Merged) (bool, error) {
	if len(undo.Conflicts) > 0 {
		return false, nil
	}
	_, made, err := c.mirror.Patch(ctx, c.original.Base().Commit, c.original.Tree())
	if err != nil {
		return false, err
	}
	_, found, err := c.mirror.Patch(ctx, undo.Change.Tree(), undo.Change.Base().Commit)
	return made == found, err
}

// remains lists the files that may hold some of the change, in the commit that undo is for.
func (c content) remains(undo mirror.Merged) ([]string, error) {
	files := undo.Change.Paths()
	if len(undo.Conflicts) == 0 {
		return files, nil
	}
	commit, err := c.mirror.Objects.Commit(undo.Change.Base().Commit)
	if err != nil {
		return nil, err
	}
	tree := c.mirror.Objects.Tree(commit.Tree)
	changed := map[string]git.Change{}
	for _, file := range c.original.Files() {
		changed[file.Path] = file
	}
	for _, path := range undo.Conflicts {
		file, known := changed[path]
		if !known { // it has been renamed
			files = append(files, path)
			continue
		}
		left, err := c.leavesLines(tree, file)
		if err != nil {
			return nil, fmt.Errorf("look for the change's lines in %s: %w", path, err)
		}
		if left {
			files = append(files, path)
		}
	}
	return files, nil
}
