package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// checkOut returns the checkout that a fix's jobs land in, with the base as its tip.
//
// A repository's fixes share one, and so the binary's build caches. A fix that
// needs preparing has its own, which is prepared once and kept for later runs.
func (l *lab) checkOut(ctx context.Context, h *history) (git.Repo, error) {
	f := h.fix
	if f.Prepare == "" {
		return h.cloneInto(ctx, filepath.Join(l.scratch, "sources", digest(f.repoName)))
	}
	dir := filepath.Join(l.kept, "prepared", digest(f.repoName, h.baseTree, f.Prepare, digest(f.variables()...)))
	done := dir + ".done"
	if hostpath.Exists(done) && hostpath.Exists(dir) {
		return gitIn(dir), h.rewind(ctx, gitIn(dir))
	}
	source, err := h.cloneInto(ctx, dir)
	if err != nil {
		return source, err
	}
	prepared, err := l.runSteps(ctx, dir, f.commands, []step{{stepPrepare, f.Prepare}})
	if err != nil {
		return source, err
	}
	if !prepared.green() {
		return source, fmt.Errorf("prepare failed in %s, though it works in a clone; run it again:\n%s", dir, prepared.excerpt())
	}
	return source, os.WriteFile(done, nil, 0o644)
}

// cloneInto replaces dir by a clone of the base, without the upstream fix's objects.
func (h *history) cloneInto(ctx context.Context, dir string) (git.Repo, error) {
	source := gitIn(dir)
	if err := emptyDir(dir); err != nil {
		return source, err
	}
	_, err := source.Run(ctx, "clone", "--no-local", "--single-branch", "--template=", h.repo.Dir, ".")
	return source, err
}

// rewind takes back whatever a job landed, and leaves untracked files as they are.
func (h *history) rewind(ctx context.Context, source git.Repo) error {
	if _, err := source.Run(ctx, "fetch", h.repo.Dir, "+"+branch+":refs/remotes/origin/"+branch); err != nil {
		return err
	}
	_, err := source.Run(ctx, "reset", "--hard", h.base)
	return err
}
