// Package golden gives tests the files in testdata that a release has stored.
package golden

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/coderunner/code-runner/internal/hostpath"
)

// Path returns the absolute path of a name such as v1/job.json.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for dir != "/" && !hostpath.Exists(filepath.Join(dir, "go.mod")) {
		dir = filepath.Dir(dir)
	}
	return filepath.Join(dir, "testdata", name)
}

// Read returns a file's content.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// WantWhole fails unless loaded still encodes all that stored holds. It may have gained fields.
func WantWhole(t testing.TB, stored []byte, loaded any) {
	t.Helper()
	var want, got any
	encoded, err := json.Marshal(loaded)
	if err != nil || json.Unmarshal(stored, &want) != nil || json.Unmarshal(encoded, &got) != nil {
		t.Fatalf("not JSON: %v", err)
	}
	added := cmp.FilterPath(func(path cmp.Path) bool {
		_, isKey := path.Last().(cmp.MapIndex)
		old, _ := path.Last().Values()
		return isKey && !old.IsValid()
	}, cmp.Ignore())
	if diff := cmp.Diff(want, got, added); diff != "" {
		t.Errorf("a %T has lost something:\n%s", loaded, diff)
	}
}
