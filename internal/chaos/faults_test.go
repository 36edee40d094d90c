package chaos

import (
	"context"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/coderunner/code-runner/proto"
)

// gate holds whoever waits at it until it is opened.
type gate struct {
	reached, opened chan struct{}
	open            func()
}

func newGate(t *testing.T) *gate {
	g := &gate{reached: make(chan struct{}, 100), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) wait(ctx context.Context) {
	g.reached <- struct{}{}
	select {
	case <-g.opened:
	case <-ctx.Done():
	}
}

func movesBranch(push string) bool { return strings.Contains(push, " refs/heads/main") }

// landed waits until a job's file is on the branch.
func (l *lab) landed(id string) {
	l.t.Helper()
	eventually(l.t, "the commit of "+id, func() bool { return l.remote.Git("ls-tree", "main", "work/"+id) != "" })
}

// forever is a blind test that never ends, so that its commit stays unverified.
const forever = "sleep 600"

func TestAJobThatKillsEveryWorkerEndsAsWorkerLost(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), object{"max_attempts": 2})
	l.submit(job{id: "poison", blind: forever})
	for attempt := range 2 {
		worker := l.worker()
		eventually(t, "the blind tests to start", func() bool {
			started := 0
			check(t, l.client.Events(t.Context(), "poison", func(e proto.Event) {
				if e.Stage == proto.StageBlindTests {
					started++
				}
			}))
			return started > attempt
		})
		l.landed("poison")
		worker.kill()
	}
	l.worker()
	if r := l.expect("poison", proto.ReasonWorkerLost); !r.SourceRollbackApplied || !r.CourseCorrection.Retryable {
		t.Errorf("want a revert and a retryable correction, got %+v", r)
	}
	l.settle()
}

// The paused worker's push is under way, and reaches git only after its successor has ended the job.
func TestAPausedWorkerCannotMoveTheBranchOrChangeTheOutcome(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), object{"max_attempts": 1})
	push, answered := newGate(t), make(chan struct{})
	var first sync.Once
	l.remote.intercept(func(request string) (done func()) {
		if movesBranch(request) {
			first.Do(func() { done = func() { close(answered) } })
		}
		if done != nil {
			push.wait(t.Context())
		}
		return done
	})
	paused := l.worker()
	l.submit(job{id: "late"})
	receive(t, "the push", push.reached)
	paused.signal(syscall.SIGSTOP)
	tip := l.remote.Git("rev-parse", "main")

	l.worker()
	l.expect("late", proto.ReasonWorkerLost) // so the branch is still where the late push expects it
	push.open()
	receive(t, "git's answer", answered)
	paused.signal(syscall.SIGCONT)
	paused.says("taken the job over")
	if now := l.remote.Git("rev-parse", "main"); now != tip {
		t.Errorf("the branch moved from %s to %s", tip, now)
	}
	l.settle()
}

// The paused worker wakes past its job's timeout, sure that its commit is unverified.
func TestAPausedWorkerCannotRevertWhatItsSuccessorKept(t *testing.T) {
	t.Parallel()
	const timeout = 8
	l := newLab(t, newCluster(t, 1), nil)
	event := newGate(t)
	paused := l.launch(l.host(), relay(t, l.nats.nodes[0], func(_, body string) {
		if strings.Contains(body, `"stage":"blind_tests"`) {
			event.wait(t.Context()) // nothing more reaches NATS, so no verdict does
		}
	}), 1).says("ready")
	l.submit(job{id: "kept", blind: "sleep 1", timeout: timeout})
	receive(t, "the blind tests", event.reached)
	paused.signal(syscall.SIGSTOP)
	timedOut := time.After(timeout * time.Second)
	l.worker()
	l.result("kept")
	<-timedOut
	event.open()
	paused.signal(syscall.SIGCONT)
	paused.says("taken the job over")
	l.settle()
}

func TestTheNextJobSettlesADeadWorkersCommit(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), nil)
	model := newGate(t)
	l.worker()
	l.submit(job{id: "next", before: model.wait}) // fills the only slot that will be left
	receive(t, "the model's request", model.reached)
	doomed := l.worker()
	l.submit(job{id: "orphan", bad: true, blind: "sleep 3"})
	l.landed("orphan")
	doomed.kill()
	l.remote.pushOutsideCommit()
	model.open()

	r := l.expect("next", "")
	if l.remote.Git("ls-tree", r.SourceCommit, "work/orphan") != "" {
		t.Error("a commit was stacked on an unverified one")
	}
	l.expect("orphan", proto.ReasonBlindTestsFailed)
	l.settle()
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), nil)
	model, worker := newGate(t), l.worker()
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
	l.settle()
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
	l.settle()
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
	if h := l.remote.history(); len(h.standing["stopped"]) > 0 || h.reverts != 1 {
		t.Errorf("the worker left %+v", h)
	}
	check(t, l.client.Cancel(t.Context(), "stopped")) // it was handed back
	l.worker()
	l.expect("stopped", proto.ReasonCancelled)
	l.settle()
}

func TestAWorkerOutlivesItsServer(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 1)
	l := newLab(t, servers, nil)
	model, worker := newGate(t), l.worker()
	script := l.submit(job{id: "before", before: model.wait})
	receive(t, "the model's request", model.reached)
	servers.nodes[0].kill()
	worker.says("lost NATS")
	model.open()
	eventually(t, "the round to end", func() bool { return script.Requests() == 2 })
	servers.start(servers.nodes[0])

	l.submit(job{id: "after"})
	l.expect("before", "")
	l.expect("after", "")
	if script.Requests() != 2 {
		t.Errorf("the model got %d requests: the outage cost the job its work", script.Requests())
	}
	l.settle()
}
