package execute

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// timeGrain is more than a file system's clock may take to tick. A folder that is younger may change and keep its time.
const timeGrain = 50 * time.Millisecond

// Catalog lists the plans of a state directory. It reads one that is at rest again only
// when its progress has changed. It is safe for concurrent use.
type Catalog struct {
	folder string

	mu     sync.Mutex
	atRest map[string]Recorded // by the folder of its progress
}

// NewCatalog returns a Catalog that has read nothing yet.
func NewCatalog(stateDir string) *Catalog {
	return &Catalog{folder: filepath.Join(stateDir, plansFolder)}
}

// List returns the plans, the last to change first. It passes over one that it cannot read. Callers share what each holds.
func (c *Catalog) List() (all []Recorded) {
	c.mu.Lock()
	defer c.mu.Unlock()
	atRest := make(map[string]Recorded, len(c.atRest))
	for _, dir := range c.progressFolders() {
		rec, err := c.current(dir)
		if err != nil {
			continue
		}
		all = append(all, rec)
		if !rec.Running && time.Since(rec.Changed) > timeGrain {
			atRest[dir] = rec
		}
	}
	c.atRest = atRest
	slices.SortFunc(all, func(a, b Recorded) int { return cmp.Or(b.Changed.Compare(a.Changed), cmp.Compare(a.Key, b.Key)) })
	return slices.CompactFunc(all, func(a, b Recorded) bool { return a.Key == b.Key })
}

func (c *Catalog) progressFolders() (folders []string) {
	runDirs, _ := os.ReadDir(c.folder) // there may be none yet
	for _, runDir := range runDirs {
		entries, _ := os.ReadDir(filepath.Join(c.folder, runDir.Name()))
		for _, entry := range slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !entry.IsDir() }) {
			folders = append(folders, filepath.Join(c.folder, runDir.Name(), entry.Name()))
		}
	}
	return folders
}

func (c *Catalog) current(dir string) (Recorded, error) {
	old, known := c.atRest[dir]
	if info, err := os.Stat(dir); known && err == nil && info.ModTime().Equal(old.Changed) {
		return old, nil
	}
	return readRecorded(hostpath.Real(dir))
}
