package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// unusedFor is the age at which Go itself drops a build cache entry.
const unusedFor = 5 * 24 * time.Hour

// keptLayer is a command's writes to one folder in HOME.
type keptLayer struct {
	name, upper string
	shared      bool
}

// layers lists what earlier commands kept of a folder in HOME, top first.
func (s *Session) layers(name string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.kept[name])
}

func (s *Session) keep(layers []keptLayer) error {
	for _, layer := range layers {
		if entries, _ := os.ReadDir(layer.upper); len(entries) == 0 {
			continue
		}
		if layer.shared {
			shareBuildCache(s.cache, layer.upper)
			continue
		}
		holder, err := os.MkdirTemp(s.dir, "kept-")
		if err != nil {
			return err
		}
		path := filepath.Join(holder, "layer")
		if err := os.Rename(layer.upper, path); err != nil {
			return err
		}
		s.mu.Lock()
		s.kept[layer.name] = slices.Insert(s.kept[layer.name], 0, path)
		s.mu.Unlock()
	}
	return nil
}

// shareBuildCache moves a command's new Go build cache entries into the shared cache.
// Each is named by a hash and arrives by one rename, so other jobs and workers
// need no lock. A failure only costs a later compile.
func shareBuildCache(cache, upper string) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return
	}
	folders, _ := os.ReadDir(upper)
	for _, folder := range folders {
		from, to := filepath.Join(upper, folder.Name()), filepath.Join(cache, folder.Name())
		switch {
		case folder.Name() == "trim.txt" && folder.Type().IsRegular():
			_ = os.Rename(from, to) // without it, every go command scans the cache
		case folder.IsDir() && isHex(folder.Name(), 2):
			_ = os.Mkdir(to, 0o755)
			entries, _ := os.ReadDir(from)
			for _, entry := range entries {
				shareEntry(entry, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()))
			}
		}
	}
}

func shareEntry(entry fs.DirEntry, from, to string) {
	hash, kind, _ := strings.Cut(entry.Name(), "-")
	switch {
	case !isHex(hash, 64) || kind != "a" && kind != "d":
	case entry.Type().IsRegular():
		_ = os.Rename(from, to)
	case entry.Type()&fs.ModeCharDevice != 0: // a whiteout: Go trimmed it
		if info, err := os.Lstat(to); err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.Remove(to)
		}
	}
}

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}
