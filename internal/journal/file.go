package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/coderunner/code-runner/internal/hostpath"
	"github.com/coderunner/code-runner/internal/statedir"
)

const fileSuffix = ".json"

// ErrDamaged means that a journal's file was cut short or overwritten.
var ErrDamaged = errors.New("it is damaged")

// File is the journal of a job that runs without a fleet: a file that lasts until
// the job ends, beside a lock that lasts as long as its process.
type File struct {
	path   string
	unlock func()
}

// Open waits until no other process runs the job, and takes its journal in dir.
func Open(ctx context.Context, dir, jobID string) (*File, error) {
	if file, free := TryOpen(dir, jobID); free { // even if ctx has ended, since a cancelled job has a result too
		return file, nil
	}
	file := &File{path: filepath.Join(dir, jobID+fileSuffix)}
	unlock, err := statedir.Lock(ctx, file.lockPath())
	if err != nil {
		return nil, fmt.Errorf("open the journal of job %s: %w", jobID, err)
	}
	file.unlock = unlock
	return file, nil
}

// TryOpen is Open without the wait. It reports false if the job's process is alive.
func TryOpen(dir, jobID string) (*File, bool) {
	if statedir.MakeDurably(dir) != nil {
		return nil, false
	}
	file := &File{path: filepath.Join(dir, jobID+fileSuffix)}
	unlock, free := statedir.TryLock(file.lockPath())
	file.unlock = unlock
	return file, free
}

// Jobs lists the ids of the jobs that have a journal in dir.
func Jobs(dir string) []string {
	var ids []string
	entries, _ := os.ReadDir(dir) // no folder, no jobs
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), fileSuffix); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// Peek returns a job's last entry without taking its journal, or nil if none can be read.
func Peek(dir, jobID string) *Entry {
	file := File{path: filepath.Join(dir, jobID+fileSuffix)}
	entry, _ := file.Load()
	return entry
}

// Path is where the journal is kept.
func (f *File) Path() string { return f.path }

func (f *File) lockPath() string { return f.path + ".lock" }

// sparePath holds a copy of the entry. It is not synced, so after a power cut it may be
// an earlier one. That is safe, as the branch has the last word on any entry's commit.
func (f *File) sparePath() string { return f.path + ".spare" }

// Save implements [Journal]. Once it returns, the entry outlasts a power cut.
func (f *File) Save(_ context.Context, e Entry) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := f.retake(); err != nil {
		return err
	}
	_ = os.Remove(f.sparePath()) // ext4 would flush a file that replaces another
	if err := statedir.WriteDurably(f.path, data); err != nil {
		return err
	}
	_ = os.WriteFile(f.sparePath(), data, 0o600)
	return nil
}

// retake makes the folder and takes the lock again, if they have been deleted. Without a
// journal the job could not settle its commit, and without the lock it would pass for dead.
func (f *File) retake() error {
	if hostpath.Exists(f.lockPath()) {
		return nil
	}
	if err := statedir.MakeDurably(filepath.Dir(f.path)); err != nil {
		return err
	}
	unlock, free := statedir.TryLock(f.lockPath())
	if !free {
		return fmt.Errorf("%s was deleted, and cannot be taken again", f.lockPath())
	}
	f.unlock()
	f.unlock = unlock
	return nil
}

// Load returns the entry that was saved last, or nil if there is none. It returns
// [ErrDamaged] if neither the file nor its spare copy holds an entry.
func (f *File) Load() (*Entry, error) {
	entry, err := read(f.path)
	if errors.Is(err, ErrDamaged) {
		if spare, _ := read(f.sparePath()); spare != nil {
			return spare, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal %s: %w", f.path, err)
	}
	return entry, nil
}

func read(path string) (*Entry, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var entry Entry
	err = json.Unmarshal(data, &entry)
	switch {
	case entry.Version > Version: // whose fields may have other types
		return nil, fmt.Errorf("it has format %d, and this release reads format %d", entry.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	case entry.Version != Version || entry.Result == nil:
		return nil, fmt.Errorf("%w: it holds no entry", ErrDamaged)
	}
	return &entry, nil
}

// SetAside renames a damaged journal, so that it is no job's any more, and returns its new path.
func (f *File) SetAside() (string, error) {
	aside := f.path + ".damaged"
	_ = os.Remove(f.sparePath())
	return aside, os.Rename(f.path, aside)
}

// Remove deletes the journal of a job that has ended.
func (f *File) Remove() {
	_ = os.Remove(f.sparePath())
	_ = os.Remove(f.path)
}

// Close lets another process take the journal.
func (f *File) Close() {
	_ = os.Remove(f.lockPath())
	f.unlock()
}
