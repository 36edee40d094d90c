package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// newFile is a kind of file that a model is paid to draft.
type newFile struct {
	what string
	mode fs.FileMode
}

var (
	// Only its owner can read a job, since that may hold blind tests.
	newJob  = newFile{"job", 0o600}
	newPlan = newFile{"plan", 0o644}
)

// canCreate finds out before any model is paid.
func canCreate(path string, kind newFile) error {
	if err := kind.create(path, nil); err != nil {
		return err
	}
	return os.Remove(path)
}

// create never overwrites.
func (kind newFile) create(path string, content []byte) error {
	if path == "" || path == "-" {
		return fmt.Errorf("a drafted %s goes into a file: name one with -o", kind.what)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("cannot write the %s: %w; name another file with -o", kind.what, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, kind.mode)
	if err != nil {
		return fmt.Errorf("cannot write the %s: %w; name another file with -o", kind.what, err)
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
		return fmt.Errorf("cannot write the %s: %w", kind.what, err)
	}
	return nil
}
