package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
)

// indexPatience is how long another program may hold a checkout's index.lock.
const indexPatience = 5 * time.Second

// checkout is a user's working copy of a branch.
type checkout struct {
	git.Repo
	gitDir string
}

func openCheckout(root string) checkout {
	c := checkout{Repo: git.Repo{Dir: root}.With("GIT_LITERAL_PATHSPECS=1"), gitDir: filepath.Join(root, ".git")}
	if link, err := os.ReadFile(c.gitDir); err == nil { // a linked worktree or a submodule
		if c.gitDir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")); !filepath.IsAbs(c.gitDir) {
			c.gitDir = filepath.Join(root, c.gitDir)
		}
	}
	return c
}

// Busy returns an error if a merge or rebase of the branch is under way in one
// of the source's checkouts. Moving the branch would spoil it.
func (m *Mirror) Busy(b Branch) error {
	if m.Common == "" {
		return nil
	}
	const fix = "finish or abort it, then submit the job again"
	if b.Checkout != "" {
		c := openCheckout(b.Checkout)
		for _, mark := range [][2]string{{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"rebase-apply", "git am"}} {
			if exists(c.gitDir, mark[0]) {
				return unusable(fix, "a %s is in progress in %s", mark[1], b.Checkout)
			}
		}
	}
	gitDirs := []string{m.Common}
	linked, _ := os.ReadDir(filepath.Join(m.Common, "worktrees"))
	for _, entry := range linked {
		gitDirs = append(gitDirs, filepath.Join(m.Common, "worktrees", entry.Name()))
	}
	for _, dir := range gitDirs {
		for _, kind := range []string{"rebase-merge", "rebase-apply"} {
			name, err := os.ReadFile(filepath.Join(dir, kind, "head-name"))
			if err == nil && (b.Name == "" || strings.TrimSpace(string(name)) == headsPrefix+b.Name) {
				return unusable(fix, "a rebase is in progress in %s", m.Name)
			}
		}
	}
	return nil
}

// Uncommitted returns a [DirtyError] if, where the branch is checked out, a
// path under roots that covers accepts is staged, changed or, if asked, untracked.
func Uncommitted(ctx context.Context, b Branch, roots []string, untracked bool, covers func(string) bool) error {
	if b.Checkout == "" {
		return nil
	}
	others := "--untracked-files=no"
	if untracked {
		others = "--untracked-files=all"
	}
	args := []string{"status", "--porcelain", "-z", "--no-renames", others, "--ignore-submodules=all", "--"}
	c := openCheckout(b.Checkout)
	if !slices.Contains(roots, "") {
		args, c.Config = append(args, roots...), []string{"core.preloadIndex=false"} // its 20 threads cost more than a few files do
	}
	out, err := c.Feed(ctx, nil, args...)
	if err != nil {
		return err
	}
	dirty := &DirtyError{Checkout: b.Checkout}
	for _, record := range git.SplitZ(out) {
		if path := strings.TrimSuffix(record[len("XY "):], "/"); covers(path) {
			dirty.Paths = append(dirty.Paths, path)
		}
	}
	if len(dirty.Paths) == 0 {
		return nil
	}
	return dirty
}

// moveCheckout commits a ref transaction and makes the index and files follow.
func (m *Mirror) moveCheckout(ctx context.Context, u Update, transaction []byte) (left []string, err error) {
	const (
		script       = `git update-ref -m code-runner --stdin || exit 10; [ -n "$1" ] && git read-tree -m -u "$1" "$2" || exit 11`
		filesLagging = 11
	)
	c := openCheckout(u.From.Checkout)
	changes, err := m.Changes(u.Commit)
	if err != nil {
		return nil, err
	}
	if err := c.waitForIndex(); err != nil && !u.Revert {
		return nil, err
	}
	work, err := c.userWork(ctx, changes)
	if !u.Revert {
		if err != nil {
			return nil, err
		}
		if len(work.all) > 0 {
			return nil, &DirtyError{Checkout: c.Dir, Paths: work.all}
		}
	}
	from := u.From.Commit
	if err != nil || len(work.all) > 0 {
		from = "" // read-tree would overwrite an ignored file
	}
	err = c.Script(ctx, transaction, "update-ref", script, from, u.Commit)
	if git.ExitCode(err) == filesLagging {
		return c.followEach(ctx, changes), nil
	}
	return nil, m.notWritten(err)
}

// followEach applies the changes file by file, and returns those
// that it left because they hold the user's work or git would not let it.
func (c checkout) followEach(ctx context.Context, changes []git.Change) (left []string) {
	const tries = 3 // an editor can take index.lock at any moment
	for range tries {
		if c.waitForIndex() != nil {
			break
		}
		work, err := c.userWork(ctx, changes)
		if err != nil {
			break
		}
		// Unstaged work stays in the file while the index follows, so that the
		// user's next commit does not bring a reverted change back by itself.
		var index []git.Change
		var write []string
		for _, change := range changes {
			switch {
			case slices.Contains(work.staged, change.Path):
				continue
			case slices.Contains(work.all, change.Path):
			case change.New.Exists():
				write = append(write, change.Path)
			default:
				c.remove(change.Path)
			}
			index = append(index, change)
		}
		if _, err = c.Feed(ctx, git.IndexInfo(index), "update-index", "-z", "--index-info"); err == nil {
			_, err = c.Feed(ctx, git.JoinZ(write), "checkout-index", "--force", "--index", "-z", "--stdin")
		}
		if err == nil {
			return work.all
		}
	}
	return git.Paths(changes)
}

// remove deletes a file, and the folders that this leaves empty.
func (c checkout) remove(path string) {
	for path != "." && os.Remove(filepath.Join(c.Dir, path)) == nil {
		path = filepath.Dir(path)
	}
}

func (c checkout) waitForIndex() error {
	lock := filepath.Join(c.gitDir, "index.lock")
	for deadline := time.Now().Add(indexPatience); exists(lock); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return &Error{Kind: Unavailable, Problem: fmt.Sprintf("%s stayed locked for %s", lock, indexPatience),
				Fix: "if no git command is running there, delete that file; then submit the job again"}
		}
	}
	return nil
}
