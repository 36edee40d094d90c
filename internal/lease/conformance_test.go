package lease_test

import (
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/conformance"
	"github.com/coderunner/code-runner/internal/lease"
)

func TestFilesAreLeases(t *testing.T) {
	dir := t.TempDir()
	conformance.Leases(t, func(_ *testing.T, group string) lease.Leases { return lease.Files(filepath.Join(dir, group)) })
}
