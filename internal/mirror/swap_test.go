package mirror

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
)

const oddName = "new/é \"q\" \\\t.sh"

// largeCheckout returns a checkout with a large index, and a commit that could land on it.
// Its many files are in the index alone, as if the person had deleted them.
func largeCheckout(t *testing.T) (*testenv.Repo, *Mirror, Update) {
	t.Helper()
	repo := testenv.NewRepo(t, map[string]string{".gitattributes": "*.crlf text eol=crlf\n", "edited": "old\n", "gone/file": "x", "empty": ""})
	blob := repo.Git("rev-parse", "HEAD:edited")
	var entries strings.Builder
	for i := range largeIndex / 250 {
		fmt.Fprintf(&entries, "100644 %s\tmany/%0200d\n", blob, i)
	}
	_, err := git.Repo{Dir: repo.Dir}.Feed(t.Context(), []byte(entries.String()), "update-index", "--index-info")
	check(t, err)
	base := repo.Commit(nil)
	repo.Git("rm", "gone/file", "empty")
	next := repo.Commit(map[string]string{"edited": "old\nnew\n", oddName: "#!/bin/sh\n", "lines.crlf": "a\nb\n", "new/empty": ""})
	m := open(t, repo)
	_, err = m.Branch(t.Context(), "")
	check(t, err)
	repo.Git("reset", "--keep", base)
	from, err := m.Branch(t.Context(), "")
	check(t, err)
	return repo, m, Update{From: from, Commit: next}
}

func applySwap(t *testing.T, repo *testenv.Repo, m *Mirror, u Update) error {
	t.Helper()
	made, err := change.In(m.Objects, u.Commit)
	check(t, err)
	c := openCheckout(repo.Dir)
	patch := c.swapPatch(made.Files(), work{})
	if patch == "" {
		t.Fatal("the change was left to read-tree")
	}
	_, err = c.git.Feed(t.Context(), []byte(patch), "apply", "--index")
	return err
}

func TestALargeCheckoutFollowsItsBranch(t *testing.T) {
	repo, m, u := largeCheckout(t)
	for name, follow := range map[string]func(){
		"the patch alone": func() { check(t, applySwap(t, repo, m, u)); repo.Git("reset", "--soft", u.Commit) },
		"an update": func() {
			if warning, err := m.Update(t.Context(), u); warning != "" || err != nil {
				t.Fatal(warning, err)
			}
		},
	} {
		follow()
		if status := repo.Git("status", "--porcelain", "--", ":!many"); status != "" || repo.Git("rev-parse", "HEAD") != u.Commit {
			t.Errorf("after %s, git status shows %q", name, status)
		}
		if got := repo.Read("lines.crlf") + repo.Read("edited"); got != "a\r\nb\r\nold\nnew\n" {
			t.Errorf("after %s, the files hold %q", name, got)
		}
		repo.Git("reset", "--keep", u.From.Commit)
	}
}

func TestASwapOverwritesNoWorkThatCameAfterTheLastLook(t *testing.T) {
	repo, m, u := largeCheckout(t)
	repo.Write(".git/info/exclude", "lines.crlf\n")
	for _, step := range []struct {
		file   string
		staged bool
	}{{"lines.crlf", false}, {"gone/file", false}, {"edited", false}, {"edited", true}} {
		repo.Write(step.file, "mine\nold\n")
		if step.staged {
			repo.Git("add", step.file)
		}
		if err := applySwap(t, repo, m, u); err == nil || repo.Read(step.file) != "mine\nold\n" {
			t.Fatalf("%+v: the swap went over a person's work (%v)", step, err)
		}
		repo.Git("restore", "--staged", "--worktree", "edited", "gone/file")
		repo.Git("clean", "--force", "-x")
	}
	check(t, applySwap(t, repo, m, u))
}
