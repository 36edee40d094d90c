package mirror

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/statedir"
)

const pushTimeout = 10 * time.Minute

var lfsPointer = regexp.MustCompile(`\Aversion https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n`)

// Update moves a branch, its turn ref, or both at once. Each moves only if it
// still is as From has it.
type Update struct {
	From    Branch
	Commit  string // a child of From.Commit; From.Commit to leave the branch alone
	TurnRef string // empty for no turn ref; From.TurnRef to leave it alone
	Revert  bool   // uncommitted work in the checkout must not stop it
}

type refUpdate struct{ ref, from, to string }

func (u Update) refs() []refUpdate {
	var refs []refUpdate
	if u.TurnRef != u.From.TurnRef {
		refs = append(refs, refUpdate{turnsPrefix + u.From.Name, u.From.TurnRef, u.TurnRef})
	}
	if u.Commit != u.From.Commit {
		refs = append(refs, refUpdate{headsPrefix + u.From.Name, u.From.Commit, u.Commit})
	}
	return refs
}

// Update changes the source. Once begun it runs to its end, whatever becomes of
// ctx. An error does not prove that nothing moved: read the branch again.
// Where the branch is checked out the files follow, and left names any that
// could not.
func (m *Mirror) Update(ctx context.Context, u Update) (left []string, err error) {
	ctx = context.WithoutCancel(ctx)
	if u.Commit != u.From.Commit {
		if err := m.sendLargeFiles(ctx, u.Commit); err != nil {
			return nil, err
		}
	}
	if m.Root != "" || u.From.Checkout != "" {
		left, err = m.updateLocal(ctx, u)
	} else {
		err = m.push(ctx, u.refs())
	}
	if err == nil && u.Commit != u.From.Commit {
		m.remember(headsPrefix+u.From.Name, u.Commit)
	}
	return left, err
}

// remember spares the next job a fetch of what this mirror has itself sent.
func (m *Mirror) remember(ref, commit string) {
	if unlock, ok := statedir.TryLock(m.dir + ".lock"); ok {
		defer unlock()
		_ = statedir.WriteFile(filepath.Join(m.dir, fetchedRef(ref)), []byte(commit+"\n"))
	}
}

func (m *Mirror) push(ctx context.Context, refs []refUpdate) error {
	ctx, cancel := context.WithTimeoutCause(ctx, pushTimeout,
		&Error{Kind: Unavailable, Problem: fmt.Sprintf("a push to %s did not end within %s", m.Name, pushTimeout), Fix: "submit the job again"})
	defer cancel()

	// Naming each old value makes the push a compare-and-swap. It forces nothing
	// on the branch, whose new commit is a child of the old.
	args := []string{"push", "--porcelain", "--no-verify"}
	if strings.HasPrefix(refs[0].ref, turnsPrefix) {
		args = append(args, "--atomic")
	}
	specs := []string{remote}
	for _, r := range refs {
		args = append(args, "--force-with-lease="+r.ref+":"+r.from)
		specs = append(specs, r.to+":"+r.ref)
	}
	out, err := m.Git().Run(ctx, append(args, specs...)...)
	if git.ExitCode(err) < 0 {
		return err
	}
	words := err.Error()
	for line := range strings.SplitSeq(out, "\n") {
		if fields := strings.Split(line, "\t"); len(fields) == 3 && fields[0] == "!" {
			words += "; " + fields[2]
		}
	}
	refused := mentions(words, "[remote rejected]", "does not support --atomic", "denied", "error: 403", "not allowed", "not enabled", "Authentication failed", "could not read Username")
	if refused && !mentions(words, "cannot lock ref", "failed to update ref", "atomic transaction failed") {
		return &Error{Kind: Rejected, Problem: fmt.Sprintf("%s rejected the push (%s)", m.Name, words),
			Fix: "land on a target_branch that this host may push to, or give its git credentials the right"}
	}
	return &Error{Kind: Unavailable, Problem: fmt.Sprintf("a push to %s failed (%s)", m.Name, words), Fix: "submit the job again"}
}

// sendLargeFiles uploads the Git LFS objects that commit adds, as the pre-push
// hook of Git LFS would.
func (m *Mirror) sendLargeFiles(ctx context.Context, commit string) error {
	if !exists(m.dir, "lfs", "objects") {
		return nil
	}
	changes, err := m.Changes(commit)
	if err != nil {
		return err
	}
	var ids []string
	for _, change := range changes {
		if !change.New.IsRegular() {
			continue
		}
		content, err := m.Blob(change.New.Hash)
		if err != nil {
			return err
		}
		if match := lfsPointer.FindSubmatch(content); match != nil {
			if id := string(match[1]); exists(m.dir, "lfs", "objects", id[:2], id[2:4], id) {
				ids = append(ids, id)
			}
		}
	}
	if len(ids) > 0 {
		_, err = m.contact(ctx, m.Git(), pushTimeout, append([]string{"lfs", "push", "--object-id", remote}, ids...)...)
	}
	return err
}

// updateLocal is push for a repository with checkouts, which git will not push to.
func (m *Mirror) updateLocal(ctx context.Context, u Update) (left []string, err error) {
	var revisions, transaction strings.Builder
	for _, r := range u.refs() {
		none := strings.Repeat("0", len(git.EmptyTree))
		fmt.Fprintf(&transaction, "update %s %s %s\n", r.ref, cmp.Or(r.to, none), cmp.Or(r.from, none))
		if r.to != "" {
			revisions.WriteString(r.to + "^!\n")
		}
	}
	if revisions.Len() > 0 {
		pack, err := m.Git().Feed(ctx, []byte(revisions.String()), "pack-objects", "--quiet", "--revs", "--window=0", "--no-use-bitmap-index", "--stdout")
		if err != nil {
			return nil, err
		}
		if _, err := m.repo().Feed(ctx, pack, "unpack-objects", "-q"); err != nil {
			return nil, m.notWritten(err)
		}
	}
	if u.From.Checkout != "" && u.Commit != u.From.Commit {
		return m.moveCheckout(ctx, u, []byte(transaction.String()))
	}
	_, err = m.repo().Feed(ctx, []byte(transaction.String()), "update-ref", "-m", "code-runner", "--stdin")
	return nil, m.notWritten(err)
}

func (m *Mirror) notWritten(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Kind: Unavailable, Problem: fmt.Sprintf("cannot write to %s (%v)", m.Name, err), Fix: "put that right, then submit the job again"}
}
