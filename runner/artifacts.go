package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/coderunner/code-runner/internal/statedir"
	"github.com/coderunner/code-runner/proto"
)

// artifactSuffix matches what follows "<task_id>." in an artifact's name.
var artifactSuffix = regexp.MustCompile(`^(result\.json|course_correction\.json|patch|(events|transcript)\.jsonl|blind-\d+\.log)$`)

// artifacts are the files that a job leaves. Until open, nothing is written.
type artifacts struct {
	dir, prefix string
	resumed     bool // an earlier delivery's files are added to, not removed
	appenders   map[string]*os.File
	early       []byte // the events before open
}

// openArtifacts settles where the artifacts go, once.
func (j *job) openArtifacts() error {
	if j.artifacts.dir != "" {
		return nil
	}
	fallback := j.resultsDir(j.spec.JobID)
	dir := fallback
	if j.report != nil {
		dir = j.outputDir()
	} else if !j.worker || insideAny(j.entry.OutputDir, j.config.OutputRoots) {
		dir = cmp.Or(j.entry.OutputDir, fallback)
	}
	if j.checkOnly {
		return nil
	}
	name := cmp.Or(j.result.TaskID, j.result.JobID)
	err := j.artifacts.open(dir, name)
	if err != nil && dir != fallback {
		if j.report != nil {
			j.invalid("output_dir", "name a folder that this user can write, or leave it out", "%v", err)
		}
		err = j.artifacts.open(fallback, name)
	}
	if j.artifacts.dir != fallback {
		j.entry.OutputDir = j.artifacts.dir
	}
	return err
}

func (a *artifacts) open(dir, name string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	a.dir, a.prefix, a.appenders = dir, name+".", map[string]*os.File{}
	for _, path := range a.list() {
		if !a.resumed || strings.HasSuffix(path, ".json") {
			_ = os.Remove(path) // an earlier job's correction must not pass for this one's
		}
	}
	if _, err := a.file("events.jsonl"); err != nil {
		a.dir = ""
		return err
	}
	a.event(a.early)
	return nil
}

// list maps each artifact's name to its path.
func (a *artifacts) list() map[string]string {
	found := map[string]string{}
	entries, _ := os.ReadDir(a.dir)
	for _, entry := range entries {
		if suffix, ours := strings.CutPrefix(entry.Name(), a.prefix); ours && artifactSuffix.MatchString(suffix) {
			found[entry.Name()] = filepath.Join(a.dir, entry.Name())
		}
	}
	return found
}

func (a *artifacts) path(suffix string) string { return filepath.Join(a.dir, a.prefix+suffix) }

func (a *artifacts) file(suffix string) (f *os.File, err error) {
	if f = a.appenders[suffix]; f != nil {
		return f, nil
	}
	mode := os.FileMode(0o644)
	if strings.HasPrefix(suffix, "blind-") {
		mode = 0o600
	}
	if f, err = os.OpenFile(a.path(suffix), os.O_WRONLY|os.O_CREATE|os.O_APPEND, mode); err == nil {
		a.appenders[suffix] = f
	}
	return f, err
}

// appender returns a writer that adds to an artifact, and makes it on first use.
func (a *artifacts) appender(suffix string) io.Writer { return appender{a, suffix} }

type appender struct {
	to     *artifacts
	suffix string
}

func (w appender) Write(p []byte) (int, error) {
	if w.to.dir == "" {
		return len(p), nil
	}
	f, err := w.to.file(w.suffix)
	if err != nil {
		return 0, err
	}
	return f.Write(p)
}

func (a *artifacts) event(line []byte) {
	if a.dir == "" {
		a.early = append(a.early, line...)
	}
	_, _ = a.appender("events.jsonl").Write(line) // progress is not worth a job
}

// write replaces an artifact all at once, and returns its path.
func (a *artifacts) write(suffix string, data []byte) (string, error) {
	if err := statedir.WriteFile(a.path(suffix), data); err != nil {
		return "", fmt.Errorf("write an artifact: %w", err)
	}
	return a.path(suffix), os.Chmod(a.path(suffix), 0o644)
}

func (a *artifacts) close() {
	for _, f := range a.appenders {
		_ = f.Close()
	}
}

// publish writes the correction and then the result, whose presence means that
// the job has ended. The job's outcome stands even if the disk is full.
func (j *job) publish() {
	if err := j.writeResult(); err != nil {
		j.warn(fmt.Sprintf("the result could not be saved: %v", err))
	}
}

func (j *job) writeResult() error {
	if err := j.openArtifacts(); err != nil {
		return err
	}
	a, r := &j.artifacts, j.result
	if r.CourseCorrection != nil {
		if _, err := a.write("course_correction.json", indented(r.CourseCorrection)); err != nil {
			return err
		}
	}
	r.Artifacts = a.list()
	r.Artifacts[a.prefix+"result.json"] = a.path("result.json")
	if _, err := a.write("result.json", indented(r)); err != nil || j.entry.OutputDir == "" {
		return err
	}
	// Finished looks in the state directory.
	copied := artifacts{dir: j.resultsDir(r.JobID), prefix: a.prefix}
	if err := os.MkdirAll(copied.dir, 0o755); err != nil {
		return err
	}
	_, err := copied.write("result.json", indented(r))
	return err
}

func indented[T proto.Result | proto.CourseCorrection](value *T) []byte {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // their raw fields were read as JSON
	return []byte(text.String())
}
