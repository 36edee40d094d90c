package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/sandbox"
)

// Scratch is an ordinary checkout of a series, for the user's own commands.
// Unlike a task it confines nothing: it has the whole history, and links to the
// untracked files of the user's checkout.
type Scratch struct {
	Dir string // the folder that the series' location names

	root     string
	original string // the root of the user's checkout; empty for a remote source
	commit   string
	git      git.Repo
}

// CheckOut makes a scratch checkout in root, in place of whatever is there.
func (s *Series) CheckOut(ctx context.Context, root string) (*Scratch, error) {
	m := s.source.mirror
	scratch := &Scratch{Dir: filepath.Join(root, m.Source.Dir), root: root, original: m.Source.Root, commit: s.commit}
	// Files are stored as the mirror checks them out. A command may write one within
	// a second of that, so times must be compared exactly.
	scratch.git = git.Repo{Dir: root, Config: append(m.Filtering(root, scratch.gitFile("index")).Config, "core.checkStat=default", "core.trustCtime=true")}
	if m.NormalizesLineEnds() {
		scratch.git = scratch.git.Set("core.autocrlf=input")
	}
	if err := scratch.fill(ctx, s.source); err != nil {
		return nil, errors.Join(err, scratch.Remove())
	}
	return scratch, nil
}

func (s *Scratch) gitFile(name string) string { return filepath.Join(s.root, ".git", name) }

func (s *Scratch) fill(ctx context.Context, source *Source) error {
	if err := s.Remove(); err != nil {
		return err
	}
	if err := s.borrowHistory(ctx, source.mirror.Git().Dir); err != nil {
		return fmt.Errorf("make a repository: %w", err)
	}
	if _, err := source.populate(ctx, s.root, s.gitFile("index"), "", s.commit, nil); err != nil {
		return err
	}
	if err := s.smudge(ctx, source.mirror); err != nil {
		return fmt.Errorf("run the source's git filters: %w", err)
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	if s.original == "" {
		return nil
	}
	return s.linkUntracked(ctx)
}

// borrowHistory makes a repository that reads the mirror's objects, with its HEAD at the commit.
func (s *Scratch) borrowHistory(ctx context.Context, mirrorDir string) error {
	if err := os.MkdirAll(s.gitFile("info"), 0o700); err != nil {
		return err
	}
	if _, err := s.git.With("GIT_DEFAULT_HASH=sha1").Run(ctx, "init", "--quiet", "--template="); err != nil {
		return err
	}
	if err := os.WriteFile(s.gitFile("objects/info/alternates"), []byte(filepath.Join(mirrorDir, "objects")+"\n"), 0o600); err != nil {
		return err
	}
	for _, name := range []string{"shallow", "info/exclude", "info/attributes"} {
		if err := copyFile(filepath.Join(mirrorDir, name), s.gitFile(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_, err := s.git.Run(ctx, "update-ref", "--no-deref", "HEAD", s.commit)
	return err
}

// smudge checks the files that have one of the user's filters out again, through that
// filter. Git would otherwise filter their stored form a second time when it adds them.
func (s *Scratch) smudge(ctx context.Context, m *mirror.Mirror) error {
	names := m.FilterNames()
	if len(names) == 0 {
		return nil
	}
	all, err := s.git.Feed(ctx, nil, "ls-files", "-z")
	if err != nil {
		return err
	}
	filters, err := git.Attributes(ctx, s.git, git.SplitZ(all), "filter")
	if err != nil {
		return err
	}
	var paths []string
	for path, filter := range filters {
		if !slices.Contains(names, filter[0]) {
			continue
		}
		if err := os.Remove(filepath.Join(s.root, path)); err == nil {
			paths = append(paths, path)
		}
	}
	_, err = s.git.Feed(ctx, git.JoinZ(paths), "checkout-index", "--index", "-z", "--stdin")
	return err
}

// linkUntracked lets commands reach what git does not hold: dependencies, .env
// files, and whatever earlier commands made. Git is told to ignore the links.
func (s *Scratch) linkUntracked(ctx context.Context) error {
	out, err := git.Repo{Dir: s.original}.Feed(ctx, nil, "ls-files", "-z", "--others", "--directory")
	if err != nil {
		return fmt.Errorf("list the untracked files: %w", err)
	}
	var linked []string
	for _, name := range git.SplitZ(out) {
		name = strings.TrimSuffix(name, "/")
		target := filepath.Join(s.original, name)
		if filepath.Base(name) == "__pycache__" || hostpath.Within(s.root, target) || strings.Contains(name, "\n") {
			continue
		}
		if err := os.Symlink(target, filepath.Join(s.root, name)); err != nil {
			continue // the commit has a file of that name, or lacks the folder
		}
		linked = append(linked, name)
	}
	own, _ := os.ReadFile(s.gitFile("info/exclude")) // the source may have none
	return os.WriteFile(s.gitFile("info/exclude"), []byte(string(own)+"\n"+excludeRules(linked)), 0o600)
}

// Relocate points a text's mentions of the user's checkout at this one.
func (s *Scratch) Relocate(text string) string {
	if s.original == "" {
		return text
	}
	mention := regexp.MustCompile(`(^|[^\w./-])` + regexp.QuoteMeta(s.original) + `($|[^\w.-])`)
	return mention.ReplaceAllString(text, "${1}"+strings.ReplaceAll(s.root, "$", "$$")+"${2}")
}

// Changes returns what commands have changed, committed or not, as a patch and as paths.
func (s *Scratch) Changes(ctx context.Context) (patch []byte, paths []string, err error) {
	if _, err := s.git.Run(ctx, "add", "--all"); err != nil {
		return nil, nil, err
	}
	names, err := s.git.Feed(ctx, nil, "diff-index", "--cached", "--name-only", "-z", s.commit)
	if err != nil || len(names) == 0 {
		return nil, nil, err
	}
	patch, err = s.git.Feed(ctx, nil, "diff-index", "--cached", "--patch", "--binary", "--full-index", s.commit)
	return patch, git.SplitZ(names), err
}

// Remove deletes the checkout. It follows none of the links.
func (s *Scratch) Remove() error { return sandbox.RemoveAll(s.root) }
