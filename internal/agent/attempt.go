package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/worktree"
)

// editor makes one round's changes to the task's files.
type editor interface {
	edit(ctx context.Context, r *round) error
}

// backend is a configured backend under its canonical name.
type backend struct {
	config.Backend
	name string
}

// state is a version of the task's files, and how it was judged.
type state struct {
	files   worktree.Snapshot
	changed []string
	verdict dod.Verdict
}

// attempt is one call of Solve.
type attempt struct {
	*Agent
	Goal

	start, best state // each round begins at best
	rounds      []*round
	strategy    string
	editor      editor // nil makes the next round start afresh
	repeats     int    // rounds in a row that left the failure as it was
	idle        int    // rounds in a row that changed no file
	answer      string
	ended       proto.Reason // why no further round may be played
	shortfall   *budgetError
}

// begin finds the backends, and judges any changes that the task already has.
func (a *attempt) begin(ctx context.Context) error {
	a.start = a.present(a.Baseline)
	a.best = a.start
	if a.chain == nil {
		for _, name := range append([]string{a.job.Backend}, a.job.EscalationChain...) {
			canonical, settings, err := a.config.Backend(name)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(a.chain, func(b backend) bool { return b.name == canonical }) {
				a.chain = append(a.chain, backend{Backend: settings, name: canonical})
			}
		}
	}
	start, err := a.judge(ctx)
	if err == nil {
		a.start, a.best = start, start
	}
	return err
}

// play runs one round: the model edits, and the definition of done decides what is kept.
func (a *attempt) play(ctx context.Context) error {
	if a.editor == nil {
		var err error
		if a.editor, err = a.newEditor(a.chain[0]); err != nil {
			return err
		}
	}
	r := &round{number: a.log.nextRound(a.chain[0].name), backend: a.chain[0].name, strategy: a.strategy}
	a.log.progress(proto.Event{Kind: proto.EventRoundStart, Message: fmt.Sprintf("asking %s (%s)", r.backend, r.strategy)})
	err := a.editor.edit(ctx, r)
	if errors.As(err, &a.shortfall) { // what it wrote so far costs nothing to judge
		a.ended, err = proto.ReasonBudgetExhausted, nil
		if r.replies == 0 {
			return nil
		}
	}
	if err == nil {
		err = a.settle(ctx, r)
	}
	if err != nil {
		r.status, r.state = statusInterrupted, a.present(dod.Verdict{ExitCode: -1})
		if len(a.best.changed) == 0 { // unjudged work makes a better patch than none
			a.best.files, a.best.changed = r.files, r.changed
		}
	}
	a.rounds = append(a.rounds, r)
	a.log.verdict(r)
	return err
}

func (a *attempt) newEditor(b backend) (editor, error) {
	if b.API == config.APICommand {
		return newOutsider(a, b)
	}
	return newDialogue(a, b)
}

// settle judges a round's files, and keeps them unless they are worse than the best.
func (a *attempt) settle(ctx context.Context, r *round) (err error) {
	before := a.best
	r.state, r.status = before, statusUnchanged
	a.idle++
	if !a.Task.Snapshot().Equal(before.files) {
		a.idle = 0
		if r.state, err = a.judge(ctx); err != nil {
			return err
		}
		switch {
		case r.verdict.Score < before.verdict.Score:
			r.status = statusRegressed
			a.Task.Restore(before.files)
		case r.verdict.Passed:
			r.status, a.best = statusPass, r.state
		default:
			r.status, a.best = statusFail, r.state
		}
	}
	if a.answerSuffices(r) {
		r.verdict = a.Baseline
		r.status, a.best = statusPass, r.state
	}
	r.gained = r.verdict.Score > before.verdict.Score
	a.repeats++
	if r.status == statusFail && !sameFailure(before.verdict, r.verdict) {
		a.repeats = 0
	}
	if r.gaveUp != "" {
		r.status, a.ended = statusGaveUp, proto.ReasonGaveUp
	}
	return nil
}

// answerSuffices reports whether the job needs no change, and the model has ended
// the round of its own accord without trying to make one.
func (a *attempt) answerSuffices(r *round) bool {
	allowed := a.job.Edits == proto.EditsNone || a.job.Edits == proto.EditsOptional && len(r.wanted) == 0
	return allowed && a.Baseline.Passed && len(r.changed) == 0 && r.gaveUp == "" && r.trouble == "" && a.ended == ""
}

// judge runs the definition of done on the present files, unless they are the baseline's.
func (a *attempt) judge(ctx context.Context) (state, error) {
	now := a.present(a.Baseline)
	if len(now.changed) == 0 {
		return now, nil
	}
	a.log.progress(proto.Event{Kind: proto.EventCheck, Message: "running the definition of done"})
	var err error
	now.verdict, err = a.Judge(ctx)
	return now, err
}

// present is the task's files with that verdict, except that an empty change never passes.
func (a *attempt) present(verdict dod.Verdict) state {
	now := state{files: a.Task.Snapshot(), changed: a.Task.Changed(), verdict: verdict}
	if len(now.changed) == 0 && verdict.Passed {
		now.verdict.Passed, now.verdict.Score = false, 0
		now.verdict.Why = "it passes as it is, but no file has been changed, so the task is not done"
	}
	return now
}

// passed is false once the model has given up on a change of its own, whatever the check says.
func (a *attempt) passed() bool {
	return a.best.verdict.Passed && (a.ended != proto.ReasonGaveUp || a.best.files.Equal(a.start.files))
}

// last returns the latest finished round, or nil.
func (a *attempt) last() *round {
	if len(a.rounds) == 0 {
		return nil
	}
	return a.rounds[len(a.rounds)-1]
}

// recordDenied notes the paths whose changes by a command were dropped. meant
// tells a new file that was written on purpose from a by-product.
func (a *attempt) recordDenied(r *round, paths []string, meant func(name string) bool) {
	for _, name := range paths[:min(len(paths), maxListed)] {
		_, err := a.Task.Read(name)
		r.deny(name, err == nil || meant(name))
	}
}
