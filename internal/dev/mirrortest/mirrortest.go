// Package mirrortest gives tests a mirror. It is apart from testenv, which the
// mirror's own tests import.
package mirrortest

import (
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/mirror"
)

// Of returns a new mirror of the repository in dir.
func Of(t *testing.T, dir string) *mirror.Mirror {
	t.Helper()
	source, err := mirror.Locate(t.Context(), dir, "")
	if err != nil {
		t.Fatal(err)
	}
	m, err := mirror.Open(t.Context(), filepath.Join(t.TempDir(), "mirror.git"), source)
	if err != nil {
		t.Fatal(err)
	}
	return m
}
