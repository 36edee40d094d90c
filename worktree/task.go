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
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/internal/statedir"
)

// The layers that each task has of its own.
const (
	maskLayer    = "mask"    // deletes the hidden files; left out for blind tests
	editsLayer   = "edits"   // the change, written only by this process
	supportLayer = "support" // what the worker adds to the base, such as the job's folder
	carryLayer   = "carry"   // copies of the source's ignored files
	gitLayer     = "git"     // the stand-in .git, but for its objects
)

// TaskSpec says what a task starts from and what it may do.
type TaskSpec struct {
	Base       string          // a commit in the source's mirror
	Branches   []string        // the names by which git knows Base; HEAD is on the first
	Allow      *allowlist.List // what may be written
	Hidden     *allowlist.List // what only blind tests see
	Protected  *allowlist.List // what may not be written, whatever Allow says
	NeverWrite *allowlist.List // the same, by the job's own word
	NewTests   []string        // the files of Base that hold the job's new tests, which may not be written either
	Carry      *allowlist.List // the source's ignored files that commands may read
	Env        map[string]string
	Network    bool     // whether commands other than setup may use it
	Private    []string // host paths that no command may see

	// Unverified means that Base holds code that has not landed, so that nothing
	// built from it may reach the caches of other tasks.
	Unverified bool
}

// Task is one job's view of a repository, and its change. Paths in its methods
// are relative to the job's folder. It is not safe for concurrent use.
type Task struct {
	source      *Source
	spec        TaskSpec
	slot        *slot
	baseTree    string
	baseEntries *git.Tree
	dir         string
	stage       stage
	standby     *sandbox.Standby
	witness     witness
	cleanups    []func()

	standIn     standIn
	lent        []dependency // the source's dependency folders
	lendable    []dependency // those of them that setup has not tried to be rid of
	carried     []string
	bare        *Installation // what commands see with no setup
	installed   *Installation
	built       stack // the baseline's build caches
	hidden      []string
	cSources    map[string]string // the hashes of the base's C and C++ files, in a Go project
	edits       map[string]file
	editedBytes int64 // of all the files in edits
	stale       bool  // the edits layer lags behind edits
	intake      intake
	held        map[string]file // ignored writes, which a later rule may let in
}

// NewTask makes a task with no change yet. It must be closed.
func (s *Source) NewTask(ctx context.Context, spec TaskSpec) (*Task, error) {
	t := &Task{source: s, spec: spec, edits: map[string]file{}}
	for _, step := range []struct {
		name string
		do   func(context.Context) error
	}{
		{"make the task's folders", t.makeFolders},
		{"begin the first sandbox", t.standBy},
		{"check out the base", t.checkOut},
		{"note the checkout's state", t.beginWitness},
		{"find the dependency folders", t.findDependencies},
		{"find the C sources", t.findCSources},
		{"mask the hidden files", t.mask},
		{"carry the ignored files", t.carry},
		{"make the stand-in for .git", t.beginStandIn},
		{"open the sandbox", t.openSession},
		{"decrypt the files that the allowlist names", t.beginIntake},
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
	for _, name := range []string{editsLayer, supportLayer, carryLayer, "session"} {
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
	t.baseEntries = t.source.mirror.Objects.Tree(base.Tree)
	return err
}

func (t *Task) mask(context.Context) error {
	t.hidden = slices.Collect(matching(t.base(), t.spec.Hidden))
	for _, file := range t.hidden {
		if err := makeWhiteout(filepath.Join(t.layer(maskLayer), file), t.Isolated()); err != nil {
			return err
		}
	}
	return nil
}

func (t *Task) openSession(ctx context.Context) (err error) {
	if !t.base().at(t.cwd()).exists() {
		if err := os.MkdirAll(filepath.Join(t.layer(supportLayer), t.cwd()), 0o755); err != nil {
			return err
		}
	}
	spec := sandbox.SessionSpec{
		Dir: t.layer("session"),
		// What was built with a file in sight is no use to a task that hides it.
		Cache:   filepath.Join(t.source.dir, "caches", statedir.Key(t.hidden...)),
		Private: slices.Clone(t.spec.Private),
		Standby: t.standby,
	}
	if repo := t.source.mirror.Source; repo.Common != "" {
		spec.Private = append(spec.Private, repo.Name, repo.Common)
	}
	for _, d := range t.lent {
		spec.Tools = append(spec.Tools, d.layers[0])
	}
	session, err := t.source.store.box.Open(spec)
	if err != nil {
		return err
	}
	t.lendable = slices.Clone(t.lent)
	t.bare, err = t.newInstallation(t.lent, session)
	if err != nil {
		return err
	}
	t.installed = t.bare
	touch(spec.Cache)
	if t.Isolated() {
		t.stage = overlayStage{t}
		return nil
	}
	t.stage, err = newPlainStage(ctx, t)
	return err
}

func (t *Task) layer(name string) string { return filepath.Join(t.dir, name) }

// cwd is the job's folder, from the repository's root.
func (t *Task) cwd() string { return t.source.mirror.Source.Dir }

// Isolated reports whether the task's commands run in the sandbox.
func (t *Task) Isolated() bool { return t.source.store.box.Isolated() }

func (t *Task) inSubmodule(file string) bool {
	return hostpath.WithinAny(file, t.slot.Submodules)
}

// base is the base commit alone.
func (t *Task) base() stack { return stack{t.slot.files()} }

// unmasked is what a blind test sees. The edits layer must be up to date.
func (t *Task) unmasked() stack {
	return slices.Concat(stack{t.layer(editsLayer)}, t.built, t.installed.layers(), stack{t.layer(supportLayer), t.layer(carryLayer)}, t.standIn.layers, t.base())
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

// NewTests lists the files that hold the job's new tests, from the repository's root.
func (t *Task) NewTests() []string { return t.spec.NewTests }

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
