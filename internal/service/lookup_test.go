package service_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/jobid"
	"github.com/coderunner/code-runner/internal/service"
	"github.com/coderunner/code-runner/proto"
)

// refused is a job that ends at once.
func refused(fields string) service.Job { return service.Job{Text: []byte(fields)} }

func TestLookupOnBothSides(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	both := service.Lookup{Local: f.local(), Fleet: f.fleet()}
	finds := func(typed string, wantSide service.Service, wantID string) {
		t.Helper()
		side, id, err := both.Find(ctx, typed)
		check(t, err)
		equal(t, typed+" names", id, wantID)
		equal(t, typed+" is on the right side", side == wantSide, true)
	}

	must(both.Local.Run(ctx, refused("job_id: fix-login"), nil))
	must(both.Local.Run(ctx, refused("job_id: job-12"), nil))
	finds("fix", both.Local, "fix-login")
	must(both.Fleet.Submit(ctx, service.Job{Text: []byte("job_id: fix"), Queue: "nowhere"}))
	finds("fix", both.Fleet, "fix")
	queued := must(both.Fleet.Submit(ctx, service.Job{Text: []byte("task_id: a"), Queue: "nowhere"}))
	finds(jobid.Short(queued), both.Fleet, queued)

	_, _, err := both.Find(ctx, "fi")
	wantError(t, err, "\n  fix\n  fix-login")
	_, _, err = both.Find(ctx, "job-1")
	wantError(t, err, "if you mean job-12")
	_, _, err = both.Find(ctx, "../results")
	wantError(t, err, "not a job id")

	// Of two jobs with one id, the later is meant.
	must(both.Fleet.Run(ctx, refused("job_id: twice"), nil))
	finds("twice", both.Fleet, "twice")
	must(both.Local.Rerun(ctx, refused("job_id: twice"), nil))
	finds("twice", both.Local, "twice")
	must(both.Fleet.Submit(ctx, service.Job{Text: []byte("job_id: job-12"), Queue: "nowhere"}))
	finds("job-12", both.Fleet, "job-12")
}

func TestAPlannerFindsJobsWithoutReadingTheQueues(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	const passwords = "WORKER_PASSWORD: secret\nORCHESTRATOR_PASSWORD: secret\nPLANNER_PASSWORD: secret\n"
	conf := append([]byte(passwords), must(os.ReadFile("../../docs/examples/nats-server.conf"))...)
	address := fleettest.OutsideServer(t, fleettest.TempFile(t, conf))
	as := func(role string) *config.Config {
		cfg := *f.cfg
		cfg.Fleet.NATS = config.NATS{URL: "nats://" + role + ":secret@" + address, InboxPrefix: "_INBOX_" + role}
		cfg.Fleet.AckWait = 3 * time.Second
		return &cfg
	}
	f.startWorker(as("worker"))
	orchestrator, planner := must(service.Connect(ctx, as("orchestrator"), "", nil)), must(service.Connect(ctx, as("planner"), "", nil))
	defer orchestrator.Close()
	defer planner.Close()
	ended := must(orchestrator.Run(ctx, refused("task_id: a"), nil)).JobID
	must(orchestrator.Run(ctx, refused("job_id: fix-login"), nil))
	must(orchestrator.Submit(ctx, service.Job{Text: []byte("job_id: fix"), Queue: "nowhere"}))
	for typed, want := range map[string]string{ended: ended, jobid.Short(ended): ended, "fix": "fix"} {
		_, id, err := service.Lookup{Fleet: planner}.Find(ctx, typed)
		check(t, err)
		equal(t, typed+" names", id, want)
	}
}

func TestTheLastJobIsTheLastToStart(t *testing.T) {
	f := newFixture(t)
	ctx, local := t.Context(), f.local()
	_, err := local.Last()
	wantError(t, err, "no job has run in")
	for _, job := range []string{"job_id: z", "job_id: a", "{job_id: blind, model_role: blind_tests}"} {
		must(local.Run(ctx, refused(job), nil))
	}
	touched := time.Now().Add(time.Hour)
	check(t, os.Chtimes(filepath.Join(f.cfg.StateDir, "results", "z"), touched, touched))
	equal(t, "the last job", must(f.local().Last()), "a")
	must(local.Rerun(ctx, refused("{job_id: z, task_id: renamed}"), nil))
	equal(t, "the last job", must(f.local().Last()), "z")
	equal(t, "its task", must(local.Result(ctx, "z")).TaskID, "renamed")
}

func TestTheTotalCountsDraftingOnce(t *testing.T) {
	f := newFixture(t)
	drafting := proto.Usage{Calls: 1, CostUSD: 0.25}
	for _, r := range []proto.Result{
		{JobID: "tests", Usage: drafting},
		{JobID: "change", Usage: proto.Usage{Calls: 3, CostUSD: 1}, DraftingUsage: drafting},
	} {
		dir := filepath.Join(f.cfg.StateDir, "results", r.JobID)
		check(t, os.MkdirAll(dir, 0o700))
		check(t, os.WriteFile(filepath.Join(dir, "a.result.json"), must(json.Marshal(r)), 0o600))
	}
	here := must(f.local().List(t.Context())).Here
	equal(t, "jobs", here.Jobs, 2)
	equal(t, "usage", here.Usage, proto.Usage{Calls: 3, CostUSD: 1})
}

func TestAnotherProcessesJobCanBeFollowed(t *testing.T) {
	f := newFixture(t)
	ctx, other := t.Context(), f.local()
	asked, release := f.hold()
	must(f.local().Submit(ctx, f.job("theirs", object{"output_dir": t.TempDir()})))
	<-asked
	equal(t, "state", must(other.Get(ctx, "theirs")).State, service.StateRunning)

	var kinds []proto.EventKind
	result := must(other.Wait(ctx, "theirs", func(e proto.Event) {
		kinds = append(kinds, e.Kind)
		if len(kinds) == 1 {
			release()
		}
	}))
	expect(t, result, proto.StatusPass)
	equal(t, "events", len(kinds), len(must(other.Events(ctx, "theirs"))))
	equal(t, "the last event", kinds[len(kinds)-1], proto.EventEnd)
}

func TestAnotherProcessesJobCanBeCancelled(t *testing.T) {
	f := newFixture(t)
	ctx, owner, other := t.Context(), f.local(), f.local()
	asked, release := f.hold()
	job := f.job("theirs", nil)
	must(owner.Submit(ctx, job))
	<-asked
	expect(t, must(service.CancelAndWait(ctx, other, "theirs")), proto.StatusCancelled)

	// The request was for that run alone, though this one lasts long enough to see it.
	release()
	must(owner.Wait(ctx, "theirs", nil))
	expect(t, must(owner.Rerun(ctx, f.job("theirs", object{"setup": "sleep 0.5"}), nil)), proto.StatusPass)
}

func TestAResultOfALaterReleaseIsRefusedAndNotRunAgain(t *testing.T) {
	f := newFixture(t)
	model := f.script(nil)
	dir := filepath.Join(f.cfg.StateDir, "results", "later")
	check(t, os.MkdirAll(dir, 0o700))
	check(t, os.WriteFile(filepath.Join(dir, "a.result.json"), []byte(`{"schema_version": 2, "job_id": "later", "status": "pass"}`), 0o600))
	local := f.local()
	_, getErr := local.Get(t.Context(), "later")
	_, resultErr := local.Result(t.Context(), "later")
	_, runErr := local.Run(t.Context(), f.job("later", nil), nil)
	for _, err := range []error{getErr, resultErr, runErr} {
		wantError(t, err, "has format 2")
	}
	equal(t, "requests", model.Requests(), 0)
}
