package mirror

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
)

// CanPush returns a problem if the remote is seen to let this host push nothing, or cannot
// have a new branch of that name. It sends nothing. start is a commit that the remote has.
func (r *Remote) CanPush(ctx context.Context, to Branch, start string) error {
	if to.Commit == "" {
		listing, err := r.contact(ctx, askTimeout, "ls-remote", "--heads", r.readFrom)
		if err != nil {
			return err
		}
		if err := canCreate(to.Name, r.Name, refNames(listing)); err != nil {
			return err
		}
	}
	report, err := r.contact(ctx, askTimeout, "push", "--dry-run", "--porcelain", "--no-verify", r.pushTo, start+":"+headsPrefix+to.Name)
	if refusedStatus(report) != "" { // git was let in, and found that the branch has moved
		return nil
	}
	return err
}

// Push adds one commit to a branch, if that still is as from has it. Once begun it runs to
// its end, whatever becomes of ctx. An error does not prove that the branch has not moved.
func (r *Remote) Push(ctx context.Context, from Branch, commit string) error {
	ctx = context.WithoutCancel(ctx)
	m := r.mirror
	u := Update{From: from, Commit: commit, TurnRef: from.TurnRef}
	if err := m.checkAncestry(u); err != nil {
		return err
	}
	if err := r.stage(ctx, commit); err != nil {
		return err
	}
	err := r.withLogin(func(g git.Repo) error { return push(ctx, r.Name, g, r.pushTo, u.refs()) })
	log := hclog.FromContext(ctx).With("remote", r.Name, "branch", from.Name, "from", from.Commit, "to", commit)
	if err != nil {
		log.Debug("a push failed", "error", err)
		return err
	}
	log.Info("pushed")
	m.remember(r.recordedAs(headsPrefix+from.Name), commit)
	return nil
}

// stage puts a commit's objects where git will push from, and uploads its Git LFS files.
func (r *Remote) stage(ctx context.Context, commit string) error {
	m := r.mirror
	made, err := m.Objects.Commit(commit)
	if err != nil {
		return fmt.Errorf("read the commit to push: %w", err)
	}
	if err := m.Complete(ctx, commit, made.Parent); err != nil {
		return err
	}
	if r.isOrigin {
		if err := m.sendSince(ctx, made.Parent, commit); err != nil {
			return m.notWritten(err)
		}
		if err := m.sendLargeFiles(ctx, commit); err != nil {
			return fmt.Errorf("send the Git LFS files: %w", err)
		}
	}
	ids, err := m.largeFiles(commit)
	if len(ids) == 0 {
		return err
	}
	return r.withLogin(func(g git.Repo) error {
		_, err := contact(ctx, r.Name, g, pushTimeout, append([]string{"lfs", "push", "--object-id", r.pushTo}, ids...)...)
		return err
	})
}

// Follow brings the source's own branch of that name up to one of its origin's, or makes
// it. It returns a problem, and moves nothing, if that is checked out or has other commits.
func (r *Remote) Follow(ctx context.Context, theirs Branch) error {
	if !r.isOrigin {
		return nil
	}
	m := r.mirror
	ours, err := m.Branch(ctx, theirs.Name)
	if err != nil || ours.Commit == theirs.Commit {
		return err
	}
	const fix = "git pull brings it up to date"
	if ours.Checkout != "" {
		return problem.New(Busy, fix, "it is checked out")
	}
	if ours.Commit != "" {
		behind, err := m.Contains(ctx, theirs.Commit, ours.Commit)
		if err != nil {
			return err
		}
		if !behind {
			return problem.New(Busy, fix, "it has commits of its own")
		}
	}
	if err := m.Idle(ctx, ours); err != nil {
		return err
	}
	_, err = r.git.Run(ctx, "update-ref", "-m", "code-runner", headsPrefix+theirs.Name, theirs.Commit, cmp.Or(ours.Commit, strings.Repeat("0", len(git.EmptyTree))))
	return m.notWritten(err)
}
