package worktree

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// indexWithFlags is the first version of the index that can hold an intent to add.
const indexWithFlags = 3

// entries is an index by path.
type entries map[string]*index.Entry

// writeIndex writes the index that goes with the stand-in's HEAD. Git is told not to
// look at the files in covered, which a blind test has brought in their place.
func (t *Task) writeIndex(host string, blind bool, covered []string) error {
	listed, err := readIndex(t.stage.index())
	if err != nil {
		return fmt.Errorf("read the checkout's index: %w", err)
	}
	if err := t.listRecast(listed); err != nil {
		return err
	}
	if t.standIn.commit == "" {
		t.listUncommitted(listed)
	} else if err := t.listCommitted(listed); err != nil {
		return err
	}
	if !blind {
		for _, path := range t.hidden {
			delete(listed, path)
		}
	}
	for path := range t.intake.revealed { // git has no filter here, and would take the plain text for a change
		if _, edited := t.edits[path]; !edited {
			covered = append(covered, path)
		}
	}
	for _, path := range covered {
		if entry := listed[path]; entry != nil {
			entry.SkipWorktree = true
		}
	}
	var encoded bytes.Buffer
	if err := index.NewEncoder(&encoded).Encode(&index.Index{Version: indexWithFlags, Entries: slices.Collect(maps.Values(listed))}); err != nil {
		return err
	}
	return os.WriteFile(host, encoded.Bytes(), 0o644)
}

func readIndex(host string) (entries, error) {
	data, err := os.ReadFile(host)
	if err != nil {
		return nil, err
	}
	var decoded index.Index
	if err := index.NewDecoder(bytes.NewReader(data)).Decode(&decoded); err != nil {
		return nil, err
	}
	listed := entries{}
	for _, entry := range decoded.Entries {
		listed[entry.Name] = entry
	}
	return listed, nil
}

// listRecast gives the recast files their sizes and times, as the checkout that wrote them would.
func (t *Task) listRecast(listed entries) error {
	for path := range t.intake.recast.paths {
		info, err := os.Lstat(filepath.Join(t.intake.recast.dir, path))
		if err != nil {
			return err
		}
		if old := listed[path]; old != nil {
			listed[path] = &index.Entry{Name: path, Mode: old.Mode, Hash: old.Hash, ModifiedAt: info.ModTime(), Size: uint32(info.Size())}
		}
	}
	return nil
}

// listUncommitted does to the base's index what git add -N and git rm would.
func (t *Task) listUncommitted(listed entries) {
	for path, f := range t.edits {
		old := listed[path]
		switch {
		case f.deleted():
			delete(listed, path)
		case old == nil:
			listed[path] = &index.Entry{Name: path, Mode: f.mode, Hash: plumbing.ComputeHash(plumbing.BlobObject, nil), IntentToAdd: true}
		default: // with no size or time to go by, git reads the file
			listed[path] = &index.Entry{Name: path, Mode: old.Mode, Hash: old.Hash}
		}
	}
}

// listCommitted brings the base's index to the stand-in's HEAD, as a checkout would.
func (t *Task) listCommitted(listed entries) error {
	changes, err := t.source.mirror.Objects.Between(t.spec.Base, t.standIn.commit)
	if err != nil {
		return err
	}
	for _, change := range changes {
		delete(listed, change.Path)
		n := t.unmasked().at(change.Path)
		if !change.New.Exists() || !n.isFile() {
			continue
		}
		info, err := os.Lstat(n.from[0])
		if err != nil {
			return err
		}
		listed[change.Path] = &index.Entry{
			Name: change.Path, Mode: change.New.Mode, Hash: change.New.Hash, ModifiedAt: info.ModTime(), Size: uint32(info.Size()),
			SkipWorktree: t.intake.smudged[change], // git has no filter here to tell that it is unchanged
		}
	}
	return nil
}
