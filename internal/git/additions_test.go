package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
)

func TestSmallPackGivesGitAllThatCommitsAdd(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{"a/b/c": "old", "a/same": "same", "file": "f", "folder/x": "x"})
	has := repo.Git("rev-parse", "HEAD")
	receiver := repo.Clone("--no-local")
	repo.Git("rm", "-r", "file", "folder")
	repo.Commit(map[string]string{"a/b/c": strings.Repeat("over one stored block\n", 7000), "file/now": "", "folder": "15 bytes exactl"})
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",module")
	tip := repo.Commit(map[string]string{"copy": "same", "a/new": "16 bytes exactly"})
	root := repo.Git("commit-tree", "-m", "a turn", git.EmptyTree)
	objects := git.OpenObjects(repo.Dir + "/.git")
	if _, err := objects.Rewrite(git.EmptyTree, nil); err != nil {
		t.Fatal(err)
	}

	pack, ok := objects.SmallPack(has, tip, root)
	if !ok {
		t.Fatal("two small commits were left to git")
	}
	if _, err := (git.Repo{Dir: receiver.Dir}).Feed(t.Context(), pack, "unpack-objects", "--strict"); err != nil {
		t.Fatal(err)
	}
	receiver.Git("fsck", "--connectivity-only", tip, root)
	receiver.Git("rev-list", "--objects", tip, root)

	merge := repo.Git("commit-tree", "-m", "merge", "-p", has, "-p", tip, tip+"^{tree}")
	large := repo.Commit(map[string]string{"large": strings.Repeat("x", 2<<20)})
	for name, commit := range map[string]string{"a merge": merge, "a large file": large, "a missing commit": strings.Repeat("2", 40)} {
		if _, ok := objects.SmallPack(has, commit); ok {
			t.Errorf("%s was packed", name)
		}
	}
}

func TestWritingAnObjectAgainMendsIt(t *testing.T) {
	repo := testenv.NewRepo(t, nil)
	objects := git.OpenObjects(repo.Dir + "/.git")
	for range 2 {
		hash, err := objects.WriteBlob([]byte("content"))
		if err != nil {
			t.Fatal(err)
		}
		name := hash.String()
		if got := repo.Git("cat-file", "blob", name); got != "content" {
			t.Fatalf("git reads %q", got)
		}
		file := filepath.Join(repo.Dir, ".git/objects", name[:2], name[2:])
		if os.Chmod(file, 0o644) != nil || os.Truncate(file, 5) != nil {
			t.Fatal("cannot damage the object")
		}
	}
}
