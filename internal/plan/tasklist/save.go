package tasklist

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/plan/execute"
	"github.com/coderunner/code-runner/internal/statedir"
)

// begun matches a box that is ticked, or marked in any other way, in a list or a heading.
var begun = lazyregexp.New(`(?m)^[\pZ\t>]*(?:[-*+]|\d+[.)]|#+.*?)[\pZ\t]*\[[ \t]*[^\s\]\d][ \t]*\](?:[^(]|$)`)

// MayReplace returns the present content of a tasks.md, if it has any, or an error if that has progress.
func MayReplace(file string, o execute.Options) (old []byte, err error) {
	const fix = "move it away to start afresh, or add the new tasks to it by hand"
	old, err = document.ReadFile(file, plan.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read, so it may have progress: %w; %s", file, err, fix)
	}
	content, err := document.Text(old)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read, so it may have progress: %w; %s", file, err, fix)
	}
	if begun.MatchString(content) {
		return nil, fmt.Errorf("%s has progress, as some box is ticked or begun; %s", file, fix)
	}
	rehearsal, err := execute.Rehearse(&plan.Plan{Path: file}, o)
	if err == nil && rehearsal.HasProgress() {
		err = fmt.Errorf("%s has progress, as a run has begun its tasks; %s", file, fix)
	}
	return old, err
}

// Save writes a tasks.md, unless the one that is there has made progress meanwhile. What cannot
// go there, or was there, is kept in the state directory, at the path that it returns.
func Save(file string, text []byte, o execute.Options) (kept string, err error) {
	old, err := MayReplace(file, o)
	if err != nil {
		kept, keepErr := keep(o.Config.StateDir, file, text)
		if keepErr == nil {
			err = fmt.Errorf("%w. The new list is kept as %s", err, kept)
		}
		return "", err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(file); err == nil {
		mode = info.Mode().Perm()
	}
	if len(old) > 0 {
		kept, err = keep(o.Config.StateDir, file, old)
	}
	if err == nil {
		err = statedir.WriteDurably(file, text)
	}
	if err == nil {
		err = os.Chmod(file, mode)
	}
	return kept, err
}

func keep(stateDir, file string, content []byte) (string, error) {
	folder := filepath.Join(stateDir, "plans", "kept")
	kept := filepath.Join(folder, fmt.Sprintf("%s-%s-%.8s.md", filepath.Base(filepath.Dir(file)), time.Now().Format(time.DateOnly), statedir.Key(string(content))))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	return kept, statedir.WriteDurably(kept, content)
}
