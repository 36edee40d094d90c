package worktree_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/worktree"
)

// scramble makes files, links and folders take each other's places, under names that sort on both sides of a slash.
func scramble(random *rand.Rand, root string) {
	names := []string{"a", "a.b", "a0", "a-b", "é x"}
	for range 6 {
		at := root
		for range 1 + random.IntN(3) {
			if info, err := os.Lstat(at); err != nil || !info.IsDir() {
				_ = os.Remove(at)
				_ = os.Mkdir(at, 0o755)
			}
			at = filepath.Join(at, names[random.IntN(len(names))])
		}
		_ = os.RemoveAll(at)
		switch random.IntN(5) {
		case 0:
		case 1:
			_ = os.Symlink("a0", at)
		case 2:
			_ = os.WriteFile(at, []byte("same\n"), 0o755)
		default:
			_ = os.WriteFile(at, []byte(strconv.Itoa(random.Int())+"\n"), 0o644)
		}
	}
}

func TestMovedCheckoutIsAsGitWouldMakeIt(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{".gitattributes": "a0 text eol=crlf\n", "still": "here"})
	state := t.TempDir()
	source := must(worktree.NewStore(state, must(sandbox.New(config.Default().Sandbox, nil))).Open(t.Context(), worktree.Location{Cwd: repo.Dir}))
	defer source.Close()
	random := rand.New(rand.NewPCG(1, 2))
	var first os.FileInfo
	for range 20 {
		scramble(random, repo.Dir)
		repo.Git("add", "--all")
		repo.Git("commit", "--allow-empty", "-m", "scramble")
		commit := must(source.Tip(t.Context(), "")).Commit
		task := must(source.NewTask(t.Context(), worktree.TaskSpec{Base: commit}))
		listed := task.AllFiles()
		task.Close()

		if want := git.SplitZ([]byte(repo.Git("ls-files", "-z"))); !slices.Equal(listed, want) {
			t.Fatalf("the task lists %q, and git %q", listed, want)
		}
		files := must(filepath.Glob(filepath.Join(state, "sources/*/trees/*/files")))[0]
		pooled := source.Mirror().WorkTree(files, filepath.Join(files, "../git/.git/index"))
		for _, question := range []string{"diff-index " + commit, "ls-files --others --directory", "fsck --no-dangling --no-progress"} {
			if answer, err := pooled.Run(t.Context(), strings.Fields(question)...); err != nil || answer != "" {
				t.Fatalf("git %s: %s, %v", question, answer, err)
			}
		}
		for _, name := range listed {
			if info := must(os.Lstat(filepath.Join(files, name))); filepath.Base(name) == "a0" && info.Mode().IsRegular() {
				if text := string(must(os.ReadFile(filepath.Join(files, name)))); !strings.HasSuffix(text, "\r\n") {
					t.Fatalf("%s was written without its attributes: %q", name, text)
				}
			}
		}
		still := must(os.Stat(filepath.Join(files, "still")))
		if first == nil {
			first = still
		}
		if !still.ModTime().Equal(first.ModTime()) {
			t.Fatal("the checkout was made again, and not moved")
		}
	}
}

func TestAllFilesShowsTheChangeAndNothingHidden(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{
		"src/a/x": "", "src/a.b": "", "src/a0/y": "", "src/gone/z": "", "src/hidden/h": "", "src/file": "", "src.txt": "", "lib/deep/er": "",
	})
	task := taskOn(t, repo, config.ModeNamespaces, "src")
	for _, err := range []error{
		task.Delete(t.Context(), "src/gone/z"), task.Delete(t.Context(), "src/file"),
		task.Write(t.Context(), "src/file/now", nil), task.Write(t.Context(), "src/a/new", nil),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	want := []string{"lib/deep/er", "src.txt", "src/a.b", "src/a/new", "src/a/x", "src/a0/y", "src/file/now"}
	if got := task.AllFiles(); !slices.Equal(got, want) {
		t.Errorf("AllFiles is %q, want %q", got, want)
	}
	if got := slices.Sorted(task.Files("")); !slices.Equal(got, want) {
		t.Errorf("Files yields %q, want %q", got, want)
	}
}
