package chaos

import (
	"syscall"
	"testing"

	"github.com/coderunner/code-runner/proto"
)

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), nil)
	model := newGate(t)
	worker := l.worker()
	l.submit(job{id: "running", before: model.wait})
	receive(t, "the model's request", model.reached)
	queued := l.submit(job{id: "queued"})
	worker.signal(syscall.SIGTERM)
	worker.says("draining")
	model.open()
	worker.exits()

	l.expect("running", "")
	if queued.Requests() > 0 {
		t.Error("a draining worker took a job")
	}
	l.worker()
	l.expect("queued", "")
	l.audit()
}

func TestASecondSIGTERMHandsJobsBackAtNoCost(t *testing.T) {
	t.Parallel()
	// One lost attempt would end the job, and only a hand-back can beat this ack wait.
	l := newLab(t, newCluster(t, 1), object{"max_attempts": 1, "ack_wait": "1h"})
	model := newGate(t)
	l.submit(job{id: "patient", before: model.wait})
	for range 2 {
		worker := l.worker()
		receive(t, "the model's request", model.reached)
		worker.signal(syscall.SIGTERM)
		worker.says("draining").signal(syscall.SIGTERM)
		worker.exits()
	}
	model.open()
	l.worker()
	l.expect("patient", "")
	l.audit()
}

func TestCtrlCLeavesNoUnverifiedCommit(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), object{"ack_wait": "1h"})
	worker := l.worker()
	l.submit(job{id: "stopped", blind: forever})
	l.landed("stopped")
	worker.signal(syscall.SIGINT)
	worker.says("draining").signal(syscall.SIGINT)
	worker.exits()
	if reverts := l.remote.history().reverts(); l.has("main", "stopped") || reverts != 1 {
		t.Errorf("want the commit gone by one revert; the branch has %d", reverts)
	}
	check(t, l.client.Cancel(t.Context(), "stopped")) // it was handed back
	l.worker()
	l.expect("stopped", proto.ReasonCancelled)
	l.audit()
}
