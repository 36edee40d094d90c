package runner_test

import (
	"encoding/base64"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/model/scripted"
)

// compiledStandardLibrary returns a Go build cache with the standard packages that the
// sample projects import, and nothing else. They come from the host's cache, since a
// sandbox takes many seconds to compile them. An entry that is missed only costs that time.
func compiledStandardLibrary(t *testing.T) string {
	t.Helper()
	testenv.NeedTool(t, "go")
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{if .Export}}{{.BuildID}} {{.Export}}{{end}}",
		"testing/internal/testdeps", "os/exec", "crypto/md5", "crypto/rand", "crypto/sha1", "database/sql/driver", "encoding/json", "net")
	list.Dir, list.Env = t.TempDir(), testenv.Env(t)
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	cache := testenv.At(t, t.TempDir())
	for line := range strings.Lines(string(out)) {
		buildID, archive, _ := strings.Cut(strings.TrimSpace(line), " ")
		hostCache := testenv.At(t, filepath.Dir(filepath.Dir(archive)))
		for _, path := range append(indexEntries(hostCache.Dir, buildID), archive) {
			name := strings.TrimPrefix(path, hostCache.Dir)
			cache.Write(name, hostCache.Read(name))
		}
	}
	return cache.Dir
}

// indexEntries finds the file by which Go looks up a compiled package.
// Its name starts with the same hash as the build ID.
func indexEntries(cache, buildID string) []string {
	action, _, _ := strings.Cut(buildID, "/")
	hash, err := base64.RawURLEncoding.DecodeString(action)
	if err != nil || len(hash) == 0 {
		return nil
	}
	prefix := hex.EncodeToString(hash)
	entries, _ := filepath.Glob(filepath.Join(cache, prefix[:2], prefix+"*-a"))
	return entries
}

// fillGoCache copies a Go build cache into the repository's own, which it runs a job to make.
func (f *fixture) fillGoCache(from string) {
	f.t.Helper()
	contract := fields{"allowlist": "first", "definition_of_done": "test -e first", "blind_tests": nil, "apply_to_source": false}
	f.run(f.job(contract, scripted.Do(scripted.Write("first", ""))), "")
	caches, _ := filepath.Glob(filepath.Join(f.config.StateDir, "sources", "*", "caches", "*", "go-build"))
	if len(caches) != 1 {
		f.t.Fatalf("want one build cache in the state directory, and found %q", caches)
	}
	copyFolder(f.t, from, caches[0])
}

func copyFolder(t *testing.T, from, to string) {
	t.Helper()
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
}
