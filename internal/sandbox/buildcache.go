package sandbox

import (
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/coderunner/code-runner/internal/statedir"
)

// buildCache is where Go's build cache lies in HOME.
const buildCache = ".cache/go-build"

// makeBuildCache makes a Go build cache whose test results are never used. Go does not know
// what a test's child processes read, so a result from one tree could vouch for another.
// The file is the one that `go clean -testcache` writes: results from before its time are void.
func makeBuildCache(dir string) error {
	expiry, endOfTime := filepath.Join(dir, "testexpire.txt"), fmt.Sprintln(int64(math.MaxInt64))
	if readText(expiry) == endOfTime {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Another job may be reading it, so it arrives whole.
	return statedir.WriteFile(expiry, []byte(endOfTime))
}
