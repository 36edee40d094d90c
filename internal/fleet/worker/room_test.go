package worker

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/config"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet"
	"github.com/coderunner/code-runner/proto"
)

// inOwnMounts makes the test parallel, and returns its rig once it runs where it may mount.
func inOwnMounts(t *testing.T, change ...func(*config.Config)) *Rig {
	t.Parallel()
	if !testenv.InOwnMounts(t) {
		return nil
	}
	return SerialRig(t, slices.Insert(change, 0, AckWait(2*time.Second))...)
}

// startOnDisk starts a worker whose state directory is a small disk.
func startOnDisk(r *Rig) (*Worker, *testenv.Disk) {
	disk := testenv.NewDisk(r.T, "size=8m")
	w := connectWorker(r, Options{Slots: 1}, disk.Dir)
	w.name = "small"
	w.heartbeat = 500 * time.Millisecond // how long it rests, and holds back a job that it passes over
	return runWorker(r, w), disk
}

// needsRoom is a job whose check writes more than a small disk holds.
func needsRoom(r *Rig, id string) []byte {
	r.Script(id, nil)
	return r.JobText(id, Object{"definition_of_done": Object{"command": "head -c 12000000 /dev/zero > out; test -s " + id}})
}

func TestAFullWorkerHandsBackAndTakesNoMoreUntilThereIsRoom(t *testing.T) {
	r := inOwnMounts(t)
	if r == nil {
		return
	}
	model := NewGate()
	r.Script("a", model.Wait)
	sick, disk := startOnDisk(r)
	r.Enqueue("", r.JobText("a", nil))
	Receive(t, "the job", model.Reached)
	disk.Fill(0)
	close(model.Open)
	Eventually(t, "status to say why", func() bool {
		w := reported(r)
		return len(w.Jobs) == 0 && strings.Contains(w.Fault, "disk is full")
	})
	code, why := get(sick, "/readyz")
	if _, metrics := get(sick, "/metrics"); code != http.StatusServiceUnavailable || !strings.Contains(why, disk.Dir) || !strings.Contains(metrics, "coderunner_state_writable 0") {
		t.Errorf("/readyz gave %d: %s", code, why)
	}

	r.Script("b", nil)
	r.Enqueue("", r.JobText("b", nil))
	healthy := startWorker(r, 1)
	r.Expect("a", proto.StatusPass)
	r.Expect("b", proto.StatusPass)
	if _, metrics := get(sick, "/metrics"); !strings.Contains(metrics, "coderunner_handed_back_total 1\n") || Must(r.Client.Job(t.Context(), "a")).LostAttempts != 0 {
		t.Error("want one hand-back, at no cost in attempts")
	}

	healthy.Drain()
	disk.Free()
	r.Script("c", nil)
	r.Enqueue("", r.JobText("c", nil))
	r.Expect("c", proto.StatusPass)
	Check(t, sick.whyNotReady())
}

func TestAJobTooLargeForOneHostWaitsForAnother(t *testing.T) {
	r := inOwnMounts(t, AckWait(20*time.Second)) // were the large host's report to lapse, the small one would rightly try again
	if r == nil {
		return
	}
	model := NewGate()
	r.Script("busy", model.Wait)
	startWorker(r, 1)
	r.Enqueue("", r.JobText("busy", nil))
	Receive(t, "the large host to be busy", model.Reached)
	small, _ := startOnDisk(r)
	r.Enqueue("", needsRoom(r, "a"))
	Eventually(t, "the job to come to the small host again and again", func() bool {
		consumer := Must(r.JetStream().Consumer(t.Context(), "CODERUNNER_TASKS", fleet.DefaultQueue))
		return consumer.CachedInfo().Delivered.Consumer > 4
	})
	close(model.Open)
	r.Expect("a", proto.StatusPass)
	if _, metrics := get(small, "/metrics"); !slices.Contains(strings.Split(metrics, "\n"), "coderunner_handed_back_total 1") {
		t.Error("the small host did not run the job exactly once")
	}
}

func TestAJobThatFillsEveryHostEnds(t *testing.T) {
	r := inOwnMounts(t)
	if r == nil {
		return
	}
	startOnDisk(r)
	r.Enqueue("", needsRoom(r, "a"))
	if result := r.Expect("a", proto.StatusError); !strings.Contains(result.Error, "cannot write") {
		t.Errorf("the job ended with %q", result.Error)
	}
	r.Script("b", nil)
	r.Enqueue("", r.JobText("b", nil))
	r.Expect("b", proto.StatusPass)
}
