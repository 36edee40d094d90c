package landing

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/mirrortest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/internal/lineage"
	"github.com/coderunner/code-runner/internal/mirror"
	"github.com/coderunner/code-runner/internal/progress"
	"github.com/coderunner/code-runner/proto"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each case starts with a record in the turn ref, and a branch whose tip is a commit of the job "other".
func TestTakingATurnThatHasARecord(t *testing.T) {
	host, _ := os.Hostname()
	later, earlier := time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	for name, test := range map[string]struct {
		record  mirror.Turn
		pending bool

		waits, reverts bool
		refStays       bool // once the turn has been released
	}{
		"a live stranger's":    {record: mirror.Turn{JobID: "other", Host: host, PID: os.Getpid(), Expires: later}, pending: true, waits: true},
		"another host's":       {record: mirror.Turn{JobID: "other", Host: "elsewhere", Expires: later}, waits: true},
		"a dead process's":     {record: mirror.Turn{JobID: "other", Host: host, PID: 1 << 30, Expires: later}},
		"an expired one":       {record: mirror.Turn{JobID: "other", Host: "elsewhere", Expires: earlier}, pending: true, reverts: true},
		"an abandoned one":     {pending: true, reverts: true},
		"a free one":           {refStays: true},
		"a guard":              {record: mirror.Turn{JobID: "other", Expires: earlier, Guard: true}, refStays: true},
		"a guard, then a move": {record: mirror.Turn{Guard: true}, pending: true, reverts: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := testenv.NewRepo(t, map[string]string{"file": "old\n"})
			repo.Write("file", "new\n")
			repo.Git("commit", "-qam", lineage.Message("Fix", "other", "task"))
			m := mirrortest.Of(t, repo.Dir)
			branch, err := m.Branch(t.Context(), "main")
			check(t, err)
			if test.pending {
				test.record.Pending = branch.Commit
			}
			ref, err := m.WriteTurn(test.record)
			check(t, err)
			_, err = m.Update(t.Context(), mirror.Update{From: branch, Commit: branch.Commit, TurnRef: ref})
			check(t, err)

			ctx := t.Context()
			if test.waits {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, 500*time.Millisecond)
				defer cancel()
			}
			turn, err := Take(ctx, Request{
				Mirror: m, Branch: "main", JobID: "ours", Leases: lease.Files(t.TempDir()), Hold: time.Hour,
				Progress: progress.New("ours", "task", func(proto.Event) {}),
			})
			if test.waits {
				if !errors.Is(err, context.DeadlineExceeded) || repo.Git("rev-parse", "refs/code-runner/turn/main") != ref {
					t.Fatalf("the turn was taken: %v", err)
				}
				return
			}
			check(t, err)
			defer turn.Drop()
			check(t, turn.Release(ctx))
			if reverted := repo.Read("file") == "old\n"; reverted != test.reverts {
				t.Errorf("reverted is %v", reverted)
			}
			if stays := repo.Git("for-each-ref", "refs/code-runner") != ""; stays != test.refStays {
				t.Errorf("the ref's staying is %v", stays)
			}
		})
	}
}
