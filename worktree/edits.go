package worktree

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// file is as much of a file as git keeps. The zero file is a deleted one.
type file struct {
	mode    filemode.FileMode
	content string // of a link, its target
}

func (f file) deleted() bool { return f.mode == filemode.Empty }

func (f file) isRegular() bool { return f.mode == filemode.Regular || f.mode == filemode.Executable }

// hash is what git would call the content, if it stored it as it is.
func (f file) hash() plumbing.Hash {
	return plumbing.ComputeHash(plumbing.BlobObject, []byte(f.content))
}

func regular(content string) file { return file{mode: filemode.Regular, content: content} }

// load reads a node. A folder, like nothing, is the zero file.
func load(n node) (file, error) {
	if !n.isFile() {
		return file{}, nil
	}
	if n.isLink() {
		target, err := os.Readlink(n.from[0])
		return file{mode: filemode.Symlink, content: target}, err
	}
	if n.size > maxChange {
		return file{}, fmt.Errorf("the file is larger than %d MiB", maxChange>>20)
	}
	content, err := os.ReadFile(n.from[0])
	if n.mode&0o100 != 0 {
		return file{mode: filemode.Executable, content: string(content)}, err
	}
	return file{mode: filemode.Regular, content: string(content)}, err
}

// store writes f at a host path that is free.
func (f file) store(host string) error {
	if err := os.MkdirAll(filepath.Dir(host), 0o755); err != nil {
		return err
	}
	switch f.mode {
	case filemode.Symlink:
		return os.Symlink(f.content, host)
	case filemode.Executable:
		return os.WriteFile(host, []byte(f.content), 0o755)
	}
	return os.WriteFile(host, []byte(f.content), 0o644)
}

// Snapshot is a task's change at one moment. The zero Snapshot is no change.
type Snapshot struct {
	edits  map[string]file
	bytes  int64           // of all the files in edits
	held   map[string]file // never changed in place
	recast recast
}

// Equal reports whether two snapshots hold the same change.
func (s Snapshot) Equal(other Snapshot) bool { return maps.Equal(s.edits, other.edits) }

// Snapshot returns the change as it is now.
func (t *Task) Snapshot() Snapshot {
	return Snapshot{edits: maps.Clone(t.edits), bytes: t.editedBytes, held: t.held, recast: t.intake.recast}
}

// Restore puts the change back as it was.
func (t *Task) Restore(s Snapshot) {
	t.held = s.held
	t.useRecast(s.recast)
	if maps.Equal(t.edits, s.edits) {
		return
	}
	t.stale = true
	t.edits = map[string]file{}
	maps.Copy(t.edits, s.edits)
	t.editedBytes = s.bytes
}

// Changed lists the paths that differ from the base.
func (t *Task) Changed() []string { return t.source.Relative(t.editedPaths()) }

func (t *Task) editedPaths() []string { return slices.Sorted(maps.Keys(t.edits)) }

// put records an edit that has been allowed. One that restores the base is none.
func (t *Task) put(path string, f file) {
	t.stale = true
	t.editedBytes -= int64(len(t.edits[path].content))
	if t.original(path) == f && (!f.deleted() || !t.base().at(path).isFile()) {
		delete(t.edits, path)
	} else {
		t.edits[path] = f
		t.editedBytes += int64(len(f.content))
	}
}

// original is the base's file as commands see it. One that is too large to read is the zero file.
func (t *Task) original(path string) file {
	if r := t.intake.recast; r.paths[path] {
		f, _ := load(stack{r.dir}.at(path))
		return f
	}
	if plain, revealed := t.intake.revealed[path]; revealed {
		return plain
	}
	return t.baseFile(path)
}

// sync writes the edits layer, if it lags.
func (t *Task) sync() error {
	if !t.stale {
		return nil
	}
	if err := t.writeEdits(); err != nil {
		return fmt.Errorf("write the change's layer: %w", err)
	}
	t.stale = false
	return nil
}

// writeEdits makes the edits layer afresh. As in a checkout, a folder goes with its last file.
func (t *Task) writeEdits() error {
	layer := t.layer(editsLayer)
	if err := os.RemoveAll(layer); err != nil {
		return err
	}
	if err := os.Mkdir(layer, 0o755); err != nil {
		return err
	}
	if err := t.intake.recast.linkInto(layer, t.edits); err != nil {
		return err
	}
	files := map[string]file{}
	maps.Copy(files, t.intake.revealed)
	maps.DeleteFunc(files, func(path string, _ file) bool { return t.intake.recast.paths[path] })
	maps.Copy(files, t.edits)
	for path, f := range files {
		if !f.deleted() {
			if err := f.store(filepath.Join(layer, path)); err != nil {
				return err
			}
		}
	}
	return t.eraseDeleted()
}

// eraseDeleted hides each deleted file, and then, a level at a time, each folder that this leaves empty.
func (t *Task) eraseDeleted() error {
	var gone []string
	for path, f := range t.edits {
		if f.deleted() && t.unmasked().at(path).isFile() { // else replaced by a folder, or gone with one
			gone = append(gone, path)
		}
	}
	for len(gone) > 0 {
		folders := map[string]bool{}
		for _, path := range gone {
			if err := t.erase(path); err != nil {
				return err
			}
			folders[parent(path)] = true
		}
		gone = slices.DeleteFunc(slices.Collect(maps.Keys(folders)), t.folderStays)
	}
	return nil
}

func (t *Task) erase(path string) error {
	host := filepath.Join(t.layer(editsLayer), path)
	if err := os.RemoveAll(host); err != nil {
		return err
	}
	return makeWhiteout(host, t.Isolated())
}

// folderStays reports whether a folder holds anything, or is one that commands start in.
func (t *Task) folderStays(path string) bool {
	dir := t.unmasked().at(path)
	return hostpath.Within(t.cwd(), path) || slices.ContainsFunc(dir.names(), func(name string) bool { return dir.child(name).exists() })
}
