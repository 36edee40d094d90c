// Package briefing chooses what a model is shown of a repository before it has asked
// for anything: the lines that a task and its failure point to, and the repository's guides.
//
// All of it is guesswork, so it decides only what is shown. It starts no process, its
// work is bounded, and the same input gives the same choice.
package briefing

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/agent/tools"
	"github.com/coderunner/code-runner/internal/testfile"
	"github.com/coderunner/code-runner/internal/text"
)

// Repository is a task's files. Paths are from the job's folder.
type Repository struct {
	Files    []string // sorted
	Writable []string // sorted
	// Read returns a file as the model sees it. It takes an absolute path inside the worktree too.
	Read func(name string) ([]byte, error)
	// Scan is a cheaper Read, for searches. It need not decode the file.
	Scan func(name string) ([]byte, error)
	// TrackedPath returns the tracked or new file that a name leads to through any links, or "".
	TrackedPath func(name string) string
}

// readUnasked is Read for a file that nobody has asked to see. Read also gives ignored files
// that commands need, such as .env, and a link or a failure may lead to one of those.
func (r Repository) readUnasked(name string) ([]byte, error) {
	tracked := r.TrackedPath(name)
	if tracked == "" || holdsSecrets(tracked) {
		return nil, fs.ErrNotExist
	}
	return r.Read(name)
}

func (r Repository) has(name string) bool {
	_, found := slices.BinarySearch(r.Files, name)
	return found || r.mayWrite(name)
}

func (r Repository) mayWrite(name string) bool {
	_, found := slices.BinarySearch(r.Writable, name)
	return found
}

// Clues are the texts that may point into a repository.
type Clues struct {
	Task      string
	Allowlist []string
	Command   string   // the check
	Failure   string   // what it printed
	Failing   []string // its failing tests
	Changed   []string // the files that earlier rounds wrote
}

// The weight of each kind of pointer. The weights of one place add up.
const (
	taskLine     = 120.0 // path:line in the task
	failureLine  = 90.0  // path:line in the failure
	changedPath  = 90.0
	taskName     = 80.0 // the definition of a name in the task
	failingTest  = 80.0
	taskPath     = 70.0
	allowedPath  = 65.0 // a file of a small allowlist
	sharedWords  = 60.0 // the section that is most like the task
	testedFile   = 40.0 // calc.go, for calc_test.go
	failureName  = 35.0
	testedName   = 35.0 // the definition of a name in a failing test
	commandPath  = 35.0
	failurePath  = 30.0
	importedFile = 30.0 // by a failing test
	usingFile    = 25.0 // it uses a rare name of the task's
	// Nothing below this is shown.
	leastWeight = 20.0
)

const (
	smallAllowlist = 8 // files that are spelled out
	narrowGlob     = 3 // files that folders and globs cover
	maxOpened      = 60
	maxFileBytes   = 4 << 20
)

// Survey is the places that some clues point to, the likeliest first.
type Survey struct {
	repo   Repository
	clues  Clues
	byStem func() map[string][]string // the files, by their names up to the last dot
	odd    []string                   // see oddNames
	files  []*file                    // in the order in which they were first pointed to
	opened map[string]*file           // nil for one that cannot be shown
	places []place
}

// file is one that something points to.
type file struct {
	name     string
	content  []byte
	lines    []string
	sections []section
	writable bool
	test     bool

	weight float64         // of the pointers to the file as a whole
	named  bool            // by the job itself, or changed
	marks  map[int]float64 // the weight of the pointers to each line, counted from 0
}

// New follows the clues.
func New(repo Repository, clues Clues) *Survey {
	s := &Survey{repo: repo, clues: clues, odd: oddNames(repo.Files), opened: map[string]*file{}}
	s.byStem = sync.OnceValue(func() map[string][]string { return groupByStem(repo.Files) })
	s.followChanges()
	s.followAllowlist()
	s.followPaths()
	s.findFailingTests()
	s.followTests()
	s.followNames()
	s.places = s.rank()
	if !slices.ContainsFunc(s.places, func(p place) bool { return p.file.writable && !p.file.test }) {
		s.fallBackOnAllowlist()
		s.places = s.rank()
	}
	return s
}

// open returns nil for a file that cannot be shown.
func (s *Survey) open(name string) *file {
	if f, tried := s.opened[name]; tried || len(s.opened) >= maxOpened {
		return f
	}
	s.opened[name] = nil
	content, err := s.repo.readUnasked(name)
	if err != nil || tools.IsBinary(content) || len(content) > maxFileBytes {
		return nil
	}
	f := &file{name: name, content: content, writable: s.repo.mayWrite(name), test: testfile.ByPath(name), marks: map[int]float64{}}
	f.lines = slices.Collect(strings.Lines(strings.TrimPrefix(string(content), text.BOM)))
	f.sections = outline(name, f.lines)
	s.opened[name] = f
	s.files = append(s.files, f)
	return f
}

// pointAt notes a pointer to a whole file.
func (s *Survey) pointAt(name string, weight float64) {
	if f := s.open(name); f != nil {
		f.weight = max(f.weight, weight)
	}
}

// name notes a file that the job names itself, which is no guess.
func (s *Survey) name(name string, weight float64) {
	if f := s.open(name); f != nil {
		f.weight = max(f.weight, weight)
		f.named = true
	}
}

// mark notes a pointer to a line, counted from 0.
func (s *Survey) mark(name string, line int, weight float64) {
	if f := s.open(name); f != nil && line >= 0 && line < len(f.lines) {
		f.marks[line] = max(f.marks[line], weight)
	}
}

func groupByStem(files []string) map[string][]string {
	groups := map[string][]string{}
	for _, name := range files {
		key := stem(name)
		groups[key] = append(groups[key], name)
	}
	return groups
}

func stem(name string) string {
	base := path.Base(name)
	return strings.TrimSuffix(base, path.Ext(base))
}
