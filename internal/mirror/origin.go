package mirror

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

// Origin is where a source really is, once links and URL rewrites are resolved.
type Origin struct {
	Name   string // its path or URL without credentials: what policy judges and messages show
	Root   string // the top of the checkout; empty for a bare or remote source
	Dir    string // the job's folder, relative to Root
	Common string // the git directory, for a source on this host
	url    string // what git is given
}

var (
	scheme  = regexp.MustCompile(`^(https?|ssh|git|git\+ssh)://[^-/]`)
	scpLike = regexp.MustCompile(`^[^-/:][^/:]*:([^:/]|/[^/])`)
)

// Locate resolves a job's cwd or repo. It contacts no other host.
func Locate(ctx context.Context, cwd, repo string) (Origin, error) {
	if repo == "" {
		return locatePath(ctx, cwd)
	}
	resolved, err := git.Repo{Dir: "/"}.Run(ctx, "ls-remote", "--get-url", "--", repo)
	if err != nil {
		return Origin{}, err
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
			return Origin{}, unusable("give the repository's plain URL", "%q holds .., a query or a fragment", name)
		}
		return Origin{Name: name, url: repo}, nil
	case mentions(name, "://", "::"):
		return Origin{}, unusable("use an https or ssh URL, or a path", "%q is not a kind of URL that a worker fetches", name)
	}
	return locatePath(ctx, resolved)
}

func locatePath(ctx context.Context, path string) (Origin, error) {
	dir, err := filepath.Abs(path)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return Origin{}, unusable("name a checkout on the worker's host in cwd, or a URL in repo", "there is no folder %s", path)
	}
	// In a bare repository, git answers the first three and fails on the last.
	out, err := git.Repo{Dir: dir}.Run(ctx, "rev-parse", "--show-object-format", "--is-bare-repository",
		"--path-format=absolute", "--git-common-dir", "--show-toplevel")
	answers := append(strings.Split(out, "\n"), "", "", "", "")
	format, bare, common, root := answers[0], answers[1] == "true", answers[2], answers[3]
	if failed, ok := errors.AsType[*git.Error](err); ok && !bare {
		return Origin{}, unusable("name a git checkout, or run git init and commit there", "%s is not a usable git checkout (%s)", dir, failed.Output)
	} else if err != nil && !bare {
		return Origin{}, err
	}
	origin := Origin{Name: cmp.Or(root, common), Root: root, Common: common, url: cmp.Or(root, common)}
	if format != "sha1" {
		return Origin{}, errSHA256(origin.Name)
	}
	if promised, _ := filepath.Glob(filepath.Join(common, "objects", "pack", "*.promisor")); len(promised) > 0 {
		return Origin{}, unusable("use a full or shallow clone, or give its URL in repo", "%s is a partial clone, which is not supported", origin.Name)
	}
	if root != "" && dir != root {
		origin.Dir, err = filepath.Rel(root, dir)
		return origin, err
	}
	return origin, nil
}

func errSHA256(name string) error {
	return unusable("use a SHA-1 repository", "%s is a SHA-256 repository, which is not supported", name)
}

// Identity is the same for all the usual spellings of one repository, and for
// all its checkouts.
func (o Origin) Identity() string {
	return cmp.Or(o.Common, strings.TrimSuffix(o.Name, ".git"))
}

// Resolve turns the URL of a submodule, which may be relative to its
// superproject's, into one that Locate takes.
func (o Origin) Resolve(submodule string) string {
	if !strings.HasPrefix(submodule, "./") && !strings.HasPrefix(submodule, "../") {
		return submodule
	}
	base := strings.TrimRight(o.url, "/") + "/"
	for submodule = strings.TrimPrefix(submodule, "./"); strings.HasPrefix(submodule, "../"); submodule = submodule[3:] {
		base = base[:strings.LastIndexAny(strings.TrimSuffix(base, "/"), "/:")+1]
	}
	return base + submodule
}

// HasCommitHooks reports whether committing in the source would run a hook.
func (o Origin) HasCommitHooks(ctx context.Context) bool {
	if o.Root == "" {
		return false
	}
	dir := filepath.Join(o.Common, "hooks")
	// The last value is the one that keeps hooks from running.
	out, _ := o.repo().Run(ctx, "config", "--type=path", "--get-all", "core.hooksPath")
	if paths := strings.Split(out, "\n"); len(paths) > 1 {
		if dir = paths[len(paths)-2]; !filepath.IsAbs(dir) {
			dir = filepath.Join(o.Root, dir)
		}
	}
	return slices.ContainsFunc([]string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}, func(hook string) bool {
		info, err := os.Stat(filepath.Join(dir, hook))
		return err == nil && info.Mode()&0o111 != 0
	})
}

// Ignored returns those of paths that the checkout ignores and does not track.
func (o Origin) Ignored(ctx context.Context, paths []string) ([]string, error) {
	return git.Ignored(ctx, o.repo(), paths)
}

// repo runs git in a source on this host.
func (o Origin) repo() git.Repo { return git.Repo{Dir: o.url} }
