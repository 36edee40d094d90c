package worktree_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/allowlist"
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/sandbox"
	"github.com/coderunner/code-runner/worktree"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newTask returns a task that may write src and .gitattributes, and cannot see src/hidden.
func newTask(t *testing.T, files map[string]string) *worktree.Task {
	t.Helper()
	return taskOn(t, testenv.NewRepo(t, files), config.ModeNamespaces, "src", ".gitattributes")
}

// taskOn returns a task that cannot see src/hidden, and for which src/guarded is protected.
func taskOn(t *testing.T, repo *testenv.Repo, mode string, allow ...string) *worktree.Task {
	t.Helper()
	state, settings := t.TempDir(), config.Default().Sandbox
	settings.Mode = mode
	store := worktree.NewStore(state, must(sandbox.New(settings, []string{state})))
	source := must(store.Open(t.Context(), worktree.Location{Cwd: repo.Dir}))
	t.Cleanup(source.Close)
	task := must(source.NewTask(t.Context(), worktree.TaskSpec{
		Base:  must(source.Tip(t.Context(), "")).Commit,
		Allow: must(allowlist.New("", allow)), Hidden: must(allowlist.New("", []string{"src/hidden"})),
		Protected: must(allowlist.New("", []string{"src/guarded"})),
	}))
	t.Cleanup(task.Close)
	return task
}

func TestWhatMayBeWritten(t *testing.T) {
	task := newTask(t, map[string]string{"src/a": "a", "src/hidden": "h", "src/kept.log": "k", "other": "o", ".gitignore": "*.log\n"})
	for path, want := range map[string]string{
		"src/a": "", "src/new/file": "", "src/kept.log": "",
		"other": "outside the allowlist", "src/../other": "outside the allowlist", "../up": "outside the worktree",
		"src/guarded/a": "protect", "src/hidden": "reserves", "src/new.log": "ignores", "src/.GIT/config": "cannot store",
	} {
		err := task.Write(t.Context(), path, []byte("new"))
		denied, _ := errors.AsType[*worktree.DeniedError](err)
		switch {
		case want == "" && err == nil:
		case denied == nil || want == "" || !strings.Contains(denied.Why, want):
			t.Errorf("%s: got %v, want %q", path, err, want)
		case denied.Widenable != (want == "outside the allowlist"):
			t.Errorf("%s: Widenable is %v", path, denied.Widenable)
		}
	}
}

func TestALoadedChangeIsWhatACheckoutWouldHave(t *testing.T) {
	const look = `cd src; for f in $(find . ! -type d | sort); do printf '%s:%s:' $f $(stat -c %F-%a $f | tr -d ' '); cat $f; done`
	for name, test := range map[string]struct{ attributes, edit, stored, want string }{
		"an edit":              {edit: "echo new > src/a", stored: "src/a", want: "./a:regularfile-644:new\n"},
		"a mode":               {edit: "chmod +x src/a", stored: "src/a", want: "./a:regularfile-755:old\n"},
		"no change":            {edit: "touch src/a", want: "./a:regularfile-644:old\n"},
		"a folder":             {edit: "rm src/a; mkdir src/a; echo in > src/a/in", stored: "src/a src/a/in", want: "./a/in:regularfile-644:in\n"},
		"a link":               {edit: "ln -s a src/link", stored: "src/link", want: "./a:regularfile-644:old\n./link:symboliclink-777:old\n"},
		"only line ends":       {attributes: "a text\n", edit: `printf 'old\r\n' > src/a`, want: "./a:regularfile-644:old\n"},
		"the base's line ends": {attributes: "a eol=crlf\n", edit: "echo new > src/a", stored: "src/a", want: "./a:regularfile-644:new\r\n"},
		"the change's line ends": {
			edit: "echo 'a eol=crlf' > .gitattributes; echo new > src/a", stored: ".gitattributes src/a", want: "./a:regularfile-644:new\r\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"src/a": "old\n"}
			if test.attributes != "" {
				files[".gitattributes"] = test.attributes
			}
			task := newTask(t, files)
			must(task.Edit(t.Context(), sandbox.Command{Script: test.edit}))
			changes := must(task.Changes(t.Context()))
			if got := strings.Join(git.Paths(changes), " "); got != test.stored {
				t.Errorf("stored %q, want %q", got, test.stored)
			}
			must(task.Edit(t.Context(), sandbox.Command{Script: "echo stray > src/stray"}))
			if err := task.Load(t.Context(), changes); err != nil {
				t.Fatal(err)
			}
			if got := must(task.Edit(t.Context(), sandbox.Command{Script: look})).Combined; got != test.want {
				t.Errorf("a command sees %q, want %q", got, test.want)
			}
		})
	}
}
