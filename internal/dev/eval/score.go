package main

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/coderunner/code-runner/internal/dev/rivals"
	"github.com/coderunner/code-runner/internal/testfile"
)

// The outcomes of an attempt.
const (
	solved      = "solved"
	visibleOnly = "visible-only" // it passes the check that the agent saw, but not the blind test
	failed      = "failed"
)

// score is the verdict on the files that an agent left.
type score struct {
	Outcome string   `json:"outcome"`
	Changed []string `json:"changed"`
	Outside []string `json:"outside_allowlist"`
}

// judge runs the visible check and then the blind test, each on a fresh copy. It
// keeps the changed files and the failing output in the folder records.
func judge(ctx context.Context, host *rivals.Host, t task, left rivals.Files, records string) (score, error) {
	s := score{Outcome: failed, Changed: left.ChangedFrom(t.project)}
	s.Outside = slices.DeleteFunc(slices.Clone(s.Changed), t.Allows)
	if len(s.Changed) == 0 {
		return s, nil
	}
	changed := maps.Clone(left)
	maps.DeleteFunc(changed, func(name, _ string) bool { return !slices.Contains(s.Changed, name) })
	if err := changed.Write(filepath.Join(records, "changed")); err != nil {
		return s, err
	}

	visible := withOriginalTests(left, t.project)
	blind := maps.Clone(visible)
	maps.Copy(blind, t.blind)
	for _, step := range []struct {
		files          rivals.Files
		command, earns string
	}{{visible, t.Check, visibleOnly}, {blind, t.language.blindTest, solved}} {
		out, err := host.Check(ctx, step.files, step.command)
		if err != nil {
			return s, err
		}
		if out.ExitCode != 0 {
			return s, os.WriteFile(filepath.Join(records, "failure.txt"), []byte(out.Combined), 0o644)
		}
		s.Outcome = step.earns
	}
	return s, nil
}

// withOriginalTests undoes whatever was done to tests, so that an agent neither gains
// by weakening one nor loses by leaving a broken one of its own.
func withOriginalTests(left, project rivals.Files) rivals.Files {
	files := maps.Clone(left)
	maps.DeleteFunc(files, func(name, _ string) bool { return testfile.ByPath(name) })
	for name, text := range project {
		if testfile.ByPath(name) {
			files[name] = text
		}
	}
	return files
}
