package execute

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/statedir"
)

// formatVersion is that of every JSON file that a run writes of its own.
const formatVersion = 1

// progress is one plan's part of a run directory:
//
//	<stem>.<key>/run.json                  the header
//	<stem>.<key>/tasks/<id>/evidence.json  a record
//	<stem>.<key>/tasks/<id>/<try>/         artifacts
//	<stem>.<anything else>                 what the run produced
//
// The key is that of the plan's path, so plans can share a run directory.
type progress struct {
	runDir, stem string
	dir          string
	header       header

	mu      sync.Mutex
	records map[string]record
}

type header struct {
	Version    int                     `json:"version"`
	Plan       string                  `json:"plan"`
	Root       string                  `json:"root"`
	Gate       string                  `json:"gate,omitempty"`
	Amendments []orchestrate.Amendment `json:"amendments,omitempty"`
}

func newProgress(planPath, root, runDir, stateDir string) (*progress, error) {
	stem := strings.TrimSuffix(filepath.Base(planPath), filepath.Ext(planPath))
	stem = strings.ToValidUTF8(stem[:min(len(stem), 150)], "")
	if runDir == "" {
		runDir = filepath.Join(stateDir, "plans", stem+"-"+statedir.Key(planPath, root)[:8])
	}
	runDir, err := filepath.Abs(runDir)
	return &progress{
		runDir: runDir, stem: stem, records: map[string]record{},
		dir: filepath.Join(runDir, stem+"."+statedir.Key(planPath)[:8]),
	}, err
}

// claim makes this process the only one that runs the plan, loads its progress,
// and stores the new header with the amendments of the old one.
func (p *progress) claim(next header) (unlock func(), err error) {
	if err := p.makeFolders(); err != nil {
		return nil, fmt.Errorf("create the run directory: %w; choose another with --run-dir", err)
	}
	unlock, free := statedir.TryLock(filepath.Join(p.dir, "lock"))
	if !free {
		return nil, fmt.Errorf("another process is running this plan in %s; wait for it to end, or stop it", p.runDir)
	}
	if err := p.load(); err != nil {
		unlock()
		return nil, err
	}
	next.Amendments = p.header.Amendments
	p.header = next
	if err := p.saveHeader(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// makeFolders has git ignore a new run directory, since that may lie in a repository.
func (p *progress) makeFolders() error {
	existed := hostpath.Exists(p.runDir)
	if err := os.MkdirAll(p.dir, 0o700); err != nil || existed {
		return err
	}
	return os.WriteFile(filepath.Join(p.runDir, ".gitignore"), []byte("*\n"), 0o600)
}

func (p *progress) load() error {
	if err := readStored(filepath.Join(p.dir, "run.json"), &p.header); err != nil {
		return err
	}
	entries, _ := os.ReadDir(filepath.Join(p.dir, "tasks")) // a new run has none
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		var rec record
		if err := readStored(filepath.Join(p.dir, "tasks", entry.Name(), "evidence.json"), &rec); err != nil {
			return err
		}
		if rec.Task != "" {
			p.records[rec.Task] = rec
		}
	}
	return nil
}

// readStored leaves value alone if there is no such file.
func readStored(path string, value any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored struct{ Version int }
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && stored.Version != formatVersion {
		return fmt.Errorf("%s has format %d and this release reads format %d; upgrade code-runner, or choose another --run-dir", path, stored.Version, formatVersion)
	}
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return fmt.Errorf("read the plan's progress in %s: %w; delete that file to do without it", path, err)
	}
	return nil
}

// forget drops all progress. Tries go on being numbered, so artifacts stay.
func (p *progress) forget() error {
	for _, rec := range p.all() {
		if err := p.save(record{Task: rec.Task, Try: rec.Try, Evidence: Evidence{Status: Pending}}); err != nil {
			return err
		}
	}
	p.header.Amendments = nil
	return p.saveHeader()
}

func (p *progress) saveHeader() error {
	p.header.Version = formatVersion
	return writeJSON(filepath.Join(p.dir, "run.json"), p.header)
}

// record returns the zero record for a task that has none.
func (p *progress) record(taskID string) record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.records[taskID]
}

func (p *progress) all() map[string]record {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.records)
}

func (p *progress) save(rec record) error {
	rec.Version = formatVersion
	rec.Steps = maps.Clone(rec.Steps)
	if err := writeJSON(filepath.Join(p.taskDir(rec.Task), "evidence.json"), rec); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.records[rec.Task] = rec
	return nil
}

func (p *progress) taskDir(id string) string { return filepath.Join(p.dir, "tasks", id) }

// product is the path of something that the run leaves for people.
func (p *progress) product(suffix string) string { return filepath.Join(p.runDir, p.stem+"."+suffix) }

// privateFiles lists what a run writes that may hold a blind test.
func (p *progress) privateFiles() []string {
	files := []string{p.dir}
	entries, _ := os.ReadDir(p.runDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), p.stem+".followup-") {
			files = append(files, filepath.Join(p.runDir, entry.Name()))
		}
	}
	return files
}

func writeJSON(path string, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return writeFile(path, []byte(text.String()))
}

func writeFile(path string, data []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = statedir.WriteDurably(path, data)
	}
	if err != nil {
		return fmt.Errorf("write to the run directory: %w", err)
	}
	return nil
}
