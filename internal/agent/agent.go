// Package agent has a model work on a task, round after round, until the
// definition of done passes. It owns the prompts, the model's tools, the choice
// of strategy and backend, the budgets, and the correction when the rounds fail.
package agent

import (
	"context"
	"errors"
	"io"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// Options are what stays the same for a whole job.
type Options struct {
	Job    *proto.Job
	Config *config.Config
	Check  *dod.Check
	// Spent is what earlier deliveries of the job used up. It counts against the budgets.
	Spent proto.Usage

	// The rest may be nil.
	Transcript io.Writer
	Progress   func(proto.Event) // with its kind, words, round and the spend so far
	Logger     hclog.Logger
}

// Goal is one go at a task.
type Goal struct {
	Task     *worktree.Task
	Baseline dod.Verdict
	// Judge gives the verdict on the task's files as they are now.
	Judge  func(context.Context) (dod.Verdict, error)
	Rounds int
	// Note tells the model why the task's present changes will not do.
	Note string
}

// Outcome is how a Goal ended.
type Outcome struct {
	Passed bool
	Best   dod.Verdict
	// Rounds are those of this Goal, numbered on from earlier ones.
	Rounds  []proto.Round
	Backend string
	// Answer is the model's last plain reply.
	Answer string
	// Correction is set when the Goal failed and Solve gave no error. It has no ids yet.
	Correction *proto.CourseCorrection
}

// Agent works on one job. It is not safe for concurrent use.
type Agent struct {
	job    *proto.Job
	config *config.Config
	check  *dod.Check
	ledger *ledger
	log    *transcript
	// chain holds the backend in use, and then those left to escalate to.
	chain []backend
}

// New returns an Agent. It calls no model.
func New(o Options) *Agent {
	if o.Logger == nil {
		o.Logger = hclog.NewNullLogger()
	}
	ledger := &ledger{maxTokens: o.Job.MaxTokens, maxCost: o.Job.MaxCostUSD, spent: o.Spent}
	return &Agent{
		job: o.Job, config: o.Config, check: o.Check, ledger: ledger,
		log: &transcript{file: o.Transcript, listener: o.Progress, logger: o.Logger, ledger: ledger},
	}
}

// Usage is the job's spend so far, with Options.Spent.
func (a *Agent) Usage() proto.Usage { return a.ledger.spent }

// Solve plays rounds in a fresh conversation, from the task's files as they
// are, and leaves the task at the best state that it reached. If the files
// already passed and no round found another change that does, the Outcome is
// Passed with the files as they were.
//
// The Outcome is valid even with an error, which is ctx's cause, a
// *model.Error or the sandbox's. A deadline is no error, but a Correction.
func (a *Agent) Solve(ctx context.Context, goal Goal) (Outcome, error) {
	run := &attempt{Agent: a, Goal: goal}
	err := run.begin(ctx)
	for err == nil && run.choose() {
		err = run.play(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			run.ended, err = proto.ReasonTimeout, nil
		}
	}
	goal.Task.Restore(run.best.files)

	outcome := Outcome{Passed: err == nil && run.passed(), Best: run.best.verdict, Answer: run.answer}
	for i, round := range run.rounds {
		outcome.Rounds = append(outcome.Rounds, round.record(len(run.rounds)-i <= detailedRounds))
	}
	if len(a.chain) > 0 {
		outcome.Backend = a.chain[0].name
	}
	if err == nil && !outcome.Passed {
		outcome.Correction = run.correction()
	}
	return outcome, err
}
