package verify

import (
	"path/filepath"
	"testing"

	"github.com/coderunner/code-runner/dod"
	"github.com/coderunner/code-runner/internal/change"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/mirror"
)

func TestAVerdictTakesOnlyACommitOfItsOwnTreeAndParent(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{"a": "first\n"})
	judged := repo.Commit(map[string]string{"a": "judged\n"})
	m := &mirror.Mirror{Objects: git.OpenObjects(filepath.Join(repo.Dir, ".git"))}
	c, err := change.In(m.Objects, judged)
	if err != nil {
		t.Fatal(err)
	}
	checked := Checked{change: c, verdict: dod.Verdict{Passed: true}}

	if commit, err := checked.As(m, judged); err != nil || commit.Hash() != judged {
		t.Errorf("its own commit gave %v, %v", commit, err)
	}
	for what, hash := range map[string]string{
		"another parent": repo.Git("commit-tree", "-m", "x", "-p", judged, c.Tree()),
		"another tree":   repo.Git("commit-tree", "-m", "x", "-p", judged+"^", judged+"^^{tree}"),
	} {
		if _, err := checked.As(m, hash); err == nil {
			t.Errorf("it took a commit with %s", what)
		}
	}
	if _, err := (Checked{change: c}).As(m, judged); err == nil {
		t.Error("a change with no verdict took a commit")
	}
}
