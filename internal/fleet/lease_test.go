package fleet_test

import (
	"context"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/dev/conformance"
	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/dev/testenv"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
	"github.com/coderunner/code-runner/internal/lease"
	"github.com/coderunner/code-runner/runner"
)

func TestTheFleetsLeases(t *testing.T) {
	r := NewRig(t)
	conformance.Leases(t, func(t *testing.T, group string) lease.Leases {
		cfg := *r.Config
		cfg.Fleet.SubjectPrefix = group
		client := r.Connect(&cfg, "")
		Check(t, client.SetUpQueues(t.Context()))
		return client.Leases(t.Context())
	})
}

func TestALeaseIsRenewedUntilItsHolderIsCutOff(t *testing.T) {
	testenv.Slow(t)
	const ttl = 2 * time.Second
	r := NewRig(t, AckWait(ttl))
	Check(t, r.Client.SetUpQueues(t.Context()))
	holder, rival := r.Client.Leases(t.Context()), r.Connect(r.Config, "").Leases(t.Context())
	asking, stopAsking := context.WithCancel(t.Context())
	held, release, err := holder.Acquire(asking, "ab12")
	Check(t, err)
	defer release()
	stopAsking()

	for _, waiter := range []lease.Leases{holder, rival} {
		waiting, cancel := context.WithTimeout(t.Context(), ttl)
		_, _, err = waiter.Acquire(waiting, "ab12")
		cancel()
		WantIs(t, err, context.DeadlineExceeded)
	}
	Check(t, held.Err())

	r.Client.Close()
	_, next, err := rival.Acquire(t.Context(), "ab12")
	Check(t, err)
	defer next()
	WantIs(t, context.Cause(held), lease.ErrLost)
}

func TestAStoppingWorkerDoesNotWaitForATurnWhileNATSIsDown(t *testing.T) {
	testenv.Slow(t)
	r := RigWithoutServer(t)
	server := Must(embedded.Start(r.Config.StateDir, "127.0.0.1:0", nil))
	lifetime, shutDown := context.WithCancelCause(t.Context())
	l := r.Connect(r.Config, "").Leases(lifetime)
	server.Close()
	shutDown(runner.ErrShutdown)

	failures := make(chan error, 2)
	go func() { _, err := l.Scope(t.Context()); failures <- err }()
	go func() { _, _, err := l.Acquire(t.Context(), "ab12"); failures <- err }()
	for range cap(failures) {
		WantIs(t, Receive(t, "a request to give up", failures), runner.ErrShutdown)
	}
}
