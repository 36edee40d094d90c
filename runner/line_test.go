package runner_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/line"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

func TestJobsInALineAreCheckedBeforeThoseAheadLand(t *testing.T) {
	inBothGates(t, func(t *testing.T, l *lineFixture) {
		a := l.hold("a", nil)
		b := l.join("b", nil, "a passed, b passed on a")
		c := l.join("c", nil, "a passed, b passed on a, c passed on b")
		waiting := l.line()
		if l.Command("cat-file", "-e", waiting[1].Commit).Run() == nil {
			t.Error("the source has a commit that has not landed")
		}

		a.proceed()
		for i, job := range []*lineJob{a, b, c} {
			equal(t, "the commit that landed", job.wait("").SourceCommit, waiting[i].Commit)
		}
		equal(t, "history", l.subjects("main"), "a; b; c")
		equal(t, "merges", [3]int{a.count(proto.EventMerge), b.count(proto.EventMerge), c.count(proto.EventMerge)}, [3]int{0, 1, 1})
		blindRuns := map[proto.BlindGate][2]int{proto.BeforeApply: {1, 2}, proto.AfterApply: {1, 1}}[l.gate]
		equal(t, "runs of the blind tests", [2]int{a.count(proto.EventBlindTests), c.count(proto.EventBlindTests)}, blindRuns)
		equal(t, "jobs left in the line", len(l.line()), 0)
		l.wantFreeTurn()
	})
}

func TestAFailingJobIsSteppedOverAndJudgedByWhatLands(t *testing.T) {
	t.Parallel()
	byTheDoD := fields{"definition_of_done": "test -s b && test ! -e a"}
	byABlindTest := fields{"blind_tests": []string{"echo tested $(git rev-parse HEAD); test -s b && test ! -e a"}}
	for name, test := range map[string]struct {
		b       fields
		cancel  bool
		want    proto.Reason
		history string
	}{
		"its DoD, on a commit that lands":        {b: byTheDoD, want: proto.ReasonConflict, history: "a; c"},
		"its blind test, on a commit that lands": {b: byABlindTest, want: proto.ReasonBlindTestsFailed, history: "a; c"},
		"its DoD, on a cancelled commit":         {b: byTheDoD, cancel: true, history: "b; c"},
		"its blind test, on a cancelled commit":  {b: byABlindTest, cancel: true, history: "b; c"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLineFixture(t, proto.BeforeApply)
			a := l.hold("a", fields{"blind_gate": proto.AfterApply, "blind_tests": []string{"echo tested $(git rev-parse HEAD)"}})
			b := l.join("b", test.b, "a passed, b failing on a")
			c := l.join("c", nil, "a passed, b failing on a, c passed on a")
			if test.cancel {
				a.cancel()
			}
			a.proceed()
			b.wait(test.want)
			c.wait("")
			if test.cancel {
				test.history = `a; Revert "a"; ` + test.history
			}
			equal(t, "history", l.subjects("main"), test.history)
		})
	}
}

func TestACancelledJobIsNotCarriedInByThoseBehind(t *testing.T) {
	l := newLineFixture(t, proto.BeforeApply)
	a := l.hold("a", nil)
	b := l.join("b", nil, "a passed, b passed on a")
	c := l.join("c", fields{"definition_of_done": "test -s c && { test ! -e a || test -e b; }"}, "a passed, b passed on a, c passed on b")
	d := l.join("d", nil, "a passed, b passed on a, c passed on b, d passed on c")
	b.cancel()
	b.wait(proto.ReasonCancelled)
	l.waitFor("a passed, c failing on a, d passed on a")
	a.proceed()
	c.wait(proto.ReasonConflict)
	d.wait("")
	equal(t, "history", l.subjects("main"), "a; d")
}

func TestAResultHasNoWarningFromACommitThatNeverLanded(t *testing.T) {
	l := newLineFixture(t, proto.BeforeApply)
	a := l.hold("a", nil)
	mover := l.launch("mover", fields{"allowlist": "**"}, []scripted.Call{scripted.Shell("mv notes.txt moved.txt")}, noFault)
	l.waitFor("a passed, mover passed on a")
	editor := l.launch("editor", fields{"allowlist": []string{"editor", "notes.txt"}}, []scripted.Call{scripted.Write("notes.txt", "notes\nmore\n")}, noFault)
	l.waitFor("a passed, mover passed on a, editor passed on mover")
	mover.cancel()
	mover.wait(proto.ReasonCancelled)
	a.proceed()
	lacks(t, "the warnings", asJSON(editor.wait("").Warnings), "moved.txt")
	equal(t, "the notes", l.Read("notes.txt"), "notes\nmore\n")
}

func TestAJobWhoseWorkerHasGoneLosesItsPlace(t *testing.T) {
	l := newLineFixture(t, proto.BeforeApply)
	a := l.hold("a", nil)
	b := l.join("b", nil, "a passed, b passed on a")
	c := l.join("c", nil, "a passed, b passed on a, c passed on b")
	b.client.Close()
	l.lapseLeaseOf(1)
	l.waitFor("a passed, c passed on a")
	a.proceed()
	c.wait("")
	equal(t, "history", l.subjects("main"), "a; c")
}

func TestAJobThatLosesToAPersonGoesToTheBack(t *testing.T) {
	inBothGates(t, func(t *testing.T, l *lineFixture) {
		a := l.hold("a", nil)
		b := l.join("b", nil, "a passed, b passed on a")
		l.Commit(files{"notes.txt": "a person's\n"})
		a.proceed()
		a.wait("")
		b.wait("")
		equal(t, "files", l.Git("log", "--reverse", "--format=", "--name-only", l.base+"..main"), "notes.txt\nb\na")
		l.wantFreeTurn()
	})
}

func TestAHeadThatIsOvertakenStopsHoldingUpTheLine(t *testing.T) {
	testenv.Slow(t)
	l := newLineFixture(t, proto.AfterApply)
	a := l.hold("a", nil)
	slow := l.join("slow", fields{"definition_of_done": "test -s slow && { test ! -e a || sleep 600; }"}, "a passed, slow checking on a")
	quick := l.join("quick", nil, "a passed, slow checking on a, quick passed on slow")
	a.proceed()
	a.wait("")
	l.Commit(files{"notes.txt": "first\n"})
	tip := l.Git("rev-parse", "main")
	fleettest.Eventually(t, "the head to start again", func() bool { return l.line()[0].Parent == tip })
	l.Commit(files{"notes.txt": "second\n"})
	quick.wait("")
	slow.cancel()
	slow.wait(proto.ReasonCancelled)
	equal(t, "files", l.Git("ls-tree", "--name-only", "main"), "a\nadd.sh\nnotes.txt\nquick")
}

// lostSlot is a slot that goes to another job at each wait. It calls regained when the job asks for it again.
type lostSlot struct {
	lost     bool
	regained func()
}

func (s *lostSlot) Idle() func() { s.lost = true; return func() {} }
func (*lostSlot) Hurry() func()  { return func() {} }

func (s *lostSlot) Regain(context.Context) error {
	if s.lost {
		s.regained()
	}
	s.lost = false
	return nil
}

func TestAnUnverifiedCommitDoesNotWaitOnTheBranchForASlot(t *testing.T) {
	l := newLineFixture(t, proto.AfterApply)
	a := l.hold("a", nil)
	var histories []string
	l.slot = &lostSlot{regained: func() { histories = append(histories, l.subjects("main")) }}
	b := l.join("b", nil, "a passed, b passed on a")
	a.proceed()
	b.wait("")
	equal(t, "the branch when the job last asked for a slot", histories[len(histories)-1], "a")
}

func TestAChangeThatCannotTravelIsWaitedFor(t *testing.T) {
	l := newLineFixture(t, proto.BeforeApply)
	a := l.hold("a", nil, scripted.Shell("head -c 900000 /dev/urandom > a"))
	b := l.join("b", nil, "a passed, b waiting")
	a.proceed()
	b.wait("")
	equal(t, "history", l.subjects("main"), "a; b")
}

func TestNoJobPutsAnothersUnlandedChangeOnline(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the sandbox")
	}
	l := newLineFixture(t, proto.AfterApply)
	l.config.Sandbox.AllowNetwork = true
	a := l.hold("a", fields{"network": "all"})
	b := l.join("b", fields{"network": "setup", "setup": "true"}, "a passed, b passed on a")
	c := l.join("c", fields{"network": "all"}, "a passed, b passed on a, c waiting")
	d := l.join("d", nil, "a passed, b passed on a, c waiting, d passed")
	a.proceed()
	for _, job := range []*lineJob{b, c, d} {
		job.wait("")
	}
	equal(t, "history", l.subjects("main"), "a; b; c; d")
	equal(t, "merges of the last", d.count(proto.EventMerge), 1)
}

func TestJobsLandThoughTheLineIsLost(t *testing.T) {
	l := newLineFixture(t, proto.BeforeApply)
	a := l.hold("a", nil)
	b := l.join("b", nil, "a passed, b passed on a")
	fleettest.Check(t, l.stream("CODERUNNER_LINES").Purge(t.Context()))
	l.waitFor("b waiting")
	a.proceed()
	b.wait("")
	equal(t, "history", l.subjects("main"), "a; b")
}

func TestTheSameChangeTwiceInALineLandsOnce(t *testing.T) {
	l := newLineFixture(t, proto.BeforeApply)
	a := l.hold("a", nil)
	twin := l.join("a", fields{"job_id": "twin"}, "a passed, twin passed on a")
	c := l.join("c", nil, "a passed, twin passed on a, c passed on a")
	a.proceed()
	equal(t, "the twin's commit", twin.wait("").SourceCommit, "")
	c.wait("")
	equal(t, "history", l.subjects("main"), "a; c")
}

func (l *lineFixture) stream(name string) jetstream.Stream {
	token := fleettest.Must(fleet.ReadSecret(filepath.Join(l.config.StateDir, fleet.TokenFile)))
	nc := fleettest.Must(nats.Connect(l.client.URL(), nats.Token(token)))
	l.t.Cleanup(nc.Close)
	return fleettest.Must(fleettest.Must(jetstream.New(nc)).Stream(l.t.Context(), name))
}

// lapseLeaseOf does at once to the entry at a position what the stream would after an ack wait.
func (l *lineFixture) lapseLeaseOf(position int) {
	ctx := l.t.Context()
	stored := fleettest.Must(l.stream("CODERUNNER_LINES").GetLastMsgForSubject(ctx, "coderunner.state.line.record.*"))
	var record line.Record
	fleettest.Check(l.t, json.Unmarshal(stored.Data, &record))
	lease := strings.Replace(stored.Subject, "line.record.", "lease.", 1) + "-" + record.Entries[position].ID
	fleettest.Check(l.t, l.stream("CODERUNNER_LEASES").Purge(ctx, jetstream.WithPurgeSubject(lease)))
}
