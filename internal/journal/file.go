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

	"github.com/coderunner/code-runner/internal/statedir"
)

const fileSuffix = ".json"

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

// Path is where the journal is kept.
func (f *File) Path() string { return f.path }

func (f *File) lockPath() string { return f.path + ".lock" }

// Save implements [Journal]. Once it returns, the entry outlasts a power cut.
func (f *File) Save(_ context.Context, e Entry) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return statedir.WriteDurably(f.path, data)
}

// Load returns the entry that was saved last, or nil if there is none.
func (f *File) Load() (*Entry, error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entry Entry
	if err == nil {
		err = json.Unmarshal(data, &entry)
	}
	if err == nil && (entry.Version != Version || entry.Result == nil) {
		err = fmt.Errorf("it has format %d, and this release reads format %d", entry.Version, Version)
	}
	if err != nil {
		return nil, fmt.Errorf("read the journal %s: %w", f.path, err)
	}
	return &entry, nil
}

// Remove deletes the journal of a job that has ended.
func (f *File) Remove() { _ = os.Remove(f.path) }

// Close lets another process take the journal.
func (f *File) Close() {
	_ = os.Remove(f.lockPath())
	f.unlock()
}
