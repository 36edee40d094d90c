package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/git"
	"github.com/coderunner/code-runner/internal/problem"
)

type files = map[string]string

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	os.Exit(m.Run())
}

type failer interface {
	Helper()
	Fatal(...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, repo *testenv.Repo) *Mirror {
	t.Helper()
	source, err := Locate(t.Context(), repo.Dir, "")
	check(t, err)
	m, err := Open(t.Context(), filepath.Join(t.TempDir(), "mirror.git"), source)
	check(t, err)
	return m
}

func TestFailedUpdatesAreClassedByTheirRemedy(t *testing.T) {
	line := func(ref, status string) string { return "!\tabc:" + ref + "\t" + status + "\n" }
	both := func(turn, branch string) string {
		return "To example\n" + line(turnsPrefix+"main", turn) + line(headsPrefix+"main", branch) + "Done"
	}
	const failed, withOther = "git push: error: failed to push some refs", "[remote rejected] (atomic transaction failed)"
	for name, test := range map[string]struct {
		report, output string
		want           problem.Code
	}{
		"a protected branch":         {both(withOther, "[remote rejected] (protected branch hook declined)"), failed, Rejected},
		"a ruleset":                  {both(withOther, "[remote rejected] (push declined due to repository rule violations)"), failed, Rejected},
		"a hook":                     {both("[remote rejected] (atomic push failure)", "[remote rejected] (hook declined)"), failed, Rejected},
		"a hidden turn ref":          {both("[remote rejected] (deny updating a hidden ref)", withOther), failed, Rejected},
		"an outage":                  {both("[remote rejected] (Internal Server Error)", "[remote rejected] (Internal Server Error)"), failed, Declined},
		"the branch's own outage":    {both("[remote rejected] (hook declined)", "[remote rejected] (Internal Server Error)"), failed, Declined},
		"an outage that says denied": {line(headsPrefix+"main", "[remote rejected] (unpacker error)"), failed + "; Permission denied", Declined},
		"a stale look":               {both("[rejected] (atomic push failed)", "[rejected] (stale info)"), failed, Unavailable},
		"a race at the server":       {both(withOther, withOther), failed + "; cannot lock ref 'refs/heads/main': is at a but expected b", Unavailable},
		"a lock file":                {both(withOther, withOther), failed + "; Unable to create '/r/packed-refs.lock': File exists.", Locked},
		"a name in the way":          {"", "git update-ref: cannot lock ref 'refs/heads/a/b': 'refs/heads/a' exists; cannot create 'refs/heads/a/b'", Rejected},
		"no right to push":           {"", "git push: The requested URL returned error: 403", Rejected},
		"no atomic pushes":           {"", "git push: the receiving end does not support --atomic push", Rejected},
		"a gateway's timeout":        {"", "git push: RPC failed; HTTP 504", Unavailable},
		"a folder that is not ours":  {"", "git unpack-objects: Permission denied", Unavailable},
	} {
		if got := classify(refusedStatus(test.report), test.output); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestOperationsUnderWay(t *testing.T) {
	for name, test := range map[string]struct {
		commands string // those that clash stop half way
		want     string
	}{
		"nothing":                        {"status", ""},
		"a merge":                        {"merge side", "a merge"},
		"a revert":                       {"revert main~", "a revert"},
		"between two picks":              {"cherry-pick side~ side; commit -qam resolved", "a cherry-pick or revert"},
		"a rebase":                       {"rebase side", "a rebase"},
		"a rebase by patches":            {"rebase --apply side", "a rebase"},
		"a rebase that will move it too": {"checkout -b top; commit --allow-empty -m top; rebase --update-refs side", "a rebase"},
		"a bisect":                       {"bisect start main main~2", "a bisect"},
		"a rebase of another branch":     {"checkout side; rebase main", ""},
		"a merge on another branch":      {"checkout side; merge main", ""},
	} {
		t.Run(name, func(t *testing.T) {
			repo := testenv.NewRepo(t, files{"file": "start\n"})
			repo.Git("checkout", "-qb", "side")
			repo.Commit(files{"file": "side\n"})
			repo.Commit(files{"other": "side\n"})
			repo.Git("checkout", "-q", "main")
			repo.Commit(files{"file": "one\n"})
			repo.Commit(files{"file": "two\n"})
			for command := range strings.SplitSeq(test.commands, ";") {
				_ = repo.Command(strings.Fields(command)...).Run()
			}
			m := open(t, repo)
			branch, err := m.Branch(t.Context(), "main")
			check(t, err)
			got := ""
			if err := m.Idle(t.Context(), branch); err != nil {
				got, _, _ = strings.Cut(err.Error(), " is in progress")
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnUpdateDropsNoCommit(t *testing.T) {
	checkout := testenv.NewRepo(t, files{"file": "start\n"})
	start := checkout.Git("rev-parse", "main")
	tip := checkout.Commit(files{"file": "theirs\n"})
	for _, repo := range []*testenv.Repo{checkout, checkout.Clone("--bare")} {
		m := open(t, repo)
		branch, err := m.Branch(t.Context(), "main")
		check(t, err)
		sibling, err := m.Draft(git.Commit{Tree: repo.Git("rev-parse", start+"^{tree}"), Parent: start, Message: "sibling"})
		check(t, err)
		stale := branch
		stale.Commit = start
		for name, from := range map[string]Branch{"no child of the tip": branch, "a child of an old tip": stale} {
			if _, err := m.Update(t.Context(), Update{From: from, Commit: sibling}); err == nil || repo.Git("rev-parse", "main") != tip {
				t.Errorf("%s moved the branch: %v", name, err)
			}
		}
	}
}
