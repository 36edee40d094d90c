package fleet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/coderunner/code-runner/internal/journal"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/runner"
)

func (r *rig) enqueue(id string) (t ticket) {
	check(r.t, r.setUp(r.t.Context(), false, r.jobs, r.leases))
	r.submit("", r.job(id, nil))
	must(r.each(r.t.Context(), r.tasks, r.subjects.Tasks("*"), 1, func(msg *jetstream.RawStreamMsg) { t = r.newTicket(msg) }))
	return t
}

func (r *rig) take(t ticket, want standing) *claim {
	r.t.Helper()
	c := must(r.newClaim())
	r.t.Cleanup(c.close)
	if got := must(c.take(r.t.Context(), t, "worker")); got != want {
		r.t.Fatalf("the claim found standing %d, want %d", got, want)
	}
	return c
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func TestOnlyTheOwnerWrites(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	job := r.enqueue("a")
	first := r.take(job, owned)
	check(t, first.save(ctx, journal.Entry{Candidate: "c1"}))
	r.take(job, running)

	first.close() // as when it is paused or cut off
	second := r.take(job, owned)
	if got := second.snapshot(); got.Lost != 1 || got.Entry.Candidate != "c1" {
		t.Errorf("the successor found %+v", got)
	}
	wantIs(t, first.save(ctx, journal.Entry{Candidate: "c2"}), journal.ErrOwnershipLost)
	wantIs(t, first.end(ctx, []byte(`{"status":"pass"}`)), journal.ErrOwnershipLost)
	wantIs(t, first.handBack(ctx), journal.ErrOwnershipLost)

	check(t, second.handBack(ctx))
	third := r.take(job, owned)
	check(t, third.end(ctx, []byte(`{"status":"fail"}`)))
	wantIs(t, third.save(ctx, journal.Entry{}), journal.ErrOwnershipLost)
	if got := r.take(job, ended).snapshot(); got.Lost != 1 || string(got.Result) != `{"status":"fail"}` {
		t.Errorf("the record is %+v", got)
	}
}

func TestAWriteWhoseAnswerWasLostKeepsOwnership(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	c := r.take(r.enqueue("a"), owned)
	must(r.writeRecord(ctx, c.record, c.revision)) // stored, but the claim does not know
	check(t, c.save(ctx, journal.Entry{Candidate: "c1"}))
}

func TestTheJournalDecidesCancelAgainstPass(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	pass := journal.Entry{Candidate: "c1", Verdict: journal.Passed}
	early, late := r.take(r.enqueue("early"), owned), r.take(r.enqueue("late"), owned)
	check(t, late.save(ctx, pass))
	check(t, errors.Join(r.Cancel(ctx, "early"), r.Cancel(ctx, "late")))

	wantIs(t, early.save(ctx, pass), journal.ErrCancelled)
	check(t, early.save(ctx, journal.Entry{Candidate: "c1", Verdict: journal.Failed}))
	check(t, late.save(ctx, pass))
	late.unlessPassed(func() { t.Error("a job was cancelled after its pass") })
	wantIs(t, late.save(ctx, journal.Entry{Candidate: "c2", Verdict: journal.Passed}), journal.ErrCancelled)
}

func TestAPurgedJobCanBeSubmittedAgain(t *testing.T) {
	r := newRig(t)
	first := r.enqueue("a")
	r.take(first, owned).close()
	second := r.enqueue("a")
	r.take(second, duplicate)
	check(t, outOfTurn{r.Client, first.Seq}.DoubleAck(t.Context()))
	r.take(second, owned)
}

func TestOtherFormatsAreRefused(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	job := r.enqueue("a")
	for _, newer := range []string{`{"version": 2}`, `{"version": 1, "entry": {"version": 2}}`} {
		must(r.js.Publish(ctx, r.state("job", "a"), []byte(newer)))
		_, err := must(r.newClaim()).take(ctx, job, "worker")
		wantError(t, err, "format 2")
	}
	must(r.js.Publish(ctx, r.subjects.Results("a"), []byte(`{"schema_version": 2}`)))
	_, err := r.Wait(ctx, "a", nil)
	wantError(t, err, "format 2")

	newer := *r.tasks
	newer.Metadata = map[string]string{formatKey: "2"}
	must(r.js.UpdateStream(ctx, newer))
	_, err = r.connect(r.cfg, "").Submit(ctx, "", nil)
	wantError(t, err, `format "2"`)
}

func (r *rig) newLeases() *leases {
	check(r.t, r.setUp(r.t.Context(), false, r.leases))
	return &leases{client: r.connect(r.cfg, ""), ttl: r.cfg.Fleet.AckWait, life: r.t.Context()}
}

func TestALeaseHasOneHolder(t *testing.T) {
	r := newRig(t)
	var holders, turns atomic.Int32
	var all sync.WaitGroup
	for range 3 {
		host := r.newLeases()
		for range 8 {
			all.Go(func() {
				_, release, err := host.Acquire(t.Context(), "ab12")
				if err != nil || holders.Add(1) != 1 {
					t.Errorf("not the only holder (%v)", err)
					return
				}
				must(r.Probe(t.Context())) // a round trip, in which another could get in
				holders.Add(-1)
				turns.Add(1)
				release()
				release()
			})
		}
	}
	if all.Wait(); turns.Load() != 24 {
		t.Errorf("%d of 24 had a turn", turns.Load())
	}
}

func TestALeaseIsRenewedUntilItsHolderIsCutOff(t *testing.T) {
	const ttl = 2 * time.Second
	r := newRig(t, ackWait(ttl))
	holder, rival := r.newLeases(), r.newLeases()
	asking, stopAsking := context.WithCancel(t.Context())
	held, release, err := holder.Acquire(asking, "ab12")
	check(t, err)
	defer release()
	stopAsking()

	for _, waiter := range []*leases{holder, rival} {
		waiting, cancel := context.WithTimeout(t.Context(), ttl)
		_, _, err = waiter.Acquire(waiting, "ab12")
		cancel()
		wantIs(t, err, context.DeadlineExceeded)
	}
	check(t, held.Err())

	holder.client.Close()
	_, next, err := rival.Acquire(t.Context(), "ab12")
	check(t, err)
	defer next()
	wantIs(t, context.Cause(held), lease.ErrLost)
}

func TestAStoppingWorkerDoesNotWaitForATurnWhileNATSIsDown(t *testing.T) {
	r := rigWithoutServer(t)
	server := must(Embed(r.cfg.StateDir, "127.0.0.1:0", nil))
	life, shutDown := context.WithCancelCause(t.Context())
	l := &leases{client: r.connect(r.cfg, ""), ttl: r.cfg.Fleet.AckWait, life: life}
	server.Close()
	shutDown(runner.ErrShutdown)

	failures := make(chan error, 2)
	go func() { _, err := l.Scope(t.Context()); failures <- err }()
	go func() { _, _, err := l.Acquire(t.Context(), "ab12"); failures <- err }()
	for range cap(failures) {
		wantIs(t, receive(t, "a request to give up", failures), runner.ErrShutdown)
	}
}
