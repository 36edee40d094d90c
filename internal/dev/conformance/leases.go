package conformance

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coderunner/code-runner/internal/lease"
)

// Leases tests an implementation of [lease.Leases]. Each call of join is another
// process, and those that name the same group share their leases.
func Leases(t *testing.T, join func(t *testing.T, group string) lease.Leases) {
	t.Run("a lease has one holder", func(t *testing.T) {
		const processes, jobsEach = 3, 8
		var holders, turns atomic.Int32
		var all sync.WaitGroup
		for range processes {
			leases := join(t, "ours")
			for range jobsEach {
				all.Go(func() {
					_, release, err := leases.Acquire(t.Context(), "a1")
					if err != nil {
						t.Error(err)
						return
					}
					if holders.Add(1) != 1 {
						t.Error("not the only holder")
					}
					time.Sleep(2 * time.Millisecond) // in which another could get in
					holders.Add(-1)
					turns.Add(1)
					release()
				})
			}
		}
		all.Wait()
		if turns.Load() != processes*jobsEach {
			t.Errorf("%d of %d had a turn", turns.Load(), processes*jobsEach)
		}
	})
	t.Run("a lease outlives the context that asked for it", func(t *testing.T) {
		holder := join(t, "ours")
		asking, stopAsking := context.WithCancel(t.Context())
		held, release := acquire(asking, t, holder, "a2")
		defer release()
		stopAsking()
		mustWait(t, holder, "a2")
		mustWait(t, join(t, "ours"), "a2")
		if held.Err() != nil {
			t.Errorf("the lease ended: %v", context.Cause(held))
		}
	})
	t.Run("a waiter that gave up holds nothing, and a second release frees nothing", func(t *testing.T) {
		first, second := join(t, "ours"), join(t, "ours")
		_, release := acquire(t.Context(), t, first, "a3")
		mustWait(t, second, "a3")
		release()
		_, releaseSecond := acquire(t.Context(), t, second, "a3")
		defer releaseSecond()
		release()
		mustWait(t, first, "a3")
	})
	t.Run("keys and groups are apart", func(t *testing.T) {
		ours, theirs := join(t, "ours"), join(t, "theirs")
		_, release := acquire(t.Context(), t, ours, "a4")
		defer release()
		_, releaseOtherKey := acquire(t.Context(), t, ours, "a44")
		defer releaseOtherKey()
		_, releaseOtherGroup := acquire(t.Context(), t, theirs, "a4")
		defer releaseOtherGroup()
	})
	t.Run("the scope is that of the group", func(t *testing.T) {
		ours, same, theirs := scope(t, join(t, "ours")), scope(t, join(t, "ours")), scope(t, join(t, "theirs"))
		if ours == "" || ours != same || ours == theirs {
			t.Errorf("one group has the scopes %q and %q, and another %q", ours, same, theirs)
		}
	})
}

// acquire takes a lease that is free. Its limit is below the time in which a lease would lapse.
func acquire(ctx context.Context, t *testing.T, leases lease.Leases, key string) (context.Context, func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	t.Cleanup(cancel)
	held, release, err := leases.Acquire(ctx, key)
	if err != nil {
		t.Fatalf("acquire %s: %v", key, err)
	}
	return held, release
}

// mustWait checks that a lease is not given, and that the wait ends with its context's cause.
func mustWait(t *testing.T, leases lease.Leases, key string) {
	t.Helper()
	gaveUp := errors.New("gave up")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 100*time.Millisecond, gaveUp)
	defer cancel()
	if _, _, err := leases.Acquire(ctx, key); !errors.Is(err, gaveUp) {
		t.Fatalf("asking for a lease that is held gave %v", err)
	}
}

func scope(t *testing.T, leases lease.Leases) string {
	t.Helper()
	scope, err := leases.Scope(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return scope
}
