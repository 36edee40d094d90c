package fleet_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/conformance"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/proto"
)

func TestMain(m *testing.M) { Main(m) }

const recordOfA = "coderunner.state.job.a"

// deliver submits a job and pulls its message.
func deliver(r *Rig, id string) *fleet.Message {
	Check(r.T, r.Client.SetUpQueues(r.T.Context(), fleet.DefaultQueue))
	r.Enqueue("", r.JobText(id, nil))
	return Must(r.Client.Queue(fleet.DefaultQueue).Next(r.T.Context()))
}

func take(r *Rig, msg *fleet.Message, want fleet.ClaimStatus) *fleet.Claim {
	r.T.Helper()
	c := Must(r.Client.NewClaim())
	r.T.Cleanup(c.Close)
	if got := Must(c.Take(r.T.Context(), msg.Ticket, "worker")); got != want {
		r.T.Fatalf("the claim found the status %d, want %d", got, want)
	}
	return c
}

func TestAClaimIsAJournal(t *testing.T) {
	r := NewRig(t)
	conformance.Journal(t, func(t *testing.T, jobID string) conformance.JournalOpener {
		msg := deliver(r, jobID)
		return func() (*conformance.OpenJournal, bool) {
			c := Must(r.Client.NewClaim())
			t.Cleanup(c.Close)
			status := Must(c.Take(t.Context(), msg.Ticket, "worker"))
			return &conformance.OpenJournal{Journal: c, Found: c.Entry(), Abandon: c.Close}, status == fleet.Owned
		}
	})
}

func TestOnlyTheOwnerWrites(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	job := deliver(r, "a")
	first := take(r, job, fleet.Owned)
	Check(t, first.Save(ctx, journal.Entry{Candidate: "c1"}))
	take(r, job, fleet.Running)

	first.Close() // as when it is paused or cut off
	second := take(r, job, fleet.Owned)
	if second.LostAttempts() != 1 || second.Entry().Candidate != "c1" {
		t.Errorf("the successor found %d lost attempts and %+v", second.LostAttempts(), second.Entry())
	}
	WantIs(t, first.Save(ctx, journal.Entry{Candidate: "c2"}), journal.ErrOwnershipLost)
	WantIs(t, first.End(ctx, &proto.Result{Status: proto.StatusPass}), journal.ErrOwnershipLost)
	WantIs(t, first.HandBack(ctx), journal.ErrOwnershipLost)

	Check(t, second.HandBack(ctx))
	third := take(r, job, fleet.Owned)
	Check(t, third.End(ctx, &proto.Result{Status: proto.StatusFail}))
	WantIs(t, third.Save(ctx, journal.Entry{}), journal.ErrOwnershipLost)
	Check(t, take(r, job, fleet.Ended).Publish(ctx))
	r.Expect("a", proto.StatusFail)
	if got := Must(r.Client.Job(ctx, "a")); got.LostAttempts != 1 {
		t.Errorf("the job is %+v", got)
	}
}

func TestAWriteWhoseAnswerWasLostKeepsOwnership(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	c := take(r, deliver(r, "a"), fleet.Owned)
	Must(r.JetStream().Publish(ctx, recordOfA, []byte(r.Published(recordOfA)[0]))) // stored, but the claim does not know
	Check(t, c.Save(ctx, journal.Entry{Candidate: "c1"}))
}

func TestTheJournalDecidesCancelAgainstPass(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	pass := journal.Entry{Candidate: "c1", Verdict: journal.Passed}
	early, late := take(r, deliver(r, "early"), fleet.Owned), take(r, deliver(r, "late"), fleet.Owned)
	Check(t, late.Save(ctx, pass))
	Check(t, errors.Join(r.Client.Cancel(ctx, "early"), r.Client.Cancel(ctx, "late")))

	WantIs(t, early.Save(ctx, pass), journal.ErrCancelled)
	Check(t, early.Save(ctx, journal.Entry{Candidate: "c1", Verdict: journal.Failed}))
	Check(t, late.Save(ctx, pass))
	late.UnlessPassed(func() { t.Error("a job was cancelled after its pass") })
	WantIs(t, late.Save(ctx, journal.Entry{Candidate: "c2", Verdict: journal.Passed}), journal.ErrCancelled)
}

func TestAPurgedJobCanBeSubmittedAgain(t *testing.T) {
	r := NewRig(t)
	first := deliver(r, "a")
	take(r, first, fleet.Owned).Close()
	second := deliver(r, "a")
	take(r, second, fleet.Duplicate)
	Check(t, Must(r.JetStream().Stream(t.Context(), "CODERUNNER_TASKS")).DeleteMsg(t.Context(), first.Ticket.Seq))
	take(r, second, fleet.Owned)
}

func TestOtherFormatsAreRefused(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	job := deliver(r, "a")
	for _, newer := range []string{`{"version": 2}`, `{"version": 1, "entry": {"version": 2}}`} {
		Must(r.JetStream().Publish(ctx, recordOfA, []byte(newer)))
		_, err := Must(r.Client.NewClaim()).Take(ctx, job.Ticket, "worker")
		WantError(t, err, "format 2")
	}
	Must(r.JetStream().Publish(ctx, proto.DefaultSubjects.Results("a"), []byte(`{"schema_version": 2}`)))
	_, err := r.Client.Wait(ctx, "a", nil)
	WantError(t, err, "format 2")

	newer := Must(r.JetStream().Stream(ctx, "CODERUNNER_TASKS")).CachedInfo().Config
	newer.Metadata = map[string]string{"code_runner_format": "2"}
	Must(r.JetStream().UpdateStream(ctx, newer))
	_, err = r.Connect(r.Config, "").Submit(ctx, "", nil)
	WantError(t, err, `format "2"`)
}

func TestAJobWithANewerFieldIsPublishedAsVersionTwo(t *testing.T) {
	r := NewRig(t)
	Check(t, r.Client.SetUpQueues(t.Context(), fleet.DefaultQueue))
	for id, fields := range map[string]Object{"old": {"setup": "make"}, "new": {"regression_check": "make test"}} {
		r.Enqueue("", r.JobText(id, fields))
		job := Must(r.Client.Queue(fleet.DefaultQueue).Next(t.Context())).Job
		var sent struct {
			Version int `json:"schema_version"`
		}
		Check(t, json.Unmarshal(job, &sent))
		if (sent.Version == 2) != (id == "new") {
			t.Errorf("published as %s", job)
		}
	}
}

func TestAStaleOwnerCannotReviveAnEndedJobWhoseRecordIsGone(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	job := deliver(r, "a")
	first := take(r, job, fleet.Owned)
	first.Close() // as when it is paused
	second := take(r, job, fleet.Owned)
	Check(t, second.End(ctx, &proto.Result{JobID: "a", Status: proto.StatusFail}))
	Check(t, second.Publish(ctx))
	for _, gone := range []string{"CODERUNNER_JOBS", "CODERUNNER_RESULTS"} {
		Check(t, Must(r.JetStream().Stream(ctx, gone)).Purge(ctx))
		WantIs(t, first.Keep(ctx, "a"), journal.ErrOwnershipLost)
		WantIs(t, first.Save(ctx, journal.Entry{Candidate: "c2", Verdict: journal.Passed}), journal.ErrOwnershipLost)
		WantIs(t, first.End(ctx, &proto.Result{JobID: "a", Status: proto.StatusPass}), journal.ErrOwnershipLost)
	}
}

func TestACancelThatCameDuringAPassActsOnceThatIsTakenBack(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	c := take(r, deliver(r, "a"), fleet.Owned)
	pass := journal.Entry{Candidate: "c1", Verdict: journal.Passed}
	Check(t, c.Save(ctx, pass))
	cancels := 0
	c.UnlessPassed(func() { cancels++ })
	Check(t, c.Save(ctx, pass))
	duringThePass := cancels
	Check(t, c.Save(ctx, journal.Entry{}))
	Check(t, c.Save(ctx, journal.Entry{}))
	if duringThePass != 0 || cancels != 1 {
		t.Errorf("the job was cancelled %d times during its pass, and %d times in all", duringThePass, cancels)
	}
}
