package mirror

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/fault"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Update moves a branch, its turn ref, or both at once. Each moves only if it
// still is as From has it.
type Update struct {
	From    Branch
	Commit  string // a child of From.Commit; From.Commit to leave the branch alone
	TurnRef string // empty for no turn ref; From.TurnRef to leave it alone
	Revert  bool   // uncommitted work in the checkout must not stop it
}

// MovesBranch is false for an update of the turn ref alone.
func (u Update) MovesBranch() bool { return u.Commit != u.From.Commit }

type refUpdate struct{ ref, from, to string }

func (u Update) refs() []refUpdate {
	var refs []refUpdate
	if u.TurnRef != u.From.TurnRef {
		refs = append(refs, refUpdate{turnsPrefix + u.From.Name, u.From.TurnRef, u.TurnRef})
	}
	if u.MovesBranch() {
		refs = append(refs, refUpdate{headsPrefix + u.From.Name, u.From.Commit, u.Commit})
	}
	return refs
}

// Update changes the source. Once begun it runs to its end, whatever becomes of
// ctx. An error does not prove that nothing moved: read the branch again.
// Where the branch is checked out the files follow, and the warning, if there is
// one, names those that could not.
func (m *Mirror) Update(ctx context.Context, u Update) (warning string, err error) {
	ctx = context.WithoutCancel(ctx)
	if u.MovesBranch() {
		if err := m.checkAncestry(u); err != nil {
			return "", err
		}
		if err := m.Complete(ctx, u.Commit); err != nil {
			return "", err
		}
		if err := m.sendLargeFiles(ctx, u.Commit); err != nil {
			return "", fmt.Errorf("send the Git LFS files: %w", err)
		}
	}
	if m.Source.Root != "" || u.From.Checkout != "" {
		warning, err = m.updateLocal(ctx, u)
	} else {
		err = push(ctx, m.Source.Name, m.Git(), remote, u.refs())
	}
	log := hclog.FromContext(ctx).With("branch", u.From.Name, "from", u.From.Commit, "to", u.Commit, "turn", u.TurnRef)
	if err != nil {
		log.Debug("a push failed", "error", err)
		return "", err
	}
	log.Info("pushed")
	if u.MovesBranch() {
		m.remember(headsPrefix+u.From.Name, u.Commit)
	}
	return warning, nil
}

// checkAncestry makes sure that no update can drop a commit from a branch.
func (m *Mirror) checkAncestry(u Update) error {
	commit, err := m.Objects.Commit(u.Commit)
	if err != nil {
		return fmt.Errorf("read the commit to push: %w", err)
	}
	if u.From.Commit != "" && commit.Parent != u.From.Commit {
		return fmt.Errorf("commit %s is not a child of %s, the tip of %s", u.Commit, u.From.Commit, u.From.Name)
	}
	return nil
}

// remember spares the next job a fetch of what this mirror has itself sent.
func (m *Mirror) remember(ref, commit string) {
	if unlock, ok := statedir.TryLock(m.dir + ".lock"); ok {
		defer unlock()
		_ = statedir.WriteFile(filepath.Join(m.dir, fetchedRef(ref)), []byte(commit+"\n"))
	}
}

// updateLocal is push for a repository with checkouts, which git will not push to.
func (m *Mirror) updateLocal(ctx context.Context, u Update) (warning string, err error) {
	now := u.From
	if u.MovesBranch() || u.TurnRef != "" { // since From was read, a person may have switched branches or pruned
		now, err = m.listLocal(ctx, u.From.Name)
		if err != nil {
			return "", err
		}
	}
	if u.MovesBranch() {
		if err := m.Idle(ctx, now); err != nil {
			return "", err
		}
		if now.Commit != u.From.Commit {
			return "", problem.New(Unavailable, tryAgain, "%s moved in %s", now.Name, m.Source.Name)
		}
	}
	if err := m.sendObjects(ctx, u, now); err != nil {
		return "", m.notWritten(err)
	}
	if err := fault.At(ctx, fault.ObjectsSent); err != nil {
		return "", err
	}

	var transaction strings.Builder
	none := strings.Repeat("0", len(git.EmptyTree))
	for _, r := range u.refs() {
		fmt.Fprintf(&transaction, "update %s %s %s\n", r.ref, cmp.Or(r.to, none), cmp.Or(r.from, none))
	}
	if now.Checkout != "" && u.MovesBranch() {
		return m.moveCheckout(ctx, now.Checkout, u, []byte(transaction.String()))
	}
	_, err = m.withoutHooks(m.Source.git()).Feed(ctx, []byte(transaction.String()), "update-ref", "-m", "code-runner", "--stdin")
	return "", m.notWritten(err)
}

// sendObjects gives a source on this host all that the update's refs will need.
// Only what the branch holds now is sure to be there: the rest may have been pruned.
func (m *Mirror) sendObjects(ctx context.Context, u Update, now Branch) error {
	var commits []string
	for _, r := range u.refs() {
		if r.to != "" {
			commits = append(commits, r.to)
		}
	}
	if len(commits) == 0 {
		return nil
	}
	source := m.withoutHooks(m.Source.git())
	if now.Commit == "" || now.Commit != u.From.Commit { // a fetch finds out what is lacking, but is slower
		_, err := source.Set("protocol.version=2", "protocol.file.allow=always").Run(ctx, append(fetchArgs(m.dir), commits...)...)
		return err
	}
	return m.sendSince(ctx, now.Commit, commits...)
}

// sendSince gives a source on this host what some commits add to one that it has.
func (m *Mirror) sendSince(ctx context.Context, has string, commits ...string) error {
	pack, err := m.packSince(ctx, has, commits)
	if err != nil {
		return err
	}
	_, err = m.withoutHooks(m.Source.git()).Feed(ctx, pack, "unpack-objects", "-q")
	return err
}

func (m *Mirror) packSince(ctx context.Context, has string, commits []string) ([]byte, error) {
	if pack, ok := m.Objects.SmallPack(has, commits...); ok {
		return pack, nil
	}
	revisions := strings.Join(commits, "\n") + "\n^" + has + "\n"
	return m.Git().Feed(ctx, []byte(revisions), "pack-objects", "--quiet", "--revs", "--window=0", "--no-use-bitmap-index", "--stdout")
}

func (m *Mirror) notWritten(err error) error {
	if err == nil {
		return nil
	}
	if diskspace.Refused(err) {
		return fullProblem(m.Source.Name, err)
	}
	return updateProblem(m.Source.Name, classify("", err.Error()), err.Error())
}
