package service

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

// ErrNoRepository means that jobs have nothing to be bound to.
var ErrNoRepository = errors.New("jobs have no repository to work on")

// Bound is a [Local] for jobs whose author is not trusted with this host. They are
// bound as a worker's are, and only so many run at once. It cannot settle a killed
// run of another repository, so recover with a plain Local first.
type Bound struct {
	*Local
	permits func(source string) bool
}

// OpenBound binds jobs to the config's repos, or else to the repository that folder is
// in. A job's missing or relative cwd starts at folder, which is absolute. log may be nil.
func OpenBound(ctx context.Context, cfg *config.Config, folder string, slots int, log hclog.Logger) (*Bound, error) {
	bound := *cfg
	if len(cfg.Repos) == 0 {
		var err error
		bound.Repos, err = repositoryAt(ctx, folder)
		if err != nil {
			return nil, err
		}
	}
	r, err := runner.New(runner.Options{Config: &bound, Logger: log, BoundAt: folder})
	if err != nil {
		return nil, err
	}
	local := &Local{runner: r, stateDir: cfg.StateDir, slots: make(chan struct{}, slots), jobs: map[string]*localJob{}}
	return &Bound{Local: local, permits: contract.Host{Config: &bound, Bound: true}.Permits()}, nil
}

// repositoryAt returns the patterns for just the checkout that a folder is in. A linked
// worktree's commits go to its main one, so that must be permitted too.
func repositoryAt(ctx context.Context, folder string) ([]string, error) {
	source, err := mirror.Locate(ctx, folder, "")
	if err != nil {
		return nil, fmt.Errorf("%w: %s. Start in a git checkout, pass --repo PATTERN, or add repos to the config", ErrNoRepository, problem.From(err).Cause)
	}
	return []string{allowlist.Literal(source.Name), allowlist.Literal(strings.TrimSuffix(source.Common, "/.git"))}, nil
}

// Covers reports whether a result is of a repository that jobs may work on.
func (b *Bound) Covers(r *proto.Result) bool {
	return r != nil && r.Source != "" && b.permits(r.Source)
}

// takeSlot returns once a job may run. One that is cancelled meanwhile needs no slot to get its result.
func (l *Local) takeSlot(ctx context.Context, j *localJob) (release func()) {
	if l.slots == nil {
		return func() {}
	}
	j.queued.Store(true)
	defer j.queued.Store(false)
	select {
	case l.slots <- struct{}{}:
		return func() { <-l.slots }
	case <-ctx.Done():
		return func() {}
	}
}

// Untrusted stands in for [Portable] where a job's author may not read this host's files.
// A missing or relative cwd starts at folder. Every other path is left for the worker to judge.
func Untrusted(job Job, folder string) (Job, error) {
	job.portable = true
	file := jobfile.Read(job.Text)
	cwd := file.Job.Cwd
	if file.Unreadable || file.Has("repo") || file.Invalid("cwd") || hostpath.Expand(cwd) != cwd {
		return job, nil
	}
	text, err := jobfile.ToJSON(job.Text, map[string]any{"cwd": hostpath.From(folder, cwd)})
	if err != nil {
		return Job{}, fmt.Errorf("give the job its cwd: %w", err)
	}
	job.Text = text
	return job, nil
}
