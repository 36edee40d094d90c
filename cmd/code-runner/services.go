package main

import (
	"context"
	"errors"
	"strings"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// openLocal is the first step of every command that works on the state
// directory. It settles what killed runs left there, and says so. What cannot be
// settled yet is a warning, since it may concern another repository.
func (a *app) openLocal(ctx context.Context, cfg *config.Config) (*service.Local, error) {
	local, err := service.OpenLocal(cfg, a.logger())
	if err != nil {
		return nil, err
	}
	ctx, stop := a.interruptible(ctx)
	defer stop()
	a.recover(ctx, local)
	return local, context.Cause(ctx)
}

func (a *app) recover(ctx context.Context, local *service.Local) {
	recovered, err := local.Recover(ctx)
	for _, result := range recovered {
		a.notef("Settled task %s (job %s), whose process was killed: %s.", result.TaskID, result.JobID, fateOfCommit(result))
		for _, warning := range result.Warnings {
			a.notef("Warning: task %s: %s", result.TaskID, warning)
		}
	}
	if err != nil {
		a.notef("Warning: a killed run is not settled yet, and the next command will try again: %v", err)
	}
}

func fateOfCommit(r *proto.Result) string {
	switch {
	case r.SourceRollbackApplied:
		return "its unverified commit " + r.SourceCommit + " on " + r.Branch + " is reverted by " + r.RevertCommit
	case r.Status == proto.StatusPass:
		return "it had passed, and its commit " + r.SourceCommit + " stays"
	default:
		return strings.TrimSuffix(r.Error, ".")
	}
}

// trim is the last step of a command that ran jobs here. Its failure is only a warning.
func (a *app) trim(ctx context.Context, local *service.Local) {
	if err := local.Trim(ctx); err != nil && ctx.Err() == nil {
		a.notef("Warning: the state directory could not be trimmed: %v", err)
	}
}

// withFleet calls do while connected to the fleet. That needs no state
// directory, but what killed runs left in one that is there is settled first.
func (a *app) withFleet(ctx context.Context, do func(*service.Fleet) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if _, err := a.localIfAny(ctx, cfg); errors.Is(err, errInterrupted) {
		return err
	}
	return a.connected(ctx, cfg, do)
}

func (a *app) connected(ctx context.Context, cfg *config.Config, do func(*service.Fleet) error) error {
	jobs, err := service.Connect(ctx, cfg, a.nats, a.logger())
	if err != nil {
		return err
	}
	defer jobs.Close()
	return do(jobs)
}

// warnIfUnserved says so if no worker will take a queue's jobs.
func (a *app) warnIfUnserved(ctx context.Context, jobs *service.Fleet, queue string) {
	if served, err := jobs.Serves(ctx, queue); err == nil && !served {
		a.notef("No worker serves the queue %s yet. Its jobs wait for `code-runner worker --queue %[1]s`.", queue)
	}
}
