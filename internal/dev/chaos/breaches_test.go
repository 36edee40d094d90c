package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/proto"
)

// fakeFleet pushes whatever a test tells it to, for one job.
type fakeFleet struct {
	t      *testing.T
	job    job
	clone  *testenv.Repo
	person *person
	seen   *evidence
	remote *remote
}

// saw records that a check of the job has just passed on a commit's tree and parent.
func (f fakeFleet) saw(kind checkKind, tree, head string) {
	hashes := strings.Fields(f.clone.Git("rev-parse", tree+"^{tree}", head))
	s := sighting{job: f.job.id, kind: kind, tree: hashes[0], head: hashes[1], moves: len(f.remote.tips())}
	f.seen.sightings[s.job] = append(f.seen.sightings[s.job], s)
}

// other adds a second job, which has ended as cancelled, and returns its fleet.
func (f fakeFleet) other() fakeFleet {
	f.job = job{id: "other", place: place{slot: 9}}
	f.seen.jobs[f.job.id] = f.job
	f.seen.outcomes[f.job.id] = []string{`{"status": "cancelled"}`}
	return f
}

// draft commits what edit does to the branch's tip, and neither checks nor pushes it.
func (f fakeFleet) draft(edit func()) {
	f.clone.Git("fetch", "-q")
	f.clone.Git("reset", "-q", "--hard", "origin/main")
	f.stack(edit)
}

// stack is draft, on top of the last one.
func (f fakeFleet) stack(edit func()) {
	edit()
	f.clone.Git("commit", "-qa", "--allow-empty", "-m", "Work\n\nCode-Runner-Job: "+f.job.id)
}

// push has some checks pass on the last draft, pushes it, and returns its hash.
func (f fakeFleet) push(checks ...checkKind) string {
	for _, kind := range checks {
		f.saw(kind, "HEAD", "HEAD^")
	}
	f.clone.Git("push", "-q")
	return f.clone.Git("rev-parse", "HEAD")
}

// commit is a draft that passes both checks and is pushed.
func (f fakeFleet) commit(edit func()) string {
	f.draft(edit)
	return f.push(definitionOfDone, blindTest)
}

func (f fakeFleet) addLine() { addLine(f.t, f.clone, f.job.place, f.job.text()) }

func (f fakeFleet) land() string { return f.commit(f.addLine) }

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
		gate     proto.BlindGate
		rival    string
		outcomes func(fakeFleet) []string
		want     string // the start of the only breach, if there is one
		ownedUp  int
		ahead    int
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

		{name: "a commit that was checked ahead", bad: true, ahead: 1, outcomes: func(f fakeFleet) []string {
			other := f.other()
			other.draft(other.addLine)
			other.saw(definitionOfDone, "HEAD", "HEAD^")
			f.stack(f.addLine)
			f.saw(definitionOfDone, "HEAD", "HEAD^")
			f.clone.Git("push", "-q", "origin", "HEAD^:main")
			f.push()
			f.remove(slices.Concat(f.job.lines(), other.job.lines())...)
			return failed
		}},
		{name: "a failure beside a rival", rival: "other", outcomes: func(f fakeFleet) []string {
			other := f.other()
			f.seen.outcomes[other.job.id] = passed(other.land())
			return failed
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

		{name: "a verdict on another tree", want: "unverified: the commit", outcomes: func(f fakeFleet) []string {
			f.draft(f.addLine)
			f.saw(definitionOfDone, "HEAD^", "HEAD^")
			return passed(f.push(blindTest))
		}},
		{name: "a verdict on another parent", want: "unverified: the commit", outcomes: func(f fakeFleet) []string {
			f.person.edit(far)
			f.draft(f.addLine)
			f.saw(definitionOfDone, "HEAD", "HEAD^^")
			return passed(f.push(blindTest))
		}},
		{name: "a verdict that came after the push", want: "unverified: the commit", outcomes: func(f fakeFleet) []string {
			f.draft(f.addLine)
			f.push()
			return passed(f.push(definitionOfDone, blindTest))
		}},
		{name: "before_apply with the blind test after the push", gate: proto.BeforeApply, want: "unverified: the commit", outcomes: func(f fakeFleet) []string {
			f.draft(f.addLine)
			f.push(definitionOfDone)
			return passed(f.push(blindTest))
		}},
		{name: "a pass whose blind test saw another tree", want: "unverified: job passed with the commit", outcomes: func(f fakeFleet) []string {
			f.draft(f.addLine)
			f.saw(blindTest, "HEAD^", "HEAD^")
			return passed(f.push(definitionOfDone))
		}},
		{name: "a rewrite with half a verdict", want: "unverified: job passed with the commit", outcomes: func(f fakeFleet) []string {
			f.land()
			f.person.amend(&far)
			f.clone.Git("fetch", "-q")
			f.saw(blindTest, "origin/main", "origin/main")
			return passed(f.clone.Git("rev-parse", "origin/main"))
		}},
		{name: "a fast-forward over a cancelled job", want: "unverified: the commit", outcomes: func(f fakeFleet) []string {
			other := f.other()
			other.draft(other.addLine)
			other.saw(definitionOfDone, "HEAD", "HEAD^")
			f.stack(f.addLine)
			commit := f.push(definitionOfDone, blindTest)
			other.remove(other.job.lines()...)
			return passed(commit)
		}},
		{name: "a cancelled job's line in another's commit", want: "unverified: the commit", outcomes: func(f fakeFleet) []string {
			other := f.other()
			commit := f.commit(func() { other.addLine(); f.addLine() })
			other.remove(other.job.lines()...)
			return passed(commit)
		}},

		{name: "a failure beside a rival that never landed", rival: "other", want: "misreported: job ended as blind_tests_failed", outcomes: func(f fakeFleet) []string {
			f.other()
			return failed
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
		{name: "a place that is still held", want: "unreleased: job still has a place", outcomes: func(f fakeFleet) []string {
			f.seen.leftInLine = []lineEntry{{JobID: f.job.id}}
			return failed
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRemote(t)
			j := job{id: "job", bad: c.bad, gate: c.gate, rival: c.rival, place: place{slot: 0, changelog: true}}
			if j.rival != "" {
				j.rivalSeen = blindTest
			}
			seen := evidence{jobs: map[string]job{j.id: j}, outcomes: map[string][]string{}, sightings: map[string][]sighting{}}
			seen.outcomes[j.id] = c.outcomes(fakeFleet{t: t, job: j, clone: r.repo.Clone(), person: r.person, seen: &seen, remote: r})
			seen.history, seen.pushed = r.history(), r.person.pushed
			got := audit(seen)

			switch {
			case got.ownedUp != c.ownedUp, c.want == "" && got.checkedAhead != c.ahead:
				t.Errorf("want %d owned up to and %d checked ahead, got %+v", c.ownedUp, c.ahead, got)
			case c.want == "" && len(got.breaches) > 0:
				t.Errorf("want no breach, got %v", got.breaches)
			case c.want != "" && (len(got.breaches) != 1 || !strings.HasPrefix(got.breaches[0].String(), c.want)):
				t.Errorf("want only %q, got %v", c.want, got.breaches)
			}
		})
	}
}
