package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// fakeFleet pushes whatever a test tells it to, for one job.
type fakeFleet struct {
	t      *testing.T
	job    job
	clone  *testenv.Repo
	person *person
}

// commit pushes what edit does to the branch's tip, and returns the hash.
func (f fakeFleet) commit(edit func()) string {
	f.clone.Git("fetch", "-q")
	f.clone.Git("reset", "-q", "--hard", "origin/main")
	edit()
	f.clone.Git("commit", "-qa", "--allow-empty", "-m", "Work\n\nCode-Runner-Job: "+f.job.id)
	f.clone.Git("push", "-q")
	return f.clone.Git("rev-parse", "HEAD")
}

func (f fakeFleet) land() string {
	return f.commit(func() { addLine(f.t, f.clone, f.job.place, f.job.text()) })
}

func (f fakeFleet) remove(lines ...line) {
	f.commit(func() {
		for _, l := range lines {
			f.clone.Write(l.file, strings.Replace(f.clone.Read(l.file), l.text+"\n", "", 1))
		}
	})
}

func (f fakeFleet) appendToChangelog(text string) {
	f.commit(func() { f.clone.Write(changelog, f.clone.Read(changelog)+text+"\n") })
}

func (f fakeFleet) setTurn(record string) {
	f.clone.Git("push", "-q", "origin", f.clone.Git("commit-tree", "-m", record, "HEAD^{tree}")+":refs/code-runner/turn/main")
}

// An audit that cannot fail would make every other test here worthless.
func TestTheAuditSeesEachBreach(t *testing.T) {
	t.Parallel()
	failed := []string{`{"status": "fail", "reason": "blind_tests_failed"}`}
	passed := func(commit string) []string {
		return []string{fmt.Sprintf(`{"status": "pass", "source_commit": %q, "blind_tests": {"passed": 1}}`, commit)}
	}
	revertFailed := func(commit string) []string {
		return []string{fmt.Sprintf(`{"status": "error", "reason": "revert_failed", "course_correction": {"evidence": {"commit": %q}}}`, commit)}
	}
	far, near := place{slot: 2}, place{slot: 4, changelog: true}

	for _, c := range []struct {
		name     string
		bad      bool
		outcomes func(fakeFleet) []string
		want     string // the start of the only breach, if there is one
		ownedUp  int
	}{
		{name: "a pass that people rewrote", outcomes: func(f fakeFleet) []string {
			commit := f.land()
			if !f.person.amend(&near) || !f.person.rebase(1, &far) {
				f.t.Error("the person did not push")
			}
			f.setTurn(`{"job_id": ""}`)
			return passed(commit)
		}},
		{name: "a revert that was published twice", bad: true, outcomes: func(f fakeFleet) []string {
			f.land()
			f.remove(f.job.lines()...)
			return slices.Concat(failed, failed)
		}},
		{name: "a revert that git could not merge", bad: true, ownedUp: 1, outcomes: func(f fakeFleet) []string {
			commit := f.land()
			f.person.edit(near)
			return revertFailed(commit)
		}},

		{name: "no outcome", want: "lost: job has no outcome", outcomes: func(fakeFleet) []string { return nil }},
		{name: "a person's line erased", want: `lost: "person-1 was here" in even.txt is not`, outcomes: func(f fakeFleet) []string {
			f.person.edit(far)
			f.remove(f.person.pushed.lines...)
			return passed(f.land())
		}},
		{name: "an old line erased", want: `lost: "slot 7" in odd.txt is not`, outcomes: func(f fakeFleet) []string {
			f.remove(slot(7))
			return passed(f.land())
		}},
		{name: "half of a pass undone", want: `lost: "job is right" in CHANGELOG is not`, outcomes: func(f fakeFleet) []string {
			commit := f.land()
			f.remove(line{changelog, f.job.text()})
			return passed(commit)
		}},
		{name: "a forced push", bad: true, want: "lost: the commit", outcomes: func(f fakeFleet) []string {
			f.land()
			f.clone.Git("push", "-q", "--force", "origin", "main^:main")
			return failed
		}},

		{name: "two outcomes", want: "doubled: job has the outcomes", outcomes: func(fakeFleet) []string {
			return append([]string{`{"status": "cancelled"}`}, failed...)
		}},
		{name: "a line landed twice", want: `doubled: "job is right" in CHANGELOG`, outcomes: func(f fakeFleet) []string {
			commit := f.land()
			f.appendToChangelog(f.job.text())
			return passed(commit)
		}},
		{name: "an empty second commit", want: "doubled: job made the empty commit", outcomes: func(f fakeFleet) []string {
			f.land()
			f.land()
			return passed(f.clone.Git("rev-parse", "HEAD^"))
		}},

		{name: "half of a revert", bad: true, want: `unverified: "job is wrong" in CHANGELOG stands`, outcomes: func(f fakeFleet) []string {
			f.land()
			f.remove(f.job.lines()[0])
			return failed
		}},
		{name: "a bad job that passed", bad: true, want: "unverified: job passed", outcomes: func(f fakeFleet) []string {
			return passed(f.land())
		}},
		{name: "a pass with no blind test", want: "unverified: job passed", outcomes: func(f fakeFleet) []string {
			return []string{fmt.Sprintf(`{"status": "pass", "source_commit": %q}`, f.land())}
		}},
		{name: "a conflict marker", want: `unverified: "=======" in CHANGELOG is nobody's`, outcomes: func(f fakeFleet) []string {
			f.appendToChangelog("=======")
			return passed(f.land())
		}},
		{name: "revert_failed without cause", bad: true, want: "unverified: job ended as revert_failed", outcomes: func(f fakeFleet) []string {
			commit := f.land()
			f.person.edit(far)
			return revertFailed(commit)
		}},

		{name: "a pass with another's commit", want: "misreported: job passed with", outcomes: func(f fakeFleet) []string {
			f.land()
			return passed(f.clone.Git("rev-parse", "HEAD^"))
		}},
		{name: "revert_failed with no commit", bad: true, want: "misreported: job ended as revert_failed with", outcomes: func(f fakeFleet) []string {
			f.land()
			f.person.edit(near)
			return revertFailed("")
		}},
		{name: "revert_failed after a revert", bad: true, want: "misreported: job ended as revert_failed, though", outcomes: func(f fakeFleet) []string {
			commit := f.land()
			f.person.edit(near)
			f.remove(f.job.lines()...)
			return revertFailed(commit)
		}},

		{name: "a turn that is still held", want: "unreleased: job", outcomes: func(f fakeFleet) []string {
			f.setTurn(`{"job_id": "job"}`)
			return failed
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRemote(t)
			j := job{id: "job", bad: c.bad, place: place{slot: 0, changelog: true}}
			outcomes := c.outcomes(fakeFleet{t: t, job: j, clone: r.repo.Clone(), person: r.person})
			got := audit(map[string]job{j.id: j}, map[string][]string{j.id: outcomes}, r)

			switch {
			case got.ownedUp != c.ownedUp:
				t.Errorf("want %d owned up to, got %+v", c.ownedUp, got)
			case c.want == "" && len(got.breaches) > 0:
				t.Errorf("want no breach, got %v", got.breaches)
			case c.want != "" && (len(got.breaches) != 1 || !strings.HasPrefix(got.breaches[0].String(), c.want)):
				t.Errorf("want only %q, got %v", c.want, got.breaches)
			}
		})
	}
}
