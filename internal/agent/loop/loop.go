// Package loop has a model work round after round until a judge passes what it
// has made. It owns the conversation, the choice of strategy and backend, the
// budgets and the transcript. What the work is, it learns only from a [Role].
package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/proto"
)

// Loop holds what lasts from one [Loop.Run] to the next. It is not safe for concurrent use.
type Loop struct {
	// Backends holds the one in use, and then those left to escalate to.
	Backends   []Backend
	Budget     *Budget
	Transcript *Transcript
	// Role is the name by which each request says what it is for.
	Role proto.Role

	clients map[string]*model.Client // by backend, so that what one learns of its server lasts
}

// Result is how a run went.
type Result struct {
	Passed bool
	// Best is the state that each round starts from, and that the task is left in.
	Best   State
	Rounds []*Round
	// Answer is the model's last plain reply.
	Answer string
	// Idle counts the last rounds in a row that made nothing new.
	Idle int
	// Stopped is timeout, budget_exhausted or gave_up if one of those ended the run.
	Stopped proto.Reason
	// Shortfall comes with budget_exhausted.
	Shortfall *BudgetError
}

// Run plays up to that many rounds in a fresh conversation, from the task's files
// as they are. The Result is valid even with an error, which is ctx's cause, a
// *model.Error, the judge's or the sandbox's. A deadline is no error.
func (l *Loop) Run(ctx context.Context, role Role, rounds int) (Result, error) {
	start := role.present("")
	r := &run{loop: l, role: role, result: Result{Best: start}}
	err := r.playAll(ctx, rounds)
	result := r.result
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			result.Stopped = proto.ReasonTimeout
			err = nil
		}
	}
	role.Task.Restore(result.Best.Files)
	// A change that the model gave up on does not pass, whatever the judge said.
	disowned := result.Stopped == proto.ReasonGaveUp && !sameWork(result.Best, start)
	result.Passed = err == nil && result.Best.Verdict.Passed && !disowned
	return result, err
}

// worker does the model's part of a round.
type worker interface {
	work(ctx context.Context, s Situation, r *Round) error
}

// run is one call of [Loop.Run].
type run struct {
	loop    *Loop
	role    Role
	worker  worker
	repeats int // rounds in a row that left the failure as it was
	result  Result
}

func (r *run) playAll(ctx context.Context, rounds int) error {
	verdict, err := r.role.Judge(ctx, r.result.Best)
	if err != nil {
		return err
	}
	r.result.Best.Verdict = verdict
	for {
		strategy := r.nextStrategy(rounds - len(r.result.Rounds))
		if strategy == "" {
			return nil
		}
		if err := r.prepare(strategy); err != nil {
			return err
		}
		if err := r.play(ctx, strategy); err != nil {
			return err
		}
	}
}

// prepare gets the worker that a strategy calls for.
func (r *run) prepare(strategy string) error {
	if strategy == strategyEscalate {
		r.loop.Backends = r.loop.Backends[1:]
		r.repeats = 0
		r.result.Idle = 0
	}
	if strategy == strategyFix || strategy == strategyDiagnose {
		return nil // the conversation goes on
	}
	backend := r.loop.Backends[0]
	client, err := r.loop.client(backend)
	if err != nil {
		return err
	}
	if backend.format() == External {
		r.worker, err = newExternal(r.role, backend, client, r.loop.Budget, r.loop.Transcript)
	} else {
		r.worker = newConversation(r.role, backend, client, r.loop.Budget, r.loop.Transcript)
	}
	return err
}

// play runs one round: the model works, and the judge decides what is kept.
func (r *run) play(ctx context.Context, strategy string) error {
	backend := r.loop.Backends[0]
	log := r.loop.Transcript
	round := &Round{Number: log.startRound(backend.Name), Backend: backend.Name, Strategy: strategy}
	log.Tell(proto.Event{Kind: proto.EventRoundStart, Message: fmt.Sprintf("asking %s (%s)", backend.Name, strategy)})

	situation := Situation{Format: backend.format(), Strategy: strategy, Room: promptRoom(int64(backend.Settings.ContextTokens)), Best: r.result.Best, Rounds: r.result.Rounds}
	err := r.worker.work(ctx, situation, round)
	r.result.Answer = cmp.Or(round.Answer, r.result.Answer)
	if round.Proposal == "" && r.role.ReadProposal != nil {
		round.Proposal = r.role.ReadProposal(round.Answer)
	}
	if shortfall, ok := errors.AsType[*BudgetError](err); ok {
		r.result.Stopped = proto.ReasonBudgetExhausted
		r.result.Shortfall = shortfall
		if round.replies == 0 {
			return nil
		}
		err = nil // what the model wrote so far costs nothing to judge
	}
	if err == nil && r.role.Tidy != nil {
		err = r.role.Tidy(ctx)
	}
	if err == nil {
		err = r.judge(ctx, round)
	}
	if err != nil {
		r.interrupt(round)
	}
	r.result.Rounds = append(r.result.Rounds, round)
	log.endRound(round)
	return err
}

// judge gives a round its verdict and status, and keeps its work unless that is worse than the best.
func (r *run) judge(ctx context.Context, round *Round) error {
	before := r.result.Best
	now := r.role.present(cmp.Or(round.Proposal, before.Proposal))
	if sameWork(now, before) {
		r.result.Idle++
		round.State = before
		round.Status = StatusUnchanged
	} else {
		r.result.Idle = 0
		verdict, err := r.role.Judge(ctx, now)
		if err != nil {
			return err
		}
		round.State = now
		round.State.Verdict = verdict
		round.Status = statusAfter(before.Verdict, verdict)
	}
	if r.role.JudgeReply != nil && !round.endedEarly() && r.result.Stopped == "" {
		if verdict := r.role.JudgeReply(round); verdict.Passed {
			round.State.Verdict = verdict
			round.Status = StatusPass
		}
	}

	if round.Status == StatusRegressed {
		r.role.Task.Restore(before.Files)
	} else {
		r.result.Best = round.State
	}
	after := round.State.Verdict
	round.gained = after.Score > before.Verdict.Score
	r.repeats++
	if round.Status == StatusFail && (round.gained || after.Fingerprint != before.Verdict.Fingerprint) {
		r.repeats = 0
	}
	if round.refused && round.Status != StatusPass && len(r.loop.Backends) == 1 { // asking again is no use
		round.GaveUp = round.Trouble
	}
	if round.GaveUp != "" {
		round.Status = StatusGaveUp
		r.result.Stopped = proto.ReasonGaveUp
	}
	return nil
}

func statusAfter(before, after Verdict) string {
	switch {
	case after.Score < before.Score:
		return StatusRegressed
	case after.Passed:
		return StatusPass
	}
	return StatusFail
}

// interrupt ends a round that got no verdict.
func (r *run) interrupt(round *Round) {
	round.Status = StatusInterrupted
	round.State = r.role.present(round.Proposal)
	if best := &r.result.Best; len(best.Changed) == 0 { // unjudged work makes a better patch than none
		best.Files, best.Changed = round.State.Files, round.State.Changed
	}
}

// present is the task's files as they are, not yet judged.
func (role Role) present(proposal string) State {
	return State{Files: role.Task.Snapshot(), Changed: role.Task.Changed(), Proposal: proposal}
}

func sameWork(a, b State) bool { return a.Files.Equal(b.Files) && a.Proposal == b.Proposal }
