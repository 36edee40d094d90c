package git_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"pgregory.net/rapid"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
)

// The names sort differently as files and as folders, and clash with each other.
var pathGen = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "a0", "é x"}), 1, 3),
	func(names []string) string { return strings.Join(names, "/") })

func TestRewriteAndDiffAgreeWithGit(t *testing.T) {
	repo := testenv.NewRepo(t, nil)
	objects := git.OpenObjects(repo.Dir + "/.git")
	blob, err := objects.WriteBlob([]byte("content"))
	if err != nil {
		t.Fatal(err)
	}
	index := git.Repo{Dir: repo.Dir}
	treeByGit := func(t *rapid.T) string {
		var files []git.Change
		for _, path := range rapid.SliceOfN(pathGen, 0, 6).Draw(t, "paths") {
			mode := rapid.SampledFrom([]filemode.FileMode{filemode.Regular, filemode.Executable, filemode.Symlink}).Draw(t, "mode")
			files = append(files, git.Change{Path: path, New: git.Entry{Mode: mode, Hash: blob}})
		}
		if err := index.Script(t.Context(), git.IndexInfo(files), "update-index", "rm -f .git/index; git update-index -z --index-info"); err != nil {
			t.Fatal(err)
		}
		return repo.Git("write-tree")
	}
	rapid.Check(t, func(t *rapid.T) {
		from, to := treeByGit(t), treeByGit(t)
		changes, err := objects.Diff(from, to)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := objects.Rewrite(from, changes); got != to || err != nil {
			t.Fatalf("Rewrite gave %s, %v; git made %s", got, err, to)
		}
	})
}

func TestRewriteRefusesAnotherTreesChange(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{"dir/file": "theirs", "other": "other"})
	objects, tree := git.OpenObjects(repo.Dir+"/.git"), repo.Git("rev-parse", "HEAD^{tree}")
	ours, err := objects.Lookup(tree, "other")
	if err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]git.Change{
		"an edit of an edited file":     {Path: "dir/file", Old: ours, New: git.Entry{Mode: filemode.Executable, Hash: ours.Hash}},
		"a deletion of an edited file":  {Path: "dir/file", Old: ours},
		"an edit of a deleted file":     {Path: "gone", Old: ours, New: ours},
		"a new file over a file":        {Path: "dir/file", New: ours},
		"a new file over a folder":      {Path: "dir", New: ours},
		"a new file below another file": {Path: "other/file", New: ours},
	} {
		if _, err := objects.Rewrite(tree, []git.Change{change}); !errors.Is(err, git.ErrNotItsBase) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestObjectsPackedAfterOpeningAreFound(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{"a": "a"})
	repo.Git("gc", "-q")
	objects := git.OpenObjects(repo.Dir + "/.git")
	first := repo.Git("rev-parse", "HEAD")
	if _, err := objects.Commit(first); err != nil {
		t.Fatal(err)
	}
	second := repo.Commit(map[string]string{"b": "b"})
	repo.Git("gc", "-q")
	if commit, err := objects.Commit(second); err != nil || commit.Parent != first {
		t.Fatalf("got %+v, %v", commit, err)
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"fatal: 'https://bot:p@ss@example.com/a@b' failed": "fatal: 'https://example.com/a@b' failed",
		"HTTPS://token@example.com/a":                      "HTTPS://example.com/a",
		"ssh://git:password@example.com:22/a":              "ssh://git@example.com:22/a",
		"ssh://git@example.com:22/a git@example.com:a":     "ssh://git@example.com:22/a git@example.com:a",
	} {
		if got := git.Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestAHooksEnvironmentDoesNotRedirectGit(t *testing.T) {
	repo, other := testenv.NewRepo(t, map[string]string{"a": "a"}), testenv.NewRepo(t, nil)
	t.Setenv("GIT_DIR", other.Dir+"/.git")
	t.Setenv("GIT_INDEX_FILE", other.Dir+"/.git/index")
	if got, err := (git.Repo{Dir: repo.Dir}).Run(t.Context(), "ls-files"); got != "a" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
}
