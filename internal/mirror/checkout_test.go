package mirror

import (
	"fmt"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestFilesFollowOnlyIfTheirOwnHeadHasMoved(t *testing.T) {
	for name, test := range map[string]struct {
		switched bool // to another branch, at the last moment
		cutOff   bool // the process died before git had its transaction
		oneByOne bool // the files cannot follow all at once
	}{
		"the person switches branch":        {switched: true},
		"the same, file by file":            {switched: true, oneByOne: true},
		"the transaction never reaches git": {cutOff: true},
	} {
		t.Run(name, func(t *testing.T) {
			repo := testenv.NewRepo(t, files{"a": "old\n"})
			from := repo.Git("rev-parse", "main")
			repo.Git("checkout", "-qb", "job")
			repo.Commit(files{"a": "new\n"})
			to := repo.Git("rev-parse", "job")
			repo.Git("checkout", "-q", "main")
			m := open(t, repo)
			_, err := m.Branch(t.Context(), "job")
			check(t, err)

			transaction := fmt.Sprintf("update refs/heads/main %s %s\n", to, from)
			if test.cutOff {
				transaction = ""
			}
			if test.switched {
				repo.Git("checkout", "-qb", "other")
			}
			u := Update{From: Branch{Commit: from}, Commit: to}
			if test.oneByOne {
				u.From.Commit = ""
			}
			_, err = m.moveCheckout(t.Context(), repo.Dir, u, []byte(transaction))
			check(t, err)
			if status := repo.Git("status", "--porcelain"); status != "" {
				t.Errorf("the checkout was left with %q", status)
			}
		})
	}
}
