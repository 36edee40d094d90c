package verify

import (
	"fmt"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/tamper"
	"github.com/coderunner/code-runner/internal/testfile"
)

// tampering returns a warning for each source file in which a change could be cheating its tests.
func (v *Verifier) tampering(c change.Change) ([]string, error) {
	var files []tamper.File
	for _, changed := range c.Files() {
		if !tamper.Reads(changed.Path) {
			continue
		}
		before, after, err := v.texts(changed)
		if err != nil {
			return nil, err
		}
		files = append(files, tamper.File{Path: changed.Path, Old: before, New: after})
	}
	return append(tamper.Warnings(files), v.unguardedTests(c, files)...), nil
}

// unguardedTests warns, in a job that guards its tests by their paths, of edits to them that lie in other files.
func (v *Verifier) unguardedTests(c change.Change, files []tamper.File) (warnings []string) {
	if v.contract.NeverWrite == nil {
		return nil
	}
	for _, path := range c.Paths() {
		if testfile.MayDirectTests(path) {
			warnings = append(warnings, fmt.Sprintf("the change edits %s, which can say how the tests run; see that they run as before", path))
		}
	}
	for _, file := range files {
		if test := testfile.Edited(file.Old, file.New); test != "" {
			warnings = append(warnings, fmt.Sprintf("the change edits an old test in %s (%.120s); see that it asks no less", file.Path, test))
		}
	}
	return warnings
}

// texts returns what a changed file holds on the base, and with the change.
func (v *Verifier) texts(changed git.Change) (before, after string, err error) {
	before, err = v.mirror.Objects.Text(changed.Old)
	if err != nil {
		return "", "", fmt.Errorf("read the base's %s: %w", changed.Path, err)
	}
	after, err = v.mirror.Objects.Text(changed.New)
	if err != nil {
		return "", "", fmt.Errorf("read the change's %s: %w", changed.Path, err)
	}
	return before, after, nil
}
