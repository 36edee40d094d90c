package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/text"
)

// checkout is a user's working copy of a branch.
type checkout struct {
	root, gitDir string
	git          git.Repo
}

func openCheckout(root string) checkout {
	c := checkout{root: root, gitDir: filepath.Join(root, ".git"), git: git.Repo{Dir: root}.With("GIT_LITERAL_PATHSPECS=1")}
	if link, err := os.ReadFile(c.gitDir); err == nil { // a linked worktree or a submodule
		c.gitDir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
		if !filepath.IsAbs(c.gitDir) {
			c.gitDir = filepath.Join(root, c.gitDir)
		}
	}
	return c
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
	r := b.mirror.withSafePath(openCheckout(b.Checkout).git)
	if !slices.Contains(roots, "") {
		args = append(args, roots...)
		r = r.Set("core.preloadIndex=false") // its 20 threads cost more than a few files do
	}
	out, err := r.Feed(ctx, nil, args...)
	if err != nil {
		return fmt.Errorf("look for uncommitted changes in %s: %w", b.Checkout, err)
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
// It moves nothing while the index is locked, since the index could not follow.
// They follow HEAD, and so stay put if a person has just switched to another branch.
func (m *Mirror) moveCheckout(ctx context.Context, root string, u Update, transaction []byte) (warning string, err error) {
	const (
		script = `git update-ref -m code-runner --stdin || exit 10
			[ -n "$1" ] || exit 11
			[ -n "$3" ] && [ "$(git rev-parse HEAD)" = "$2" ] && printf %s "$3" | git apply --index --whitespace=nowarn 2>/dev/null && exit
			git read-tree -m -u "$1" HEAD || exit 11`
		filesLagging = 11
	)
	c := openCheckout(root)
	c.git = m.withSafePath(m.withoutHooks(c.git))
	made, err := change.In(m.Objects, u.Commit)
	if err != nil {
		return "", fmt.Errorf("read the commit to check out: %w", err)
	}
	work, err := c.userWork(ctx, made.Files())
	if err != nil {
		return "", err
	}
	if len(work.all) > 0 && !u.Revert {
		return "", &DirtyError{Checkout: root, Paths: work.all}
	}
	from := u.From.Commit
	if len(work.all) > 0 {
		from = "" // read-tree would overwrite an ignored file
	}
	tight := !m.hasAmpleRoom(c, made.Files())
	if tight {
		from = "" // read-tree could leave half a file
	}
	if tight && !u.Revert {
		if err := c.rehearse(ctx, made.Files()); err != nil {
			return "", err
		}
	}
	if err := c.indexFree(); err != nil {
		return "", err
	}
	err = c.git.Script(ctx, transaction, "update-ref", script, from, u.Commit, c.swapPatch(made.Files(), work))
	if git.ExitCode(err) != filesLagging {
		return "", m.notWritten(err)
	}
	if _, err := c.git.Run(ctx, "merge-base", "--is-ancestor", u.Commit, "HEAD"); git.ExitCode(err) == 1 {
		return "", nil
	}
	warning = c.followEach(ctx, made.Files())
	if warning != "" && from != "" { // as when a filter fails, which can leave a file missing
		warning += fmt.Sprintf(" (%v)", err)
	}
	return warning, nil
}

// followEach applies the changes file by file, once the branch has moved. It
// returns a warning if it had to leave any.
func (c checkout) followEach(ctx context.Context, changes []git.Change) (warning string) {
	var work work
	// An editor can take index.lock at any moment.
	err := retry.Policy{First: 20 * time.Millisecond, Longest: time.Second, Within: 10 * time.Second}.Do(ctx, func() (err error) {
		if err := c.indexFree(); err != nil {
			return err
		}
		work, err = c.userWork(ctx, changes)
		if err != nil {
			return err
		}
		err = c.follow(ctx, changes, work)
		if diskspace.Refused(err) {
			return retry.Final(err)
		}
		return err
	})
	switch {
	case err != nil:
		return fmt.Sprintf("the branch moved, but %s in %s could not follow it, and would undo that move if committed (%v); run git restore --staged --worktree on them",
			text.List(git.Paths(changes)), c.root, err)
	case len(work.all) > 0:
		return fmt.Sprintf("the branch moved, but %s in %s did not follow, as it may hold uncommitted work; see git status there", text.List(work.all), c.root)
	}
	return ""
}

// attributesFirst splits changes that touch a file of attributes, since git converts a staged
// file under those that are on the disk. Deletions go with them, as they may be in the way.
func attributesFirst(changes []git.Change) [][]git.Change {
	if !slices.ContainsFunc(changes, changesAttributes) {
		return [][]git.Change{changes}
	}
	var first, rest []git.Change
	for _, change := range changes {
		if changesAttributes(change) || !change.New.Exists() {
			first = append(first, change)
		} else {
			rest = append(rest, change)
		}
	}
	return [][]git.Change{first, rest}
}

func changesAttributes(change git.Change) bool { return filepath.Base(change.Path) == ".gitattributes" }

// follow applies the changes that overwrite none of the user's work. Unstaged work
// stays in its file while the index follows, so that the user's next commit does
// not bring a reverted change back by itself.
func (c checkout) follow(ctx context.Context, changes []git.Change, work work) error {
	for _, part := range attributesFirst(changes) {
		if err := c.followAtOnce(ctx, part, work); err != nil {
			return err
		}
	}
	return nil
}

func (c checkout) followAtOnce(ctx context.Context, changes []git.Change, work work) error {
	index := without(changes, work.staged)
	files := without(changes, work.all)
	stage, err := c.stage(ctx, files)
	defer stage.discard()
	if err != nil {
		return err
	}
	if _, err := c.git.Feed(ctx, git.IndexInfo(index), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	for _, change := range files {
		if !change.New.Exists() {
			c.remove(change.Path)
		}
	}
	if err := stage.moveTo(c.root); err != nil {
		return err
	}
	_, _ = c.git.Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh") // or else git reads the files again later
	return nil
}

// without returns the changes that are to none of paths.
func without(changes []git.Change, paths []string) []git.Change {
	sorted := slices.Sorted(slices.Values(paths))
	return slices.DeleteFunc(slices.Clone(changes), func(change git.Change) bool {
		_, found := slices.BinarySearch(sorted, change.Path)
		return found
	})
}

// remove deletes a file, and the folders that this leaves empty.
func (c checkout) remove(path string) {
	for ; path != "."; path = filepath.Dir(path) {
		if err := os.Remove(filepath.Join(c.root, path)); err != nil {
			return
		}
	}
}

func (c checkout) indexFree() error {
	if lock := filepath.Join(c.gitDir, "index.lock"); hostpath.Exists(lock) {
		return problem.New(Busy, "if no git command is running there, delete that file", "%s locks the checkout", lock)
	}
	return nil
}
