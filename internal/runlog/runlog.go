// Package runlog owns the file by which other processes know of a job that has started
// in a state directory. Its first line says which job and when, and each other line is
// an event. The process that runs the job holds a lock on it, and others can ask that one to cancel.
package runlog

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/coderunner/code-runner/internal/versioned"
	"github.com/coderunner/code-runner/proto"
)

const (
	fileName = ".run.jsonl"
	version  = 1
)

// Header is what is known of a job when it starts.
type Header struct {
	Version int        `json:"version"`
	TaskID  string     `json:"task_id"`
	Title   string     `json:"title"`
	Role    proto.Role `json:"model_role,omitempty"`
	Source  string     `json:"source,omitempty"` // its cwd or repo
	Started time.Time  `json:"started"`
	Fleet   bool       `json:"fleet,omitempty"` // a worker took it from a queue
}

// Writer is the log of a job that this process runs.
type Writer struct {
	dir  string
	file *os.File
}

// Create replaces the log in a job's folder with one that starts with these events.
// The job counts as running until the Writer is closed or the process ends.
func Create(dir string, header Header, events []proto.Event) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return nil, err
	}
	forgetCancel(dir)
	w := &Writer{dir: dir, file: file}
	header.Version = version
	lockErr := syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	writeErr := json.NewEncoder(file).Encode(header)
	for _, e := range events {
		w.Add(e)
	}
	err = errors.Join(lockErr, writeErr)
	if err == nil { // it gets its name last, so that no reader finds it empty or unlocked
		err = os.Rename(file.Name(), filepath.Join(dir, fileName))
	}
	if err != nil {
		w.Close()
		_ = os.Remove(file.Name())
		return nil, err
	}
	return w, nil
}

// Add appends an event. A failure is passed over, since progress is not worth a job.
func (w *Writer) Add(e proto.Event) { _ = json.NewEncoder(w.file).Encode(e) }

// Close says that the job no longer runs.
func (w *Writer) Close() {
	_ = syscall.Flock(int(w.file.Fd()), syscall.LOCK_UN) // a child that is just being started shares the lock
	_ = w.file.Close()
}

// Log is a job's log at one moment.
type Log struct {
	Header
	Running bool // if not, no event is still to come
	Events  []proto.Event
}

// Read returns the log in a job's folder. The first releases wrote none.
func Read(dir string) (Log, error) { return read(dir, true) }

// Peek is [Read] without the events.
func Peek(dir string) (Log, error) { return read(dir, false) }

func read(dir string, withEvents bool) (Log, error) {
	file, err := os.Open(filepath.Join(dir, fileName))
	if err != nil {
		return Log{}, err
	}
	defer file.Close()
	lockErr := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	log := Log{Running: errors.Is(lockErr, syscall.EWOULDBLOCK)}
	lines := bufio.NewReader(file)
	first, _ := lines.ReadBytes('\n')
	if err := versioned.Decode(first, version, &log.Header); err != nil {
		return Log{}, fmt.Errorf("read %s: %w", file.Name(), err)
	}
	if withEvents {
		log.Events = Events(lines)
	}
	return log, nil
}

// Events reads one event from each line, and passes over a line that is none or is unfinished.
func Events(r io.Reader) []proto.Event {
	var events []proto.Event
	lines := bufio.NewReader(r)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return events
		}
		var e proto.Event
		if json.Unmarshal(line, &e) == nil {
			events = append(events, e)
		}
	}
}
