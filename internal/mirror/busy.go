package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/problem"
)

// mark is something that git keeps while an operation is under way.
type mark struct{ name, operation string }

var (
	// These are refs, which need not be files, of the checkout that has the branch.
	refMarks = []mark{{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}}

	// These are folders of that checkout. The first stays between the commits of a series.
	folderMarks = []mark{{"sequencer", "cherry-pick or revert"}, {"rebase-apply", "git am"}}

	// These are files, in any checkout, with a line for each branch that the
	// operation will move or go back to. Meanwhile its HEAD is detached.
	branchMarks = []mark{
		{"rebase-merge/head-name", "rebase"}, {"rebase-merge/update-refs", "rebase"}, {"rebase-apply/head-name", "rebase"},
		{"BISECT_START", "bisect"},
	}
)

// Idle returns a [Busy] problem if, in one of the source's checkouts, an operation
// is under way that moving the branch would spoil, or whose abort would undo the
// move. For the zero Branch, an operation on any branch counts.
func (m *Mirror) Idle(ctx context.Context, b Branch) error {
	if m.Source.Common == "" {
		return nil
	}
	operation, where := m.operationOn(b.Name), m.Source.Name
	if operation == "" && b.Checkout != "" {
		var err error
		where = b.Checkout
		operation, err = openCheckout(b.Checkout).operation(ctx)
		if err != nil {
			return fmt.Errorf("look for an operation under way in %s: %w", where, err)
		}
	}
	if operation == "" {
		return nil
	}
	return problem.New(Busy, "finish or abort it", "a %s is in progress in %s", operation, where)
}

// operationOn names the operation that has detached a checkout from a branch, if any.
func (m *Mirror) operationOn(branch string) string {
	gitDirs := []string{m.Source.Common}
	linked, _ := os.ReadDir(filepath.Join(m.Source.Common, "worktrees"))
	for _, entry := range linked {
		gitDirs = append(gitDirs, filepath.Join(m.Source.Common, "worktrees", entry.Name()))
	}
	for _, dir := range gitDirs {
		for _, mark := range branchMarks {
			content, err := os.ReadFile(filepath.Join(dir, mark.name))
			names := strings.Fields(string(content))
			if err == nil && (branch == "" || slices.Contains(names, branch) || slices.Contains(names, headsPrefix+branch)) {
				return mark.operation
			}
		}
	}
	return ""
}

// operation names what is under way on the checkout's own branch, if anything is.
func (c checkout) operation(ctx context.Context) (string, error) {
	operation, err := c.markedByRef(ctx)
	if operation != "" || err != nil {
		return operation, err
	}
	for _, mark := range folderMarks {
		if hostpath.Exists(c.gitDir, mark.name) {
			return mark.operation, nil
		}
	}
	return "", nil
}

// markedByRef names the operation of which the checkout has one of refMarks, if any.
func (c checkout) markedByRef(ctx context.Context) (string, error) {
	// Where HEAD is a file that names a branch, these refs can only be files beside it.
	isFile := func(m mark) bool { return hostpath.Exists(c.gitDir, m.name) }
	if branchInFile(c.gitDir) != "" && !slices.ContainsFunc(refMarks, isFile) {
		return "", nil
	}
	var names strings.Builder
	for _, mark := range refMarks {
		names.WriteString(mark.name + "\n")
	}
	answers, err := c.git.Feed(ctx, []byte(names.String()), "cat-file", "--batch-check")
	if err != nil {
		return "", err
	}
	for _, mark := range refMarks {
		if !strings.Contains(string(answers), mark.name+" missing") {
			return mark.operation, nil
		}
	}
	return "", nil
}
