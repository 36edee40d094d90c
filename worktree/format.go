package worktree

import (
	"context"
	"slices"

	"github.com/coderunner/code-runner/internal/sandbox"
)

// Format runs a command, and keeps what it does to the content of the files that the
// change has written. It keeps nothing of a command that was killed, which may have
// stopped in the middle of a file.
func (t *Task) Format(ctx context.Context, cmd sandbox.Command) (sandbox.Output, error) {
	r, err := t.run(ctx, cmd)
	defer r.discard()
	if err != nil || r.output.TimedOut || r.output.Limit != "" {
		return r.output, err
	}
	after := stack{r.upper()}
	written := slices.DeleteFunc(t.proposals(r.upper()), func(path string) bool {
		return t.edits[path].deleted() || !after.at(path).isFile() || after.at(path).isLink()
	})
	_, err = t.take(ctx, writesAt(after, written), byCommand)
	return r.output, err
}
