package mirror

import (
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestTheBranchAtHeadIsTheOneThatGitNames(t *testing.T) {
	repo := testenv.NewRepo(t, map[string]string{"a": "a"})
	commit := repo.Git("rev-parse", "HEAD")
	repo.Git("branch", "actual")
	repo.Git("symbolic-ref", "refs/heads/alias", "refs/heads/actual")
	m := open(t, repo)
	for _, step := range []struct {
		args         []string
		name, commit string
	}{
		{[]string{"switch", "--create", "a/b"}, "a/b", commit},
		{[]string{"symbolic-ref", "HEAD", "refs/heads/alias"}, "actual", commit},
		{[]string{"switch", "--detach"}, "", commit},
		{[]string{"switch", "--orphan", "unborn"}, "unborn", ""},
	} {
		repo.Git(step.args...)
		b, err := m.Branch(t.Context(), "")
		check(t, err)
		if b.Name != step.name || b.Commit != step.commit {
			t.Errorf("after git %v, HEAD is %q at %q, want %q at %q", step.args, b.Name, b.Commit, step.name, step.commit)
		}
	}
}
