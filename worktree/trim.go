package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Sweep deletes the tasks of processes that have died.
func (s *Store) Sweep() {
	for _, dir := range subfolders(filepath.Join(s.dir, "tasks")) {
		if unlock, dead := statedir.TryLock(dir + lockSuffix); dead {
			removeTask(dir)
			unlock()
		}
	}
}

// Repack repacks each mirror that needs it. Jobs may be using them.
func (s *Store) Repack(ctx context.Context) error {
	var errs []error
	for _, dir := range subfolders(filepath.Join(s.dir, "sources")) {
		unlock, err := statedir.Share(ctx, dir+lockSuffix)
		if err == nil {
			err = mirror.Repack(ctx, filepath.Join(dir, "mirror.git"))
			unlock()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Trim evicts what was used longest ago and is not in use now, until the
// mirrors take at most mirrors bytes, and the pooled checkouts and build caches
// at most worktrees bytes. Zero is no limit. All of it can be made again.
func (s *Store) Trim(ctx context.Context, mirrors, worktrees int64) error {
	var sources, trees []statedir.Evictable
	for _, dir := range subfolders(filepath.Join(s.dir, "sources")) {
		sources = append(sources, statedir.Evictable{Path: dir, Measure: filepath.Join(dir, "mirror.git"), Evict: s.evictIdle(dir, dir+lockSuffix)})
		for _, cache := range subfolders(filepath.Join(dir, "caches")) {
			trees = append(trees, statedir.Evictable{Path: cache, Measure: cache, Evict: s.evictIdle(cache, dir+lockSuffix)})
		}
		pool := filepath.Join(dir, "trees")
		for _, tree := range subfolders(pool) {
			trees = append(trees, statedir.Evictable{Path: tree, Measure: tree, Evict: s.evictIdle(tree, pool+lockSuffix, (&slot{dir: tree}).lock())})
		}
	}
	return errors.Join(statedir.Trim(ctx, sources, mirrors), statedir.Trim(ctx, trees, worktrees))
}

// evictIdle deletes dir if it can have all the locks. It moves dir aside first,
// so that a crash cannot leave half a checkout that passes for a whole one.
func (s *Store) evictIdle(dir string, locks ...string) func() (bool, error) {
	return func() (bool, error) {
		for _, lock := range locks {
			unlock, idle := statedir.TryLock(lock)
			if !idle {
				return false, nil
			}
			defer unlock()
		}
		aside := filepath.Join(s.dir, "tasks", "evicted-"+rand.Text()[:8])
		if err := errors.Join(os.MkdirAll(filepath.Dir(aside), 0o700), os.Rename(dir, aside)); err != nil {
			return false, err
		}
		return true, sandbox.RemoveAll(aside)
	}
}
