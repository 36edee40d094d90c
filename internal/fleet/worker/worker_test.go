package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/proto"
)

func TestMain(m *testing.M) { Main(m) }

const subjects = proto.DefaultSubjects

// startWorker runs one until the test ends, with a state directory of its own.
func startWorker(r *Rig, slots int, queues ...string) *Worker {
	r.T.Helper()
	return startWorkerWith(r, Options{Slots: slots, Queues: queues})
}

func startWorkerWith(r *Rig, o Options) *Worker {
	r.T.Helper()
	return runWorker(r, connectWorker(r, o, StateDir(r.T)))
}

func connectWorker(r *Rig, o Options, stateDir string) *Worker {
	r.T.Helper()
	o.URL = r.URL
	o.Config = new(*r.Config)
	o.Config.StateDir = stateDir
	w, err := Connect(r.T.Context(), o)
	Check(r.T, err)
	r.T.Cleanup(w.Close)
	return w
}

func runWorker(r *Rig, w *Worker) *Worker {
	r.T.Helper()
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(r.T.Context()); err != nil {
			r.T.Error(err)
		}
	})
	r.T.Cleanup(running.Wait)
	Eventually(r.T, "the worker to start", func() bool { return w.ready.Load() || r.T.Failed() })
	return w
}

// reported returns the status of the only worker. It waits for one, since under a short ack wait a report can lapse before the next comes.
func reported(r *Rig) fleet.WorkerStatus {
	r.T.Helper()
	var workers []fleet.WorkerStatus
	Eventually(r.T, "the worker to report", func() bool {
		workers = Must(r.Client.Workers(r.T.Context()))
		return len(workers) > 0
	})
	return workers[0]
}

func TestAJobsEventsResultAndArtifactsReachItsSubmitter(t *testing.T) {
	r := NewRig(t, func(cfg *config.Config) { cfg.Fleet.SubjectPrefix = "team.ci" })
	r.Script("a", nil)
	id := r.Enqueue("", r.JobText("a", Object{"job_id": nil, "apply_to_source": true, "blind_tests": []string{"echo canary; test -s a"}}))
	startWorker(r, 1)

	var stages []proto.Stage
	result := Must(r.Client.Wait(t.Context(), id, func(e proto.Event) { stages = append(stages, e.Stage) }))
	if result.JobID != id || result.SourceCommit != r.Repo.Git("rev-parse", "main") || len(r.Published("team.ci.results."+id)) != 1 {
		t.Fatalf("got %+v", result)
	}
	if !slices.Contains(stages, proto.StageBlindTests) || slices.Index(stages, proto.StageDone) != len(stages)-1 {
		t.Errorf("the events had the stages %v", stages)
	}
	for name, text := range map[string]string{"task.patch": "+text", "task.blind-1.log": "canary", "task.result.json": result.SourceCommit} {
		if got := Must(r.Client.Artifact(t.Context(), result, name)); !strings.Contains(string(got), text) {
			t.Errorf("%s is %q, without %q", name, got, text)
		}
	}
}

func TestLongJobsRunOnceAndOnBothWorkers(t *testing.T) {
	testenv.Slow(t)
	const wait = time.Second
	r := NewRig(t, AckWait(wait))
	var scripts []*scripted.Script
	for i := range 10 {
		id := fmt.Sprint("job", i)
		scripts = append(scripts, r.Script(id, func(ctx context.Context) { _ = retry.Sleep(ctx, wait*3/2) }))
		r.Enqueue("", r.JobText(id, nil))
	}
	workers := []*Worker{startWorker(r, 1), startWorker(r, 1)}
	for i, script := range scripts {
		if r.Expect(fmt.Sprint("job", i), proto.StatusPass); script.Requests() != 2 {
			t.Errorf("job %d made %d requests, want the 2 of one run", i, script.Requests())
		}
	}
	for i, w := range workers {
		if _, metrics := get(w, "/metrics"); !strings.Contains(metrics, `coderunner_jobs_total{queue="default",reason="",status="pass"}`) {
			t.Errorf("worker %d ran no job", i)
		}
	}
}

func TestOneJobForEachFreeSlotAcrossQueues(t *testing.T) {
	r := NewRig(t)
	model := NewGate()
	ids := []string{"a1", "a2", "a3", "b1", "b2", "b3"}
	for _, id := range ids {
		r.Script(id, model.Wait)
		r.Enqueue(id[:1], r.JobText(id, nil))
	}
	r.Enqueue("unserved", r.JobText("c1", nil))
	startWorker(r, 2, "a", "b", "idle")
	Receive(t, "a job", model.Reached)
	Receive(t, "a second job", model.Reached)

	// Nothing is hoarded: a second worker can have all of the other four.
	startWorker(r, 4, "a", "b")
	for range 4 {
		Receive(t, "a job on the second worker", model.Reached)
	}
	Eventually(t, "status to show both workers full", func() bool {
		workers := Must(r.Client.Status(t.Context())).Workers
		return len(workers) == 2 && len(workers[0].Jobs) == workers[0].Slots && len(workers[1].Jobs) == workers[1].Slots
	})
	want := []fleet.QueueStatus{
		{Name: "a", Running: 3, Workers: 2}, {Name: "b", Running: 3, Workers: 2}, {Name: "idle", Workers: 1}, {Name: "unserved", Waiting: 1},
	}
	if got := Must(r.Client.Status(t.Context())).Queues; !slices.Equal(got, want) {
		t.Errorf("the queues are %v, want %v", got, want)
	}
	close(model.Open)
	for _, id := range ids {
		r.Expect(id, proto.StatusPass)
	}
	if job := Must(r.Client.Job(t.Context(), "c1")); job.State != fleet.StateQueued || job.Queue != "unserved" {
		t.Errorf("got %+v", job)
	}
}

func TestAJobIDRunsOnce(t *testing.T) {
	r := NewRig(t)
	model := NewGate()
	script := r.Script("once", model.Wait)
	startWorker(r, 2)
	r.Enqueue("", r.JobText("once", nil))
	Receive(t, "the job", model.Reached)
	r.Enqueue("", r.JobText("once", nil))
	Eventually(t, "the second submission to be dropped", func() bool { return r.Queued() == 1 })
	close(model.Open)
	r.Expect("once", proto.StatusPass)

	r.Enqueue("", r.JobText("once", Object{"title": "another job under an old id"}))
	Eventually(t, "the queue to empty", func() bool { return r.Queued() == 0 })
	if all := r.Published(subjects.Results("once")); len(all) != 2 || all[0] != all[1] || script.Requests() != 2 {
		t.Errorf("want one run and its result twice; got %d requests and %q", script.Requests(), all)
	}
}

func TestAnyMessageGetsAResultUnderAStableID(t *testing.T) {
	r := NewRig(t)
	Check(t, r.Client.SetUpQueues(t.Context(), "default"))
	bodies := []string{"", "{not json", "\xff\xfe\x00", "[1]", `{"job_id": "a.b.>", "task_id": "t"}`, `{"job_id": "*"}`}
	var ids []string // as read by one delivery, where the worker goes by another
	var delivered []*fleet.Message
	for _, body := range bodies {
		Must(r.JetStream().Publish(t.Context(), subjects.Tasks("default"), []byte(body)))
		delivered = append(delivered, Must(r.Client.Queue("default").Next(t.Context())))
	}
	for _, msg := range delivered {
		ids = append(ids, msg.Ticket.JobID)
		msg.Return(0)
	}
	for _, id := range ids {
		Must(r.Client.Job(t.Context(), id)) // which reads the stream itself
	}
	ids = append(ids, r.Enqueue("", []byte("{not json")))
	if len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(bodies)+1 {
		t.Fatalf("the ids are %v", ids)
	}
	startWorker(r, 2)
	for _, id := range ids {
		result := r.Expect(id, proto.StatusPreflightFail)
		corrections := r.Published(subjects.Corrections(id))
		if result.JobID != id || len(corrections) != 1 || corrections[0] != string(Must(json.Marshal(result.CourseCorrection))) {
			t.Errorf("job %s has the result %+v and the corrections %q", id, result, corrections)
		}
	}
}

func TestLargeOutputStillGivesAResult(t *testing.T) {
	r := RigWithoutServer(t)
	const maxPayload = 100 << 10
	r.URL = OutsideServer(t, TempFile(t, fmt.Append(nil, "jetstream {}\nmax_payload: ", maxPayload)))
	r.Client = r.Connect(r.Config, r.URL)
	_, err := r.Client.Submit(t.Context(), "", make([]byte, maxPayload))
	WantError(t, err, "max_payload")
	Must(r.Client.Job(t.Context(), r.Enqueue("unserved", make([]byte, maxPayload-1024)))) // read back, it is over the limit

	r.Model.Script("", scripted.Do(scripted.Shell("seq 400000 > big")))
	startWorker(r, 1)
	metadata := Object{"note": strings.Repeat("m", 60<<10)}
	const noisy = "seq -f %0700.0f 1000; test -s big" // 700 kB in few lines, as each line is slow to read under -race
	r.Enqueue("", r.JobText("big", Object{"definition_of_done": Object{"command": noisy}, "blind_tests": []string{noisy}, "metadata": metadata}))
	result := r.Expect("big", proto.StatusPass)
	if size := len(r.Published(subjects.Results("big"))[0]); size > maxPayload || !strings.Contains(strings.Join(result.Warnings, "\n"), "was cut to fit") {
		t.Errorf("the result has %d bytes and the warnings %q", size, result.Warnings)
	}
	if patch := Must(r.Client.Artifact(t.Context(), result, "task.patch")); len(patch) < 2<<20 || !strings.HasSuffix(string(patch), "+400000\n") {
		t.Errorf("the patch has %d bytes", len(patch))
	}
}

func TestCancel(t *testing.T) {
	r := NewRig(t)
	model := NewGate()
	r.Script("running", model.Wait)
	r.Script("landed", nil)
	queued := r.Script("queued", nil)
	r.Enqueue("", r.JobText("early", nil))
	Check(t, r.Client.Cancel(t.Context(), "early"))
	startWorker(r, 1)
	r.Expect("early", proto.StatusCancelled)

	r.Enqueue("", r.JobText("running", nil))
	Receive(t, "the job", model.Reached)
	r.Enqueue("", r.JobText("queued", nil))
	Check(t, r.JetStream().Conn().Publish(subjects.Cancel("queued"), []byte("anything")))
	r.Expect("queued", proto.StatusCancelled) // while the only slot is busy
	Eventually(t, "the cancelled job to leave the queue", func() bool { return r.Queued() == 1 })
	Check(t, r.Client.Cancel(t.Context(), "running"))
	r.Expect("running", proto.StatusCancelled)

	r.Enqueue("", r.JobText("landed", Object{"apply_to_source": true, "blind_tests": []string{"sleep 600; test -s landed"}}))
	Eventually(t, "the commit", func() bool { return r.Repo.Git("ls-tree", "main", "landed") != "" })
	Check(t, r.Client.Cancel(t.Context(), "landed"))
	if result := r.Expect("landed", proto.StatusCancelled); result.RevertCommit != r.Repo.Git("rev-parse", "main") || r.Repo.Git("ls-tree", "main", "landed") != "" {
		t.Errorf("the commit was not reverted: %+v", result)
	}
	if queued.Requests() > 0 {
		t.Error("a cancelled job called the model")
	}
}

// Each has its own leases, so holding one says nothing of the other fleet's turn.
func TestAnotherFleetsTurnIsNotTakenForDead(t *testing.T) {
	r := NewRig(t)
	other, cfg := *r, *r.Config
	cfg.Fleet.SubjectPrefix = "other"
	other.Config, other.Client = &cfg, r.Connect(&cfg, "")
	startWorker(r, 1)
	startWorker(&other, 1)
	r.Script("slow", nil)
	r.Script("eager", nil)
	r.Enqueue("", r.JobText("slow", Object{"apply_to_source": true, "blind_tests": []string{"sleep 600; test -s slow"}}))
	Eventually(t, "the commit", func() bool { return r.Repo.Git("ls-tree", "main", "slow") != "" })
	other.Enqueue("", r.JobText("eager", Object{"apply_to_source": true, "blind_tests": []string{"test -s eager"}}))
	Eventually(t, "the other fleet to ask for the turn", func() (asked bool) {
		return len(r.Published("other.state.lease.*")) > 0
	})
	time.Sleep(time.Second) // room for the theft
	if r.Repo.Git("ls-tree", "main", "slow") == "" {
		t.Error("the other fleet reverted a commit that was still being tested")
	}
	Check(t, r.Client.Cancel(t.Context(), "slow"))
	other.Expect("eager", proto.StatusPass)
}

func TestAWorkerMakesItsStreamsAgain(t *testing.T) {
	r := NewRig(t, AckWait(2*time.Second))
	startWorker(r, 1)
	for _, name := range []string{"CODERUNNER_JOBS", "CODERUNNER_RESULTS", "CODERUNNER_TASKS"} {
		Check(t, r.JetStream().DeleteStream(t.Context(), name))
	}
	r.Script("a", nil)
	r.Enqueue("", r.JobText("a", nil)) // which makes only some of them
	r.Expect("a", proto.StatusPass)
}

func TestAWorkerNeedsRepos(t *testing.T) {
	_, err := Connect(t.Context(), Options{Config: config.Default()})
	WantError(t, err, "add repos:")
}

func get(w *Worker, path string) (status int, body string) {
	reply := httptest.NewRecorder()
	w.endpoints().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply.Code, reply.Body.String()
}

func TestMetricsAndHealth(t *testing.T) {
	r := NewRig(t, func(cfg *config.Config) { cfg.Fleet.MetricsListen = "127.0.0.1:0" })
	r.Script("a", nil)
	w := startWorker(r, 3)
	r.Enqueue("", r.JobText("a", Object{"apply_to_source": true, "blind_tests": []string{"test -d a"}}))
	r.Expect("a", proto.StatusFail)
	_, metrics := get(w, "/metrics")
	for _, line := range []string{
		`jobs_total{queue="default",reason="blind_tests_failed",status="fail"} 1`, `reverts_total 1`, `slots 3`, `nats_connected 1`,
		`tokens_total{backend="main",kind="input"} 2000`, `model_calls_total{backend="main"} 2`, `queue_waiting{queue="default"} 0`,
		`stage_seconds_count{stage="total"} 1`,
	} {
		if !strings.Contains(metrics, "\ncoderunner_"+line+"\n") {
			t.Errorf("/metrics lacks %s", line)
		}
	}
	before, _ := get(w, "/readyz")
	w.Drain()
	after, _ := get(w, "/readyz")
	if health, _ := get(w, "/healthz"); before != http.StatusOK || after != http.StatusServiceUnavailable || health != http.StatusOK {
		t.Errorf("/readyz gave %d and then %d, and /healthz %d", before, after, health)
	}
	Eventually(t, "the worker to leave status", func() bool { return len(Must(r.Client.Workers(t.Context()))) == 0 })
}

func TestLimitsFollowTheConfig(t *testing.T) {
	r := NewRig(t, func(cfg *config.Config) { cfg.Fleet.MaxBytes.Tasks = 1 << 20 })
	job := []byte(strings.Repeat(" ", 600<<10))
	r.Enqueue("", job)
	_, err := r.Client.Submit(t.Context(), "", job)
	WantError(t, err, "the queue is full")
	_, err = r.Client.Submit(t.Context(), "a.>", nil)
	WantError(t, err, "not a queue name")

	r.Config.Fleet.MaxBytes.Tasks, r.Config.Fleet.Retention = 2<<20, 2*time.Hour
	startWorker(r, 1, "other")
	r.Enqueue("", job)
	if got := Must(r.JetStream().Stream(t.Context(), "CODERUNNER_RESULTS")).CachedInfo().Config.MaxAge; got != 2*time.Hour {
		t.Errorf("results are kept for %s", got)
	}
}
