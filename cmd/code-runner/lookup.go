package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/service"
)

// aboutJobIDs ends the help of each command that takes a JOB_ID.
const aboutJobIDs = `JOB_ID names a job in this state directory, or one that workers ran. Its first
or last few characters are enough. The default is the job that started last here.`

// withJobNamed calls do with the job that a person named, and the side that has it: a
// *service.Local or a *service.Fleet. The id may be shortened. An empty one means the
// last job here.
func (a *app) withJobNamed(ctx context.Context, typedID string, do func(jobs service.Service, jobID string) error) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	local, localErr := a.localIfAny(ctx, cfg)
	switch {
	case errors.Is(localErr, errInterrupted), typedID == "" && localErr != nil:
		return localErr
	case typedID == "" && local == nil:
		return service.NoLastJob(cfg.StateDir)
	case typedID == "":
		jobID, err := local.Last()
		if err != nil {
			return err
		}
		return do(local, jobID)
	case local != nil:
		jobID, own := local.Own(typedID)
		if own {
			return do(local, jobID)
		}
	}

	fleet, fleetErr := service.Connect(ctx, cfg, a.nats, a.logger())
	if fleetErr == nil {
		defer fleet.Close()
	} else if local == nil {
		return errors.Join(localErr, fmt.Errorf("%w as %s in %s", service.ErrUnknownJob, typedID, cfg.StateDir), fleetErr)
	}
	jobs, jobID, err := service.Lookup{Local: local, Fleet: fleet}.Find(ctx, typedID)
	switch {
	case errors.Is(err, service.ErrUnknownJob):
		return errors.Join(err, fleetErr)
	case err != nil:
		return err
	case fleetErr != nil && !errors.Is(fleetErr, service.ErrNoServer):
		a.notef("Warning: this is job %s as it ran here, since the fleet is out of reach: %v", jobID, fleetErr)
	}
	return do(jobs, jobID)
}

// localIfAny is openLocal for a command that needs no state directory. It returns nil if there is none.
func (a *app) localIfAny(ctx context.Context, cfg *config.Config) (*service.Local, error) {
	if _, err := os.Stat(cfg.StateDir); err != nil {
		return nil, nil //nolint:nilerr // a client of a fleet may have no home at all
	}
	return a.openLocal(ctx, cfg)
}

// optionalID is the JOB_ID among a command's arguments, or "" if it was left out. One that
// is empty, as from a script's unset variable, must not come to mean the last job.
func optionalID(args []string) (string, error) {
	switch {
	case len(args) == 0:
		return "", nil
	case args[0] == "":
		return "", errors.New(`"" is not a job id: name a job, or leave it out for the last job here`)
	}
	return args[0], nil
}

// withJobIn is withJobNamed for a command whose first argument, if it has one, is the id.
func (a *app) withJobIn(ctx context.Context, args []string, do func(jobs service.Service, jobID string) error) error {
	typedID, err := optionalID(args)
	if err != nil {
		return err
	}
	return a.withJobNamed(ctx, typedID, do)
}
