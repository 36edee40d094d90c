package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
)

var errStartAfresh = errors.New("the checkout cannot be moved by its differences alone")

// reshapes reports whether changes add or remove a project. It returns
// errStartAfresh if they affect files that git would leave as they are.
func reshapes(changes []git.Change) (projects bool, err error) {
	for _, change := range changes {
		name := path.Base(change.Path)
		if name == ".gitattributes" || name == ".gitmodules" || isSubmodule(change) {
			return false, errStartAfresh
		}
		projects = projects || marksProject(name) && change.Old.Exists() != change.New.Exists()
	}
	return projects, nil
}

// populate checks out commit in dir, which holds the commit from and its
// submodules, or nothing if from is empty. It returns the submodules' paths.
func (s *Source) populate(ctx context.Context, dir, index, from, commit string, submodules []string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if err := s.mirror.Complete(ctx, commit); err != nil {
		return nil, err
	}
	if from != "" {
		return submodules, s.moveFiles(ctx, dir, index, from, commit)
	}
	if _, err := s.mirror.WorkTree(dir, index).Set("checkout.workers=0").Run(ctx, "read-tree", "--reset", "-u", commit); err != nil {
		return nil, s.explainCheckout(err)
	}
	submodules, err := s.populateSubmodules(ctx, dir, index, commit)
	if err != nil {
		return nil, fmt.Errorf("check out the submodules: %w", err)
	}
	return submodules, nil
}

func (s *Source) explainCheckout(err error) error {
	if git.ExitCode(err) < 0 || !strings.Contains(err.Error(), "lfs") {
		return err
	}
	if _, missing := exec.LookPath("git-lfs"); missing != nil {
		return problem.New(mirror.Unusable, "install git-lfs", "%s keeps files in Git LFS, and git-lfs is not installed on this host", s.mirror.Source.Name)
	}
	return problem.New(mirror.Unavailable, "run git lfs fetch in the source, or check this host's access to its LFS server",
		"cannot get the Git LFS files of %s (%v)", s.mirror.Source.Name, err)
}

func (s *Source) populateSubmodules(ctx context.Context, dir, index, commit string) ([]string, error) {
	top, err := s.mirror.Objects.Commit(commit)
	if err != nil {
		return nil, err
	}
	listing, err := s.mirror.Objects.Lookup(top.Tree, ".gitmodules")
	if err != nil || !listing.IsRegular() {
		return nil, err
	}
	text, err := s.mirror.Objects.Blob(listing.Hash)
	if err != nil {
		return nil, err
	}
	modules := gitconfig.NewModules()
	if err := modules.Unmarshal(text); err != nil {
		return nil, problem.New(mirror.Unusable, "mend that file", "cannot read .gitmodules: %v", err)
	}
	var paths []string
	for _, module := range modules.Submodules {
		link, err := s.mirror.Objects.Lookup(top.Tree, module.Path)
		if err != nil {
			return nil, err
		}
		if link.Mode != filemode.Submodule {
			continue
		}
		paths = append(paths, module.Path)
		if err := s.populateSubmodule(ctx, module, filepath.Join(dir, module.Path), index+"+", link.Hash.String()); err != nil {
			return nil, fmt.Errorf("%s: %w", module.Path, err)
		}
	}
	return paths, nil
}

// populateSubmodule takes a submodule from the source's own checkout of it if it
// has one, and leaves it empty if that checkout does. A remote's come from their URLs.
func (s *Source) populateSubmodule(ctx context.Context, module *gitconfig.Submodule, dir, index, commit string) error {
	at := Location{Repo: s.mirror.Source.Resolve(module.URL), Permits: s.permits}
	if s.mirror.Source.Root != "" {
		at = Location{Cwd: filepath.Join(s.mirror.Source.Root, module.Path)}
		if !hostpath.Exists(at.Cwd, ".git") {
			return nil
		}
	}
	sub, err := s.store.Open(ctx, at)
	if err != nil {
		return err
	}
	defer sub.Close()
	if _, err := sub.mirror.Fetch(ctx, commit, commit); err != nil {
		return err
	}
	defer func() { _ = os.Remove(index) }()
	_, err = sub.populate(ctx, dir, index, "", commit, nil)
	return err
}
