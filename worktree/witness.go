package worktree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/diskspace"
	"github.com/coderunner/code-runner/internal/hostpath"
)

// A file that is written over in place leaves its folder as it was. So the checkout's files
// are compared too, as far as that adds at most some 2% to a command, or a millisecond.
const (
	filesAlwaysCompared = 500
	runPerFileCompared  = 100 * time.Microsecond
)

// witness tells whether the files under a task's commands have lasted. A check that looks
// for something bad passes where there is nothing to look at, so without them no command counts.
//
// It goes by folders, which are far fewer than files: to delete or replace a file changes
// its folder's time. The top folder alone would not do, since rm -r comes to that last.
type witness struct {
	own, checkout diskspace.Pin

	recorded fs.FileInfo             // the pooled checkout's record, as the task found it
	outline  func() (outline, error) // of that checkout
	folders  map[string][]string     // of the layers that are made only once
	loss     error                   // the first, which holds for every later command
}

// stamps are folders as they were before a command.
type stamps map[string]fs.FileInfo

func (t *Task) beginWitness(context.Context) (err error) {
	w := &t.witness
	w.own, w.checkout = diskspace.NewPin(t.dir), diskspace.NewPin(t.slot.files())
	t.cleanups = append(t.cleanups, w.own.Release, w.checkout.Release)
	t.cleanups = append(t.cleanups, func() { // it may have gone between commands, and caused any kind of error
		if err := w.own.Err(); err != nil {
			t.source.taskLoss.Store(&err)
		}
	})
	w.folders = map[string][]string{}
	w.outline = sync.OnceValues(t.slot.outline)
	go func() { _, _ = w.outline() }() // a large index is read while the task is made
	w.recorded, err = os.Stat(t.slot.record())
	if errors.Is(err, fs.ErrNotExist) {
		return diskspace.Gone(t.slot.dir)
	}
	return err
}

// stamp notes the folders of all that a command is about to see, but for the pooled checkout.
func (t *Task) stamp(layers stack) stamps {
	if !t.Isolated() { // the command works on a copy, and may delete what it likes of that
		return nil
	}
	layers = slices.Clone(layers)
	for _, d := range t.installed.dependencies {
		layers = append(layers, d.layers...)
	}
	before := stamps{}
	for _, layer := range layers {
		if layer == t.slot.files() || !hostpath.Within(layer, t.source.store.dir) { // what the source lends is its owner's to change
			continue
		}
		for _, dir := range t.foldersOf(layer) {
			if info, err := os.Lstat(dir); err == nil {
				before[dir] = info
			}
		}
	}
	return before
}

func (t *Task) foldersOf(layer string) []string {
	folders, known := t.witness.folders[layer]
	if !known || layer == t.layer(editsLayer) || layer == t.layer(gitLayer) {
		folders = foldersIn(layer)
		t.witness.folders[layer] = folders
	}
	return folders
}

// foldersIn lists root and the folders below it.
func foldersIn(root string) []string {
	var folders []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			folders = append(folders, path)
		}
		return nil
	})
	return folders
}

// lost returns an error if a command that has just ended, or an earlier one, may have missed some of its files.
func (t *Task) lost(r run, before stamps, took time.Duration) error {
	w := &t.witness
	if w.loss == nil {
		w.loss = cmp.Or(t.source.pin.Err(), w.own.Err(), w.checkout.Err(), t.checkoutLost(took), before.changed())
	}
	if w.loss == nil && !hostpath.Exists(r.upper()) {
		w.loss = diskspace.Gone(r.upper())
	}
	return w.loss
}

func (s stamps) changed() error {
	for dir, was := range s {
		if !isUntouched(dir, was) {
			return diskspace.Gone(dir)
		}
	}
	return nil
}

func isUntouched(path string, was fs.FileInfo) bool {
	now, err := os.Lstat(path)
	return err == nil && os.SameFile(was, now) && now.ModTime().Equal(was.ModTime())
}

// checkoutLost withdraws a pooled checkout that has changed, so that the next task gets another.
func (t *Task) checkoutLost(took time.Duration) error {
	s, w := t.slot, &t.witness
	if !isUntouched(s.record(), w.recorded) {
		return diskspace.Gone(s.dir)
	}
	shape, damage := w.outline()
	switch {
	case damage != nil:
	case shape.files <= max(filesAlwaysCompared, int(took/runPerFileCompared)):
		damage = cmp.Or(s.changedFolder(shape), s.changedFile())
	default:
		damage = s.changedFolder(shape)
	}
	if damage == nil || hostpath.Starved(damage) {
		return damage
	}
	_ = os.Remove(s.record())
	return diskspace.Gone(s.files()) // the file's own name may be hidden
}
