package worktree

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coderunner/code-runner/internal/problem"
)

const (
	// maxChange bounds the bytes of all the files that a task has changed.
	maxChange = 64 << 20
	// mostProposals bounds the paths that are looked at after one command.
	mostProposals = 200_000
)

// TooLarge is the code of a write that was dropped at one of the limits on a change.
const TooLarge problem.Code = "change_too_large"

var errTooLarge = fmt.Errorf("the change would be larger than %d MiB", maxChange>>20)

// room is how many more bytes the change may take, not counting path's own.
func (t *Task) room(path string) int64 {
	return maxChange - t.editedBytes + int64(len(t.edits[path].content))
}

// checkRoom refuses a file that would take the change past its limit. [Task.Excess]
// tells of that file until a write of it does fit.
func (t *Task) checkRoom(path string, size int64) error {
	if size > max(t.room(path), 0) { // a change that was loaded may be over the limit already
		t.intake.oversized[path] = true
		return errTooLarge
	}
	delete(t.intake.oversized, path)
	return nil
}

// noteUnseen records that a command wrote more than mostProposals paths, of which path is the first that was not looked at.
func (t *Task) noteUnseen(path string) {
	t.intake.firstUnseen = path
	t.note("The command wrote over %d files, so its changes from %s on were dropped.", mostProposals, t.relative(path))
}

// Excess returns a problem for each limit on the size of a change that has kept a write out of it.
func (t *Task) Excess() (problems []*problem.Problem) {
	if len(t.intake.oversized) > 0 {
		problems = append(problems, problem.New(TooLarge, "split the task, or change so large a file outside a job",
			"the change is too large: what was written to %s was dropped, since the changed files may hold at most %d MiB in all",
			t.inWords(slices.Collect(maps.Keys(t.intake.oversized))), maxChange>>20))
	}
	if t.intake.firstUnseen != "" {
		problems = append(problems, problem.New(TooLarge, "split the task, or install dependencies in setup",
			"the change is too large: one command wrote over %d files, and its changes from %s on were dropped", mostProposals, t.relative(t.intake.firstUnseen)))
	}
	return problems
}
