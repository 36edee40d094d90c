// Package mirror owns a host's private copy of each source, and all traffic
// between the two: reading branches, fetching, and moving refs by
// compare-and-swap. Nothing else touches a user's repository.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/statedir"
)

const (
	// remote is the source's name in git commands. It is set for each command,
	// so that a URL's credentials are never stored.
	remote = "source"

	fetchTimeout = 30 * time.Minute
	askTimeout   = 2 * time.Minute
)

// Mirror is a bare repository that holds what has been fetched from one source,
// and the commits made for it. Processes may share one.
type Mirror struct {
	Origin
	*git.Objects
	dir string
}

// Open returns the mirror of origin that is kept in dir, and creates it if it
// is missing or damaged.
func Open(ctx context.Context, dir string, origin Origin) (*Mirror, error) {
	m := &Mirror{Origin: origin, Objects: git.OpenObjects(dir), dir: dir}
	if m.exists() {
		return m, nil
	}
	unlock, err := m.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if m.exists() {
		return m, nil
	}
	if err := m.create(ctx); err != nil {
		return nil, fmt.Errorf("create the mirror of %s: %w", m.Name, err)
	}
	return m, nil
}

func (m *Mirror) lock(ctx context.Context) (unlock func(), err error) {
	return statedir.Lock(ctx, m.dir+".lock")
}

func (m *Mirror) exists() bool {
	return exists(m.dir, "HEAD") && exists(m.dir, "objects") && exists(m.dir, "refs", "fetched")
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

func (m *Mirror) create(ctx context.Context) error {
	if err := os.RemoveAll(m.dir); err != nil {
		return err
	}
	here := git.Repo{Dir: filepath.Dir(m.dir)}.With("GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files")
	// A local clone links the source's objects, which is far quicker than a
	// fetch. It can fail while the source changes; a fetch then does the work.
	linked := m.Common != "" && !exists(m.Common, "shallow") && !exists(m.Common, "objects", "info", "alternates")
	if linked {
		_, err := here.Run(ctx, "clone", "--quiet", "--bare", "--no-tags", "--template=", "--origin=cloned", "--", m.Common, m.dir)
		linked = err == nil
	}
	if !linked {
		if _, err := here.Run(ctx, "init", "--quiet", "--bare", "--template=", "--", m.dir); err != nil {
			return err
		}
	}
	return os.MkdirAll(filepath.Join(m.dir, "refs", "fetched"), 0o700)
}

// Git runs git in the mirror.
func (m *Mirror) Git() git.Repo {
	return git.Repo{
		Dir: m.dir,
		Env: []string{"GIT_DIR=" + m.dir},
		Config: []string{
			"remote." + remote + ".url=" + m.url, "remote.lfsdefault=" + remote,
			"push.followTags=false", "push.gpgSign=false", "push.recurseSubmodules=no",
		},
	}
}

// WorkTree runs git on a work tree of the mirror that has its own index. The
// host's preferences do not change what is checked out or stored.
func (m *Mirror) WorkTree(dir, index string) git.Repo {
	r := m.Git().With("GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+index)
	r.Dir = dir
	r.Config = append(r.Config, "core.bare=false", "core.autocrlf=false", "core.safecrlf=false", "core.symlinks=true",
		"core.fileMode=true", "core.fsmonitor=", "core.splitIndex=false", "core.sparseCheckout=false",
		"core.untrackedCache=false", "core.ignoreStat=false", "core.checkStat=minimal", "core.trustCtime=false",
		"filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true")
	return r
}

// Fetch brings in the commit that a ref of the source was seen to have, unless
// the mirror has it whole already. It returns the commit that it now has for
// that ref, which may be a newer one. A ref may also be a commit's hash.
func (m *Mirror) Fetch(ctx context.Context, ref, seen string) (string, error) {
	if m.fetched(ref) == seen {
		return seen, nil
	}
	unlock, err := m.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if m.fetched(ref) == seen {
		return seen, nil
	}
	_, err = m.contact(ctx, m.Git(), fetchTimeout, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head",
		"--no-recurse-submodules", "--no-auto-gc", "--no-write-commit-graph", "--update-shallow", remote, "+"+ref+":"+fetchedRef(ref))
	return m.fetched(ref), err
}

// fetchedRef is where the mirror records a ref of the source. Only this proves
// that a commit is whole: an interrupted fetch can leave one without its trees.
func fetchedRef(ref string) string { return "refs/fetched/" + statedir.Key(ref) }

func (m *Mirror) fetched(ref string) string {
	hash, _ := os.ReadFile(filepath.Join(m.dir, fetchedRef(ref)))
	return strings.TrimSpace(string(hash))
}

// contact runs a git command that talks to the source, and explains its failure.
func (m *Mirror) contact(ctx context.Context, r git.Repo, limit time.Duration, args ...string) (string, error) {
	const fix = "check that this host can reach it with its own git credentials, then submit the job again"
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		&Error{Kind: Unavailable, Problem: fmt.Sprintf("%s did not answer within %s", m.Name, limit), Fix: fix})
	defer cancel()
	out, err := r.Run(ctx, args...)
	failed, ok := errors.AsType[*git.Error](err)
	switch {
	case !ok:
		return out, err
	case mentions(failed.Output, "does not appear to be a git repository", "' not found", "Repository not found"):
		return out, unusable("check the URL, and that this host's git credentials may read it", "%s is not a git repository (%s)", m.Name, failed.Output)
	}
	return out, &Error{Kind: Unavailable, Problem: fmt.Sprintf("cannot reach %s (%s)", m.Name, failed.Output), Fix: fix}
}

// Contains reports whether commit is tip or one of its ancestors.
func (m *Mirror) Contains(ctx context.Context, tip, commit string) (bool, error) {
	if tip == "" || tip == commit {
		return tip == commit, nil
	}
	// The mirror has all of tip's history, so a commit that it lacks is not in it.
	_, err := m.Git().Run(ctx, "rev-parse", "--quiet", "--verify", commit+"^{commit}")
	if err == nil {
		_, err = m.Git().Run(ctx, "merge-base", "--is-ancestor", commit, tip)
	}
	if git.ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}
