package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/model"
)

// attempt gives one task to one agent, on a fresh repository, and scores the files that it leaves.
func (l *lab) attempt(ctx context.Context, t task, a agent) (result, error) {
	if ctx.Err() != nil {
		return result{}, context.Cause(ctx)
	}
	// The path stays the same, so that code-runner keeps its build cache.
	repo := filepath.Join(l.scratch, "project")
	if err := t.project.Commit(ctx, repo); err != nil {
		return result{}, err
	}
	if err := l.host.Warm(ctx, repo, t.Check); err != nil {
		return result{}, err
	}
	records, err := l.store.emptyFolder(t.name, a.name)
	if err != nil {
		return result{}, err
	}
	relay, err := startRelay(ctx, l.server, l.options.limits, filepath.Join(records, "calls.jsonl"), a.atLimit)
	if err != nil {
		return result{}, err
	}
	left, err := a.work(ctx, assignment{task: t, repo: repo, records: records, modelURL: relay.url})
	spent, closeErr := relay.close()
	if err := errors.Join(err, closeErr, context.Cause(ctx)); err != nil {
		return result{}, err
	}
	if err := l.modelWasAsked(ctx, spent, left.ending); err != nil {
		return result{}, err
	}

	r := result{
		Task: t.name, Agent: a.name, SaidDone: left.saidDone, Ending: left.ending,
		Limit: spent.limit, Usage: spent.usage, Seconds: int(spent.time.Seconds()),
	}
	if spent.failure != nil {
		r.Refused = true
		r.Ending = spent.failure.Error()
	}
	r.score, err = judge(ctx, l.host, t, left.files, records)
	return r, errors.Join(err, context.Cause(ctx))
}

// modelWasAsked fails for an attempt that says nothing of the agent: one that never
// heard from the model, or lost its server. A server that refuses a call, but is still
// there, has been given something by the agent or the model that it cannot take.
func (l *lab) modelWasAsked(ctx context.Context, spent spending, ending string) error {
	switch {
	case spent.calls == 0:
		return fmt.Errorf("it never called the model: %s", ending)
	case spent.replies == 0 && spent.limit == "time" && spent.usage.OutputTokens == 0:
		return errors.New("the model wrote nothing within --max-time; check the server, or raise that")
	case spent.failure == nil || errors.Is(spent.failure, model.ErrOverflow) || errors.Is(spent.failure, model.ErrSlip):
		return nil
	case spent.replies == 0 || model.Probe(ctx, l.server) != nil:
		return spent.failure
	}
	return nil
}
