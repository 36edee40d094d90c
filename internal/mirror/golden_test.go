package mirror

import (
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/golden"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestAStoredTurnStillLoadsAndANewerOneIsRefused(t *testing.T) {
	const ref = "refs/code-runner/turn/main"
	repo := testenv.NewRepo(t, map[string]string{"a": "a"})
	repo.Git("fetch", golden.Path(t, "v2/turn.bundle"), ref+":"+ref)
	m := open(t, repo)
	branch, err := m.Branch(t.Context(), "main")
	check(t, err)
	want := Turn{
		Version: 1, JobID: "paused", Pending: repo.Git("rev-parse", ref+"^"), Lease: "lease", Host: "host", PID: 4242,
		Expires: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Guard: true,
	}
	if branch.Turn != want {
		t.Errorf("got %+v, want %+v", branch.Turn, want)
	}

	repo.Git("update-ref", ref, repo.Git("commit-tree", "-m", `{"version": 2}`, ref+"^{tree}"))
	_, err = m.Branch(t.Context(), "main")
	if err == nil || !strings.Contains(err.Error(), "is not a turn record of format 1") {
		t.Errorf("a newer turn gave %v", err)
	}
}
