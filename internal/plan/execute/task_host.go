package execute

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/artifact"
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
