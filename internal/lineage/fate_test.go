package lineage

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/coderunner/code-runner/internal/dev/mirrortest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.IgnoreGitConfig()
	os.Exit(m.Run())
}

// Each case starts with the job's commit, tagged job, at the tip. It has changed
// the files a and b. Commits in the wanted Fate are given as revisions.
func TestFate(t *testing.T) {
	const (
		drop      = "git reset --hard job~; "
		note      = "echo note > note; git add note; "
		move      = "git checkout job~ a b; echo new a > c; git add c; "
		ourRevert = `git revert -n job; git commit -m Revert -m "Code-Runner-Revert: j.1"; `
	)
	for name, test := range map[string]struct {
		person  string
		unknown bool // whether it ever landed
		want    Fate
	}{
		"at the tip":              {person: "true", want: Fate{State: Standing, Commit: "job"}},
		"built on":                {person: note + "git commit -m note", want: Fate{State: Standing, Commit: "job"}},
		"edited since":            {person: "echo mine > a; git commit -am mine", want: Fate{State: Standing, Commit: "job"}},
		"rebased":                 {person: drop + note + "git commit -m note; git cherry-pick job", unknown: true, want: Fate{State: Standing, Commit: "main"}},
		"reworded":                {person: "git commit --amend -m mine; " + note + "git commit -m note", want: Fate{State: Standing, Commit: "main~"}},
		"reworded and renamed":    {person: "git mv a c; git commit --amend -m mine", want: Fate{State: Standing, Commit: "main"}},
		"a person's like edit":    {person: "git commit --amend -m mine", unknown: true, want: Fate{State: NeverLanded}},
		"never pushed":            {person: drop, unknown: true, want: Fate{State: NeverLanded}},
		"a job with a like id":    {person: `git commit --amend -m other -m "Code-Runner-Job: jx1"`, unknown: true, want: Fate{State: NeverLanded}},
		"dropped":                 {person: drop + note + "git commit -m note", want: Fate{State: Removed}},
		"dropped for other edits": {person: drop + "echo mine > a; git commit -am mine", want: Fate{State: Removed}},
		"swallowed by a merge":    {person: drop + note + "git commit -m note; git merge -s ours --no-edit job", want: Fate{State: Removed, Commit: "job"}},
		"half kept":               {person: "git checkout job~ b; git commit --amend -m mine", want: Fate{State: Scattered, Remains: []string{"a"}}},
		"kept among other lines":  {person: "git checkout job~ b; echo mine >> a; git commit -a --amend -m mine", want: Fate{State: Scattered, Remains: []string{"a"}}},
		"reindented and reworded": {person: "sed -i 's/^new/\\tnew/' a b; git commit -a --amend -m mine", want: Fate{State: Scattered, Remains: []string{"a", "b"}}},
		"moved":                   {person: move + "git commit -m move", want: Fate{State: Standing, Commit: "job", Remains: []string{"c"}}},
		"moved and reworded":      {person: move + "git commit --amend -m mine", want: Fate{State: Scattered, Remains: []string{"c"}}},
		"reverted by us":          {person: ourRevert, want: Fate{State: Reverted, Commit: "job", Revert: "main", RevertedByUs: true}},
		"reverted by a person":    {person: "git revert --no-edit job", want: Fate{State: Reverted, Commit: "job", Revert: "main"}},
		"reverted, then rebased": {
			person: ourRevert + "git tag undo; " + drop + note + "git commit -m note; git cherry-pick job undo",
			want:   Fate{State: Reverted, Commit: "main~", Revert: "main", RevertedByUs: true},
		},
		"reverted, then brought back": {
			person: ourRevert + "git revert --no-edit main",
			want:   Fate{State: Standing, Commit: "main"},
		},
		"reverted, then made by another job": {
			person: ourRevert + `git cherry-pick -n job; git commit -m other -m "Code-Runner-Job: other"`,
			want:   Fate{State: Reverted, Commit: "job", Revert: "main~", RevertedByUs: true, Remains: []string{"a", "b"}},
		},
		"reverted, then edited": {
			person: ourRevert + "echo mine > b; git commit -am mine",
			want:   Fate{State: Reverted, Commit: "job", Revert: "main~", RevertedByUs: true},
		},
		"half reverted": {person: "git revert -n job; git checkout job b; git commit --no-edit", want: Fate{State: Standing, Commit: "job"}},
		"another run with the same id": {
			person: drop + `echo other > a; git commit -a -C job`, unknown: true, want: Fate{State: NeverLanded},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			same := strings.Repeat("a line that stays\n", 5)
			repo := testenv.NewRepo(t, map[string]string{"a": same + "old a\n", "b": "old b\n"})
			repo.Write("a", same+"new a\n")
			repo.Write("b", "new b\n")
			repo.Git("commit", "-qam", Message("Fix", "j.1", "task"))
			repo.Git("tag", "job")
			repo.Git("-c", "alias.person=!set -e; "+test.person, "person")

			m := mirrortest.Of(t, repo.Dir)
			want := test.want
			want.Tip = "main"
			for _, revision := range []*string{&want.Tip, &want.Commit, &want.Revert} {
				if *revision != "" {
					*revision = repo.Git("rev-parse", *revision)
				}
			}
			got, err := readFate(t.Context(), m, want.Tip, Candidate{Commit: repo.Git("rev-parse", "job"), JobID: "j.1", Landed: !test.unknown})
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || err != nil {
				t.Errorf("%v (-want +got):\n%s", err, diff)
			}
		})
	}
}
