package execute

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const excerptBytes = 4000

// runOnHost carries out a Local or Skill task: its command, then its definition of done.
func (tr *taskRunner) runOnHost(ctx context.Context) (plan.Outcome, error) {
	command, done, args, err := tr.host.commands()
	if err != nil {
		return tr.fail(ctx, reasonCannotStart, err.Error(), "")
	}
	w, err := tr.host.workspace(ctx)
	if err != nil {
		return tr.fail(ctx, reasonCannotStart, err.Error(), "")
	}
	outcome, err := tr.runCommands(ctx, w, command, done, args)
	if err != nil || !outcome.Passed {
		return outcome, err
	}
	if w.scratch != nil {
		if tr.precedesJob && len(tr.host.gitCalls(w.dir, "checkout", "switch")) > 0 {
			tr.warn("the command ran in a scratch checkout, so a branch that it switched to is not that of the tasks after it; name theirs in branch or target_branch")
		}
		return outcome, nil
	}
	return tr.afterCheckout(ctx, outcome)
}

// afterCheckout looks at what is checked out once a task has run there. The plan goes
// along to a branch that the task's own command has switched to. After any other
// switch, the commands have not judged the plan's branch.
func (tr *taskRunner) afterCheckout(ctx context.Context, outcome plan.Outcome) (plan.Outcome, error) {
	c := checkout{tr.base.cwd}
	current := c.current(ctx)
	pinned := tr.task.Job.Branch == "" && tr.base.branch != ""
	switch {
	case !pinned || current == tr.base.branch:
	case tr.host.hasSwitchedTo(c.dir, current):
		branches := tr.progress.branches()
		branches[tr.source] = current
		if err := tr.progress.edit(func(h *header) { h.Branches, h.Chosen = branches, true }); err != nil {
			return plan.Outcome{}, err
		}
	default:
		return tr.fail(ctx, reasonCommand, fmt.Sprintf("the checkout went from %s to %s while the task ran in it, so its result may be for neither; run the plan again",
			tr.base.branch, cmp.Or(current, "a detached HEAD")), "")
	}
	tr.noteCommits(ctx, c)
	return outcome, nil
}

// noteCommits records what the task's commands have committed, so that it is not taken for a person's work.
func (tr *taskRunner) noteCommits(ctx context.Context, c checkout) {
	rec := &tr.record
	from, to := rec.Tip, c.tip(ctx, "")
	if from == "" || to == from || !tr.host.hasCommitted(c.dir) {
		return
	}
	// With no list of files, the commits are taken to stay.
	changed, _ := git.Repo{Dir: c.dir}.Feed(ctx, nil, "diff-tree", "-r", "-z", "--name-only", from, to)
	paths := git.SplitZ(changed)
	if !tr.host.hasMerged(c.dir) { // so a job's commit is one that landed meanwhile
		own, _ := git.Repo{Dir: c.dir}.Feed(ctx, nil, "log", "-z", "--name-only", "--no-renames", "--no-relative", "--format=",
			"--invert-grep", "--grep=^"+lineage.JobTrailer, from+".."+to, "--")
		ownFiles := git.SplitZ(own)
		paths = slices.DeleteFunc(paths, func(path string) bool { return !slices.Contains(ownFiles, path) })
	}
	rec.Moved, rec.Tip = &move{From: from, To: to, Paths: paths}, ""
}

func (tr *taskRunner) runCommands(ctx context.Context, w *workspace, command, done proto.Check, args []string) (plan.Outcome, error) {
	var verdict dod.Verdict
	if command.Command != "" {
		before := tr.missedByJobs(ctx, w)
		tr.say("running " + cmp.Or(tr.task.Skill, command.Command))
		verdict = tr.judgeOnHost(ctx, "command", command, args...)
		if !verdict.Passed {
			return tr.fail(ctx, reasonCommand, verdict.Why, verdict.Excerpt(excerptBytes))
		}
		if err := tr.keepChanges(ctx, w); err != nil {
			return tr.fail(ctx, reasonCommand, fmt.Sprintf("what the command changed could not be kept: %v", err), "")
		}
		left := slices.DeleteFunc(tr.missedByJobs(ctx, w), func(name string) bool { return slices.Contains(before, name) })
		if len(left) > 0 {
			tr.warn(fmt.Sprintf("the command left %s uncommitted, and later code tasks see only what is committed; commit it in the command if they need it", text.List(left)))
		}
	}
	if done.Command != "" {
		tr.say("running the definition of done")
		verdict = tr.judgeOnHost(ctx, "dod", done)
		if !verdict.Passed {
			tr.record.Patch = ""
			return tr.fail(ctx, reasonDone, "definition of done: "+verdict.Why, verdict.Excerpt(excerptBytes))
		}
	}
	return plan.Outcome{Passed: true, Output: verdict.Excerpt(excerptBytes / 4)}, nil
}

// missedByJobs lists the changes in the user's checkout that later jobs will not see.
func (tr *taskRunner) missedByJobs(ctx context.Context, w *workspace) []string {
	if w.scratch != nil || !tr.precedesJob {
		return nil
	}
	return w.uncommitted(ctx)
}

// keepChanges makes what was changed in a scratch checkout the task's patch.
func (tr *taskRunner) keepChanges(ctx context.Context, w *workspace) error {
	if w.scratch == nil {
		return nil
	}
	patch, paths, err := w.scratch.Changes(ctx)
	if err != nil || len(paths) == 0 {
		return err
	}
	tr.record.ChangedPaths = paths
	tr.record.Patch = filepath.Join(tr.record.Artifacts, artifact.Patch.FileName(tr.task.ID))
	return writeFile(tr.record.Patch, patch)
}

// Host implements [plan.Steps].
func (tr *taskRunner) Host(ctx context.Context, name string, check proto.Check) (proto.CheckRun, error) {
	tr.say(name + ": " + check.Command)
	v := tr.judgeOnHost(ctx, name, check)
	return proto.CheckRun{
		Passed: v.Passed, ExitCode: v.ExitCode, Runner: v.Runner, FailingTests: v.Failing, OutputTail: cmp.Or(v.Excerpt(excerptBytes), v.Why),
	}, context.Cause(ctx)
}

func (tr *taskRunner) judgeOnHost(ctx context.Context, name string, check proto.Check, args ...string) dod.Verdict {
	verdict := tr.host.judge(ctx, name, check, args...)
	tr.warn(verdict.Warnings...)
	return verdict
}
