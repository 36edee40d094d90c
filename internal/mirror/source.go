package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/text"
)

// Source is where a job's repository really is, once links and URL rewrites are resolved.
type Source struct {
	Name   string // its path or URL without credentials: what policy judges and messages show
	Root   string // the top of the checkout; empty for a bare or remote source
	Dir    string // the job's folder, relative to Root
	Common string // the git directory, for a source on this host
	url    string // what git is given
}

var (
	scheme  = lazyregexp.New(`^(https?|ssh|git|git\+ssh)://[^-/]`)
	scpLike = lazyregexp.New(`^[^-/:][^/:]*:([^:/]|/[^/])`)
)

// Locate resolves a job's cwd or repo. It contacts no other host.
func Locate(ctx context.Context, cwd, repo string) (Source, error) {
	if repo == "" {
		return locatePath(ctx, cwd)
	}
	resolved, err := git.Repo{Dir: "/"}.Run(ctx, "ls-remote", "--get-url", "--", repo)
	if err != nil {
		return Source{}, fmt.Errorf("resolve the repository's URL: %w", err)
	}
	name := strings.TrimRight(git.Redact(resolved), "/")
	decoded, err := url.PathUnescape(name)
	if err != nil {
		decoded = name
	}
	switch {
	case strings.HasPrefix(name, "file://"):
		return locatePath(ctx, strings.TrimPrefix(decoded, "file://"))
	case scheme.MatchString(name) || scpLike.MatchString(name):
		segments := strings.FieldsFunc(decoded, func(r rune) bool { return strings.ContainsRune(`/\:`, r) })
		if slices.Contains(segments, "..") || strings.ContainsAny(name, "?#\n") {
			return Source{}, problem.New(Unusable, "give the repository's plain URL", "%q holds .., a query or a fragment", name)
		}
		return Source{Name: name, url: repo}, nil
	case text.HasAny(name, "://", "::"):
		return Source{}, problem.New(Unusable, "use an https or ssh URL, or a path", "%q is not a kind of URL that a worker fetches", name)
	}
	return locatePath(ctx, resolved)
}

func locatePath(ctx context.Context, path string) (Source, error) {
	dir := hostpath.Real(path)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Source{}, problem.New(Unusable, "name a checkout on the worker's host in cwd, or a URL in repo", "there is no folder %s", path)
	}
	// In a bare repository, git answers the first three and fails on the last.
	questions := []string{"rev-parse", "--show-object-format", "--is-bare-repository", "--path-format=absolute", "--git-common-dir", "--show-toplevel"}
	out, err := git.Repo{Dir: dir}.Run(ctx, questions...)
	if err != nil && strings.Contains(err.Error(), "safe.bareRepository") { // git will use it only if told that it is meant
		out, err = bareRepo(dir).Run(ctx, questions...)
	}
	answers := append(strings.Split(out, "\n"), "", "", "", "")
	format, bare, common, root := answers[0], answers[1] == "true", answers[2], answers[3]
	if failed, ok := errors.AsType[*git.Error](err); ok && !bare {
		return Source{}, problem.New(Unusable, "name a git checkout, or run git init and commit there", "%s is not a usable git checkout (%s)", dir, failed.Output)
	}
	if err != nil && !bare {
		return Source{}, fmt.Errorf("look at %s: %w", dir, err)
	}

	source := Source{Name: cmp.Or(root, common), Root: root, Common: common, url: cmp.Or(root, common)}
	if format != "sha1" {
		return Source{}, errSHA256(source.Name)
	}
	if root != "" && dir != root {
		source.Dir, err = filepath.Rel(root, dir)
		return source, err
	}
	return source, nil
}

func errSHA256(name string) error {
	return problem.New(Unusable, "use a SHA-1 repository", "%s is a SHA-256 repository, which is not supported", name)
}

// Identity is the same for all the usual spellings of one repository, and for
// all its checkouts.
func (s Source) Identity() string {
	return cmp.Or(s.Common, strings.TrimSuffix(s.Name, ".git"))
}

// Resolve turns the URL of a submodule, which may be relative to its
// superproject's, into one that Locate takes.
func (s Source) Resolve(submodule string) string {
	if !strings.HasPrefix(submodule, "./") && !strings.HasPrefix(submodule, "../") {
		return submodule
	}
	base := strings.TrimRight(s.url, "/") + "/"
	submodule = strings.TrimPrefix(submodule, "./")
	for strings.HasPrefix(submodule, "../") {
		submodule = strings.TrimPrefix(submodule, "../")
		base = base[:strings.LastIndexAny(strings.TrimSuffix(base, "/"), "/:")+1]
	}
	return base + submodule
}

// Ignored returns those of paths that the checkout ignores and does not track.
func (s Source) Ignored(ctx context.Context, paths []string) ([]string, error) {
	return git.Ignored(ctx, s.git(), paths)
}

// Relative turns paths from the repository's root into paths from the job's folder.
func (s Source) Relative(files []string) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i], _ = filepath.Rel("/"+s.Dir, "/"+file) // two absolute paths always have an answer
	}
	return paths
}

// git runs git in a source on this host.
func (s Source) git() git.Repo {
	if s.Root == "" {
		return bareRepo(s.Common)
	}
	return git.Repo{Dir: s.Root}
}

// gitDir is the folder that has the HEAD of a source on this host.
func (s Source) gitDir() string {
	if s.Root == "" {
		return s.Common
	}
	return openCheckout(s.Root).gitDir
}

// bareRepo names the repository to git, which may be set never to discover a bare one.
func bareRepo(dir string) git.Repo { return git.Repo{Dir: dir}.With("GIT_DIR=" + dir) }
