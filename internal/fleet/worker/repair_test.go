package worker

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/model/scripted"
	"github.com/coderunner/code-runner/proto"
	"github.com/coderunner/code-runner/runner"
)

func streamNames(r *Rig) (names []string) {
	for name := range r.JetStream().StreamNames(r.T.Context()).Name() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func TestWhatIsDeletedUnderAJobIsMadeAgain(t *testing.T) {
	for name, deleted := range map[string][]string{
		"the queue":                    {"CODERUNNER_TASKS"},
		"the records and the consumer": {"CODERUNNER_JOBS", "default"},
		"the results and the buckets":  {"CODERUNNER_RESULTS", "OBJ_CODERUNNER_ARTIFACTS", "OBJ_CODERUNNER_BLIND"},
		"every stream":                 nil,
	} {
		t.Run(name, func(t *testing.T) {
			r, ctx := NewRig(t, AckWait(2*time.Second)), t.Context()
			model := NewGate()
			script := r.Script("a", model.Wait)
			w := startWorker(r, 2)
			all := streamNames(r)
			Must(r.JetStream().Conn().Subscribe("coderunner.>", func(*nats.Msg) {})) // so that no publish is told that its stream is gone
			r.Enqueue("", r.JobText("a", Object{"apply_to_source": true, "blind_tests": []string{"echo seen; test -s a"}}))
			Receive(t, "the job", model.Reached)
			Eventually(t, "status to show it", func() bool { return len(reported(r).Jobs) == 1 })

			if deleted == nil {
				deleted = all
			}
			for _, name := range deleted {
				if name == fleet.DefaultQueue {
					Check(t, r.JetStream().DeleteConsumer(ctx, "CODERUNNER_TASKS", name))
				} else {
					Check(t, r.JetStream().DeleteStream(ctx, name))
				}
			}
			r.Script("b", nil)
			r.Enqueue("", r.JobText("b", nil))
			r.Expect("b", proto.StatusPass)
			close(model.Open)
			result := r.Expect("a", proto.StatusPass)
			if script.Requests() != 2 {
				t.Errorf("the job made %d requests, want the 2 of one run", script.Requests())
			}
			Must(r.Client.Artifact(ctx, result, "task.patch"))
			Must(r.Client.Artifact(ctx, result, "task.blind-1.log"))
			Eventually(t, "the worker to be ready", func() bool { return w.whyNotReady() == nil })
			Eventually(t, "the queue to empty", func() bool { return r.Queued() == 0 })
			if now := streamNames(r); !slices.Equal(now, all) {
				t.Errorf("the streams are %q, want %q", now, all)
			}
		})
	}
}

func TestAJobWhoseQueueWasDeletedOutlivesItsWorker(t *testing.T) {
	r := NewRig(t, AckWait(2*time.Second))
	model := NewGate()
	r.Script("a", model.Wait)
	first := startWorker(r, 1)
	r.Enqueue("", r.JobText("a", nil))
	Receive(t, "the job", model.Reached)
	Check(t, r.JetStream().DeleteStream(t.Context(), "CODERUNNER_TASKS"))
	first.drain()
	first.shutDown(runner.ErrShutdown)
	Eventually(t, "the first worker to stop", func() bool { return len(Must(r.Client.Workers(t.Context()))) == 0 })
	close(model.Open)
	startWorker(r, 1)
	r.Expect("a", proto.StatusPass)
}

func TestAStreamThatTakesNoWritesFailsReadyz(t *testing.T) {
	r, ctx := NewRig(t), t.Context()
	w := startWorker(r, 1)
	sealed := Must(r.JetStream().Stream(ctx, "CODERUNNER_RESULTS")).CachedInfo().Config
	sealed.Sealed, sealed.DenyDelete, sealed.DenyPurge = true, true, true
	Must(r.JetStream().UpdateStream(ctx, sealed))
	if code, why := get(w, "/readyz"); code != http.StatusServiceUnavailable || !strings.Contains(why, "CODERUNNER_RESULTS") {
		t.Errorf("/readyz gave %d: %s", code, why)
	}
	Eventually(t, "status to say why", func() bool { return strings.Contains(reported(r).Fault, "sealed") })
	Check(t, r.JetStream().DeleteStream(ctx, sealed.Name))
	if code, why := get(w, "/readyz"); code != http.StatusOK {
		t.Errorf("/readyz gave %d: %s", code, why)
	}
}

func TestAnAccountWithRoomOnlyForTheFirstReleasesStreamsStillWorks(t *testing.T) {
	r := RigWithoutServer(t)
	const conf = "jetstream {}\naccounts { A { jetstream { max_streams: 9 }, users: [{user: u, password: p}] } }"
	r.URL = "nats://u:p@" + OutsideServer(t, TempFile(t, []byte(conf)))
	r.Client = r.Connect(r.Config, r.URL)
	w := startWorker(r, 1)
	r.Script("a", nil)
	r.Enqueue("", r.JobText("a", Object{"apply_to_source": true, "blind_gate": "before_apply", "blind_tests": []string{"test -s a"}}))
	r.Expect("a", proto.StatusPass)
	Check(t, w.whyNotReady())
}

func TestAnIDDoesNotRunAgainOnceItsRecordAndResultArePushedOut(t *testing.T) {
	r, ctx := NewRig(t, func(cfg *config.Config) { cfg.Fleet.MaxBytes.Results = 1 << 20 }), t.Context()
	script := r.Script("a", nil)
	startWorker(r, 1)
	submit := func() *proto.Result {
		r.Enqueue("", r.JobText("a", nil))
		Eventually(t, "the queue to empty", func() bool { return r.Queued() == 0 })
		return r.Expect("a", proto.StatusPass)
	}
	fill := func(subject string) {
		for i := range 3 {
			Must(r.JetStream().Publish(ctx, fmt.Sprint(subject, i), make([]byte, 400<<10)))
		}
	}
	submit()

	fill("coderunner.state.job.other")
	submit()
	if all := r.Published(subjects.Results("a")); len(all) != 2 || all[0] != all[1] {
		t.Errorf("want the same result twice, and got %q", all)
	}

	fill("coderunner.state.job.other")
	fill("coderunner.results.other")
	if job := Must(r.Client.Job(ctx, "a")); job.Status != proto.StatusPass {
		t.Errorf("the job is %+v", job)
	}
	if result := submit(); script.Requests() != 2 || !strings.Contains(fmt.Sprint(result.Warnings), "was not run again") {
		t.Errorf("the job made %d requests, and has the warnings %q", script.Requests(), result.Warnings)
	}
}

func TestAJobWithABudgetGoesOnThroughAnOutage(t *testing.T) {
	r := RigWithoutServer(t, AckWait(2*time.Second))
	server := Must(embedded.Start(r.Config.StateDir, "127.0.0.1:0", nil))
	t.Cleanup(func() { server.Close() })
	r.Client = r.Connect(r.Config, "")
	address := strings.TrimPrefix(server.URL(), "nats://")
	r.URL = "nats://" + Must(fleet.ReadSecret(r.Config.StateDir+"/"+fleet.TokenFile)) + "@" + address
	first, second := NewGate(), NewGate()
	r.Model.Script("<a>",
		scripted.Round{Before: first.Wait, Calls: []scripted.Call{scripted.Write("a", "text\n")}, More: true},
		scripted.Round{Before: second.Wait})
	startWorker(r, 1)
	r.Enqueue("", r.JobText("a", Object{"max_tokens": 100_000}))
	Receive(t, "the first request", first.Reached)

	server.Close()
	close(first.Open)
	Receive(t, "the second request, while NATS is down", second.Reached)
	server = Must(embedded.Start(r.Config.StateDir, address, nil))
	Eventually(t, "the spend to be on record", func() bool {
		return strings.Contains(fmt.Sprint(r.Published("coderunner.state.job.a")), `"calls":1`)
	})
	close(second.Open)
	r.Expect("a", proto.StatusPass)
}
