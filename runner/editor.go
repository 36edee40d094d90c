package runner

import (
	"context"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/verify"
	"github.com/coderunner/code-runner/worktree"
)

// editor is the checkout in which a model is at work, in any role.
type editor struct {
	task     *worktree.Task
	base     change.Base
	verifier *verify.Verifier
	objects  *git.Objects
}

// present returns the files as they are now.
func (ed editor) present(ctx context.Context) (change.Change, error) {
	files, err := ed.task.Changes(ctx)
	if err != nil {
		return change.Change{}, err
	}
	return change.New(ed.objects, ed.base, files)
}

// tidier returns nil if the job has no command that could tidy the files.
func (ed editor) tidier(c *contract.Contract) func(context.Context) error {
	if c.Job.Format == "" && c.Job.Setup == "" {
		return nil
	}
	return ed.tidy
}

func (ed editor) tidy(ctx context.Context) error {
	c, err := ed.present(ctx)
	if err != nil {
		return err
	}
	formatted, err := ed.verifier.Format(ctx, c)
	if err != nil || formatted.Tree() == c.Tree() {
		return err
	}
	return ed.task.Load(ctx, formatted.Files())
}
