package worktree

import "github.com/coderunner/code-runner/internal/git"

// intake is what a task remembers of the writes that it has judged.
type intake struct{}

func (t *Task) intakeDoubts([]git.Change) []string { return nil }

func (t *Task) unfiltered(change git.Change) (string, error) {
	content, err := t.source.mirror.Objects.Blob(change.New.Hash)
	return string(content), err
}
