package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/progress"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// Verifier judges changes by one contract. It has no present change or base: each
// call names its own. What it keeps between calls only saves work, and is looked up
// by the base or tree that it came from. It is not safe for concurrent use.
type Verifier struct {
	contract *contract.Contract
	source   *worktree.Source
	mirror   *mirror.Mirror
	progress *progress.Reporter
	blindLog func(n int, text string) error

	last   *workspace
	passed map[subject]Checked
}

// workspace is a checkout of one base.
type workspace struct {
	base     change.Base
	task     *worktree.Task
	setUp    bool         // setup has run to its end
	baseline *dod.Verdict // nil until measured
}

// New returns a Verifier, which must be closed. It hands the log of the nth blind
// test, counted from 1, to blindLog.
func New(c *contract.Contract, source *worktree.Source, progress *progress.Reporter, blindLog func(n int, text string) error) *Verifier {
	return &Verifier{contract: c, source: source, mirror: source.Mirror(), progress: progress, blindLog: blindLog, passed: map[subject]Checked{}}
}

// Close deletes the checkout that was used last.
func (v *Verifier) Close() {
	if v.last != nil {
		v.last.task.Close()
		v.last = nil
	}
}

// Base returns a commit of the source with the job's base patches on it. The error
// is a [mirror.PatchError] if one does not apply.
func (v *Verifier) Base(ctx context.Context, parent string) (change.Base, error) {
	if v.last != nil && v.last.base.Parent == parent {
		return v.last.base, nil
	}
	commit, err := v.mirror.Patched(ctx, parent, v.contract.BasePatches)
	return change.Base{Parent: parent, Commit: commit}, err
}

// Task returns a checkout of base, which lasts until a call names another base.
// Setup may not have run in it yet.
func (v *Verifier) Task(ctx context.Context, base change.Base) (*worktree.Task, error) {
	if v.last != nil && v.last.base == base {
		return v.last.task, nil
	}
	v.Close() // first, so that its pooled checkout can be moved and not made anew
	c := v.contract
	task, err := v.source.NewTask(ctx, worktree.TaskSpec{
		Base: base.Commit, Allow: c.Allow, Hidden: c.Hidden, Protected: c.Protected, Carry: c.Carry, Env: c.Job.Env, Private: c.Private,
		Network: c.Job.Network == proto.NetworkAll, Unverified: base.Commit != base.Parent,
	})
	if err != nil {
		return nil, err
	}
	v.last = &workspace{base: base, task: task}
	return task, fault.At(ctx, fault.CheckedOut)
}

// SetupError is a setup command that exited with a failure.
type SetupError struct {
	ExitCode int
	Output   string
}

func (e *SetupError) Error() string {
	const excerptBytes = 1000
	return fmt.Sprintf("it exited with status %d: %s", e.ExitCode, dod.Verdict{Output: e.Output}.Excerpt(excerptBytes))
}

// SetUp runs the job's setup command on base, unless it has run there. The error
// is a [SetupError] if the command fails.
func (v *Verifier) SetUp(ctx context.Context, base change.Base) error {
	_, err := v.ready(ctx, base)
	return err
}

// ready returns a workspace of base in which setup has run.
func (v *Verifier) ready(ctx context.Context, base change.Base) (*workspace, error) {
	task, err := v.Task(ctx, base)
	if err != nil {
		return nil, err
	}
	if v.last.setUp {
		return v.last, nil
	}
	if err := v.runSetup(ctx, task); err != nil {
		v.Close() // what half a setup left must not be judged on
		return nil, err
	}
	v.last.setUp = true
	return v.last, nil
}

func (v *Verifier) runSetup(ctx context.Context, task *worktree.Task) error {
	job := v.contract.Job
	if job.Setup == "" {
		return nil
	}
	leave := v.progress.Visit(proto.StageSetup)
	v.progress.Say(proto.Event{Kind: proto.EventSetup, Message: "running setup"})
	task.Restore(worktree.Snapshot{}) // setup may have the network, so no code of a change may run in it
	out, err := task.Setup(ctx, sandbox.Command{
		Script: job.Setup, Network: job.Network != proto.NetworkNone, Timeout: time.Duration(job.TimeoutSeconds) * time.Second,
	})
	if err != nil {
		return fmt.Errorf("run setup: %w", err)
	}
	leave()
	if out.ExitCode != 0 {
		return &SetupError{ExitCode: out.ExitCode, Output: out.Combined}
	}
	return fault.At(ctx, fault.SetUp)
}

// Edit returns a checkout of a change's base that holds the change, for a model to go on from.
func (v *Verifier) Edit(ctx context.Context, c change.Change) (*worktree.Task, error) {
	task, _, err := v.load(ctx, c)
	return task, err
}

// load puts a change, as git stores it, in a checkout of its base. A model may be
// at work there, so unload puts back the files that it found.
func (v *Verifier) load(ctx context.Context, c change.Change) (task *worktree.Task, unload func(), err error) {
	w, err := v.ready(ctx, c.Base())
	if err != nil {
		return nil, nil, err
	}
	before := w.task.Snapshot()
	unload = func() { w.task.Restore(before) }
	if err := w.task.Load(ctx, c.Files()); err != nil {
		unload()
		return nil, nil, fmt.Errorf("load the change: %w", err)
	}
	return w.task, unload, nil
}

// loadCommit is load for a change that git in the sandbox is to show as a commit, with
// a clean status. Without a hash, that is a draft of the commit that would land.
func (v *Verifier) loadCommit(ctx context.Context, c change.Change, _ string) (task *worktree.Task, unload func(), err error) {
	return v.load(ctx, c)
}
