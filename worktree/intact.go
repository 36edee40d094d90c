package worktree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/statedir"
)

// Each job compares a checkout with its index before it uses it. That costs as much as the
// checkout is large, so a large one then rests for restFactor times as long as it took.
const (
	smallIndex = 512 << 10 // bytes, for some 5,000 files
	restFactor = 200
)

// inspected is a file that holds the time until which the slot rests.
func (s *slot) inspected() string { return filepath.Join(s.dir, "inspected") }

// inspect returns what is wrong with a slot, unless this job has looked at it already.
func (s *Source) inspect(checkout *slot) error {
	if _, seen := s.inspected.LoadOrStore(checkout.dir, checkout); seen {
		return nil
	}
	if checkout.isResting() {
		return checkout.damagedPack()
	}
	began := time.Now()
	if err := checkout.damage(); err != nil {
		return err
	}
	checkout.rest(restFactor * time.Since(began))
	return nil
}

// Doubt has the next job inspect the checkouts that this one has used, however large they are.
// It is for a job that did not pass.
func (s *Source) Doubt() {
	for _, checkout := range s.inspected.Range {
		_ = os.Remove(checkout.(*slot).inspected()) //nolint:forcetypeassert // only slots are stored
	}
	s.inspected.Clear()
}

func (s *slot) rest(length time.Duration) {
	const longest = 2 * time.Minute
	if info, err := os.Stat(s.index()); err == nil && info.Size() > smallIndex {
		_ = statedir.WriteFile(s.inspected(), []byte(time.Now().Add(min(length, longest)).Format(time.RFC3339)))
	}
}

func (s *slot) isResting() bool {
	text, _ := os.ReadFile(s.inspected())
	until, _ := time.Parse(time.RFC3339, string(text))
	return time.Now().Before(until)
}

// damage names the first thing in a slot that is not as it was written.
func (s *slot) damage() error {
	if err := s.changedFile(); err != nil {
		return err
	}
	if err := s.reshaped(); err != nil {
		return err
	}
	if s.SubmoduleSize != 0 && s.SubmoduleSize != s.submoduleSize() {
		return errors.New("a submodule's files have changed")
	}
	return s.damagedPack()
}

// damagedPack names the first of the stand-ins' packs that is missing or cut short.
func (s *slot) damagedPack() error {
	for _, layer := range hostpath.Glob(s.packs(), "????????????????????????????????????????") {
		dir := filepath.Join(layer, ".git", "objects", "pack")
		entries, err := os.ReadDir(dir)
		if err != nil || len(entries) == 0 {
			return cmp.Or(err, fmt.Errorf("%s is empty", dir))
		}
		for _, entry := range entries { // each is a pack, or is named after one
			pack := filepath.Join(dir, strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))+".pack")
			if whole, err := git.PackIsWhole(pack); !whole {
				return cmp.Or(err, fmt.Errorf("%s is missing or cut short", pack))
			}
		}
	}
	return nil
}

// reshaped is [slot.changedFolder] for a caller that has no outline.
func (s *slot) reshaped() error {
	shape, err := s.outline()
	if err != nil {
		return err
	}
	return s.changedFolder(shape)
}

// outline is a checkout's folders, from its root, and the number of its files.
type outline struct {
	folders []string
	files   int
}

func (s *slot) outline() (outline, error) {
	listed, err := readRawIndex(s.index())
	if err != nil {
		return outline{}, err
	}
	folders := []string{"."}
	var last []byte
	for _, entry := range listed {
		// The index is sorted, so a folder is new unless the path before lay in it too.
		path := entry.path()
		for end := bytes.LastIndexByte(path, '/'); end > 0 && !bytes.HasPrefix(last, path[:end+1]); end = bytes.LastIndexByte(path[:end], '/') {
			folders = append(folders, string(path[:end]))
		}
		last = path
	}
	for _, submodule := range s.Submodules {
		for _, dir := range foldersIn(filepath.Join(s.files(), submodule)) {
			folders = append(folders, dir[len(s.files())+1:])
		}
	}
	return outline{folders: folders, files: len(listed)}, nil
}

// changedFolder names the first folder in which something was made, deleted or replaced after the slot's record was written.
func (s *slot) changedFolder(shape outline) error {
	record, err := os.Stat(s.record())
	if err != nil {
		return err
	}
	root, err := os.Open(s.files())
	if err != nil {
		return err
	}
	defer root.Close()
	folder := int(root.Fd())
	for _, dir := range shape.folders {
		var info unix.Stat_t
		if err := unix.Fstatat(folder, dir, &info, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		if time.Unix(info.Ctim.Unix()).After(record.ModTime()) {
			return fmt.Errorf("the folder %s has changed", dir)
		}
	}
	return nil
}

// changedFile names the first file that has been touched since git wrote it.
func (s *slot) changedFile() error {
	whole, err := git.MatchesTrailer(s.index())
	if err != nil || !whole {
		return cmp.Or(err, errors.New("its index has changed"))
	}
	listed, err := readRawIndex(s.index())
	if err != nil {
		return err
	}
	root, err := os.Open(s.files())
	if err != nil {
		return err
	}
	defer root.Close()
	folder := int(root.Fd())
	for _, entry := range listed {
		var info unix.Stat_t
		if err := unix.Fstatat(folder, string(entry.path()), &info, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return fmt.Errorf("%s: %w", entry.path(), err)
		}
		if !isAsListed(&info, entry) {
			return fmt.Errorf("%s has changed", entry.path())
		}
	}
	return nil
}

// isAsListed goes by the time that the kernel keeps, which any change moves and no tool can set back.
func isAsListed(info *unix.Stat_t, entry rawEntry) bool {
	if entry.isSubmodule() {
		return info.Mode&unix.S_IFMT == unix.S_IFDIR
	}
	seconds, nanoseconds := entry.changed()
	sameTime := seconds == uint32(info.Ctim.Sec) && (nanoseconds == 0 || nanoseconds == uint32(info.Ctim.Nsec))
	sameSize := entry.size() == 0 || entry.size() == uint32(info.Size) // git lists no size for a file that it means to read again
	return sameTime && sameSize
}

// submoduleSize stands in for the index that submodules lack. It counts their bytes, and one for each file.
func (s *slot) submoduleSize() (size int64) {
	for _, submodule := range s.Submodules {
		_ = filepath.WalkDir(filepath.Join(s.files(), submodule), func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Lstat(path); err == nil && !info.IsDir() {
				size += info.Size() + 1
			}
			return nil
		})
	}
	return size
}
