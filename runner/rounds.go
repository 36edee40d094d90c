package runner

import (
	"cmp"
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/agent"
	"github.com/coderunner/code-runner/internal/artifact"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/correction"
	"github.com/coderunner/code-runner/internal/deliver"
	"github.com/coderunner/code-runner/proto"
)

// goal is one go at the task.
type goal struct {
	change  change.Change // the files to begin with
	rounds  int
	attempt int // blind attempts that have failed before

	// These are set for a retry.
	asItIs   bool   // the change is tried first even if it is empty, since it may have landed
	unwanted string // the tree that has passed before, and that a person wants otherwise

	// These are set when a change that was green must be worked on again.
	note        string                  // all that the model is told
	failedBlind bool                    // the change must not be tried again as it is
	fallback    *proto.CourseCorrection // how the job ends if the model does no better
}

// followedBy returns next, which may be nil, with what holds for all of a job's goals.
func (g goal) followedBy(next *goal) *goal {
	if next != nil {
		next.unwanted = g.unwanted
	}
	return next
}

// work is what a goal came to.
type work struct {
	change  change.Change // the zero Change if an earlier one is still the best
	verdict dod.Verdict
	failure *proto.CourseCorrection
	stopped *proto.CourseCorrection // why the model did not end of its own accord, whatever the verdict

	attempt         int
	rounds          []proto.Round
	backend, answer string
}

// rework returns the goal that follows from an outcome, or nil if the job has ended.
func (e *execution) rework(job admission, outcome deliver.Outcome, roundsLeft, attempt int) *goal {
	again, spec := outcome.Rework, job.contract.Job
	if again == nil {
		return nil
	}
	next := &goal{change: again.Change, rounds: roundsLeft, attempt: attempt, note: again.Note, failedBlind: again.FailedBlind, fallback: outcome.Failure}
	if again.FailedBlind {
		next.attempt++
		next.rounds = spec.MaxRounds
	}
	if again.Note != "" && (!e.hasModel(job) || next.rounds <= 0 || next.attempt >= spec.BlindAttempts) {
		return nil
	}
	return next
}

func (e *execution) hasModel(job admission) bool {
	_, _, err := e.runner.host.Config.Backend(e.runner.host.Config.BackendNameFor(&job.contract.Job))
	return err == nil
}

// rounds works at a goal, and warns of what no check can tell of the change that it ends with.
func (e *execution) rounds(ctx context.Context, job admission, h history, g goal) (work, error) {
	w, err := e.pursue(ctx, job, h, g)
	if err != nil || !w.change.Exists() || ctx.Err() != nil {
		return w, err
	}
	doubts, err := job.verifier.Doubts(ctx, w.change)
	e.progress.Warn(doubts...)
	return w, err
}

// pursue has the model work until its change passes the checks. A change that
// nothing is known against is tried first, and may need no model.
func (e *execution) pursue(ctx context.Context, job admission, h history, g goal) (work, error) {
	nothing := work{attempt: g.attempt}
	if g.fallback != nil { // the last commit is settled, and its verdict must bind neither a redelivery nor a cancel
		if err := e.journal.save(ctx, e.entry(h.worked(nothing))); err != nil {
			return nothing, err
		}
	}
	e.progress.Enter(proto.StageRounds)
	if g.note == "" && (g.asItIs || !g.change.Empty()) {
		tried, err := e.tryAsItIs(ctx, job, g)
		if err != nil || tried.verdict.Passed || tried.failure != nil {
			return tried, err
		}
		g.change = tried.change
		g.note = "The files already hold a change that came with the job. It does not pass yet: " + tried.verdict.Why
	}

	w, err := e.askModel(ctx, job, g)
	w = g.heldTo(w, job.contract)
	if err != nil {
		w.failure = nil
	}
	return w, err
}

// tryAsItIs judges the change that a goal begins with. It is a failure only if no model could mend it.
func (e *execution) tryAsItIs(ctx context.Context, job admission, g goal) (work, error) {
	tried := work{attempt: g.attempt}
	e.progress.Say(proto.Event{Kind: proto.EventCheck, Message: "trying the job's patch"})
	formatted, err := job.verifier.Format(ctx, g.change)
	if err != nil {
		return tried, err
	}
	tried.change = formatted
	verdict, err := job.verifier.Judge(ctx, formatted)
	if err != nil {
		return tried, err
	}
	tried.verdict = verdict
	if !verdict.Passed && verdict.DoDPassed() && !e.hasModel(job) {
		tried.failure = correction.Regression(proto.StageRounds, "with the job's patch", *verdict.Regression)
	}
	if verdict.Passed || tried.failure != nil {
		e.progress.Warn(verdict.Warnings...)
	}
	return tried, nil
}

// heldTo takes the pass from work that meets the checks, but not the goal.
func (g goal) heldTo(w work, c *contract.Contract) work {
	isSame := w.change.Tree() == g.change.Tree()
	ignoresFeedback := w.change.Tree() == g.unwanted || hasFeedback(c) && isSame && w.stopped != nil
	switch {
	case g.fallback != nil && (!w.verdict.Passed || g.failedBlind && isSame || ignoresFeedback):
		w.change, w.failure = change.Change{}, g.fallback
	case !w.verdict.Passed:
	case ignoresFeedback:
		w.verdict.Passed = false
		w.failure = cmp.Or(w.stopped, feedbackIgnored())
	case w.change.Empty() && cmp.Or(c.Job.Edits, proto.EditsRequired) == proto.EditsRequired:
		w.verdict.Passed = false
		w.failure = correction.New(proto.StageRounds, proto.ReasonRoundsExhausted, "The change is empty once git has applied .gitattributes to it.")
	}
	return w
}

// askModel returns the best change that the model reached, even with an error.
func (e *execution) askModel(ctx context.Context, job admission, g goal) (work, error) {
	base := g.change.Base()
	w := work{attempt: g.attempt}
	baseline, err := job.verifier.Baseline(ctx, base)
	if err != nil {
		return w, err
	}
	task, err := job.verifier.Edit(ctx, g.change)
	if err != nil {
		return w, err
	}
	files := editor{task: task, base: base, verifier: job.verifier, objects: e.source.Mirror().Objects}
	judge := func(ctx context.Context) (dod.Verdict, error) {
		c, err := files.present(ctx)
		if err != nil {
			return dod.Verdict{}, err
		}
		return job.verifier.Judge(ctx, c)
	}
	aim := agent.Goal{Task: task, Baseline: baseline, Judge: judge, Tidy: files.tidier(job.contract), Rounds: g.rounds, Note: g.note}

	outcome, err := job.agent.Solve(unpaused{ctx, e.clock.deadline}, aim)
	e.progress.Spend(job.agent.Usage())
	e.progress.Warn(job.agent.Warnings()...)
	for _, excess := range task.Excess() {
		e.progress.Warn(excess.Cause + "; " + excess.Fix)
	}
	w.rounds, w.backend, w.answer = outcome.Rounds, outcome.Backend, outcome.Answer
	w.verdict = outcome.Best
	w.verdict.Passed = outcome.Passed
	e.progress.Warn(w.verdict.Warnings...)
	w.failure, w.stopped = outcome.Correction, outcome.Stopped
	best, storeErr := files.present(context.WithoutCancel(ctx))
	w.change = best
	return w, cmp.Or(err, storeErr)
}

// newAgent calls no model. A budget must hold across deliveries, so what the agent
// spends under one goes into the journal at once.
func (e *execution) newAgent(ctx context.Context, c *contract.Contract) *agent.Agent {
	transcript, logger := artifact.Transcript, e.log
	if e.isBlind() {
		transcript, logger = artifact.BlindTranscript, hclog.NewNullLogger()
	}
	return agent.New(agent.Options{
		Job: &c.Job, Config: e.runner.host.Config, Check: c.DoD, Spent: e.progress.Spent(),
		Transcript: e.artifacts.Appender(transcript), Logger: logger,
		Progress: func(event proto.Event) {
			e.progress.Spend(event.Usage)
			e.progress.Say(event)
			if c.Job.MaxTokens > 0 || c.Job.MaxCostUSD > 0 {
				e.saveSpend(ctx, c)
			}
		},
	})
}
