package verify

import (
	"fmt"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/tamper"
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
	return tamper.Warnings(files), nil
}

// texts returns what a changed file holds on the base, and with the change.
func (v *Verifier) texts(changed git.Change) (before, after string, err error) {
	before, err = v.text(changed.Old)
	if err != nil {
		return "", "", fmt.Errorf("read the base's %s: %w", changed.Path, err)
	}
	after, err = v.text(changed.New)
	if err != nil {
		return "", "", fmt.Errorf("read the change's %s: %w", changed.Path, err)
	}
	return before, after, nil
}

// text returns what a regular file holds, and "" for anything else.
func (v *Verifier) text(e git.Entry) (string, error) {
	if !e.IsRegular() {
		return "", nil
	}
	content, err := v.mirror.Objects.Blob(e.Hash)
	return string(content), err
}
