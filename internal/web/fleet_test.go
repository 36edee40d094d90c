package web_test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/background"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/fleet/worker"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/runlog"
	"github.com/coderunner/code-runner/proto"
)

// startWorker gives it a state directory of its own, so that the pages know its jobs only through NATS.
func startWorker(r *Rig, queue string) {
	cfg := *r.Config
	cfg.StateDir = StateDir(r.T)
	r.T.Cleanup(runWorker(r, worker.Options{Config: &cfg, URL: r.URL, Queues: []string{queue}, Slots: 2}))
}

func runWorker(r *Rig, o worker.Options) (stop func()) {
	w := Must(worker.Connect(r.T.Context(), o))
	stopRunning := background.Start(r.T.Context(), func(ctx context.Context) { _ = w.Run(ctx) })
	return func() {
		stopRunning()
		w.Close()
	}
}

func TestAFleetsJobIsFollowedFromItsQueueToItsRetry(t *testing.T) {
	r := NewRig(t)
	gate := NewGate()
	r.Model.Script("", scripted.Round{Before: gate.Wait, Calls: []scripted.Call{scripted.Write("a", "")}}, scripted.Do(scripted.Write("a", "text\n")))
	r.Enqueue("gpu", r.JobText("a", Object{"title": "The one job"}))
	v := visit(t, r.Config)
	v.get("/?repo="+url.QueryEscape(r.Repo.Dir)).says("No worker serves the queue gpu", "worker --queue gpu", "Queued 1", "The one job")
	v.get("/fleet").says("No worker is up", "gpu 1 0 Unserved")

	startWorker(r, "gpu")
	Receive(t, "the model's request", gate.Reached)
	v.await("/", "Round 1").says("Running 1", "Queued 0")
	v.await("/fleet", "1 of 2 slots busy").says("Healthy", "The one job", "gpu 0 1 1").lacks("Unserved")
	close(gate.Open)
	v.await("/", "Needs you 1").says("Running 0")

	retry := v.post("/jobs/a/retry", url.Values{"text": {"Write some text"}}).is(http.StatusOK)
	r.Expect(strings.TrimPrefix(retry.path, "/jobs/"), proto.StatusPass)
	v.await(retry.path, "It passed").says("Change", "text", "Transcript", "Write some text", "Queue gpu")
}

func TestAWorkerThatTakesNoJobServesNoQueue(t *testing.T) {
	r := NewRig(t)
	Check(t, r.Client.SetUpQueues(t.Context(), fleet.DefaultQueue))
	r.Enqueue("", r.JobText("a", nil))
	queues := []string{fleet.DefaultQueue}
	r.Client.NewPresence().Report(t.Context(), &fleet.WorkerStatus{Name: "leaving", Queues: queues, Slots: 1, Draining: true})
	r.Client.NewPresence().Report(t.Context(), &fleet.WorkerStatus{Name: "sick", Queues: queues, Slots: 1, Fault: "the disk is full"})
	v := visit(t, r.Config)
	v.get("/").says("No worker serves the queue default", "sick is unwell", "The disk is full.")
	v.get("/fleet").says("leaving Draining", "sick Unwell", "Unserved")
}

func TestAJobThatLeavesItsQueueWithoutRunningIsNoLongerListed(t *testing.T) {
	r := NewRig(t)
	for _, id := range []string{"a", "b", "c"} {
		r.Enqueue("", r.JobText(id, nil))
	}
	v := visit(t, r.Config)
	v.get("/").says("Queued 3")
	Check(t, Must(r.JetStream().Stream(t.Context(), "CODERUNNER_TASKS")).DeleteMsg(t.Context(), 2))
	v.await("/", "Queued 2").lacks("job-b")
}

func TestTheFleetMayComeAndGo(t *testing.T) {
	r := RigWithoutServer(t)
	v := visit(t, r.Config)
	v.get("/fleet").says("No fleet is in view")

	server := Must(embedded.Start(r.Config.StateDir, "127.0.0.1:0", nil))
	client := Must(fleet.Connect(t.Context(), r.Config, "", nil))
	Must(client.Submit(t.Context(), "", r.JobText("a", nil)))
	client.Close()
	v.await("/", "Queued 1")

	server.Close()
	v.await("/", "the embedded server is down").says("Queued 1").lacks("No worker serves")
	v.get("/fleet").says("as last seen")
	v.send(http.MethodGet, "/jobs/a", nil).is(http.StatusServiceUnavailable).says("out of reach")

	server = Must(embedded.Start(r.Config.StateDir, "127.0.0.1:0", nil)) // at another port
	defer server.Close()
	v.await("/", "No worker serves the queue default").lacks("server is down")
	v.get("/jobs/a").says("It waits in the queue default")
}

func TestAWorkersJobIsDismissedWithItsServerUpOrDown(t *testing.T) {
	r := RigWithoutServer(t)
	r.Model.Script("", scripted.Do(scripted.Write("a", "")))
	server := Must(embedded.Start(r.Config.StateDir, "127.0.0.1:0", nil))
	stop := runWorker(r, worker.Options{Config: r.Config, Slots: 1})
	client := Must(fleet.Connect(t.Context(), r.Config, "", nil))
	for _, id := range []string{"a", "b"} {
		Must(client.Submit(t.Context(), "", r.JobText(id, nil)))
		Must(client.Wait(t.Context(), id, nil))
	}
	v := visit(t, r.Config)
	v.await("/", "Needs you 2")
	v.post("/jobs/a/dismiss", nil).says("Needs you 1")

	client.Close()
	stop()
	server.Close()
	v.await("/", "server is down")
	v.post("/jobs/b/dismiss", nil).says("Needs you 0")
	visit(t, r.Config).get("/").says("Needs you 0", "dealt with since", "Write <b>", "Write <a>")
}

func TestACancelFromElsewhereShows(t *testing.T) {
	r := NewRig(t)
	Check(t, r.Client.SetUpQueues(t.Context(), fleet.DefaultQueue))
	r.Enqueue("", r.JobText("a", nil))
	r.Enqueue("", r.JobText("b", nil))
	Check(t, r.Client.Cancel(t.Context(), "a"))
	v := visit(t, r.Config)
	v.get("/").says("Write <a>", "asked to stop", "Write <b>", "No worker serves")
	v.get("/jobs/a").says("asked to stop").lacks("Cancel job", "It starts when")
	v.get("/jobs/b").says("It starts when", "Cancel job")
}

func TestARetryThatWasCancelledInItsQueueCanBeSentAgain(t *testing.T) {
	r := NewRig(t)
	r.Model.Script("", scripted.Do(scripted.Write("a", "")))
	stop := runWorker(r, worker.Options{Config: r.Config, Slots: 1})
	r.Enqueue("", r.JobText("a", nil))
	Must(r.Client.Wait(t.Context(), "a", nil))
	stop()
	v := visit(t, r.Config)
	first := v.post("/jobs/a/retry", nil).is(http.StatusOK).path
	v.post(first+"/cancel", nil)
	if v.post("/jobs/a/retry", nil).is(http.StatusOK).path == first {
		t.Error("it led to the cancelled job")
	}
}

// claim stores the record with which a worker takes a job, and any other fields.
func claim(r *Rig, id string, fields Object) {
	record := Object{"version": 1, "job_id": id, "title": "Title of " + id, "queue": "default", "queued": time.Now(), "owner": "token", "worker": "one"}
	maps.Copy(record, fields)
	Must(r.JetStream().Publish(r.T.Context(), "coderunner.state.job."+id, Must(json.Marshal(record))))
}

func TestAJobWhoseWorkerHasGoneWaitsAgain(t *testing.T) {
	r := NewRig(t)
	Check(t, r.Client.SetUpQueues(t.Context(), fleet.DefaultQueue))
	r.Enqueue("", r.JobText("a", nil))
	claim(r, "a", nil)
	presence := r.Client.NewPresence()
	presence.Report(t.Context(), &fleet.WorkerStatus{Name: "one", Queues: []string{fleet.DefaultQueue}, Slots: 1})
	v := visit(t, r.Config)
	v.get("/").says("Running 1", "Nothing needs you")
	presence.Report(t.Context(), nil)
	v.await("/", "Queued 1").says("Running 0", "Its worker has gone").lacks("Nothing needs you")
	v.get("/jobs/a").says("Queued", "Its worker has gone")
}

func TestTheListFollowsTheFleetsRecords(t *testing.T) {
	r := NewRig(t)
	Check(t, r.Client.SetUpQueues(t.Context(), fleet.DefaultQueue))
	for _, id := range []string{"a", "b", "c"} {
		claim(r, id, Object{"result": ended(id, "/src/api", "")})
	}
	v := visit(t, r.Config)
	v.get("/").says("Landed 3")

	store(t, r.Config, ended("c", "/src/api", proto.ReasonTimeout), 0) // the id has been run again, here
	v.await("/", "Landed 2").says("Needs you 1")

	Check(t, Must(r.JetStream().Stream(t.Context(), "CODERUNNER_JOBS")).Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	v.await("/", "Landed 1").lacks("job-a")

	Check(t, r.JetStream().DeleteStream(t.Context(), "CODERUNNER_JOBS"))
	Check(t, r.Connect(r.Config, "").SetUpQueues(t.Context(), fleet.DefaultQueue))
	for _, id := range []string{"d", "e", "f", "g"} {
		claim(r, id, Object{"result": ended(id, "/src/api", "")})
	}
	v.await("/", "Landed 4").lacks("job-b")
}

func TestAWorkersJobIsLeftToItsFleet(t *testing.T) {
	r := RigWithoutServer(t)
	results := filepath.Join(r.Config.StateDir, "results")
	running := Must(runlog.Create(filepath.Join(results, "running"), runlog.Header{Fleet: true}, nil))
	defer running.Close()
	r.Script("ended", nil)
	runHere(r, "ended", nil)
	Must(runlog.Create(filepath.Join(results, "ended"), runlog.Header{Fleet: true}, nil)).Close()
	v := visit(t, r.Config)
	v.post("/jobs/running/cancel", nil).is(http.StatusConflict).says("once the fleet is within reach")
	v.post("/jobs/ended/retry", url.Values{"text": {"Again"}}).is(http.StatusConflict).says("start its worker", "code-runner retry ended")
}
