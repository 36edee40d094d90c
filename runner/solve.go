package runner

import (
	"cmp"
	"context"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// redo is why a change that passed its definition of done goes back to the model.
type redo struct {
	note     string             // all that the model is told
	rejected *worktree.Snapshot // a change that must not be tried again
	failure  error              // how the job ends if the model does no better
}

// solve has the model work until the definition of done passes.
func (j *job) solve(ctx context.Context) error {
	if err := j.measureBaseline(ctx); err != nil {
		return err
	}
	j.enter(proto.StageRounds)
	goal := agent.Goal{Task: j.task, Baseline: *j.baseline, Rounds: j.roundsLeft}
	goal.Judge = func(ctx context.Context) (dod.Verdict, error) { return j.task.Judge(ctx, j.dod, j.baseline) }
	if j.redo != nil {
		goal.Note = j.redo.note
	} else if len(j.task.Changed()) > 0 { // the job's own patch
		j.say("trying the job's patch")
		verdict, err := j.task.Judge(ctx, j.dod, j.baseline)
		if err != nil {
			return err
		}
		if verdict.Passed {
			return j.record(ctx, verdict)
		}
		goal.Note = "The files already hold a change that came with the job. It does not pass yet: " + verdict.Why
	}

	outcome, err := j.model().Solve(unpaused{ctx, j.clock.deadline}, goal)
	j.roundsLeft -= len(outcome.Rounds)
	j.result.RoundDetails = append(j.result.RoundDetails, outcome.Rounds...)
	j.result.Rounds, j.result.Usage = len(j.result.RoundDetails), j.agent.Usage()
	j.result.Backend, j.result.Answer = cmp.Or(outcome.Backend, j.result.Backend), outcome.Answer
	outcome.Best.Passed = outcome.Passed

	if j.redo != nil && (!outcome.Passed || j.redo.rejected != nil && j.redo.rejected.Equal(j.task.Snapshot())) {
		return cmp.Or(err, j.redo.failure) // and the earlier patch is still the best
	}
	if err := cmp.Or(err, j.record(context.WithoutCancel(ctx), outcome.Best)); err != nil || outcome.Passed {
		return err
	}
	if cause := j.sandboxCause(outcome.Best.Output); cause != "" {
		outcome.Correction.Errors = append(outcome.Correction.Errors,
			proto.FieldError{Field: "definition_of_done.command", Error: "it needs something that the sandbox withholds", Fix: cause})
	}
	return &failure{status: proto.StatusFail, correction: outcome.Correction}
}

func (j *job) model() *agent.Agent {
	if j.agent == nil {
		j.agent = agent.New(agent.Options{
			Job: j.spec, Config: j.config, Check: j.dod, Spent: j.result.Usage,
			Transcript: j.artifacts.appender("transcript.jsonl"), Logger: j.log, Progress: j.roundProgress,
		})
	}
	return j.agent
}

func (j *job) roundProgress(e proto.Event) {
	round, message, spent := e.Round, e.Message, e.Usage
	changed := spent != j.result.Usage
	j.round, j.result.Usage = round, spent
	j.say("%s", message)
	// A budget must hold across deliveries. The save before a push will meet any
	// fault again, so none matters here.
	if changed && (j.spec.MaxTokens > 0 || j.spec.MaxCostUSD > 0) {
		_ = j.save(context.Background(), j.entry)
	}
}

// record takes the task's change, and its verdict, as the job's best.
func (j *job) record(ctx context.Context, verdict dod.Verdict) (err error) {
	j.result.DoDPassed, j.result.BestScore, j.result.FixedTests = verdict.Passed, verdict.Score, few(verdict.Fixed)
	j.warn(verdict.Warnings...)
	if j.changes, err = j.task.Changes(ctx); err != nil {
		return err
	}
	if len(j.changes) == 0 && verdict.Passed && cmp.Or(j.spec.Edits, proto.EditsRequired) == proto.EditsRequired {
		j.result.DoDPassed = false
		return fail(proto.StatusFail, proto.ReasonRoundsExhausted, "The change is empty once git has applied .gitattributes to it.")
	}
	tree, err := j.changedTree()
	if err != nil {
		return err
	}
	return j.writePatch(ctx, j.base, tree, j.changes)
}

// changedTree is the base plus the change.
func (j *job) changedTree() (string, error) {
	base, err := j.source.Mirror().Commit(j.base)
	if err != nil {
		return "", err
	}
	return j.source.Mirror().Rewrite(base.Tree, j.changes)
}

func (j *job) writePatch(ctx context.Context, from, to string, changes []git.Change) error {
	if len(changes) == 0 {
		return nil
	}
	patch, stat, err := j.source.Mirror().Patch(ctx, from, to)
	if err != nil {
		return err
	}
	j.result.ChangedPaths, j.result.Diffstat = j.source.Relative(git.Paths(changes)), stat
	j.result.PatchArtifact, err = j.artifacts.write("patch", patch)
	return err
}
