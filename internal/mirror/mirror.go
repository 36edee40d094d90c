// Package mirror owns a host's private copy of each source, and all traffic
// between the two: reading branches, fetching, and moving refs by
// compare-and-swap. Nothing else touches a user's repository.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/text"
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
	Source  Source
	Objects *git.Objects

	dir           string
	config        func() ([]git.Setting, error) // the user's
	hostAuthor    func() string
	ownAttributes func() string
	pythonModules sync.Map // by the interpreter
	partial       bool     // it may lack the files of some commits
}

// Open returns the mirror of source that is kept in dir, and creates it if it
// is missing. It mends what a power cut has left; see [Mirror.Heal] for other damage.
func Open(ctx context.Context, dir string, source Source) (*Mirror, error) {
	m := &Mirror{Source: source, Objects: git.OpenObjects(dir), dir: dir}
	if err := m.ensure(ctx); err != nil {
		return nil, fmt.Errorf("create the mirror of %s: %w", source.Name, err)
	}
	if err := m.linkRules(); err != nil {
		return nil, fmt.Errorf("give the mirror the ignore rules and attributes of %s: %w", source.Name, err)
	}
	m.partial = source.Common != "" && (isPartial(source.Common) || isPartial(dir))
	if m.partial {
		m.Objects.Missing = m.fetchMissing(ctx)
	}
	m.readSettings(ctx)
	return m, nil
}

func (m *Mirror) ensure(ctx context.Context) error {
	f := gitDir(m.dir)
	if f.isRepository() && f.isCheckedSinceBoot() {
		return nil
	}
	unlock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	switch {
	case !m.wasCreated():
		return m.create(ctx)
	case !f.isRepository() || !f.isCheckedSinceBoot():
		return f.healAfterBoot(ctx)
	}
	return nil
}

func (m *Mirror) lock(ctx context.Context) (unlock func(), err error) {
	return statedir.Lock(ctx, m.dir+".lock")
}

// wasCreated reports whether a job may have objects in the mirror, whatever else it has lost.
func (m *Mirror) wasCreated() bool {
	return hostpath.Exists(m.dir, "objects") && (hostpath.Exists(m.dir, "refs", "fetched") || hostpath.Exists(m.dir+checkedSuffix))
}

func (m *Mirror) create(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(m.dir+checkedSuffix), os.RemoveAll(m.dir)); err != nil {
		return err
	}
	here := git.Repo{Dir: filepath.Dir(m.dir)}.With("GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files")
	// A local clone links the source's objects, which is far quicker than a
	// fetch. It can fail while the source changes; a fetch then does the work.
	linked := m.Source.Common != "" && !hostpath.Exists(m.Source.Common, "shallow") && !hostpath.Exists(m.Source.Common, "objects", "info", "alternates")
	if linked {
		_, err := here.Run(ctx, "clone", "--quiet", "--bare", "--no-tags", "--template=", "--origin=cloned", "--", m.Source.Common, m.dir)
		linked = err == nil
	}
	if !linked {
		if _, err := here.Run(ctx, "init", "--quiet", "--bare", "--template=", "--", m.dir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Join(m.dir, "refs", "fetched"), 0o700); err != nil {
		return err
	}
	gitDir(m.dir).noteChecked(0)
	return nil
}

// Git runs git in the mirror.
func (m *Mirror) Git() git.Repo {
	return git.Repo{
		Dir: m.dir,
		Env: []string{"GIT_DIR=" + m.dir},
		Config: []string{
			"remote." + remote + ".url=" + m.Source.url, "remote.lfsdefault=" + remote,
			"push.followTags=false", "push.gpgSign=false", "push.recurseSubmodules=no",
		},
	}
}

// WorkTree runs git on a work tree of the mirror that has its own index. The user's
// ignore rules and attributes hold there. Other preferences do not, and nor does any
// filter but that of Git LFS, so an encrypted file is checked out as it is stored.
func (m *Mirror) WorkTree(dir, index string) git.Repo {
	return m.workTree(dir, index).Set(m.filtersOff()...)
}

func (m *Mirror) workTree(dir, index string) git.Repo {
	r := m.Git().With("GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+index).Set(m.ruleSettings()...)
	r.Dir = dir
	return r.Set("core.bare=false", "core.autocrlf=false", "core.safecrlf=false", "core.symlinks=true",
		"core.fileMode=true", "core.fsmonitor=", "core.splitIndex=false", "core.sparseCheckout=false",
		"core.untrackedCache=false", "core.ignoreStat=false", "core.checkStat=minimal", "core.trustCtime=false",
		"index.version=2", "index.skipHash=false", "filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true")
}

// Fetch brings in the commit that a ref of the source was seen to have, unless
// the mirror has it already. It returns the commit that it now has for
// that ref, which may be a newer one. A ref may also be a commit's hash.
func (m *Mirror) Fetch(ctx context.Context, ref, seen string) (string, error) {
	return m.fetchWith(ctx, ref, seen, func() error { return m.fetchAs(ctx, ref, ref) })
}

// fetchWith calls fetch under the mirror's lock, unless the mirror has recorded seen for ref.
// If damage to the mirror is why that fails, it mends the mirror and fetches again.
func (m *Mirror) fetchWith(ctx context.Context, ref, seen string, fetch func() error) (string, error) {
	if m.holds(ref, seen) {
		return seen, nil
	}
	unlock, err := m.lock(ctx)
	if err != nil {
		return "", fmt.Errorf("lock the mirror to fetch %s: %w", ref, err)
	}
	defer unlock()
	if m.holds(ref, seen) {
		return seen, nil
	}
	gitDir(m.dir).removeStaleLocks(ref)
	err = fetch()
	if ctx.Err() != nil || err == nil && isReadable(m.Objects, m.fetched(ref)) {
		return m.fetched(ref), err
	}
	mended, healErr := m.heal(ctx)
	if mended {
		err = fetch()
	}
	return m.fetched(ref), cmp.Or(err, healErr)
}

// fetchAs fetches a ref or a commit from the source, and records it under a name.
func (m *Mirror) fetchAs(ctx context.Context, ref, name string) error {
	if m.partial {
		return m.fetchCommits(ctx, ref, name)
	}
	_, err := m.contact(ctx, m.Git(), fetchTimeout, fetchArgs("--update-shallow", remote, "+"+ref+":"+fetchedRef(name))...)
	return err
}

// fetchArgs is a fetch that does nothing but what args name.
func fetchArgs(args ...string) []string {
	return append([]string{"fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head",
		"--no-recurse-submodules", "--no-auto-gc", "--no-write-commit-graph"}, args...)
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
	return contact(ctx, m.Source.Name, r, limit, args...)
}

func contact(ctx context.Context, name string, r git.Repo, limit time.Duration, args ...string) (string, error) {
	const fix = "check that this host can reach it with its own git credentials, then submit the job again"
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		problem.New(Unavailable, fix, "%s did not answer within %s", name, limit))
	defer cancel()
	out, err := r.Run(ctx, args...)
	failed, ok := errors.AsType[*git.Error](err)
	switch {
	case !ok:
		return out, err
	case text.HasAny(failed.Output, "does not appear to be a git repository", "' not found", "Repository not found"):
		return out, problem.New(Unusable, "check the URL, and that this host's git credentials may read it", "%s is not a git repository (%s)", name, failed.Output)
	}
	return out, problem.New(Unavailable, fix, "cannot reach %s (%s)", name, failed.Output)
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
	if err != nil {
		return false, fmt.Errorf("look for %.12s in the history of %.12s: %w", commit, tip, err)
	}
	return true, nil
}
