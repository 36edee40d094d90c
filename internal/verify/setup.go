package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// keptSetups is how many changed trees keep setup's output, which may be large.
const keptSetups = 3

// SetupError is a setup command that failed on a base.
type SetupError struct {
	ExitCode int
	Output   string
}

func (e *SetupError) Error() string {
	const excerptBytes = 1000
	return fmt.Sprintf("it exited with status %d: %s", e.ExitCode, text.Excerpt(e.Output, excerptBytes))
}

// BuildError is a change on which setup fails, although it works on the base.
type BuildError struct {
	Verdict dod.Verdict // a failure, with setup's output
}

func (e *BuildError) Error() string { return e.Verdict.Why }

// setups is what the job's setup command has made in one workspace. Its output must not
// vouch for code that it was not built from, so each tree gets its own.
type setups struct {
	first  *worktree.Installation // the base's; nil until setup has worked there
	recent []treeSetup            // oldest first

	// onBase holds how each way of running setup again has ended on the base.
	onBase map[worktree.Reuse]sandbox.Output
}

// treeSetup is what came of setup on one changed tree.
type treeSetup struct {
	tree   string
	made   *worktree.Installation // nil with an error
	err    error
	doubts []string // warnings, should the job end with this tree
}

// SetUp runs the job's setup command on base, unless it has run there. The error
// is a [SetupError] if the command fails.
func (v *Verifier) SetUp(ctx context.Context, base change.Base) error {
	_, err := v.ready(ctx, base)
	return err
}

// Stranded lists the processes that setup left running on the latest base. They ended with it.
func (v *Verifier) Stranded() []string {
	if v.last == nil || v.last.setups.first == nil {
		return nil
	}
	return v.last.setups.first.Output.Stranded
}

// setUpBase is setup's first run. It may have the network, so no code of a change takes part.
func (v *Verifier) setUpBase(ctx context.Context, w *workspace) error {
	leave := v.progress.Visit(proto.StageSetup)
	v.progress.Say(proto.Event{Kind: proto.EventSetup, Message: "running setup"})
	w.task.Restore(worktree.Snapshot{})
	made, err := v.runSetup(ctx, w, v.contract.Job.Network != proto.NetworkNone, worktree.Reuse{Lent: true})
	if err != nil {
		return err
	}
	leave()
	if made.Output.ExitCode != 0 {
		return &SetupError{ExitCode: made.Output.ExitCode, Output: made.Output.Combined}
	}
	if stranded := made.Output.Stranded; len(stranded) > 0 {
		v.progress.Warn(fmt.Sprintf("setup left a process running (%s), which is gone, since each command ends with all that it started; "+
			"start a server in the check that needs it, or run it on the host and name it in sandbox.services", text.List(stranded)))
	}
	v.progress.Warn(unjudged(w.task.Rewritten(made))...)
	w.setups = setups{first: made, onBase: map[worktree.Reuse]sandbox.Output{}}
	return fault.At(ctx, fault.SetUp)
}

func (v *Verifier) runSetup(ctx context.Context, w *workspace, online bool, reuse worktree.Reuse) (*worktree.Installation, error) {
	job := v.contract.Job
	made, err := w.task.SetUp(ctx, sandbox.Command{Script: job.Setup, Network: online, Timeout: time.Duration(job.TimeoutSeconds) * time.Second}, reuse)
	if err != nil {
		return nil, fmt.Errorf("run setup: %w", err)
	}
	return made, nil
}

// setUpTree gives the workspace's task, which holds a change, setup's output for that very tree.
// The error may be a [BuildError], or a problem of the environment.
func (v *Verifier) setUpTree(ctx context.Context, w *workspace, c change.Change) error {
	if w.setups.first == nil {
		return nil
	}
	outcome, err := v.setupOf(ctx, w, c)
	if err != nil || outcome.err != nil {
		return cmp.Or(err, outcome.err)
	}
	w.task.Use(outcome.made)
	return nil
}

// setupOf runs setup on the change that a workspace holds, unless that tree has had it.
func (v *Verifier) setupOf(ctx context.Context, w *workspace, c change.Change) (treeSetup, error) {
	if c.Empty() {
		return treeSetup{tree: c.Tree(), made: w.setups.first}, nil
	}
	if i := slices.IndexFunc(w.setups.recent, func(known treeSetup) bool { return known.tree == c.Tree() }); i >= 0 {
		return w.setups.recent[i], nil
	}
	outcome, err := v.setUpAgain(ctx, w, c)
	outcome.tree = c.Tree()
	if err == nil {
		w.setups.remember(w.task, outcome)
	}
	return outcome, err
}

// useLatest gives a task the output that is likely to fit its files best.
func (s *setups) useLatest(task *worktree.Task) {
	latest := s.first
	for _, known := range s.recent {
		latest = cmp.Or(known.made, latest)
	}
	if latest != nil {
		task.Use(latest)
	}
}

func (s *setups) remember(task *worktree.Task, outcome treeSetup) {
	s.recent = append(s.recent, outcome)
	if len(s.recent) <= keptSetups {
		return
	}
	task.Use(s.first)
	if oldest := s.recent[0].made; oldest != nil && oldest != s.first {
		oldest.Discard()
	}
	s.recent = s.recent[1:]
}
