package artifact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/statedir"
)

// Folder holds one job's artifacts. Until it is opened, it keeps events in memory
// and drops all else.
type Folder struct {
	taskID string
	dir    string
	files  map[Artifact]*os.File
	events bytes.Buffer
}

// NewFolder returns a Folder that is not open yet.
func NewFolder(taskID string) *Folder {
	return &Folder{taskID: taskID, files: map[Artifact]*os.File{}}
}

// Open starts writing to dir, and removes what an earlier job of this task left
// there. With resume, the logs and patch of an earlier delivery stay.
func (f *Folder) Open(dir string, resume bool) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	f.dir = dir
	for name, path := range f.List() {
		if old := Named(name); !resume || old == Result || old == Correction {
			_ = os.Remove(path)
		}
	}
	if _, err := f.Appender(Events).Write(f.events.Bytes()); err != nil {
		f.dir = ""
		return err
	}
	return nil
}

// Dir is where the artifacts are, or "" if the folder is not open.
func (f *Folder) Dir() string { return f.dir }

// Path is where an artifact is, once written.
func (f *Folder) Path(a Artifact) string { return filepath.Join(f.dir, a.FileName(f.taskID)) }

// List maps the name of each artifact that has been written to its path.
func (f *Folder) List() map[string]string {
	found := map[string]string{}
	entries, _ := os.ReadDir(f.dir)
	for _, entry := range entries {
		if a := Named(entry.Name()); a != (Artifact{}) && a.FileName(f.taskID) == entry.Name() {
			found[entry.Name()] = f.Path(a)
		}
	}
	return found
}

// Write replaces an artifact all at once.
func (f *Folder) Write(a Artifact, data []byte) error {
	f.remake()
	if err := statedir.WriteFile(f.Path(a), data); err != nil {
		return fmt.Errorf("write an artifact: %w", err)
	}
	return os.Chmod(f.Path(a), a.mode())
}

// remake makes the folder again if it has been deleted, for its owner alone, since the state
// directory may have gone with it. The write that follows reports any failure.
func (f *Folder) remake() { _ = os.MkdirAll(f.dir, 0o700) }

// WriteJSON is Write for a value, indented for people to read.
func (f *Folder) WriteJSON(a Artifact, value any) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encode %s: %w", a.Suffix, err)
	}
	return f.Write(a, data.Bytes())
}

// Copy puts a copy of an artifact in another folder.
func (f *Folder) Copy(a Artifact, dir string) error {
	data, err := os.ReadFile(f.Path(a))
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return fmt.Errorf("copy an artifact: %w", err)
	}
	other := Folder{taskID: f.taskID, dir: dir}
	return other.Write(a, data)
}

// Appender returns a writer that adds to an artifact, and makes it on first use.
func (f *Folder) Appender(a Artifact) io.Writer { return appender{folder: f, artifact: a} }

type appender struct {
	folder   *Folder
	artifact Artifact
}

func (w appender) Write(p []byte) (int, error) {
	f, a := w.folder, w.artifact
	switch {
	case f.dir == "" && a == Events:
		return f.events.Write(p)
	case f.dir == "":
		return len(p), nil
	case f.files[a] == nil:
		f.remake()
		file, err := os.OpenFile(f.Path(a), os.O_WRONLY|os.O_CREATE|os.O_APPEND, a.mode())
		if err != nil {
			return 0, err
		}
		f.files[a] = file
	}
	return f.files[a].Write(p)
}

// Close closes the files that were appended to.
func (f *Folder) Close() {
	for _, file := range f.files {
		_ = file.Close()
	}
}

func (a Artifact) mode() os.FileMode {
	if a.Secret {
		return 0o600
	}
	return 0o644
}
