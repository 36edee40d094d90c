package worktree

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
)

const (
	lockSuffix = ".lock"
	slotFormat = 2
)

// slot is one pooled checkout. The tasks on its commit share it, and since
// nothing writes it, it can be moved to another commit without being cleaned.
type slot struct {
	Version    int      `json:"version"`
	Commit     string   `json:"commit"`
	Attributes string   `json:"attributes,omitempty"` // a key of the source's own, under which it was checked out
	Submodules []string `json:"submodules,omitempty"`
	Projects   []string `json:"projects,omitempty"` // folders that may have dependency folders

	// These show damage. An earlier release records neither.
	Index         string `json:"index,omitempty"` // the checksum of the index
	SubmoduleSize int64  `json:"submodule_size,omitempty"`

	dir     string
	release func()
}

func (s *slot) files() string  { return filepath.Join(s.dir, "files") }
func (s *slot) index() string  { return filepath.Join(s.dir, "git", ".git", "index") }
func (s *slot) packs() string  { return filepath.Join(s.dir, "packs") } // layers with the objects of stand-ins
func (s *slot) record() string { return filepath.Join(s.dir, "slot.json") }
func (s *slot) lock() string   { return filepath.Join(s.dir, "lock") }

// readSlot returns the slot in dir. Its Commit is empty if it is damaged, was made
// in another format or under other attributes, or a process died while changing it.
func readSlot(dir, attributes string) *slot {
	s := &slot{dir: dir}
	data, err := os.ReadFile(s.record())
	if err != nil || json.Unmarshal(data, s) != nil || s.Version != slotFormat || s.Attributes != attributes ||
		!hostpath.Exists(s.files()) || !hostpath.Exists(s.index()) || s.Index != "" && s.Index != git.Trailer(s.index()) {
		return &slot{dir: dir}
	}
	return s
}

// acquire returns a checkout of commit, to be released after use.
func (s *Source) acquire(ctx context.Context, commit string) (*slot, error) {
	pool := filepath.Join(s.dir, "trees")
	unlock, err := statedir.Lock(ctx, pool+lockSuffix)
	if err != nil {
		return nil, fmt.Errorf("lock the pool of checkouts: %w", err)
	}
	defer unlock()

	chosen, err := s.chooseWhole(ctx, pool, commit)
	if err != nil {
		return nil, err
	}
	if chosen.Commit != commit {
		if err := s.fill(ctx, chosen, commit); err != nil {
			_ = sandbox.RemoveAll(chosen.dir)
			return nil, fmt.Errorf("fill a pooled checkout with %.12s: %w", commit, err)
		}
	}
	touch(chosen.dir)
	chosen.release, err = statedir.Share(ctx, chosen.lock())
	return chosen, err
}

// chooseWhole is choose, and withdraws each slot that proves damaged. Tasks that are
// using such a slot get no more verdicts, and choose clears it away after them.
func (s *Source) chooseWhole(ctx context.Context, pool, commit string) (*slot, error) {
	for {
		chosen := choose(pool, commit, s.attributesKey())
		if chosen.Commit == "" {
			return chosen, nil
		}
		damage := s.inspect(chosen)
		if damage == nil {
			return chosen, nil
		}
		if hostpath.Starved(damage) { // to withdraw it would end the jobs that are using it
			s.inspected.Delete(chosen.dir)
			return nil, fmt.Errorf("inspect a pooled checkout: %w", damage)
		}
		hclog.FromContext(ctx).Warn("replacing a damaged pooled checkout", "checkout", chosen.dir, "damage", damage)
		if err := os.RemoveAll(chosen.record()); err != nil {
			return nil, fmt.Errorf("withdraw a damaged pooled checkout: %w", err)
		}
	}
}

// choose prefers the slot that is at commit, then an idle one, then a new one.
// It clears away damaged ones. The caller holds the pool's lock.
func choose(pool, commit, attributes string) *slot {
	chosen := &slot{dir: filepath.Join(pool, rand.Text()[:8])}
	for _, dir := range subfolders(pool) {
		s := readSlot(dir, attributes)
		if s.Commit == commit {
			return s
		}
		unlock, idle := statedir.TryLock(s.lock())
		unlock()
		if idle && s.Commit == "" {
			_ = sandbox.RemoveAll(dir)
		} else if idle {
			chosen = s
		}
	}
	return chosen
}

// fill moves a slot to commit. A slot that will not move is checked out afresh.
func (s *Source) fill(ctx context.Context, to *slot, commit string) error {
	log := hclog.FromContext(ctx).With("checkout", to.dir, "commit", commit)
	if to.Commit != "" {
		err := s.move(ctx, to, commit)
		if err == nil {
			log.Debug("moved a pooled checkout")
			return nil
		}
		log.Debug("a pooled checkout cannot be moved", "why", err)
	}
	log.Debug("making a pooled checkout")
	if err := sandbox.RemoveAll(to.dir); err != nil {
		return err
	}
	*to = slot{dir: to.dir}
	began := time.Now()
	if err := s.advance(ctx, to, commit); err != nil {
		return err
	}
	s.inspected.Store(to.dir, to)
	to.rest(restFactor * time.Since(began))
	return nil
}

// move takes a whole slot to another commit.
func (s *Source) move(ctx context.Context, to *slot, commit string) error {
	if err := to.reshaped(); err != nil { // a new record would vouch for whatever has come or gone since the old one
		return err
	}
	ctx, stop := retry.WithGrace(ctx, 5*time.Second) // half a move would cost the whole checkout
	defer stop()
	return s.advance(ctx, to, commit)
}

func (s *Source) advance(ctx context.Context, to *slot, commit string) error {
	if err := os.RemoveAll(to.record()); err != nil {
		return err
	}
	if err := os.RemoveAll(to.packs()); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to.index()), 0o755); err != nil {
		return err
	}
	if err := s.checkOut(ctx, to, commit); err != nil {
		return err
	}
	to.Version = slotFormat
	to.Commit = commit
	to.Attributes = s.attributesKey()
	to.Index = git.Trailer(to.index())
	data, err := json.Marshal(to)
	if err != nil {
		return err
	}
	return statedir.WriteFile(to.record(), data)
}

// checkOut brings a slot's files and index from its commit, if any, to another,
// and puts them on the disk.
func (s *Source) checkOut(ctx context.Context, to *slot, commit string) (err error) {
	var changes []git.Change
	survey := to.Commit == ""
	if !survey {
		changes, err = s.mirror.Objects.Between(to.Commit, commit)
		if err != nil {
			return err
		}
		survey, err = reshapes(changes)
		if err != nil {
			return err
		}
	}
	to.Submodules, err = s.populate(ctx, to.files(), to.index(), to.Commit, commit, to.Submodules)
	if err != nil {
		return err
	}
	if survey {
		to.Projects, err = findProjects(ctx, s.git(to))
		if err != nil {
			return err
		}
	}
	if to.Commit != "" {
		return to.syncChanges(changes)
	}
	to.SubmoduleSize = to.submoduleSize()
	return to.sync()
}

func (s *Source) attributesKey() string { return statedir.Key(s.mirror.OwnAttributes()) }

func (s *Source) git(in *slot) git.Repo { return s.mirror.WorkTree(in.files(), in.index()) }

// touch marks a folder as just used, for eviction.
func touch(dir string) { _ = os.Chtimes(dir, time.Time{}, time.Now()) }

func subfolders(dir string) []string {
	var folders []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders
}
