package sandbox

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// watchTripwire kills a command that opens a leased file. The kernel holds up that
// open meanwhile. Disarming looks once more, for a command that did not wait.
func watchTripwire(leased *os.File, kill context.CancelCauseFunc) (disarm func()) {
	const interval = 10 * time.Millisecond
	look := func() {
		held, err := unix.FcntlInt(leased.Fd(), unix.F_GETLEASE, 0)
		if err != nil || held != unix.F_WRLCK {
			kill(ErrTripped)
		}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			look()
			select {
			case <-stop:
				return
			case <-time.After(interval):
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		look()
	}
}
