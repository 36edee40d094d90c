package execute

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// workspace is where a task's host commands run: the user's checkout, or a scratch
// one if the task's base is not what that holds.
type workspace struct {
	dir string // the task's folder

	// Only a scratch checkout has these.
	root     string
	original string // the user's checkout, if there is one
	release  func()
}

func (a *attempt) workspace(ctx context.Context) (_ *workspace, err error) {
	if a.place != nil {
		return a.place, nil
	}
	b := a.base
	if info, err := os.Stat(b.cwd); b.repo == "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("there is no folder %s; mend the task's cwd or the plan's repo_root, or pass --cwd", b.cwd)
	}
	elsewhere := b.repo != "" || len(b.patches) > 0
	if b.branch != "" && !elsewhere {
		current, _ := git.Repo{Dir: b.cwd}.Run(ctx, "branch", "--show-current")
		elsewhere = current != b.branch
	}
	if !elsewhere {
		a.place = &workspace{dir: b.cwd}
		return a.place, nil
	}
	a.say("making a scratch checkout")
	p, err := a.open(ctx, b)
	if err != nil {
		return nil, fmt.Errorf("stack the changes of earlier tasks: %w", err)
	}
	w := &workspace{root: filepath.Join(a.taskDir(a.task.ID), "checkout"), original: p.Mirror().Root, release: p.Close}
	w.dir = filepath.Join(w.root, p.Mirror().Dir)
	if err = w.checkOut(ctx, p); err == nil && w.original != "" {
		err = w.linkUntracked(ctx)
	}
	if err != nil {
		w.remove()
		return nil, fmt.Errorf("make a scratch checkout: %w", err)
	}
	a.place = w
	return w, nil
}

// checkOut makes a repository that borrows the mirror's objects.
func (w *workspace) checkOut(ctx context.Context, p *patched) error {
	if err := errors.Join(sandbox.RemoveAll(w.root), os.MkdirAll(w.root, 0o700)); err != nil {
		return err
	}
	if _, err := w.git().With("GIT_DEFAULT_HASH=sha1").Run(ctx, "init", "--quiet", "--template="); err != nil {
		return err
	}
	from, to := p.Mirror().Git().Dir, filepath.Join(w.root, ".git")
	err := writeFile(filepath.Join(to, "objects", "info", "alternates"), []byte(filepath.Join(from, "objects")+"\n"))
	if shallow, absent := os.ReadFile(filepath.Join(from, "shallow")); err == nil && absent == nil {
		err = writeFile(filepath.Join(to, "shallow"), shallow)
	}
	if err == nil {
		_, err = w.git().Run(ctx, "checkout", "--quiet", "--detach", p.commit)
	}
	if err != nil {
		return err
	}
	return os.MkdirAll(w.dir, 0o755)
}

// linkUntracked lets commands reach what git does not hold: dependencies, .env
// files, and whatever earlier local tasks made.
func (w *workspace) linkUntracked(ctx context.Context) error {
	out, err := git.Repo{Dir: w.original}.Feed(ctx, nil, "ls-files", "-z", "--others", "--directory")
	if err != nil {
		return err
	}
	var excluded strings.Builder
	for _, name := range git.SplitZ(out) {
		name = strings.TrimSuffix(name, "/")
		target, link := filepath.Join(w.original, name), filepath.Join(w.root, name)
		if filepath.Base(name) == "__pycache__" || within(w.root, target) || strings.Contains(name, "\n") {
			continue
		}
		if os.Symlink(target, link) == nil { // else the base has its own, or no longer has that folder
			excluded.WriteString("/" + ignoreSpecial.ReplaceAllString(name, `\$0`) + "\n")
		}
	}
	return writeFile(filepath.Join(w.root, ".git", "info", "exclude"), []byte(excluded.String()))
}

var ignoreSpecial = regexp.MustCompile(`[\\*?\[ ]`)

func (w *workspace) git() git.Repo { return git.Repo{Dir: w.root} }

// relocate points a command's mentions of the user's checkout at the scratch one.
func (w *workspace) relocate(text string) string {
	if w.original == "" {
		return text
	}
	mention := regexp.MustCompile(`(^|[^\w./-])` + regexp.QuoteMeta(w.original) + `($|[^\w.-])`)
	return mention.ReplaceAllString(text, "${1}"+strings.ReplaceAll(w.root, "$", "$$")+"${2}")
}

func (w *workspace) remove() {
	if w.root != "" {
		_ = sandbox.RemoveAll(w.root) // the next attempt tries again
		w.release()
	}
}

// watchChanges returns a function to call after the task's command. What that
// changed in a scratch checkout becomes the task's patch. In the user's checkout
// it stays, with a warning if later jobs will miss it.
func (a *attempt) watchChanges(ctx context.Context) func() error {
	w := a.place
	if w.root != "" {
		start, err := w.git().Run(ctx, "rev-parse", "HEAD")
		return func() error { return errors.Join(err, a.keepChanges(ctx, start)) }
	}
	if !slices.ContainsFunc(a.graph.Order, func(t *plan.Task) bool { return !t.Runner.OnHost() && a.graph.Follows(t, a.task) }) {
		return func() error { return nil }
	}
	uncommitted := func() []string { // none, outside a repository
		out, _ := git.Repo{Dir: w.dir}.Feed(ctx, nil, "ls-files", "-z", "--modified", "--others", "--directory", "--no-empty-directory", "--exclude-standard")
		return unique(git.SplitZ(out))
	}
	before := uncommitted()
	return func() error {
		if left := slices.DeleteFunc(uncommitted(), func(name string) bool { return slices.Contains(before, name) }); len(left) > 0 {
			a.warn(fmt.Sprintf("the command left %s uncommitted, and later code tasks see only what is committed; commit it in the command if they need it", mirror.Enumerate(left)))
		}
		return nil
	}
}

func (a *attempt) keepChanges(ctx context.Context, start string) error {
	repo := a.place.git()
	if _, err := repo.Run(ctx, "add", "--all"); err != nil {
		return err
	}
	names, err := repo.Feed(ctx, nil, "diff-index", "--cached", "--name-only", "-z", start)
	if err != nil || len(names) == 0 {
		return err
	}
	patch, err := repo.Feed(ctx, nil, "diff-index", "--cached", "--patch", "--binary", "--full-index", start)
	if err != nil {
		return err
	}
	a.rec.Patch, a.rec.ChangedPaths = filepath.Join(a.rec.Artifacts, a.task.ID+".patch"), git.SplitZ(names)
	return writeFile(a.rec.Patch, patch)
}
