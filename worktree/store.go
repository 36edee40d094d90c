// Package worktree owns a task's isolated view of a repository.
//
// No command writes that view. It is a stack of layers: a pooled checkout of the
// base commit, what setup left, and the task's allowlisted edits. Each command
// gets one more layer on top, which is read and thrown away. So a verdict comes
// from the base plus the allowlisted change, and costs what the change costs.
package worktree

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Store keeps the mirrors, pooled checkouts and tasks of one state directory.
// Processes may share it.
type Store struct {
	dir string
	box *sandbox.Sandbox
}

// NewStore returns the store in stateDir, whose tasks run their commands in box.
func NewStore(stateDir string, box *sandbox.Sandbox) *Store {
	return &Store{dir: stateDir, box: box}
}

// Location names a source: Cwd is a folder of a checkout, Repo a URL or path.
type Location struct {
	Cwd, Repo string

	// Permits is asked about the resolved path or URL of the source and of each
	// submodule before anything is fetched from it. Nil permits all.
	Permits func(name string) bool
}

func (at Location) locate(ctx context.Context) (mirror.Source, error) {
	repo, err := mirror.Locate(ctx, at.Cwd, at.Repo)
	names := []string{repo.Name}
	switch {
	case at.Permits == nil:
		return repo, err
	case err != nil: // what lies outside the policy is not the job's to know
		names[0] = git.Redact(cmp.Or(at.Repo, at.Cwd))
	case repo.Common != "": // a linked worktree's commits go to another folder
		names = append(names, strings.TrimSuffix(repo.Common, "/.git"))
	}
	for _, name := range names {
		if !at.Permits(name) {
			return repo, problem.New(mirror.NotAllowed, "add it to repos in the worker's config, or send the job to a worker that has it",
				"%s is outside this worker's repos", name)
		}
	}
	return repo, err
}

// Source is an open repository that tasks can be made on.
type Source struct {
	store   *Store
	mirror  *mirror.Mirror
	dir     string
	permits func(string) bool
	unlock  func()

	pin, mirrorPin diskspace.Pin
	taskLoss       atomic.Pointer[error] // of a task whose own folder went

	// These are what [Source.ExpectTask] has begun.
	expecting sync.WaitGroup
	standby   atomic.Pointer[sandbox.Standby]

	inspected sync.Map // the slots that have been seen whole, by folder
}

// Open opens a source, and mirrors it on first use.
func (s *Store) Open(ctx context.Context, at Location) (*Source, error) {
	repo, err := at.locate(ctx)
	if err != nil {
		return nil, err
	}
	source := &Source{store: s, dir: filepath.Join(s.dir, "sources", statedir.Key(repo.Identity())), permits: at.Permits}
	source.unlock, err = statedir.Share(ctx, source.dir+lockSuffix)
	if err != nil {
		return nil, fmt.Errorf("keep the mirror of %s from eviction: %w", repo.Name, err)
	}
	source.mirror, err = mirror.Open(ctx, filepath.Join(source.dir, "mirror.git"), repo)
	if err != nil {
		source.Close()
		return nil, err
	}
	source.pin = diskspace.NewPin(source.dir)
	source.mirrorPin = diskspace.NewPin(filepath.Join(source.dir, "mirror.git"))
	touch(source.dir)
	return source, nil
}

// Close lets the source's files be evicted. Its tasks must be closed first.
func (s *Source) Close() {
	s.expecting.Wait()
	s.standby.Swap(nil).Close()
	s.pin.Release()
	s.mirrorPin.Release()
	s.unlock()
}

// Gone returns an error if the source's folder in the state directory, its mirror, or the folder
// of a task that has been closed, was deleted or replaced while in use.
func (s *Source) Gone() error {
	if loss := s.taskLoss.Load(); loss != nil {
		return *loss
	}
	return cmp.Or(s.pin.Err(), s.mirrorPin.Err())
}

// Mirror is the source's mirror, for landing.
func (s *Source) Mirror() *mirror.Mirror { return s.mirror }

// Root is where commands see the repository: the checkout's own path, so that
// absolute paths and editable installs hold, or one fixed path for a remote.
func (s *Source) Root() string {
	if s.mirror.Source.Root == "" {
		return "/workspace"
	}
	return s.mirror.Source.Root
}

// Tip is a commit to start from. Branch is empty for a detached HEAD.
type Tip struct {
	Branch, Commit string
}

// Tip returns the newest commit of a branch, or of HEAD if it is empty, that rests on no unverified one.
func (s *Source) Tip(ctx context.Context, branch string) (Tip, error) {
	b, err := s.mirror.Branch(ctx, branch)
	switch {
	case err != nil:
		return Tip{}, fmt.Errorf("find the commit to start from: %w", err)
	case b.Commit == "" && branch == "":
		return Tip{}, problem.New(mirror.Unusable, "make a first commit there, or name a branch", "%s has no commit at its HEAD", s.mirror.Source.Name)
	case b.Commit == "":
		return Tip{}, problem.New(mirror.Unusable, "name a branch that exists; to land on a new one, name it in target_branch",
			"%s has no branch %q", s.mirror.Source.Name, branch)
	}
	commit, err := lineage.Trusted(ctx, s.mirror, b)
	return Tip{Branch: b.Name, Commit: commit}, err
}
