package execute

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/orchestrate"
	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/internal/versioned"
)

// formatVersion is that of every JSON file that a run writes of its own.
const formatVersion = 1

// progress is one plan's part of a run directory:
//
//	<stem>.<key>/run.json                  the header
//	<stem>.<key>/latest.json               what others see of the last run
//	<stem>.<key>/tasks/<id>/evidence.json  a record
//	<stem>.<key>/tasks/<id>/<try>/         artifacts
//	<stem>.<anything else>                 what the run produced
//
// The key is that of the plan's path, so plans can share a run directory.
type progress struct {
	runDir, stem string
	dir          string
	// readOnly keeps every change in memory, for judging a plan without running it.
	readOnly bool

	mu       sync.Mutex
	header   header
	records  map[string]record
	sequence int // the highest of any record
}

type header struct {
	Version    int                     `json:"version"`
	Plan       string                  `json:"plan"`
	Root       string                  `json:"root"`
	Gate       string                  `json:"gate,omitempty"`
	WriteTests bool                    `json:"write_tests,omitempty"`
	Amendments []orchestrate.Amendment `json:"amendments,omitempty"`
	FinalGate  *gateRecord             `json:"final_gate,omitempty"`
	Settled    []settlement            `json:"settled,omitempty"`
	// Approved holds the key of each text that a person has approved.
	Approved []string `json:"approved,omitempty"`
	// Chosen says that a flag or a task chose the branches, so that they hold even if nothing has landed.
	Chosen bool `json:"branches_chosen,omitempty"`
	// Branches maps each checkout to the branch that the plan stays on.
	Branches map[string]string `json:"branches,omitempty"`
	// Resets identifies the resets that the reflog had when the boxes were last read.
	Resets string `json:"resets,omitempty"`
	// Committed maps the key of each patch that has reached its branch, with a later task or by hand, to a commit that has it.
	Committed map[string]string `json:"committed"`
}

// settlement is a person's answer to a blocker. It names the blocker by its text, which outlasts a renumbering.
type settlement struct {
	Blocker string `json:"blocker"`
	Answer  string `json:"answer"`
}

// applyTo returns a copy of a plan with the amendments and answers that are on record.
func (p *progress) applyTo(original *plan.Plan) *plan.Plan {
	amended := orchestrate.Amended(original, p.header.Amendments)
	amended.Blockers = slices.Clone(amended.Blockers)
	for _, s := range p.header.Settled {
		for i, blocker := range amended.Blockers {
			if blocker.Text == s.Blocker {
				amended.Blockers[i].Answer = s.Answer
			}
		}
	}
	return amended
}

func newProgress(planPath, root, runDir, stateDir string) (*progress, error) {
	stem := stemOf(planPath)
	if runDir == "" {
		runDir = filepath.Join(stateDir, plansFolder, stem+"-"+statedir.Key(planPath, root)[:8])
	}
	runDir, err := filepath.Abs(runDir)
	return &progress{
		runDir: runDir, stem: stem, records: map[string]record{},
		dir: filepath.Join(runDir, stem+"."+statedir.Key(planPath)[:8]),
	}, err
}

func stemOf(planPath string) string {
	stem := strings.TrimSuffix(filepath.Base(planPath), filepath.Ext(planPath))
	return strings.ToValidUTF8(stem[:min(len(stem), 150)], "")
}

// claim makes this process the only one that works on the plan, and loads its progress.
func (p *progress) claim() (unlock func(), err error) {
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
	carried := map[string]string{}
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
			p.sequence = max(p.sequence, rec.Sequence)
			for _, key := range rec.Carried {
				carried[key] = cmp.Or(rec.lastCommit(), carried[key])
			}
		}
	}
	if p.header.Committed == nil { // the header is of the older kind
		p.header.Committed = carried
	}
	return nil
}

// readStored leaves value alone if there is no such file.
func readStored(path string, value any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = versioned.Decode(data, formatVersion, value)
	}
	if other, ok := errors.AsType[versioned.FormatError](err); ok {
		return fmt.Errorf("%s has format %d and this release reads format %d; upgrade code-runner, or choose another --run-dir", path, other.Found, other.Known)
	}
	if err != nil {
		return fmt.Errorf("read the plan's progress in %s: %w; delete that file to do without it", path, err)
	}
	return nil
}

// forget drops all progress but the answers to blockers. Tries go on being numbered, so artifacts stay.
func (p *progress) forget() error {
	for _, rec := range p.all() {
		if err := p.save(record{Task: rec.Task, Try: rec.Try, Evidence: Evidence{Status: Pending}}); err != nil {
			return err
		}
	}
	return p.edit(func(h *header) {
		*h = header{Plan: h.Plan, Root: h.Root, Gate: h.Gate, WriteTests: h.WriteTests, Settled: h.Settled, Committed: map[string]string{}}
	})
}

// edit changes the header, and stores it.
func (p *progress) edit(change func(*header)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.header)
	p.header.Version = formatVersion
	if p.readOnly {
		return nil
	}
	return writeJSON(filepath.Join(p.dir, "run.json"), p.header)
}

// branches and committed return copies of the header's maps.
func (p *progress) branches() map[string]string  { return p.copyOf(&p.header.Branches) }
func (p *progress) committed() map[string]string { return p.copyOf(&p.header.Committed) }

func (p *progress) copyOf(field *map[string]string) map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Collect(maps.All(*field))
}

// commitWith returns a commit that brought a patch to its branch, or "".
func (p *progress) commitWith(patch string) string {
	key := statedir.Key(patch)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.header.Committed[key]
}

// nextSequence numbers a pass.
func (p *progress) nextSequence() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sequence++
	return p.sequence
}

// lastRunPass is the highest number of a task that passed by running.
func (p *progress) lastRunPass() (sequence int) {
	for _, rec := range p.all() {
		if !rec.ByMark {
			sequence = max(sequence, rec.Sequence)
		}
	}
	return sequence
}

// isUnnumbered reports whether tasks have run, and all before passes had numbers.
func (p *progress) isUnnumbered() bool {
	for _, rec := range p.all() {
		if rec.Status == Passed && !rec.ByMark {
			return p.lastRunPass() == 0
		}
	}
	return false
}

// isNewest reports whether no pass has a higher number.
func (p *progress) isNewest(sequence int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return sequence >= p.sequence
}

// sequenceForMarks numbers the tasks that are found ticked. Where no pass has a
// number, they are no newer than any.
func (p *progress) sequenceForMarks() int {
	if p.sequence == 0 {
		return 0
	}
	return p.nextSequence()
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
	if !p.readOnly {
		if err := writeJSON(filepath.Join(p.taskDir(rec.Task), "evidence.json"), rec); err != nil {
			return err
		}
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
