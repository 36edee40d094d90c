package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
)

func objectsOf(r *testenv.Repo) *git.Objects { return git.OpenObjects(filepath.Join(r.Dir, ".git")) }

func TestAParcelGivesAnotherRepositoryTheVeryCommit(t *testing.T) {
	t.Parallel()
	from := testenv.NewRepo(t, map[string]string{"gone/a": "a\n", "becomes-folder": "b\n", "edited": "c\n", "kept/d": "d\n"})
	to := from.Clone("--no-local")
	from.Git("rm", "-rq", "gone", "becomes-folder")
	if err := os.Symlink("edited", filepath.Join(from.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	from.Git("add", "link")
	from.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",submodule")
	from.Git("update-index", "--add", "--cacheinfo", "100644,"+from.Git("rev-parse", "HEAD:edited")+",not-utf8-\xff")
	commit := from.Commit(map[string]string{"becomes-folder/run": "#!/bin/sh\n", "edited": "\x00\xff", "kept/empty": ""})

	parcel, err := objectsOf(from).Pack(commit)
	if err != nil {
		t.Fatal(err)
	}
	other := strings.Repeat("2", 40)
	if err := objectsOf(to).Unpack(other, parcel); err == nil {
		t.Error("the parcel passed for another commit")
	}
	if err := objectsOf(to).Unpack(commit, parcel[:len(parcel)/2]); err == nil {
		t.Error("half of the parcel was taken")
	}
	if err := objectsOf(to).Unpack(commit, parcel); err != nil {
		t.Fatal(err)
	}
	if got, want := to.Git("ls-tree", "-r", commit), from.Git("ls-tree", "-r", commit); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	to.Git("fsck", "--full", commit)
}

func TestALargeCommitHasNoParcel(t *testing.T) {
	t.Parallel()
	r := testenv.NewRepo(t, map[string]string{"a": "a\n"})
	if _, err := objectsOf(r).Pack(r.Commit(map[string]string{"a": strings.Repeat("a", 5<<20)})); err == nil {
		t.Error("it has one")
	}
}
