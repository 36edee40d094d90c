package sandbox

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/retry"
)

// watchTripwire kills a command that opens a leased file. The kernel holds up that
// open meanwhile. Disarming looks once more, for a command that did not wait.
func watchTripwire(ctx context.Context, leased *os.File, kill context.CancelCauseFunc) (disarm func()) {
	const interval = 10 * time.Millisecond
	look := func() {
		held, err := unix.FcntlInt(leased.Fd(), unix.F_GETLEASE, 0)
		if err != nil || held != unix.F_WRLCK {
			kill(ErrTripped)
		}
	}
	stop := background.Start(ctx, func(ctx context.Context) {
		look()
		for retry.Sleep(ctx, interval) == nil {
			look()
		}
	})
	return func() {
		stop()
		look()
	}
}
