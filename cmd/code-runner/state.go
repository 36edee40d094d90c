package main

import (
	"context"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// openState is the first step of every command that works on the state
// directory. It settles what killed runs left there, and says so. What cannot be
// settled yet is a warning, since it may concern another repository.
func (a *app) openState(ctx context.Context, cfg *config.Config) (*runner.Runner, error) {
	r, err := runner.New(runner.Options{Config: cfg, Logger: a.logger()})
	if err != nil {
		return nil, err
	}
	ctx, stop := a.interruptible(ctx)
	defer stop()
	settled, err := r.Recover(ctx)
	for _, result := range settled {
		a.notef("Settled task %s (job %s), whose process was killed: %s.", result.TaskID, result.JobID, settlement(result))
	}
	if err != nil {
		a.notef("Warning: a killed run is not settled yet, and the next command will try again: %v", err)
	}
	return r, context.Cause(ctx)
}

func settlement(r *proto.Result) string {
	switch {
	case r.SourceRollbackApplied:
		return "its unverified commit " + r.SourceCommit + " on " + r.Branch + " is reverted by " + r.RevertCommit
	case r.Status == proto.StatusPass:
		return "it had passed, and its commit " + r.SourceCommit + " stays"
	default:
		return r.Error
	}
}
