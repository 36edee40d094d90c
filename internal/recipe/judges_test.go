package recipe

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/proto"
)

func written(t *testing.T, patch string, paths ...string) *proto.Result {
	file := filepath.Join(t.TempDir(), "t.patch")
	if err := os.WriteFile(file, []byte(patch), 0o600); err != nil {
		t.Fatal(err)
	}
	return &proto.Result{PatchArtifact: file, ChangedPaths: paths}
}

func TestATestThatMovedIsLocked(t *testing.T) {
	moved := written(t, "diff --git a/old/test_a.py b/old/test_a.py\ndeleted file mode 100644\n", "old/test_a.py", "test_a.py")
	run := redRun{Red: new(Red), task: new(plan.Task)}
	if got := run.passed(moved).Facts[factLocked]; got != "test_a.py" {
		t.Errorf("locked %q", got)
	}
}

func TestAnEditedTestIsFoundUnderAQuotedName(t *testing.T) {
	edit := written(t, `diff --git "a/test_\303\251.py" "b/test_\303\251.py"`+"\n+def test_a():\n", "test_é.py")
	if _, tests, err := withoutTests(edit, t.TempDir()); err != nil || !slices.Equal(tests, edit.ChangedPaths) {
		t.Errorf("found %q and %v", tests, err)
	}
}

func TestTheGatesScriptIsFoundPastOptions(t *testing.T) {
	dir := filepath.Dir(written(t, "").PatchArtifact)
	for command, want := range map[string]int{
		"sh t.patch": 1, "bash -euo pipefail t.patch": 1, "python3 -W error t.patch": 1, "sh -c './t.patch'": 1,
		"node --check t.patch": 0, "bash -n t.patch": 0, "python3 -m doctest t.patch": 0,
	} {
		if got := scriptsOf(command, dir); len(got) != want {
			t.Errorf("%q runs %q", command, got)
		}
	}
}
