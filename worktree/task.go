package worktree

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
)

// The layers that each task has of its own.
const (
	maskLayer    = "mask"    // deletes the hidden files; left out for blind tests
	editsLayer   = "edits"   // the change, written only by this process
	supportLayer = "support" // mount points, and what the stand-in .git has been lent
)

// TaskSpec says what a task starts from and what it may do.
type TaskSpec struct {
	Base      string          // a commit in the source's mirror
	Allow     *allowlist.List // what may be written
	Hidden    *allowlist.List // what only blind tests see
	Protected *allowlist.List // what may not be written, whatever Allow says
	Carry     *allowlist.List // the source's ignored files that commands may read
	Env       map[string]string
	Network   bool     // whether commands other than setup may use it
	Private   []string // host paths that no command may see

	// Unverified means that Base holds code that has not landed, so that nothing
	// built from it may reach the caches of other tasks.
	Unverified bool
}

// Task is one job's view of a repository, and its change. Paths in its methods
// are relative to the job's folder. It is not safe for concurrent use.
type Task struct {
	source   *Source
	spec     TaskSpec
	slot     *slot
	baseTree string
	dir      string
	session  *sandbox.Session
	stage    stage
	cleanups []func()

	frozen       stack // what setup and the baseline left
	dependencies []dependency
	hidden       []string
	edits        map[string]file
	intake       intake
	stale        bool // the edits layer lags behind edits
	lent         map[string]bool
}

// NewTask makes a task with no change yet. It must be closed.
func (s *Source) NewTask(ctx context.Context, spec TaskSpec) (*Task, error) {
	t := &Task{source: s, spec: spec, edits: map[string]file{}, lent: map[string]bool{}}
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{
		{"make the task's folders", t.makeFolders},
		{"check out the base", t.checkOut},
		{"find the dependency folders", t.findDependencies},
		{"mask the hidden files", t.mask},
		{"open the sandbox", t.openSession},
	} {
		if err := step.do(ctx); err != nil {
			t.Close()
			return nil, fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return t, nil
}

// Close deletes everything that the task made. It may be called twice.
func (t *Task) Close() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	t.cleanups = nil
}

func (t *Task) makeFolders(ctx context.Context) error {
	t.dir = filepath.Join(t.source.store.dir, "tasks", rand.Text()[:12])
	unlock, err := statedir.Lock(ctx, t.dir+lockSuffix)
	if err != nil {
		return err
	}
	t.cleanups = append(t.cleanups, func() { removeTask(t.dir); unlock() })
	for _, name := range []string{editsLayer, supportLayer, "session"} {
		if err := os.MkdirAll(t.layer(name), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func removeTask(dir string) {
	if sandbox.RemoveAll(dir) == nil {
		_ = os.Remove(dir + lockSuffix)
	}
}

func (t *Task) checkOut(ctx context.Context) (err error) {
	t.slot, err = t.source.acquire(ctx, t.spec.Base)
	if err != nil {
		return err
	}
	t.cleanups = append(t.cleanups, t.slot.release)
	base, err := t.source.mirror.Objects.Commit(t.spec.Base)
	t.baseTree = base.Tree
	return err
}

func (t *Task) mask(ctx context.Context) error {
	for _, at := range append(t.dependencyPaths(), t.cwd()) {
		if !t.base().at(at).exists() {
			if err := os.MkdirAll(filepath.Join(t.layer(supportLayer), at), 0o755); err != nil {
				return err
			}
		}
	}
	t.hidden = slices.Collect(matching(t.base(), t.spec.Hidden))
	if len(t.hidden) == 0 {
		return nil
	}
	for _, file := range t.hidden {
		if err := makeWhiteout(filepath.Join(t.layer(maskLayer), file), t.isolated()); err != nil {
			return err
		}
	}
	return t.skipInIndex(ctx, slices.DeleteFunc(slices.Clone(t.hidden), t.inSubmodule))
}

func (t *Task) openSession(ctx context.Context) (err error) {
	spec := sandbox.SessionSpec{
		Dir: t.layer("session"),
		// What was built with a file in sight is no use to a task that hides it.
		Cache:   filepath.Join(t.source.dir, "caches", statedir.Key(t.hidden...)),
		Private: slices.Clone(t.spec.Private),
	}
	if repo := t.source.mirror.Source; repo.Common != "" {
		spec.Private = append(spec.Private, repo.Name, repo.Common)
	}
	for _, d := range t.dependencies {
		spec.Tools = append(spec.Tools, d.layers[0])
	}
	t.session, err = t.source.store.box.Open(spec)
	if err != nil {
		return err
	}
	touch(spec.Cache)
	if t.isolated() {
		t.stage = overlayStage{t}
		return nil
	}
	t.stage, err = newPlainStage(ctx, t)
	return err
}

func (t *Task) isolated() bool           { return t.source.store.box.Isolated() }
func (t *Task) layer(name string) string { return filepath.Join(t.dir, name) }

// cwd is the job's folder, from the repository's root.
func (t *Task) cwd() string { return t.source.mirror.Source.Dir }

func (t *Task) dependencyPaths() []string {
	var paths []string
	for _, d := range t.dependencies {
		paths = append(paths, d.path)
	}
	return paths
}

func (t *Task) inSubmodule(file string) bool {
	return hostpath.WithinAny(file, t.slot.Submodules)
}

// base is the base commit alone.
func (t *Task) base() stack { return stack{t.slot.files()} }

// unmasked is what a blind test sees. The edits layer must be up to date.
func (t *Task) unmasked() stack {
	return slices.Concat(stack{t.layer(editsLayer)}, t.frozen, stack{t.layer(supportLayer), t.slot.standIn()}, t.base())
}

// masked puts the mask of the hidden files over layers.
func (t *Task) masked(layers stack) stack {
	if len(t.hidden) == 0 {
		return layers
	}
	return slices.Concat(stack{t.layer(maskLayer)}, layers)
}

// view is what the model and the definition of done see.
func (t *Task) view() stack { return t.masked(t.unmasked()) }

// relative turns a path from the root into one from the job's folder.
func (t *Task) relative(file string) string { return t.source.Relative([]string{file})[0] }

// parent is path.Dir with "" for the root.
func parent(file string) string {
	dir, _ := path.Split(file)
	return strings.TrimSuffix(dir, "/")
}

// Tracked reports whether the base commit has a file or folder at a path from
// the repository's root, hidden or not.
func (t *Task) Tracked(file string) (exists, isDir bool) {
	n := t.base().at(strings.TrimPrefix(path.Clean("/"+file), "/"))
	return n.exists(), n.isDir()
}

// HiddenFiles lists the base commit's hidden files, from the repository's root.
func (t *Task) HiddenFiles() []string { return t.hidden }

// Present reports whether a blind test would find anything at a path from the
// repository's root.
func (t *Task) Present(file string) bool {
	file = strings.TrimPrefix(path.Clean("/"+file), "/")
	if d, inside := t.dependencyAt(file); d != nil {
		return d.layers.at(inside).exists()
	}
	return t.unmasked().at(file).exists()
}
