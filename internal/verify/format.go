package verify

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

const formatTimeout = 10 * time.Minute

// formatting is what [Verifier.Format] made of a change.
type formatting struct {
	change  change.Change
	warning string // set if the format command failed
}

// Format returns a change as the project's own tools leave it: its files as the job's format
// command has them, and the tracked files that setup regenerates because of it. A command
// that fails decides nothing here. The checks do, and [Verifier.Doubts] tells of it.
func (v *Verifier) Format(ctx context.Context, c change.Change) (change.Change, error) {
	if job := v.contract.Job; job.Format == "" && job.Setup == "" || c.Empty() {
		return c, nil
	}
	if known, ok := v.formatted[subjectOf(c)]; ok {
		return known.change, nil
	}
	done, err := v.format(ctx, c)
	if err != nil {
		return change.Change{}, err
	}
	done.change, err = v.regenerate(ctx, done.change)
	if err != nil {
		return change.Change{}, err
	}
	v.formatted[subjectOf(c)] = done
	v.formatted[subjectOf(done.change)] = done
	return done.change, nil
}

func (v *Verifier) format(ctx context.Context, c change.Change) (formatting, error) {
	done := formatting{change: c}
	if v.contract.Job.Format == "" {
		return done, nil
	}
	w, unload, err := v.place(ctx, c)
	if err != nil {
		return done, err
	}
	defer unload()
	v.progress.Say(proto.Event{Kind: proto.EventCheck, Message: "formatting the change"})
	out, err := v.runFormat(ctx, w.task)
	if err != nil {
		return done, fmt.Errorf("run format: %w", err)
	}
	if out.ExitCode != 0 {
		done.warning = fmt.Sprintf("format failed (%s), so the change may not be formatted", failure(out))
	}
	done.change, err = v.changeOf(ctx, w)
	return done, err
}

// regenerate runs setup on a change, and takes in the tracked files that it rewrites for it.
func (v *Verifier) regenerate(ctx context.Context, c change.Change) (change.Change, error) {
	if v.contract.Job.Setup == "" || c.Empty() {
		return c, nil
	}
	w, unload, err := v.place(ctx, c)
	if err != nil {
		return c, err
	}
	defer unload()
	outcome, err := v.setupOf(ctx, w, c)
	if err != nil || outcome.made == nil || len(w.task.Rewritten(outcome.made)) == 0 {
		return c, err
	}
	if err := w.task.AdoptRewrites(ctx, outcome.made, w.setups.first); err != nil {
		return c, err
	}
	return v.changeOf(ctx, w)
}

// changeOf stores the files that a workspace holds now.
func (v *Verifier) changeOf(ctx context.Context, w *workspace) (change.Change, error) {
	files, err := w.task.Changes(ctx)
	if err != nil {
		return change.Change{}, err
	}
	return change.New(v.mirror.Objects, w.base, files)
}

// failure words in one line how a command failed.
func failure(out sandbox.Output) string {
	const excerptBytes = 200
	return strings.TrimSuffix(fmt.Sprintf("status %d: %s", out.ExitCode, text.FitLine(text.Excerpt(out.Combined, excerptBytes), excerptBytes)), ": ")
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
