package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/progress"
	"github.com/coderunner/code-runner/internal/text"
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
	mayWork  func(context.Context) error

	unlanded  string // the parent, if any, that is only expected to land
	last      *workspace
	passed    map[subject]Checked
	memory    memory
	formatted map[subject]formatting
}

// workspace is a checkout of one base.
type workspace struct {
	base     change.Base
	task     *worktree.Task
	setups   setups
	baseline *dod.Verdict // nil until measured
}

// New returns a Verifier, which must be closed. It hands the log of the nth blind
// test, counted from 1, to blindLog. Before any checkout or command, it waits for mayWork.
func New(c *contract.Contract, source *worktree.Source, progress *progress.Reporter, blindLog func(n int, text string) error, mayWork func(context.Context) error) *Verifier {
	return &Verifier{
		contract: c, source: source, mirror: source.Mirror(), progress: progress, blindLog: blindLog, mayWork: mayWork,
		passed: map[subject]Checked{}, formatted: map[subject]formatting{},
	}
}

// Close deletes the checkout that was used last.
func (v *Verifier) Close() {
	if v.last != nil {
		v.last.task.Close()
		v.last = nil
	}
}

// Unlanded says that a parent has not landed, until done is called. Nothing that is built from it is kept
// for other jobs, and nothing that is learnt of it decides how a check runs on another.
func (v *Verifier) Unlanded(parent string) (done func()) {
	v.unlanded = parent
	triedCI, needsCI := v.memory.triedCI, v.memory.needsCI
	return func() {
		if v.memory.needsCI != needsCI { // these were measured with it
			v.memory.parents, v.memory.wholeParents = nil, nil
		}
		v.memory.triedCI, v.memory.needsCI = triedCI, needsCI
		v.unlanded = ""
	}
}

// Base returns a commit of the source with the job's base patches and new tests on it. The error
// is a [mirror.PatchError] if one does not apply.
func (v *Verifier) Base(ctx context.Context, parent string) (change.Base, error) {
	if v.last != nil && v.last.base.Parent == parent {
		return v.last.base, nil
	}
	commit, err := v.patched(ctx, parent)
	return change.Base{Parent: parent, Commit: commit}, err
}

// Task returns a checkout of base, which lasts until a call names another base.
// Setup may not have run in it yet.
func (v *Verifier) Task(ctx context.Context, base change.Base) (*worktree.Task, error) {
	if err := v.mayWork(ctx); err != nil {
		return nil, err
	}
	if v.last != nil && v.last.base == base {
		return v.last.task, nil
	}
	v.Close() // first, so that its pooled checkout can be moved and not made anew
	c := v.contract
	newTests, err := v.newTestFiles(ctx)
	if err != nil {
		return nil, err
	}
	task, err := v.source.NewTask(ctx, worktree.TaskSpec{
		Base: base.Commit, Branches: branches(c.Start),
		Allow: c.Allow, Hidden: c.Hidden, Protected: c.Protected, Carry: c.Carry, Env: c.Job.Env, Private: c.Private,
		NeverWrite: c.NeverWrite, NewTests: newTests,
		Network: c.Job.Network == proto.NetworkAll, Unverified: base.Commit != base.Parent || base.Parent == v.unlanded,
	})
	if err != nil {
		return nil, err
	}
	v.last = &workspace{base: base, task: task}
	return task, fault.At(ctx, fault.CheckedOut)
}

// branches returns the names that stand for the base: the job's branch, and any other that it lands on.
func branches(start contract.Start) []string {
	return slices.DeleteFunc(text.Unique([]string{start.Branch, start.Target}), func(name string) bool { return name == "" })
}

// ready returns a workspace of base, whose task has what setup made of that base.
func (v *Verifier) ready(ctx context.Context, base change.Base) (*workspace, error) {
	if _, err := v.Task(ctx, base); err != nil {
		return nil, err
	}
	w := v.last
	if v.contract.Job.Setup == "" {
		return w, nil
	}
	if w.setups.first == nil {
		if err := v.setUpBase(ctx, w); err != nil {
			v.Close() // what half a setup left must not be judged on
			return nil, err
		}
	}
	w.task.Use(w.setups.first)
	return w, nil
}

// Edit returns a checkout of a change's base that holds the change, for a model to go on from.
func (v *Verifier) Edit(ctx context.Context, c change.Change) (*worktree.Task, error) {
	w, _, err := v.place(ctx, c)
	if err != nil {
		return nil, err
	}
	return w.task, nil
}

// place puts a change, as git stores it, in a checkout of its base. A model may be
// at work there, so unload puts back the files that it found, with setup's latest output.
func (v *Verifier) place(ctx context.Context, c change.Change) (w *workspace, unload func(), err error) {
	w, err = v.ready(ctx, c.Base())
	if err != nil {
		return nil, nil, err
	}
	before := w.task.Snapshot()
	w.setups.useLatest(w.task)
	unload = func() {
		w.task.Restore(before)
		w.setups.useLatest(w.task)
	}
	if err := w.task.Load(ctx, c.Files()); err != nil {
		unload()
		return nil, nil, fmt.Errorf("load the change: %w", err)
	}
	return w, unload, nil
}

// load is place for a change that is to be judged, on what setup makes of that very tree.
// The error is a [BuildError] if the change breaks setup.
func (v *Verifier) load(ctx context.Context, c change.Change) (task *worktree.Task, unload func(), err error) {
	w, unload, err := v.place(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	if err := v.setUpTree(ctx, w, c); err != nil {
		unload()
		return nil, nil, err
	}
	return w.task, unload, nil
}

// loadCommit is load for a change that git in the sandbox is to show as a commit, with
// a clean status. Without a hash, that is a draft of the commit that would land.
func (v *Verifier) loadCommit(ctx context.Context, c change.Change, hash string) (*worktree.Task, func(), error) {
	head, err := v.headFor(c, hash)
	if err != nil {
		return nil, nil, err
	}
	task, unload, err := v.load(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	task.ShowCommitted(head)
	return task, func() { task.ShowCommitted(""); unload() }, nil
}

// headFor returns the commit that shows a change as it would land: the given one, or else a draft.
// Base patches are part of it if they land too, and else of its parent. An empty change
// gets an empty commit on the base, so that git looks the same to a check on both sides of a comparison.
func (v *Verifier) headFor(c change.Change, hash string) (string, error) {
	job, base := v.contract.Job, c.Base()
	parent := base.Commit
	if job.ApplyToSource {
		parent = base.Parent
	}
	if c.Empty() {
		return v.emptyCommitOn(base.Commit)
	}
	if hash != "" && parent == base.Parent {
		return hash, nil
	}
	return v.draftOn(parent, c)
}

// emptyCommitOn returns a draft with the files and the message of its parent.
func (v *Verifier) emptyCommitOn(parent string) (string, error) {
	base, err := v.mirror.Objects.Commit(parent)
	if err != nil {
		return "", err
	}
	return v.mirror.Draft(git.Commit{Tree: base.Tree, Parent: parent, Message: base.Message})
}
