package service

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/contract"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/runner"
)

// ErrNoRepository means that jobs have nothing to be bound to.
var ErrNoRepository = errors.New("jobs have no repository to work on")

// Bound is a [Local] for jobs whose author is not trusted with this host. They are
// bound as a worker's are, and only so many run at once. It cannot settle a killed
// run of another repository, so recover with a plain Local first.
type Bound struct {
	*Local
	repos   []string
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
	return &Bound{Local: local, repos: bound.Repos, permits: contract.Host{Config: &bound, Bound: true}.Permits()}, nil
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

// Covers reports whether a job's source is a repository that jobs may work on. One that
// was cancelled before it opened its source names only a folder in that.
func (b *Bound) Covers(ctx context.Context, source string) bool {
	if source == "" {
		return false
	}
	if b.permits(source) {
		return true
	}
	if !filepath.IsAbs(source) { // it was meant from another process's folder
		return false
	}
	found, err := mirror.Locate(ctx, source, "")
	return err == nil && b.permits(found.Name)
}

// Repos returns the patterns of those repositories.
func (b *Bound) Repos() []string { return b.repos }
