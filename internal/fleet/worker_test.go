package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
)

func TestAJobsEventsResultAndArtifactsReachItsSubmitter(t *testing.T) {
	r := newRig(t, func(cfg *config.Config) { cfg.Fleet.SubjectPrefix = "team.ci" })
	r.script("a", nil)
	id := r.submit("", r.job("a", object{"job_id": nil, "apply_to_source": true, "blind_tests": []string{"echo canary; test -s a"}}))
	r.worker(1)

	var stages []proto.Stage
	result := must(r.Wait(t.Context(), id, func(e proto.Event) { stages = append(stages, e.Stage) }))
	if result.JobID != id || result.SourceCommit != r.repo.Git("rev-parse", "main") || len(r.published("team.ci.results."+id)) != 1 {
		t.Fatalf("got %+v", result)
	}
	if !slices.Contains(stages, proto.StageBlindTests) || slices.Index(stages, proto.StageDone) != len(stages)-1 {
		t.Errorf("the events had the stages %v", stages)
	}
	for name, text := range map[string]string{"task.patch": "+text", "task.blind-1.log": "canary", "task.result.json": result.SourceCommit} {
		if got := must(r.Artifact(t.Context(), id, name)); !strings.Contains(string(got), text) {
			t.Errorf("%s is %q, without %q", name, got, text)
		}
	}
	_, err := r.Artifact(t.Context(), id, "other")
	wantError(t, err, "task.patch")
}

func TestLongJobsRunOnceAndOnBothWorkers(t *testing.T) {
	const wait = time.Second
	r := newRig(t, ackWait(wait))
	var scripts []*scripted.Script
	for i := range 10 {
		id := fmt.Sprint("job", i)
		scripts = append(scripts, r.script(id, func(ctx context.Context) { sleep(ctx, wait*3/2) }))
		r.submit("", r.job(id, nil))
	}
	workers := []*Worker{r.worker(1), r.worker(1)}
	for i, script := range scripts {
		if r.expect(fmt.Sprint("job", i), proto.StatusPass); script.Requests() != 2 {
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
	r := newRig(t)
	model := newGate()
	ids := []string{"a1", "a2", "a3", "b1", "b2", "b3"}
	for _, id := range ids {
		r.script(id, model.wait)
		r.submit(id[:1], r.job(id, nil))
	}
	r.submit("unserved", r.job("c1", nil))
	r.worker(2, "a", "b", "idle")
	receive(t, "a job", model.reached)
	receive(t, "a second job", model.reached)

	// Nothing is hoarded: a second worker can have all of the other four.
	r.worker(4, "a", "b")
	for range 4 {
		receive(t, "a job on the second worker", model.reached)
	}
	eventually(t, "status to show both workers full", func() bool {
		workers := must(r.Status(t.Context())).Workers
		return len(workers) == 2 && len(workers[0].Jobs) == workers[0].Slots && len(workers[1].Jobs) == workers[1].Slots
	})
	want := []QueueStatus{{"a", 0, 3, 2}, {"b", 0, 3, 2}, {"idle", 0, 0, 1}, {"unserved", 1, 0, 0}}
	if got := must(r.Status(t.Context())).Queues; !slices.Equal(got, want) {
		t.Errorf("the queues are %v, want %v", got, want)
	}
	close(model.open)
	for _, id := range ids {
		r.expect(id, proto.StatusPass)
	}
	if job := must(r.Job(t.Context(), "c1")); job.State != StateQueued || job.Queue != "unserved" {
		t.Errorf("got %+v", job)
	}
}

func TestAJobIDRunsOnce(t *testing.T) {
	r := newRig(t)
	model := newGate()
	script := r.script("once", model.wait)
	r.worker(2)
	r.submit("", r.job("once", nil))
	receive(t, "the job", model.reached)
	r.submit("", r.job("once", nil))
	eventually(t, "the second submission to be dropped", func() bool { return r.queued() == 1 })
	close(model.open)
	r.expect("once", proto.StatusPass)

	r.submit("", r.job("once", object{"title": "another job under an old id"}))
	eventually(t, "the queue to empty", func() bool { return r.queued() == 0 })
	if all := r.published(r.subjects.Results("once")); len(all) != 2 || all[0] != all[1] || script.Requests() != 2 {
		t.Errorf("want one run and its result twice; got %d requests and %q", script.Requests(), all)
	}
}

func TestAnyMessageGetsAResultUnderAStableID(t *testing.T) {
	r := newRig(t)
	check(t, r.setUp(t.Context(), false, r.tasks))
	bodies := []string{"", "{not json", "\xff\xfe\x00", "[1]", `{"job_id": "a.b.>", "task_id": "t"}`, `{"job_id": "*"}`}
	for _, body := range bodies {
		must(r.js.Publish(t.Context(), r.subjects.Tasks("default"), []byte(body)))
	}
	var ids []string // as read from the stream, where the worker goes by its delivery
	must(r.each(t.Context(), r.tasks, r.subjects.Tasks("*"), 1, func(msg *jetstream.RawStreamMsg) { ids = append(ids, r.newTicket(msg).JobID) }))
	ids = append(ids, r.submit("", []byte("{not json")))
	if len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(bodies)+1 {
		t.Fatalf("the ids are %v", ids)
	}
	r.worker(2)
	for _, id := range ids {
		result := r.expect(id, proto.StatusPreflightFail)
		corrections := r.published(r.subjects.Corrections(id))
		if result.JobID != id || len(corrections) != 1 || corrections[0] != string(must(json.Marshal(result.CourseCorrection))) {
			t.Errorf("job %s has the result %+v and the corrections %q", id, result, corrections)
		}
	}
}

func TestLargeOutputStillGivesAResult(t *testing.T) {
	r := rigWithoutServer(t)
	const maxPayload = 100 << 10
	r.url = outsideServer(t, tempFile(t, fmt.Append(nil, "jetstream {}\nmax_payload: ", maxPayload)))
	r.Client = r.connect(r.cfg, r.url)
	_, err := r.Submit(t.Context(), "", make([]byte, maxPayload))
	wantError(t, err, "max_payload")
	must(r.Job(t.Context(), r.submit("unserved", make([]byte, maxPayload-1024)))) // read back, it is over the limit

	r.model.Script("", scripted.Do(scripted.Shell("seq 400000 > big")))
	r.worker(1)
	metadata := object{"note": strings.Repeat("m", 60<<10)}
	const noisy = "seq -f %0700.0f 4000; test -s big" // 2.8 MB in few lines, as each line is slow to read under -race
	r.submit("", r.job("big", object{"definition_of_done": object{"command": noisy}, "blind_tests": []string{noisy}, "metadata": metadata}))
	result := r.expect("big", proto.StatusPass)
	if size := len(r.published(r.subjects.Results("big"))[0]); size > maxPayload || !slices.Contains(result.Warnings, cutWarning) {
		t.Errorf("the result has %d bytes and the warnings %q", size, result.Warnings)
	}
	if patch := must(r.Artifact(t.Context(), "big", "task.patch")); len(patch) < 2<<20 || !strings.HasSuffix(string(patch), "+400000\n") {
		t.Errorf("the patch has %d bytes", len(patch))
	}
}

func TestCancel(t *testing.T) {
	r := newRig(t)
	model := newGate()
	r.script("running", model.wait)
	r.script("landed", nil)
	queued := r.script("queued", nil)
	r.submit("", r.job("early", nil))
	check(t, r.Cancel(t.Context(), "early"))
	r.worker(1)
	r.expect("early", proto.StatusCancelled)

	r.submit("", r.job("running", nil))
	receive(t, "the job", model.reached)
	r.submit("", r.job("queued", nil))
	check(t, r.nc.Publish(r.subjects.Cancel("queued"), []byte("anything")))
	r.expect("queued", proto.StatusCancelled) // while the only slot is busy
	eventually(t, "the cancelled job to leave the queue", func() bool { return r.queued() == 1 })
	check(t, r.Cancel(t.Context(), "running"))
	r.expect("running", proto.StatusCancelled)

	r.submit("", r.job("landed", object{"apply_to_source": true, "blind_tests": []string{"sleep 600; test -s landed"}}))
	eventually(t, "the commit", func() bool { return r.repo.Git("ls-tree", "main", "landed") != "" })
	check(t, r.Cancel(t.Context(), "landed"))
	if result := r.expect("landed", proto.StatusCancelled); result.RevertCommit != r.repo.Git("rev-parse", "main") || r.repo.Git("ls-tree", "main", "landed") != "" {
		t.Errorf("the commit was not reverted: %+v", result)
	}
	if queued.Requests() > 0 {
		t.Error("a cancelled job called the model")
	}
}

// Each has its own leases, so holding one says nothing of the other fleet's turn.
func TestAnotherFleetsTurnIsNotTakenForDead(t *testing.T) {
	r := newRig(t)
	other, cfg := *r, *r.cfg
	cfg.Fleet.SubjectPrefix = "other"
	other.cfg, other.Client = &cfg, r.connect(&cfg, "")
	r.worker(1)
	other.worker(1)
	r.script("slow", nil)
	r.script("eager", nil)
	r.submit("", r.job("slow", object{"apply_to_source": true, "blind_tests": []string{"sleep 600; test -s slow"}}))
	eventually(t, "the commit", func() bool { return r.repo.Git("ls-tree", "main", "slow") != "" })
	other.submit("", r.job("eager", object{"apply_to_source": true, "blind_tests": []string{"test -s eager"}}))
	eventually(t, "the other fleet to ask for the turn", func() (asked bool) {
		return must(other.last(t.Context(), other.leases, other.state("lease", "*"))) != nil
	})
	sleep(t.Context(), time.Second) // room for the theft
	if r.repo.Git("ls-tree", "main", "slow") == "" {
		t.Error("the other fleet reverted a commit that was still being tested")
	}
	check(t, r.Cancel(t.Context(), "slow"))
	other.expect("eager", proto.StatusPass)
}

func TestArtifactsWaitOutAnOutage(t *testing.T) {
	r := rigWithoutServer(t)
	server := must(Embed(r.cfg.StateDir, "127.0.0.1:0", nil))
	defer func() { server.Close() }()
	r.Client = r.connect(r.cfg, "")
	check(t, r.setUp(t.Context(), false, r.artifacts))
	server.Close()

	result := &proto.Result{JobID: "a", Worker: "w", Artifacts: map[string]string{"task.patch": tempFile(t, []byte("+text"))}}
	warnings := make(chan []string, 1)
	go func() { warnings <- r.upload(t.Context(), result) }()
	sleep(t.Context(), patience+time.Second)
	server = must(Embed(r.cfg.StateDir, strings.TrimPrefix(server.URL(), "nats://"), nil))
	if got := receive(t, "the upload", warnings); len(got) > 0 || string(must(r.download(t.Context(), result, "task.patch"))) != "+text" {
		t.Errorf("the patch was not stored: %q", got)
	}
}

func TestAWorkerMakesItsStreamsAgain(t *testing.T) {
	r := newRig(t, ackWait(2*time.Second))
	r.worker(1)
	for _, s := range []*stream{r.jobs, r.results, r.tasks} {
		check(t, r.js.DeleteStream(t.Context(), s.Name))
	}
	r.script("a", nil)
	r.submit("", r.job("a", nil)) // which makes only some of them
	r.expect("a", proto.StatusPass)
}

func TestAWorkerNeedsRepos(t *testing.T) {
	_, err := NewWorker(nil, WorkerOptions{Config: config.Default()})
	wantError(t, err, "add repos:")
}

func get(w *Worker, path string) (status int, body string) {
	reply := httptest.NewRecorder()
	w.endpoints().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply.Code, reply.Body.String()
}

func TestMetricsAndHealth(t *testing.T) {
	r := newRig(t, func(cfg *config.Config) { cfg.Fleet.MetricsListen = "127.0.0.1:0" })
	r.script("a", nil)
	w := r.worker(3)
	r.submit("", r.job("a", object{"apply_to_source": true, "blind_tests": []string{"test -d a"}}))
	r.expect("a", proto.StatusFail)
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
	eventually(t, "the worker to leave status", func() bool { return len(must(r.Workers(t.Context()))) == 0 })
}
