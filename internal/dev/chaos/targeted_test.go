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

// has reports whether a commit has a job's line.
func (l *lab) has(revision, id string) bool {
	return l.remote.linesAt(revision)[l.jobs[id].lines()[0]] > 0
}

// landed waits until a job's line is on the branch.
func (l *lab) landed(id string) {
	l.t.Helper()
	eventually(l.t, "the commit of "+id, func() bool { return l.has("main", id) })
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
	l.audit()
}

// The paused worker's push is under way, and reaches git only after its successor has ended the job.
func TestAPausedWorkerCannotMoveTheBranchOrChangeTheOutcome(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), object{"max_attempts": 1})
	push := newGate(t)
	answered := make(chan struct{})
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
	tip := l.remote.repo.Git("rev-parse", "main")

	l.worker()
	l.expect("late", proto.ReasonWorkerLost) // so the branch is still where the late push expects it
	push.open()
	receive(t, "git's answer", answered)
	paused.signal(syscall.SIGCONT)
	paused.says("taken the job over")
	if now := l.remote.repo.Git("rev-parse", "main"); now != tip {
		t.Errorf("the branch moved from %s to %s", tip, now)
	}
	l.audit()
}

// The paused worker wakes past its job's timeout, sure that its commit is unverified.
func TestAPausedWorkerCannotRevertWhatItsSuccessorKept(t *testing.T) {
	t.Parallel()
	timeout := 8
	for !pauseBeyondTimeout(t, timeout) {
		timeout *= 2
	}
}

// pauseBeyondTimeout reports false if the machine was too slow to reach the blind tests in that many seconds.
func pauseBeyondTimeout(t *testing.T, timeout int) bool {
	l := newLab(t, newCluster(t, 1), nil)
	event := newGate(t)
	paused := l.launch(l.host(), relay(t, l.nats.nodes[0], func(_, body string) {
		if strings.Contains(body, `"stage":"blind_tests"`) {
			event.wait(t.Context()) // nothing more reaches NATS, so no verdict does
		}
	}), 1).says("ready")
	l.submit(job{id: "kept", blind: "sleep 1", timeout: timeout})
	eventually(t, "the blind tests", func() bool { return len(event.reached) > 0 || strings.Contains(paused.output(), "reason=timeout") })
	if len(event.reached) == 0 {
		return false
	}
	paused.signal(syscall.SIGSTOP)
	timedOut := time.After(time.Duration(timeout) * time.Second)
	l.worker()
	l.result("kept")
	<-timedOut
	event.open()
	paused.signal(syscall.SIGCONT)
	paused.says("taken the job over")
	l.audit()
	return true
}

func TestTheNextJobSettlesADeadWorkersCommit(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), nil)
	model := newGate(t)
	l.worker()
	l.submit(job{id: "next", before: model.wait}) // fills the only slot that will be left
	receive(t, "the model's request", model.reached)
	doomed := l.worker()
	l.submit(job{id: "orphan", bad: true, place: place{slot: 2}, blind: "sleep 3"})
	l.landed("orphan")
	doomed.kill()
	if !l.remote.person.edit(place{slot: 4}) {
		t.Fatal("the person's push was refused")
	}
	model.open()

	r := l.expect("next", "")
	if l.has(r.SourceCommit, "orphan") {
		t.Error("a commit was stacked on an unverified one")
	}
	l.expect("orphan", proto.ReasonBlindTestsFailed)
	l.audit()
}

func TestNoJobEndsWhileItsCommitIsOutOfReach(t *testing.T) {
	t.Parallel()
	l := newLab(t, newCluster(t, 1), object{"max_attempts": 1, "ack_wait": "10s"})
	var first sync.Once
	l.remote.intercept(func(request string) func() {
		if movesBranch(request) {
			first.Do(func() { l.remote.down.Store(true) }) // this push is the last to get through
		}
		return nil
	})
	worker := l.worker()
	l.submit(job{id: "stranded", bad: true})
	worker.says("handed back")
	if r, err := l.client.Result(t.Context(), "stranded"); r != nil || err != nil {
		t.Fatalf("the job ended with its commit unsettled: %+v, %v", r, err)
	}
	l.remote.down.Store(false)
	l.result("stranded")
	found := l.audit()
	if found.reverts != 1 || found.endings[string(proto.ReasonWorkerLost)] > 0 {
		t.Errorf("want one revert, and no attempt lost; got %+v", found)
	}
}

func TestAWorkerOutlivesItsServer(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, 1)
	l := newLab(t, servers, nil)
	model := newGate(t)
	worker := l.launch(l.host(), servers.url(), 2).says("ready")
	script := l.submit(job{id: "before", before: model.wait})
	receive(t, "the model's request", model.reached)
	servers.nodes[0].process.kill()
	worker.says("lost NATS")
	outage := time.After(3 * time.Second) // past the ack wait, so the job is redelivered
	model.open()
	eventually(t, "the round to end", func() bool { return script.Requests() == 2 })
	<-outage
	servers.start(servers.nodes[0])

	l.submit(job{id: "after", place: place{slot: 2}})
	l.expect("before", "")
	l.expect("after", "")
	if script.Requests() != 2 {
		t.Errorf("the model got %d requests: the outage cost the job its work", script.Requests())
	}
	l.audit()
}
