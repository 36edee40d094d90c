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
	written := slices.DeleteFunc(t.proposals(r.upper()), func(path string) bool { return t.edits[path].deleted() })
	for _, path := range written {
		n := stack{r.upper()}.at(path)
		if !n.isFile() || n.isLink() || t.misfit(path, n.size) != nil {
			continue
		}
		f, err := load(n)
		if err != nil {
			return r.output, err
		}
		t.put(path, f)
	}
	return r.output, nil
}
