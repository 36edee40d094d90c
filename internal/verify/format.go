package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

const formatTimeout = 10 * time.Minute

// formatting is what the job's format command made of a change.
type formatting struct {
	change  change.Change
	warning string // empty if the command succeeded
}

// Format returns what the job's format command makes of the files that a change touches.
// A command that fails decides nothing: the checks do, and [Verifier.Doubts] tells of it.
func (v *Verifier) Format(ctx context.Context, c change.Change) (change.Change, error) {
	if v.contract.Job.Format == "" || c.Empty() {
		return c, nil
	}
	if known, ok := v.formatted[subjectOf(c)]; ok {
		return known.change, nil
	}
	w, unload, err := v.place(ctx, c)
	if err != nil {
		return change.Change{}, err
	}
	defer unload()
	v.progress.Say(proto.Event{Kind: proto.EventCheck, Message: "formatting the change"})
	out, err := v.runFormat(ctx, w.task)
	if err != nil {
		return change.Change{}, fmt.Errorf("run format: %w", err)
	}
	files, err := w.task.Changes(ctx)
	if err != nil {
		return change.Change{}, err
	}
	var done formatting
	done.change, err = change.New(v.mirror.Objects, c.Base(), files)
	if err != nil {
		return change.Change{}, err
	}
	if out.ExitCode != 0 {
		const excerptBytes = 300
		done.warning = fmt.Sprintf("format exited with status %d, so the change may not be formatted: %s",
			out.ExitCode, text.FitLine(text.Excerpt(out.Combined, excerptBytes), excerptBytes))
	}
	v.formatted[subjectOf(c)] = done
	v.formatted[subjectOf(done.change)] = done
	return done.change, nil
}

// runFormat runs the command again if it failed after changing a file, since that is how
// pre-commit and others say that they have done their work.
func (v *Verifier) runFormat(ctx context.Context, task *worktree.Task) (sandbox.Output, error) {
	cmd := sandbox.Command{Script: v.contract.Job.Format, Timeout: formatTimeout}
	before := task.Snapshot()
	out, err := task.Format(ctx, cmd)
	if err != nil || out.ExitCode == 0 || task.Snapshot().Equal(before) {
		return out, err
	}
	return task.Format(ctx, cmd)
}
